"""Guessing the tags that were forgotten. Left out, a photo's untagged grass would be taught as cow or as background.

`tags` and `scores` are (tagged photos, labels) throughout.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from patchkin.pipeline.maths.arrays import Bools, Floats

RATE_QUANTILE = 0.3
"""Among the labels' estimates. A low one, as labels that are hard to see seem to be missing when they are not."""
CHANCE_RATE = 0.02
"""Complete tags give up to this estimate."""
OVERSHOOT = 8
"""A wrong guess wins little of its photo, while a gap teaches something false, so it pays to guess too many."""
MOST_GUESSES = 0.6
"""For each tag that is there, so that guesses never outnumber the evidence."""
WEAKEST_QUANTILE = 0.1
"""A guess must score above this share of the photos with the tag, or a common label would be given to all."""


def leave_one_out_scores(presence: Floats, tags: Bools) -> Floats:
    """Each photo's tags, less their means, as a ridge regression on all the other photos predicts them.

    `presence` is (tagged photos, communities), as z-scores. One fit gives every prediction, through the leverages.
    """
    covariance = presence.T @ presence + len(presence) * np.eye(presence.shape[1], dtype=np.float32)
    whitened = solve_triangular(cholesky(covariance, lower=True), presence.T, lower=True).T
    leverage, wanted = np.vecdot(whitened, whitened)[:, None], (tags - tags.mean(axis=0)).astype(np.float32)
    return (whitened @ (whitened.T @ wanted) - leverage * wanted) / (1 - leverage)


def missing_rate(scores: Floats, tags: Bools) -> float:
    """How many tags are missing for each that is there.

    Half of the photos that lack a tag by mistake score above the median photo that has it, so twice their number
    estimates each label's gap.
    """
    labels = np.flatnonzero(tags.any(axis=0))
    above = [np.sum(scores[~tags[:, at], at] > np.median(scores[tags[:, at], at])) for at in labels]
    counts = tags.sum(axis=0)[labels]
    rates = 2 * np.array(above) / counts
    return float(np.quantile(rates, RATE_QUANTILE, weights=np.sqrt(counts), method="inverted_cdf"))


def forgotten_tags(scores: Floats, tags: Bools) -> Bools:
    """For each label, the best-scoring photos that lack it. There are none unless tags seem to be missing."""
    allowance = np.clip(OVERSHOOT * (missing_rate(scores, tags) - CHANCE_RATE), 0, MOST_GUESSES)
    guesses = np.zeros_like(tags)
    for guessed, score, tagged in zip(guesses.T, scores.T, tags.T, strict=True):
        if most := round(allowance * tagged.sum()):
            likely = np.flatnonzero(~tagged & (score > np.quantile(score[tagged], WEAKEST_QUANTILE)))
            guessed[likely[np.argsort(-score[likely])[:most]]] = True
    return guesses
