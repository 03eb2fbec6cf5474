"""Graphlets, the connected sets of a photo's regions (Eq. 1), as points on the Grassmann manifold (Eq. 2 to 4)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from patchkin.pipeline.maths.arrays import Floats, Ints

GRAPHLETS_PER_SIZE = 300
"""In one photo. It covers every touching pair of about a hundred regions."""
ANGLE_WEIGHT = 0.1
"""Unscaled, angles in radians would swamp the appearance."""
RANK_FLOOR = 1e-4
"""Regions that look the same span too few directions. The missing ones stay zero instead of becoming noise."""


def graphlets(adjacent: Ints, count: int, largest: int, limit: int, rng: np.random.Generator) -> Iterator[Ints]:
    """For each size in turn, (graphlets, size): all of them, or `limit` at random where there are more.

    Their number grows fourfold with each size. Growing each size from the sample of the last bounds the work.
    """
    touching = np.zeros((count, count), bool)
    touching[adjacent[:, 0], adjacent[:, 1]] = touching[adjacent[:, 1], adjacent[:, 0]] = True
    members: Ints = np.arange(count)[:, None]
    for size in range(1, largest + 1):
        if size > 1:
            beside = np.logical_or.reduce(touching[members], axis=1)
            np.put_along_axis(beside, members, False, axis=1)
            parents, added = np.nonzero(beside)
            members = _distinct(np.column_stack([members[parents], added]))
        if size > 1 or largest == 1:  # a lone region counts only when nothing larger is wanted
            if len(members) > limit:
                members = members[np.sort(rng.choice(len(members), limit, replace=False))]
            yield members


def _distinct(sets: Ints) -> Ints:
    """As np.unique along the first axis, which takes ten times as long."""
    sets = np.sort(sets, axis=1)
    sets = sets[np.lexsort(sets.T)]
    return sets[np.diff(sets, axis=0, prepend=-1).any(axis=1)]


@dataclass(frozen=True)
class RegionGraph:
    """One photo's region adjacency graph (Eq. 1)."""

    features: Floats
    """(regions, 137)."""
    centres: Floats
    """(regions, 2): x and y, in pixels."""
    adjacent: Ints
    """(pairs, 2)."""

    def angles(self) -> Floats:
        """Eq. 2, for all regions: the direction from each to each that it touches, anticlockwise from the right."""
        one, other = np.concatenate([self.adjacent, self.adjacent[:, ::-1]]).T
        right, down = (self.centres[other] - self.centres[one]).T
        angles = np.zeros((len(self.centres), len(self.centres)), np.float32)
        angles[one, other] = np.arctan2(0 - down, right)
        return angles

    def matrices(self, members: Ints, angle_weight: float = ANGLE_WEIGHT) -> Floats:
        """Eq. 3, (graphlets, size, 137 + size), with each graphlet's regions in order from top to bottom."""
        members = np.take_along_axis(members, self.centres[members, 1].argsort(axis=1, kind="stable"), axis=1)
        structure = self.angles()[members[:, :, None], members[:, None, :]]
        return np.concatenate([self.features[members], angle_weight * structure], axis=2, dtype=np.float32)


def orthonormal_bases(matrices: Floats) -> Floats:
    """(M Mᵀ)^-½ M for each matrix, flattened to a row. Of all the bases of M's rows, it is the nearest to M."""
    values, axes = np.linalg.eigh(matrices @ matrices.mT)
    bases = (axes / np.sqrt(np.maximum(values, RANK_FLOOR))[:, None]) @ axes.mT @ matrices
    return bases.reshape(len(bases), matrices.shape[1] * matrices.shape[2])


def golub_werman(bases: Floats, others: Floats) -> Floats:
    """Eq. 4, squared, between each of `bases` and each of `others`."""
    squares = bases @ (-2 * others).T
    squares += np.vecdot(bases, bases)[:, None]
    squares += np.vecdot(others, others)
    return np.maximum(squares, 0, out=squares)
