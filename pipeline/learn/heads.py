"""The readouts that score a photo patch by patch. Both are fitted to the regions' soft labels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.maths.adam import Adam
from patchkin.pipeline.maths.arrays import Floats, Ints, blocks, centred, gaussian_kernel, softmax
from patchkin.pipeline.maths.refinement import Choice, Scores, refine

if TYPE_CHECKING:  # predicting has no need to wait for SciPy
    from scipy import sparse

BALANCE = 0.5
"""A region weighs in at its class's size to minus this power. At 1, rare classes would spill over common ones."""
SAMPLE = 60_000
BATCHES, EPOCHS, LEARNING_RATE = 100, 6, 0.2
"""A fixed sample and number of steps, so that the cost does not grow with the collection."""
WEIGHT_DECAY = 2e-5
"""Without it, the head learns the soft labels' mistakes too."""
TAG_BOOST = 1.5
"""The power of its peak that a tag's probability is divided by. Above 1, a faint tag wins where it peaks."""

GAMMA, RIDGE = 2, 1e-5
SHARPNESS = 10
"""The kernel head's: it turns least-squares scores between 0 and 1 into logits."""


@dataclass(frozen=True)
class Head:
    needs_regions: ClassVar[bool] = False

    centre: Floats
    weights: Floats
    """(width, classes)."""
    bias: Floats

    def logits(self, photo: Encoded) -> Floats:
        """(patches, classes)."""
        return _patches(photo, self.centre) @ self.weights + self.bias

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        return _refined(photo, self.logits(photo), choice)


def _patches(photo: Encoded, centre: Floats) -> Floats:
    return centred(photo.tokens.reshape(-1, len(centre)), centre)


def _refined(photo: Encoded, logits: Floats, choice: Choice) -> Scores:
    probabilities = choice.probabilities(logits, TAG_BOOST)
    return refine(probabilities.reshape(*photo.tokens.shape[:2], -1), choice.values, photo.rgb())


def fit_head(regions: Regions, targets: sparse.csr_array) -> Head:
    """`targets` is (regions, classes), with the background in column 0. A row's sum is how much it counts."""
    chosen, importance = balanced_sample(targets, BALANCE)
    dealt = np.random.default_rng(1).integers(BATCHES, size=len(regions))[chosen]
    batches = []
    for own in (dealt == batch for batch in range(BATCHES)):
        features = np.column_stack([regions[chosen[own]], np.ones(own.sum(), np.float32)])
        wanted = (BATCHES * importance[own] * targets[chosen[own]].T).tocsr()
        batches.append((features, wanted, wanted.sum(axis=0)))

    # With classes as rows, the softmax runs along whole rows of regions, which NumPy does far more quickly.
    weights = np.zeros((targets.shape[1], regions.packed.shape[1] + 1), np.float32)
    adam = Adam([weights], LEARNING_RATE, BATCHES * EPOCHS)
    for features, wanted, mass in batches * EPOCHS:
        gradient = (softmax(weights @ features.T, axis=0) * mass - wanted.toarray()) @ features
        gradient[:, :-1] += WEIGHT_DECAY * weights[:, :-1]
        adam.step(gradient)
    return Head(regions.centre, weights[:, :-1].T, weights[:, -1])


def balanced_sample(targets: sparse.csr_array, balance: float) -> tuple[Ints, Floats]:
    """Up to about SAMPLE regions, and a factor for each that makes their rows of `targets` sum to 1 in all.

    Each region's lot is always the same, so a small change in the targets makes a small change in the sample.
    """
    counts = targets.sum(axis=1)
    weights = targets @ np.maximum(targets.sum(axis=0), 1) ** -balance
    chances = np.minimum(SAMPLE * weights / weights.sum(), 1)
    chosen = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    importance = weights[chosen] / chances[chosen]
    return chosen, (importance / importance.sum() / counts[chosen]).astype(np.float32)


@dataclass(frozen=True)
class KernelHead:
    needs_regions: ClassVar[bool] = False

    centre: Floats
    anchors: Floats
    weights: Floats
    """(anchors, classes)."""

    def logits(self, photo: Encoded) -> Floats:
        return SHARPNESS * (gaussian_kernel(_patches(photo, self.centre), self.anchors, GAMMA) @ self.weights)

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        return _refined(photo, self.logits(photo), choice)


def fit_kernel_head(regions: Regions, targets: sparse.csr_array, anchors: Floats) -> KernelHead:
    """`targets` is as for the linear head. Every class carries the same weight."""
    chosen, importance = balanced_sample(targets, balance=1)
    counts = targets[chosen].sum(axis=1)
    wanted, roots = (targets[chosen] / counts[:, None]).tocsr(), np.sqrt(importance * counts, dtype=float)[:, None]

    # The identity keeps the system solvable where two anchors coincide.
    gram, pull = RIDGE * (gaussian_kernel(anchors, anchors, GAMMA) + 1e-3 * np.eye(len(anchors))), 0
    for rows in blocks(len(chosen)):
        likeness = gaussian_kernel(regions[chosen[rows]], anchors, GAMMA) * roots[rows]
        gram += likeness.T @ likeness
        pull += wanted[rows].T @ (likeness * roots[rows])
    return KernelHead(regions.centre, anchors, np.linalg.solve(gram, np.transpose(pull)).astype(np.float32))
