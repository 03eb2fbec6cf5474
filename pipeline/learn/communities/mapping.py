"""The convex mapping from communities to labels (Eq. 4 to 9)."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.sparse.csgraph import laplacian

from patchkin.pipeline.maths.arrays import TINY, Floats, Ints

HALF_HELD = 6
"""Marks on this many of a community's patches hold its row of Y with half of μ."""
UNMARKED_FIDELITY = 0.1
"""The factor on μ for other communities. The lower it is, the farther marks are carried."""


def community_affinity(links: Ints) -> Floats:
    """From the links of each pair, given once: a symmetric matrix, scaled so that λ suits a graph of any size."""
    between = (links + links.T).astype(np.float64)
    return between / max(between.sum(axis=1).mean(), TINY)


def label_cosines(together: Ints) -> Floats:
    """The cosine between labels' columns of the photo-by-tag matrix, from how many photos carry each pair."""
    lengths = np.sqrt(np.maximum(np.diag(together), 1))
    return together / np.outer(lengths, lengths)


def map_labels(affinity: Floats, cosines: Floats, initial: Floats, smoothing: float, fidelity: float) -> Floats:
    """Score each community for each label: the X that minimises Eq. 7. Shape (communities, labels)."""
    left = fidelity * np.eye(len(affinity)) + smoothing * laplacian(affinity)
    degrees = np.sqrt(np.maximum(cosines.sum(axis=1), TINY))
    right = np.eye(len(cosines)) - cosines / np.outer(degrees, degrees)  # Eq. 5; the paper misprints I as D
    # Both sides are symmetric, so their eigenvectors solve Eq. 9, several times quicker than Schur forms would.
    (left_values, left_axes), (right_values, right_axes) = (
        eigh(side.astype(np.float32), driver="evd") for side in (left, right)
    )
    rotated = left_axes.T @ (fidelity * initial) @ right_axes
    return left_axes @ (rotated / np.add.outer(left_values, right_values)) @ right_axes.T


def marked_rows(masses: Floats, communities: int) -> Floats:
    """Y for marks, (communities, classes), from the marked mass of the first communities. A row's sum is below 1."""
    masses = np.pad(masses, [(0, communities - len(masses)), (0, 0)])
    return masses / (masses.sum(axis=1, keepdims=True) + HALF_HELD)


def carry_marks(affinity: Floats, masses: Floats, smoothing: float, fidelity: float) -> Floats:
    """X for marks: Eq. 9, with the marked communities held firmly, and the others loosely at zero.

    A row's sum, from 0 to 1, is how far the marks reach that community. The label graph is left out, as a mark says
    which one of the labels that come together is meant.
    """
    initial = marked_rows(masses, len(affinity))
    left = fidelity * np.diag(initial.sum(axis=1) + UNMARKED_FIDELITY) + smoothing * laplacian(affinity)
    return cho_solve(cho_factor(left.astype(np.float32)), fidelity * initial.astype(np.float32))
