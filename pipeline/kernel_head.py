"""A pixel head for weak features: kernel ridge regression on likeness to the communities, helped by predicted tags."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from pipeline.arrays import Bools, Floats, Ints, blocks, centred, softmax, unit
from pipeline.collection import Regions, Tags
from pipeline.encoding import Encoded
from pipeline.masks import Scores, refine

GAMMA = 2.0
RIDGE = 1e-5
BALANCE = 1.0
"""Each class's regions are weighted by this power of its rarity."""
TAG_RIDGE = 1.0
TAG_WEIGHT = 1.0
SHARPNESS = 10
MOST_PHOTOS = 4_000


@dataclass(frozen=True)
class KernelHead:
    needs_regions: ClassVar[bool] = False

    centre: Floats
    anchors: Floats
    weights: Floats
    """(anchors, classes)."""
    summary_centre: Floats
    tag_weights: Floats
    """(summary's width, classes)."""

    def scores(self, photo: Encoded, allowed: Bools, values: Ints) -> Scores:
        rows, columns, width = photo.tokens.shape
        local = _likeness(centred(photo.tokens.reshape(-1, width), self.centre), self.anchors) @ self.weights
        expected = centred(photo.arrays["summary"], self.summary_centre) @ self.tag_weights
        probabilities = softmax(SHARPNESS * (local + TAG_WEIGHT * expected)[:, allowed])
        return refine(probabilities.reshape(rows, columns, -1), values[allowed], photo.grey())


def fit_kernel_head(
    regions: Regions, targets: sparse.csr_array, anchors: Floats, summaries: Ints, tags: Tags
) -> KernelHead:
    """`targets` is (regions, classes), with the background first; `summaries` are the photos' packed descriptors."""
    importance = targets @ np.maximum(targets.sum(axis=0), 1) ** -BALANCE
    importance = (importance / importance.sum()).astype(np.float32)
    gram, pull = RIDGE * _likeness(anchors, anchors).astype(np.float64) + 1e-9 * np.eye(len(anchors)), 0
    for rows in blocks(len(regions)):
        likeness = _likeness(regions[rows], anchors)
        pull += (targets[rows].T @ (likeness * importance[rows, None])).T
        likeness *= np.sqrt(importance[rows, None])
        gram += likeness.T @ likeness
    weights = np.linalg.solve(gram, pull).astype(np.float32)
    return KernelHead(regions.centre, anchors, weights, *_tag_classifier(summaries, tags))


def _likeness(descriptors: Floats, anchors: Floats) -> Floats:
    return np.exp(GAMMA * (descriptors @ anchors.T - 1))


def _tag_classifier(summaries: Ints, tags: Tags) -> tuple[Floats, Floats]:
    """Ridge regression from a photo's summary to its tags, solved over photos, which are fewer than its numbers."""
    photos = np.random.default_rng(0).permutation(np.flatnonzero(tags.known))[:MOST_PHOTOS]
    centre = unit(summaries[photos]).mean(axis=0)
    features, wanted = centred(summaries[photos], centre), tags.present[photos] - tags.present[photos].mean(axis=0)
    weights = features.T @ np.linalg.solve(features @ features.T + TAG_RIDGE * np.eye(len(photos)), wanted)
    return centre, np.pad(weights, [(0, 0), (1, 0)]).astype(np.float32)
