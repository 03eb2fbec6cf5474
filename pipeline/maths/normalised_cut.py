"""The multi-way normalised cut of Shi and Malik (2000), by its spectral relaxation."""

import numpy as np
from scipy import linalg, sparse

from patchkin.pipeline.maths.arrays import TINY, Floats, Ints, blocks, unit
from patchkin.pipeline.maths.search import cluster_centres, nearest_centre

FEW_PARTS = 100
"""With fewer, one unlucky start of k-means spoils much of the cut, and several starts cost little."""


def adjacency(source: Ints, target: Ints, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(source), np.float32), (source, target)), shape=(size, size))


def undirected(edges: sparse.csr_array) -> sparse.csr_array:
    """The adjacency matrix with a 1 wherever an edge runs either way."""
    return (edges + edges.T).astype(bool).astype(np.float32)


def normalised_cut(weights: sparse.csr_array, parts: int, start: Floats, steps: int) -> Ints:
    """Each node's part, numbered from 0. There may be fewer parts than asked for."""
    points = spectral_embedding(weights, start, steps)
    starts = max(1, FEW_PARTS // parts)
    nearest = nearest_centre(points, cluster_centres(points, parts, spherical=True, starts=starts))
    return np.unique(nearest, return_inverse=True)[1]


def small_normalised_cut(weights: Floats, parts: int) -> Ints:
    """The same for a dense matrix, from exact eigenvectors and by the pivoted QR of Damle, Minden and Ying (2019).

    With a few nodes a part, k-means ends wherever it happened to start. This has no start, and no iteration.
    """
    roots = np.sqrt(np.maximum(weights.sum(axis=1), TINY))
    axes = np.linalg.eigh(weights / np.outer(roots, roots)).eigenvectors[:, -parts:]
    pivots = linalg.qr(axes.T, mode="r", pivoting=True)[1][:parts]
    nearest = np.abs(axes @ linalg.polar(axes[pivots].T)[0]).argmax(axis=1)
    return np.unique(nearest, return_inverse=True)[1]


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


def _orthonormalise(basis: Floats) -> None:
    """In place and through the small Gram matrix, which is many times quicker than QR for a tall basis."""
    gram = sum((basis[rows].T @ basis[rows]).astype(np.float64) for rows in blocks(len(basis)))
    values, axes = np.linalg.eigh(gram)
    lengths = np.sqrt(np.where(values > 1e-6 * values[-1], values, np.inf))  # dependent columns become zero
    rotation = (axes / lengths).astype(np.float32)
    for rows in blocks(len(basis)):
        basis[rows] = basis[rows] @ rotation
