"""The convex mapping from communities to labels (Eq. 4 to 9)."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.csgraph import laplacian

from patchkin.pipeline.maths.arrays import TINY, Floats, Ints


def community_affinity(links: Ints) -> Floats:
    """From the links of each pair, given once: a symmetric matrix, scaled so that λ suits a graph of any size."""
    between = (links + links.T).astype(np.float64)
    return between / max(between.sum(axis=1).mean(), TINY)


def label_cosines(together: Ints) -> Floats:
    """The cosine between labels' columns of the photo-by-tag matrix, from how many photos carry each pair."""
    lengths = np.sqrt(np.maximum(np.diag(together), 1))
    return together / np.outer(lengths, lengths)


def map_labels(
    affinity: Floats, cosines: Floats, initial: Floats, smoothing: float, fidelity: float | Floats
) -> Floats:
    """Score each community for each label: the X that minimises Eq. 7. Shape (communities, labels).

    `fidelity` is μ, for all communities or for each.
    """
    fidelity = np.reshape(fidelity, (-1, 1))
    left = fidelity * np.eye(len(affinity)) + smoothing * laplacian(affinity)
    degrees = np.sqrt(np.maximum(cosines.sum(axis=1), TINY))
    right = np.eye(len(cosines)) - cosines / np.outer(degrees, degrees)  # Eq. 5; the paper misprints I as D
    # Both sides are symmetric, so their eigenvectors solve Eq. 9, several times quicker than Schur forms would.
    (left_values, left_axes), (right_values, right_axes) = (
        eigh(side.astype(np.float32), driver="evd") for side in (left, right)
    )
    rotated = left_axes.T @ (fidelity * initial) @ right_axes
    return left_axes @ (rotated / np.add.outer(left_values, right_values)) @ right_axes.T
