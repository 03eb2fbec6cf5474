"""Array types, and the small operations that several steps share."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

TINY = 1e-9
WIDEST_COVARIANCE = 1_000
"""Beyond this width, a randomised SVD is quicker than all the eigenvectors."""


def unit(vectors: Floats | Ints) -> Floats:
    """Scale each vector along the last axis to length 1, in single precision. Zero stays zero."""
    return _normalise(vectors.astype(np.float32))


def _normalise(floats: Floats) -> Floats:
    floats *= 1 / np.sqrt(np.vecdot(floats, floats)[..., None] + TINY**2)
    return floats


def pack_directions(vectors: Floats) -> NDArray[np.int8]:
    """Keep the direction of each vector in a quarter of the space. `unit` unpacks it."""
    peaks = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), TINY)
    return np.rint(vectors * (127 / peaks)).astype(np.int8)


def centred(vectors: Floats | Ints, centre: Floats) -> Floats:
    """Directions as seen from the collection's mean, which removes what all photos have in common."""
    directions = unit(vectors)
    directions -= centre
    return _normalise(directions)


def standardised(columns: Floats | Bools) -> Floats:
    """Each column with mean 0 and deviation 1, or near 0 if it is constant but for rounding."""
    departures = columns.astype(np.float32)
    departures -= departures.mean(axis=0, dtype=np.float64)
    departures /= np.maximum(departures.std(axis=0), 1e-4)
    return departures


def softmax(scores: Floats, axis: int = -1) -> Floats:
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def gaussian_kernel(points: Floats, others: Floats, gamma: float) -> Floats:
    """(points, others), for vectors of length 1: exp(-gamma / 2 times their squared distance)."""
    return np.exp(gamma * (points @ others.T - 1))


def principal_axes(points: Floats, count: int) -> tuple[Floats, Floats]:
    """Of centred points: the leading axes, (width, count), and the variance along each."""
    if points.shape[1] > WIDEST_COVARIANCE:
        from sklearn.utils.extmath import randomized_svd

        _, singular_values, axes = randomized_svd(points, count, n_oversamples=16, n_iter=2, random_state=0)
        return axes.T, singular_values**2 / len(points)
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    return axes[:, ::-1][:, :count].copy(), variances[::-1][:count].clip(0)


def relative_to_best(scores: Floats) -> Floats:
    """Divide each column by its maximum. A column with nothing above zero stays at or below zero."""
    best = scores.max(axis=0)
    return scores / np.where(best > TINY, best, 1)


def blocks(count: int, size: int = 8192) -> Iterator[slice]:
    """Slices that cover range(count), for work whose scratch space must not grow with the collection."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def weighted_order(weights: Floats) -> Ints:
    """Positions as drawn without replacement, always alike: each waits a random time, shorter if it is heavy."""
    return (np.random.default_rng(0).exponential(size=len(weights)) / np.maximum(weights, TINY)).argsort()


def grid_shape(cells: int, height: int, width: int) -> tuple[int, int]:
    """Rows and columns of about `cells` square cells that tile a photo."""
    short_side = max(1, round((cells * min(height, width) / max(height, width)) ** 0.5))
    long_side = round(cells / short_side)
    return (short_side, long_side) if height <= width else (long_side, short_side)


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    shrinking = height * width < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def stretched(grid: Floats, rows: int, columns: int) -> Floats:
    """A grid of numbers, or of vectors, interpolated to another size."""
    down, across = (
        cv2.resize(np.eye(old, dtype=np.float32), (old, new))
        for old, new in zip(grid.shape, (rows, columns), strict=False)
    )
    return np.einsum("ri,cj,ij...->rc...", down, across, grid, optimize=True)


def shrunk(pixels: Pixels, long_side: int) -> Pixels:
    """The photo with neither side above `long_side`."""
    height, width = pixels.shape[:2]
    scale = long_side / max(height, width)
    return pixels if scale >= 1 else resized(pixels, max(1, round(height * scale)), max(1, round(width * scale)))


def pixel_counts(mask: Ints) -> Floats:
    """About how many pixels have each value, and exactly 0 for none. np.bincount takes twenty times as long."""
    values = int(mask.max()) + 1
    return cv2.calcHist([mask], [0], None, [values], [0, values]).ravel()


def resampled(values: Ints, height: int, width: int) -> Ints:
    """A map of indices at another size, each pixel taking the value under its centre."""
    rows = (2 * np.arange(height) + 1) * values.shape[0] // (2 * height)
    columns = (2 * np.arange(width) + 1) * values.shape[1] // (2 * width)
    return values.take(rows, axis=0).take(columns, axis=1)
