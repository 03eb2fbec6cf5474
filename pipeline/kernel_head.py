"""A pixel head for features that no straight line separates: kernel ridge regression on likeness to the communities."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from pipeline.arrays import Floats, blocks
from pipeline.collection import Regions
from pipeline.encoding import Encoded
from pipeline.head import balanced_sample, patch_scores
from pipeline.masks import Choice, Scores

GAMMA = 2
RIDGE = 1e-5
SHARPNESS = 10


@dataclass(frozen=True)
class KernelHead:
    needs_regions: ClassVar[bool] = False

    centre: Floats
    anchors: Floats
    weights: Floats
    """(anchors, classes)."""

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        return patch_scores(photo, self.centre, self._logits, choice)

    def _logits(self, patches: Floats) -> Floats:
        return SHARPNESS * (_likeness(patches, self.anchors) @ self.weights)


def fit_kernel_head(regions: Regions, targets: sparse.csr_array, anchors: Floats) -> KernelHead:
    """`targets` is as for the linear head. Every class carries the same weight."""
    chosen, importance = balanced_sample(targets, balance=1)
    counts = targets[chosen].sum(axis=1)
    wanted, roots = sparse.diags_array(1 / counts) @ targets[chosen], np.sqrt(importance * counts, dtype=float)[:, None]

    # The identity keeps the system solvable where two anchors coincide.
    gram, pull = RIDGE * (_likeness(anchors, anchors) + 1e-3 * np.eye(len(anchors))), 0
    for rows in blocks(len(chosen)):
        likeness = _likeness(regions[chosen[rows]], anchors) * roots[rows]
        gram += likeness.T @ likeness
        pull += wanted[rows].T @ (likeness * roots[rows])
    return KernelHead(regions.centre, anchors, np.linalg.solve(gram, np.transpose(pull)).astype(np.float32))


def _likeness(descriptors: Floats, anchors: Floats) -> Floats:
    return np.exp(GAMMA * (descriptors @ anchors.T - 1))
