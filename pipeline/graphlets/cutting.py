"""Cutting a photo by its graphlets' homogeneity, and labelling the segments (Eq. 10 to 15)."""

import numpy as np
from scipy.special import logsumexp

from pipeline.arrays import TINY, Floats, Ints, unit
from pipeline.normalised_cut import small_normalised_cut

WEAKEST_BOND = 0.05
"""Keeps the graph in one piece, however unlikely a graphlet is."""
APPEARANCE_SHARPNESS = 5
OVERLAP_POWER = 4
"""At 1, the many graphlets that only reach into a small thing outvote the few that lie inside it.

Hand-made features stay at 1 all the same: their votes are so often wrong that it takes many to average that out.
"""


def log_density(points: Floats, weights: Floats, means: Floats, precision_roots: Floats) -> Floats:
    """The logarithm of Eq. 10. The density itself would underflow."""
    whitened = (points - means[:, None]) @ precision_roots
    heights = np.log(weights) + np.log(np.diagonal(precision_roots, axis1=1, axis2=2)).sum(axis=1)
    exponents = heights[:, None] - (np.vecdot(whitened, whitened) + points.shape[1] * np.log(2 * np.pi)) / 2
    return logsumexp(exponents, axis=0)


def pair_homogeneity(incidence: Floats, homogeneity: Floats, adjacent: Ints) -> Floats:
    """w(u, v) of Eq. 12: the mean over the graphlets that hold both regions. `incidence` is (graphlets, regions)."""
    parents = incidence[:, adjacent[:, 0]] * incidence[:, adjacent[:, 1]]
    return np.maximum(homogeneity @ parents / np.maximum(parents.sum(axis=0), 1), WEAKEST_BOND)


def graphlet_cut(homogeneity: Floats, adjacent: Ints, features: Floats, segments: int) -> Ints:
    """Eq. 11, multi-way: each region's segment, numbered from 0."""
    count = len(features)
    if segments >= count:
        return np.arange(count)
    one, other = adjacent.T
    directions = unit(features)
    bonds = homogeneity * np.exp(APPEARANCE_SHARPNESS * (np.vecdot(directions[one], directions[other]) - 1))
    weights = np.zeros((count, count))
    weights[one, other] = weights[other, one] = bonds
    return small_normalised_cut(weights, segments)


def segment_votes(incidence: Floats, log_odds: Floats, segment: Ints, *, hand_made: bool) -> Floats:
    """Eq. 15, (segments, classes). A graphlet's weight is a power of the share of it that lies in the segment."""
    shares = incidence @ np.eye(segment.max() + 1, dtype=np.float32)[segment] / incidence.sum(axis=1, keepdims=True)
    weights = shares if hand_made else shares**OVERLAP_POWER
    return weights.T @ log_odds / np.maximum(weights.sum(axis=0), TINY)[:, None]
