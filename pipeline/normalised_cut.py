"""The multi-way normalised cut of Shi and Malik (2000), by its spectral relaxation."""

import faiss
import numpy as np
from scipy import sparse

from pipeline.arrays import TINY, Floats, Ints, blocks, unit

KMEANS_ROUNDS = 12
KMEANS_POINTS_PER_PART = 128


def undirected(edges: sparse.csr_array) -> sparse.csr_array:
    """The adjacency matrix with a 1 wherever an edge runs either way."""
    return (edges + edges.T).astype(bool).astype(np.float32)


def normalised_cut(weights: sparse.csr_array, parts: int, start: Floats, steps: int) -> Ints:
    """Each node's part, numbered from 0. There may be fewer parts than asked for."""
    return kmeans(spectral_embedding(weights, start, steps), parts)


def spectral_embedding(weights: sparse.csr_array, start: Floats, steps: int) -> Floats:
    """Turn the columns of `start` towards the leading eigenvectors of D^-1/2 W D^-1/2, by subspace iteration.

    Rows come back at length 1, as in Ng, Jordan and Weiss (2001).
    """
    roots = np.sqrt(np.maximum(weights.sum(axis=1), TINY), dtype=np.float32)[:, None]
    basis = start * roots
    for _ in range(steps):
        for columns in blocks(basis.shape[1], 32):
            # Adding the identity keeps the order of the eigenvalues and makes none negative.
            basis[:, columns] += weights @ (basis[:, columns] / roots) / roots
        _orthonormalise(basis)
    for rows in blocks(len(basis)):
        basis[rows] = unit(basis[rows])
    return basis


def kmeans(points: Floats, parts: int) -> Ints:
    parts = min(parts, len(points))
    clustering = faiss.Kmeans(
        points.shape[1], parts, niter=KMEANS_ROUNDS, seed=0, spherical=True,
        min_points_per_centroid=1, max_points_per_centroid=KMEANS_POINTS_PER_PART,
    )  # fmt: skip
    clustering.train(points)
    return np.unique(clustering.assign(points)[1], return_inverse=True)[1]


def _orthonormalise(basis: Floats) -> None:
    """In place and through the small Gram matrix, which is many times quicker than QR for a tall basis."""
    gram = sum((basis[rows].T @ basis[rows]).astype(np.float64) for rows in blocks(len(basis)))
    values, axes = np.linalg.eigh(gram)
    lengths = np.sqrt(np.where(values > 1e-6 * values[-1], values, np.inf))  # dependent columns become zero
    rotation = (axes / lengths).astype(np.float32)
    for rows in blocks(len(basis)):
        basis[rows] = basis[rows] @ rotation
