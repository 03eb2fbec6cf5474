"""Guessing the tags that were forgotten. Left out, a photo's untagged grass would be taught as cow or as background."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.maths.arrays import Bools, Floats, blocks

CLEAREST_LABELS = 0.3
NOISE = 0.02
GENEROSITY = 8
"""A wrong guess claims little, while a gap teaches something false, so it pays to guess too many."""
MOST_GUESSES = 0.6
"""For each tag that is there."""
WEAKEST_QUANTILE = 0.1
RIDGE = 1


def presence(regions: Regions, directions: Floats) -> Floats:
    """(photos, directions): each direction's best likeness to a region of each photo."""
    runs = (regions.of_photos(some) for some in blocks(regions.photo_count, 16))
    parts = (part for rows, starts in runs for part in np.split(regions[rows] @ directions.T, starts[1:]))
    return np.stack([part.max(axis=0) for part in parts])


def foretold(features: Floats, present: Bools) -> Floats:
    """(photos, labels): each photo's tags, as a ridge regression on all the other photos predicts them.

    `features` are standardised. One fit gives every leave-one-out prediction, through the photos' leverages.
    """
    covariance = features.T @ features + RIDGE * len(features) * np.eye(features.shape[1], dtype=np.float32)
    whitened = solve_triangular(cholesky(covariance, lower=True), features.T, lower=True).T
    leverage, wanted = np.vecdot(whitened, whitened)[:, None], (present - present.mean(axis=0)).astype(np.float32)
    return (whitened @ (whitened.T @ wanted) - leverage * wanted) / (1 - leverage)


def forgotten_share(shown: Floats, present: Bools) -> float:
    """How many tags are missing for each that is there.

    Half of the photos that lack a tag by mistake show it more clearly than the median photo that has it. For a label
    that is hard to see, so do others. The estimate therefore comes from the labels with the fewest such photos.
    """
    labels = np.flatnonzero(present.any(axis=0))
    rivals = [np.sum(shown[~present[:, at], at] > np.median(shown[present[:, at], at])) for at in labels]
    counts = present.sum(axis=0)[labels]
    shares = 2 * np.array(rivals) / counts
    return float(np.quantile(shares, CLEAREST_LABELS, weights=np.sqrt(counts), method="inverted_cdf"))


def forgotten_tags(shown: Floats, present: Bools) -> Bools:
    """Where a label shows as clearly as in photos with its tag. Complete tags get no guesses.

    All three matrices are (tagged photos, labels).
    """
    allowance = np.clip(GENEROSITY * (forgotten_share(shown, present) - NOISE), 0, MOST_GUESSES)
    guesses = np.zeros_like(present)
    for guessed, clarity, tagged in zip(guesses.T, shown.T, present.T, strict=True):
        if most := round(allowance * tagged.sum()):
            clear = np.flatnonzero(~tagged & (clarity > np.quantile(clarity[tagged], WEAKEST_QUANTILE)))
            guessed[clear[np.argsort(-clarity[clear])[:most]]] = True
    return guesses
