"""Approximate nearest neighbours by inner product, and seeded k-means, both by faiss."""

import faiss
import numpy as np

from patchkin.pipeline.maths.arrays import Floats, Ints, blocks

EXACT_UP_TO = 8_000
"""With more points than this, only the nearest cells of an inverted index are searched."""
CELLS_SEARCHED = 8

ROUNDS = 12
POINTS_PER_CLUSTER = 128
"""The centres are fitted to a sample of this many."""


def inverted_index(
    points: Floats, ids: Ints, storage: str = "Flat", exact_up_to: int = EXACT_UP_TO, queries: float = np.inf
) -> faiss.Index:
    """For few `queries` it has fewer cells, as sorting the points into them would take longer than the search."""
    count, width = points.shape
    cells = 1 if count <= exact_up_to else round(2 * min(count, 10 * queries) ** 0.5)
    index = faiss.index_factory(width, f"IVF{cells},{storage}", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 6, 1, 40
    index.train(points)
    for rows in blocks(count, 100_000):
        index.add_with_ids(points[rows], ids[rows])
    return index


def among(selector: faiss.IDSelector | None = None) -> faiss.SearchParametersIVF:
    """How to search an inverted index: among the selected ids, or all."""
    return faiss.SearchParametersIVF(nprobe=CELLS_SEARCHED, **({"sel": selector} if selector else {}))


def padded(points: Floats) -> Floats:
    """faiss scans 8-bit codes twenty times quicker when their width is a multiple of 16."""
    return np.pad(points, [(0, 0), (0, -points.shape[1] % 16)])


def cluster_centres(points: Floats, count: int, *, spherical: bool = False, starts: int = 1) -> Floats:
    clustering = faiss.Kmeans(
        points.shape[1], min(count, len(points)), niter=ROUNDS, nredo=starts, seed=0, spherical=spherical,
        min_points_per_centroid=1, max_points_per_centroid=POINTS_PER_CLUSTER,
    )  # fmt: skip
    clustering.train(points)
    return clustering.centroids


def nearest_centre(points: Floats, centres: Floats) -> Ints:
    return faiss.knn(np.ascontiguousarray(points), centres, 1)[1][:, 0]
