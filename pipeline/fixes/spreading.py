"""How fixes reach beyond their own regions: through the mapping, and through what the head is taught."""

from collections import defaultdict

import numpy as np
from scipy import sparse
from scipy.special import logit

from pipeline.arrays import TINY, Floats, Ints, blocks, unit
from pipeline.collection import Regions
from pipeline.fixes.placing import Fixes

FIXED_SCORE, RIVAL_SCORE = 0.8, 0.6
"""In Y: the least for a fix's label, and the most for any other."""
FIXED_FIDELITY = 100
MARGIN = 5
"""The log-odds that a fix asks for."""
NOISE = 0.03
LOCALITY = 4
"""Lower, and one answer about a community of chairs and sofas would wipe out the sofas."""


def constrain(initial: Floats, membership: Ints, fixes: Fixes, labels: int) -> tuple[Floats, Floats]:
    """Y as the fixes would have it, and how many times more firmly each of its rows holds in the mapping.

    A column of `initial` after the labels' is the background's. A community yields by the share of it that is fixed.
    """
    shares, rows = np.zeros((len(initial), 1 + labels), np.float32), fixes.column >= 0
    np.add.at(shares, (membership[rows], fixes.column[rows]), 1 / np.bincount(membership)[membership[rows]])
    fixed = shares.sum(axis=1)
    own = np.roll(shares, -1, axis=1)[:, : initial.shape[1]]
    raised, lowered = (FIXED_SCORE - initial).clip(0), (initial - RIVAL_SCORE).clip(0)
    return initial + own * raised - (fixed[:, None] - own) * lowered, 1 + (FIXED_FIDELITY - 1) * fixed


def spread(targets: sparse.csr_array, regions: Regions, prototypes: Floats, fixes: Fixes) -> sparse.csr_array:
    """The soft labels, corrected. Fixed regions get their label outright, and others move as far as they are alike.

    Each fix measures how wrong a label's log-odds were at one place among the descriptors.
    A Gaussian process carries those errors to all regions.
    """
    if not fixes:
        return targets
    points, weights = _corrections(targets, regions, prototypes, fixes)
    entries = targets.tocoo()
    odds = entries.data.astype(np.float64)
    for rows in blocks(len(regions), 2048):
        own = slice(targets.indptr[rows.start], targets.indptr[rows.stop])
        shifts = _kernel(regions[rows], points) @ weights
        odds[own] *= np.exp(shifts[entries.row[own] - rows.start, entries.col[own]])
    odds *= (fixes.column[entries.row] < 0) / np.bincount(entries.row, odds)[entries.row]
    fixed = np.flatnonzero(fixes.column >= 0)
    places = np.append(entries.row, fixed), np.append(entries.col, fixes.column[fixed])
    return sparse.csr_array((np.append(odds, np.ones(len(fixed))), places), targets.shape, dtype=np.float32)


def _corrections(
    targets: sparse.csr_array, regions: Regions, prototypes: Floats, fixes: Fixes
) -> tuple[Floats, Floats]:
    """The process's points, and their weights for each class."""
    observed = defaultdict(list)
    for number in np.unique(fixes.fix[fixes.fix >= 0]):
        rows = np.flatnonzero(fixes.fix == number)
        centre, noise = unit(regions[rows].sum(axis=0)), NOISE + 1 / len(rows)
        for column, error in _errors(targets[rows].toarray(), fixes.column[rows[0]]).items():
            observed[column].append((centre, error, noise))

    points, weights = [prototypes[:0]], [np.zeros((0, targets.shape[1]))]
    for column, found in observed.items():
        # The label's prototype counts as confirmed, so that no answer about its fringe can wipe it out.
        centres, errors, noises = map(np.array, zip(*found, (prototypes[column - 1], 0, NOISE), strict=True))
        solved = np.linalg.solve(_kernel(centres, centres) + np.diag(noises), errors)
        points.append(centres)
        weights.append(np.outer(solved, np.arange(targets.shape[1]) == column))
    return np.concatenate(points, dtype=np.float32), np.concatenate(weights, dtype=np.float32)


def _errors(targets: Floats, column: int) -> dict[int, float]:
    """For one fix's regions: how far its label falls short of the margin, and its strongest rival exceeds it."""
    possible = targets > 0
    log_odds = (logit(targets.clip(1e-4, 1 - 1e-4)) * possible).sum(axis=0) / (possible.sum(axis=0) + TINY)
    rivalry = targets.sum(axis=0)
    rivalry[[0, column]] = 0
    errors = {int(column): max(MARGIN - log_odds[column], 0)} if column and possible[:, column].any() else {}
    if rivalry.any():
        errors[int(rivalry.argmax())] = min(-MARGIN - log_odds[rivalry.argmax()], 0)
    return errors


def _kernel(descriptors: Floats, points: Floats) -> Floats:
    return np.exp(LOCALITY * (descriptors @ points.T - 1))
