"""Seeded k-means and principal axes."""

import faiss
import numpy as np

from pipeline.arrays import Floats, Ints

ROUNDS = 12
POINTS_PER_CLUSTER = 128
"""The centres are fitted to a sample of this many."""


def cluster_centres(points: Floats, count: int, *, spherical: bool = False, starts: int = 1) -> Floats:
    clustering = faiss.Kmeans(
        points.shape[1], min(count, len(points)), niter=ROUNDS, nredo=starts, seed=0, spherical=spherical,
        min_points_per_centroid=1, max_points_per_centroid=POINTS_PER_CLUSTER,
    )  # fmt: skip
    clustering.train(points)
    return clustering.centroids


def nearest_centre(points: Floats, centres: Floats) -> Ints:
    return faiss.knn(np.ascontiguousarray(points), centres, 1)[1][:, 0]


def principal_axes(points: Floats, count: int) -> tuple[Floats, Floats]:
    """The leading axes of centred points, as columns, and the variance along each. By a randomised range finder."""
    basis = np.random.default_rng(0).standard_normal((points.shape[1], count + 16), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(points.T @ (points @ basis)).Q
    projected = points @ basis
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(points))
    return (basis @ rotation)[:, ::-1][:, :count], variances[::-1][:count].clip(0)
