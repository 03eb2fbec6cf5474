"""Local descriptors at every point of a regular grid."""

import cv2
import numpy as np

from patchkin.pipeline.maths.arrays import Floats, Pixels

ORIENTATIONS = 8
FLAT_CONTRAST = 0.1
"""In grey levels a pixel. Fainter gradients are noise, and are not blown up to full length."""


def dense_sift(grey: Pixels, bin_size: int, step: int) -> Floats:
    """Upright RootSIFT, (rows, columns, 128): 4 x 4 bins of 8 orientations, with a flat window."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), bin_size / 6)
    magnitude, angle = cv2.cartToPolar(
        *(cv2.Sobel(smooth, -1, *order, ksize=1, scale=0.5) for order in [(1, 0), (0, 1)])
    )
    turns = angle * (ORIENTATIONS / (2 * np.pi))
    planes = []
    for orientation in range(ORIENTATIONS):
        apart = np.abs(turns - orientation)
        planes.append(magnitude * np.maximum(1 - np.minimum(apart, ORIENTATIONS - apart), 0))
    tent = np.concatenate([np.arange(1, bin_size + 1), np.arange(bin_size - 1, 0, -1)]).astype(np.float32) / bin_size**2
    bins = _neighbourhoods(cv2.sepFilter2D(cv2.merge(planes), -1, tent, tent), bin_size, step)
    bins *= 1 / np.maximum(bins.sum(axis=2, keepdims=True), 16 * FLAT_CONTRAST)
    return np.sqrt(bins, out=bins)


def colour_statistics(lab: Floats, bin_size: int, step: int) -> Floats:
    """The mean and deviation of each channel in 4 x 4 bins, (rows, columns, 96)."""
    mean = cv2.blur(lab, (bin_size, bin_size))
    deviation = np.sqrt(np.maximum(cv2.blur(lab * lab, (bin_size, bin_size)) - mean * mean, 0))
    return _neighbourhoods(np.dstack([mean, deviation]), bin_size, step)


def _neighbourhoods(planes: Floats, bin_size: int, step: int) -> Floats:
    """At each grid point, the planes' values at the centres of the 4 x 4 bins around it."""
    offsets = np.round((np.arange(4) - 1.5) * bin_size).astype(int)
    height, width, depth = planes.shape
    ys, xs = ((np.arange(step // 2, length, step)[:, None] + offsets).clip(0, length - 1) for length in (height, width))
    places = ys[:, None, :, None] * width + xs[None, :, None, :]
    return planes.reshape(-1, depth).take(places, axis=0).reshape(len(ys), len(xs), -1)
