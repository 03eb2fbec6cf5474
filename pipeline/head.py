"""The pixel head: a softmax over patch features, fitted to the regions' soft labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pipeline.arrays import Floats, Ints, blocks, centred, softmax
from pipeline.collection import Regions
from pipeline.encoding import Encoded
from pipeline.masks import Choice, Scores, refine

if TYPE_CHECKING:  # predicting has no need to wait for SciPy
    from scipy import sparse

REGIONS_PER_LABEL = 2_000
LABELLED_REGIONS = 200_000
"""In all. With hundreds of labels, each gets its share of these."""
BACKGROUND_REGIONS = 40_000
WEIGHT_DECAY = 2e-5
STEPS = 80
LEARNING_RATE = 0.3


@dataclass(frozen=True)
class Head:
    needs_regions: ClassVar[bool] = False

    centre: Floats
    weights: Floats
    """(width, classes)."""
    bias: Floats

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        return patch_scores(photo, self.centre, lambda patches: patches @ self.weights + self.bias, choice)


def patch_scores(photo: Encoded, centre: Floats, logits: Callable[[Floats], Floats], choice: Choice) -> Scores:
    """Score a photo patch by patch. `logits` takes centred tokens, one a row, and gives a column a class."""
    rows, columns, width = photo.tokens.shape
    probabilities = softmax(logits(centred(photo.tokens.reshape(-1, width), centre))[:, choice.allowed])
    return refine(probabilities.reshape(rows, columns, -1), choice.values, photo.grey())


def fit_head(regions: Regions, targets: "sparse.csr_array", rng: np.random.Generator) -> Head:
    """`targets` is (regions, classes), with the background in column 0. Rows of zeros teach nothing."""
    chosen = balanced_sample(targets, rng)
    features = np.column_stack([regions[chosen], np.ones(len(chosen), np.float32)])
    wanted = targets[chosen].T @ features

    # With classes as rows, the softmax runs along whole rows of regions, which NumPy does far more quickly.
    weights = np.zeros((targets.shape[1], features.shape[1]), np.float32)
    mean, variance = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, STEPS + 1):  # Adam
        predicted = sum(
            softmax(weights @ features[rows].T, axis=0) @ features[rows] for rows in blocks(len(chosen), 2048)
        )
        gradient = (predicted - wanted) / len(chosen)
        gradient[:, :-1] += WEIGHT_DECAY * weights[:, :-1]
        mean += 0.1 * (gradient - mean)
        variance += 0.001 * (gradient**2 - variance)
        weights -= LEARNING_RATE * mean / (1 - 0.9**step) / (np.sqrt(variance / (1 - 0.999**step)) + 1e-8)
    return Head(regions.centre, weights[:, :-1].T, weights[:, -1])


def balanced_sample(targets: "sparse.csr_array", rng: np.random.Generator) -> Ints:
    """Regions in limited numbers for each class, so that the common ones do not drown the rest."""
    likeliest = np.concatenate([targets[rows].toarray().argmax(axis=1) for rows in blocks(targets.shape[0])])
    likeliest[targets.sum(axis=1) == 0] = -1
    each = min(REGIONS_PER_LABEL, LABELLED_REGIONS // targets.shape[1])
    return np.sort(
        np.concatenate([
            rng.permutation(np.flatnonzero(likeliest == column))[: each if column else BACKGROUND_REGIONS]
            for column in range(targets.shape[1])
        ])
    )  # fmt: skip
