"""How training uses fixes: it finds their regions, clamps their communities, and corrects similar regions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import logit

from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.graphstore.workspace.ledger import FixRecord
from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.maths.arrays import TINY, Floats, Ints, Pixels, blocks, gaussian_kernel, unit

FIXED_SCORE, RIVAL_SCORE = 0.8, 0.6
"""In Y: the least for a fix's label, and the most for any other."""
FIXED_FIDELITY = 100
"""The factor on μ, so that smoothing cannot undo a fix."""
MARGIN = 5
"""The log-odds that a fix asks for."""
NOISE = 0.03
"""The least variance of a fix, as an observation of the Gaussian process."""
LOCALITY = 4
"""Lower, and one answer about a community of chairs and sofas would wipe out the sofas."""


@dataclass(frozen=True)
class FixedRegions:
    """What the fixes say of each region of a collection. Both arrays have -1 where they say nothing."""

    column: Ints
    """The class, counted from the background's 0."""
    fix: Ints
    """The same number for the regions of one fix."""

    def __bool__(self) -> bool:
        return bool((self.column >= 0).any())


def place_fixes(
    records: Sequence[FixRecord],
    column_of: Callable[[str], int | None],
    region_map: Callable[[int], Pixels],
    region_ids: Ints,
) -> FixedRegions:
    """A later fix overrides an earlier one. Those whose photo or label has gone wait, in case it returns."""
    fixes = FixedRegions(np.full(len(region_ids), -1, np.int32), np.full(len(region_ids), -1, np.int32))
    photos, region_map = set(np.unique(region_ids // REGIONS_PER_PHOTO).tolist()), cache(region_map)
    for number, record in enumerate(records):
        if (column := column_of(record.label)) is None:
            continue
        for photo, x, y in record.points:
            if photo in photos:
                regions = region_map(photo)
                under = int(regions[int(y * regions.shape[0]), int(x * regions.shape[1])])
                row = region_ids.searchsorted(photo * REGIONS_PER_PHOTO + under)
                fixes.column[row], fixes.fix[row] = column, number
    return fixes


def clamp_communities(initial: Floats, membership: Ints, fixes: FixedRegions, labels: int) -> tuple[Floats, Floats]:
    """Y with the rows of fixed communities clamped, and each community's factor on μ.

    A column of `initial` after the labels' is the background's. A row moves by its share of fixed regions.
    """
    shares, rows = np.zeros((len(initial), 1 + labels), np.float32), fixes.column >= 0
    np.add.at(shares, (membership[rows], fixes.column[rows]), 1 / np.bincount(membership)[membership[rows]])
    fixed = shares.sum(axis=1)
    own = np.roll(shares, -1, axis=1)[:, : initial.shape[1]]
    raised, lowered = (FIXED_SCORE - initial).clip(0), (initial - RIVAL_SCORE).clip(0)
    return initial + own * raised - (fixed[:, None] - own) * lowered, 1 + (FIXED_FIDELITY - 1) * fixed


def spread_fixes(
    targets: sparse.csr_array, regions: Regions, prototypes: Floats, fixes: FixedRegions
) -> sparse.csr_array:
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
        shifts = gaussian_kernel(regions[rows], points, LOCALITY) @ weights
        odds[own] *= np.exp(shifts[entries.row[own] - rows.start, entries.col[own]])
    odds *= (fixes.column[entries.row] < 0) / np.bincount(entries.row, odds)[entries.row]
    fixed = np.flatnonzero(fixes.column >= 0)
    places = np.append(entries.row, fixed), np.append(entries.col, fixes.column[fixed])
    return sparse.csr_array((np.append(odds, np.ones(len(fixed))), places), targets.shape, dtype=np.float32)


def _corrections(
    targets: sparse.csr_array, regions: Regions, prototypes: Floats, fixes: FixedRegions
) -> tuple[Floats, Floats]:
    """The Gaussian process's points, (points, width), and their weights, (points, classes)."""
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
        solved = np.linalg.solve(gaussian_kernel(centres, centres, LOCALITY) + np.diag(noises), errors)
        points.append(centres)
        weights.append(np.outer(solved, np.arange(targets.shape[1]) == column))
    return np.concatenate(points, dtype=np.float32), np.concatenate(weights, dtype=np.float32)


def _errors(targets: Floats, column: int) -> dict[int, float]:
    """By class, the change of log-odds that a fix asks for: up for its label, down for the strongest other one."""
    possible = targets > 0
    log_odds = (logit(targets.clip(1e-4, 1 - 1e-4)) * possible).sum(axis=0) / (possible.sum(axis=0) + TINY)
    rivalry = targets.sum(axis=0)
    rivalry[[0, column]] = 0
    errors = {int(column): max(MARGIN - log_odds[column], 0)} if column and possible[:, column].any() else {}
    if rivalry.any():
        errors[int(rivalry.argmax())] = min(-MARGIN - log_odds[rivalry.argmax()], 0)
    return errors
