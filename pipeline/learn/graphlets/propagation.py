"""Coordinate propagation, after Xiang et al. (2009): embedding new graphlets while the embedded ones stay put.

A new graphlet is rebuilt from its nearest embedded ones of the same size, and takes that blend of their coordinates.
"""

from itertools import pairwise
from typing import Self

import faiss
import numpy as np
from scipy import sparse

from patchkin.pipeline.maths.arrays import Bools, Floats, Ints
from patchkin.pipeline.maths.search import among, inverted_index, padded
from patchkin.pipeline.workers import in_threads

NEIGHBOURS = 30
RIDGE = 3
"""Times the neighbours' mean squared distance. An exact rebuilding would pass their noise on."""
EXACT_UP_TO = 1_000


class Anchors:
    """The embedded graphlets of one size."""

    def __init__(self, index: faiss.Index) -> None:
        self.index = index
        self._bases = index.reconstruct_n(0, index.ntotal)

    def __len__(self) -> int:
        return len(self._bases)

    @classmethod
    def of(cls, bases: Floats) -> Self:
        # Bases of one size have one length, so the largest inner product is the least Golub-Werman distance.
        return cls(inverted_index(padded(bases), np.arange(len(bases)), "SQ8", EXACT_UP_TO))

    def blends(self, bases: Floats, selector: faiss.IDSelector | None = None) -> sparse.csr_array:
        """(new graphlets, anchors). Times the anchors' coordinates, it gives the new graphlets'."""
        points = padded(bases)
        _, nearest = self.index.search(points, NEIGHBOURS, params=among(selector))
        weights = rebuilding_weights(points, self._bases[nearest], found := nearest >= 0)
        return sparse.csr_array((weights[found], (np.nonzero(found)[0], nearest[found])), (len(points), len(self)))

    def blends_from_other_photos(self, bases: Floats, photo: Ints) -> sparse.csr_array:
        """For the anchors themselves. Their exact coordinates give away their tags, as no new graphlet's can."""

        def of_photo(rows: tuple[int, int]) -> sparse.csr_array:
            own = faiss.IDSelectorRange(*rows)
            return self.blends(bases[slice(*rows)], faiss.IDSelectorNot(own))

        bounds = [0, *(np.flatnonzero(np.diff(photo)) + 1).tolist(), len(photo)]
        return sparse.vstack(list(in_threads(of_photo, pairwise(bounds))), format="csr")


def rebuilding_weights(points: Floats, neighbours: Floats, found: Bools, ridge: float = RIDGE) -> Floats:
    """For each point, the weights that sum to 1 and best rebuild it from those of its neighbours that were found."""
    offsets = neighbours - points[:, None]
    offsets[~found] = 0
    gram = offsets @ offsets.mT
    spread = np.trace(gram, axis1=1, axis2=2) / np.maximum(found.sum(axis=1), 1)
    gram += (ridge * spread + 1e-6)[:, None, None] * np.eye(found.shape[1], dtype=np.float32)
    weights = np.linalg.solve(gram, found[..., None].astype(np.float32))[..., 0]
    return weights / np.where(found.any(axis=1), weights.sum(axis=1), 1)[:, None]
