"""Embedding graphlets of one size so that distances follow their layout and their photos' tags (Eq. 5 to 9)."""

import numpy as np
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh
from scipy.stats import entropy

from patchkin.pipeline.learn.graphlets.appearance import WIDTH
from patchkin.pipeline.learn.graphlets.subgraphs import golub_werman
from patchkin.pipeline.maths.arrays import Floats, Ints, blocks

LANDMARKS = 500


def context_weights(surfaces: Floats) -> Floats:
    """φ, from each graphlet's area on each kind of surface. The bare entropy would be zero for most."""
    return 1 + entropy(surfaces, base=2, axis=1)


def layout_term(bases: Floats, photo: Ints, weights: Floats) -> LinearOperator:
    """τ(D) Φ of Eq. 7, with a block for each photo. Graphlets are in order of photo."""
    inner_products = []
    for own in np.split(bases, np.flatnonzero(np.diff(photo)) + 1):
        centring = np.eye(len(own)) - 1 / len(own)
        inner_products.append(sparse.coo_array(-centring @ golub_werman(own, own) @ centring / 2))  # Eq. 6
    scaling = sparse.diags_array(weights)
    return aslinearoperator(scaling @ sparse.block_diag(inner_products, "csr") @ scaling)


def tag_term(tags: sparse.csr_array, weights: Floats) -> LinearOperator:
    """R of Eq. 8, as -H W H with W = (l_d - l_s) φ φᵀ and H the centring matrix. Every label weighs the same.

    With l_s = b·b' and l_d = |b| + |b'| - 2 b·b', W has low rank, and need never be built.
    """
    sizes = tags.sum(axis=1)[:, None]

    def times(vectors: Floats) -> Floats:
        vectors = vectors.reshape(len(weights), -1)
        weighted = weights[:, None] * (vectors - vectors.mean(axis=0))
        apart = sizes * weighted.sum(axis=0) + sizes.T @ weighted - 3 * (tags @ (tags.T @ weighted))
        product = weights[:, None] * apart / tags.shape[1]
        return product.mean(axis=0) - product

    return LinearOperator((len(weights),) * 2, matvec=times, matmat=times, dtype=np.float64)


def leading_coordinates(objective: LinearOperator, width: int) -> Floats:
    """Eq. 9: the eigenvectors of Z with the largest eigenvalues, as (graphlets, width), at unit mean square."""
    count = objective.shape[0]
    if count <= 4 * width:
        axes = np.linalg.eigh(objective @ np.eye(count)).eigenvectors[:, -width:]
    else:
        axes = eigsh(objective, width, which="LA", v0=np.random.default_rng(0).standard_normal(count), tol=1e-3)[1]
    return np.pad(axes[:, ::-1] * count**0.5, [(0, 0), (0, width - axes.shape[1])]).astype(np.float32)


def aligned(coordinates: Floats, reference: Floats) -> Floats:
    """Each size is embedded with a rotation of its own. Turning all towards one reference puts them in one space."""
    return coordinates @ orthogonal_procrustes(coordinates, reference)[0]


def kernel_pca(bases: Floats, width: int) -> Floats:
    """What the paper's Table 4 puts in the embedding's place: principal components under the kernel ‖Mᵀ M'‖²."""
    size = round((np.sqrt(WIDTH**2 + 4 * bases.shape[1]) - WIDTH) / 2)  # a basis is size x (137 + size)
    rows = bases.reshape(len(bases) * size, -1)
    landmarks = np.random.default_rng(0).permutation(len(bases))[:LANDMARKS]
    chosen = bases[landmarks].reshape(len(landmarks) * size, -1)
    kernel = np.concatenate([
        np.square(rows[some] @ chosen.T).reshape(-1, size, len(landmarks), size).sum(axis=(1, 3))
        for some in blocks(len(rows), 1000 * size)
    ])  # fmt: skip
    values, axes = np.linalg.eigh(kernel[landmarks])
    features = kernel @ (axes / np.sqrt(np.maximum(values, 1e-3)))  # Nyström's approximation
    centred = aslinearoperator(features - features.mean(axis=0))
    return leading_coordinates(centred @ centred.T, width)
