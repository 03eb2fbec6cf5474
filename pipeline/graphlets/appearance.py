"""The paper's 137 numbers for a region: a histogram of oriented gradients, and colour moments."""

import cv2
import numpy as np

from pipeline.arrays import Floats, Ints, Pixels, resized, unit
from pipeline.regions import region_means

CELLS, ORIENTATIONS = 4, 8
CELL_SIDE = 16
"""In pixels of the region map."""
HOG_WIDTH = CELLS * CELLS * ORIENTATIONS
WIDTH = HOG_WIDTH + 9


def hog_and_colour(pixels: Pixels, regions: Ints, centres: Floats) -> Floats:
    """(regions, 137). `centres` are x and y, as fractions of the photo."""
    pixels = resized(pixels, *regions.shape)
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32)
    return np.hstack([_hog(lab[..., 0], centres), _colour_moments(lab, regions)], dtype=np.float32)


def _hog(grey: Floats, centres: Floats) -> Floats:
    """4 x 4 cells of 8 unsigned orientations around each centre. A region's own pixels are by design too plain."""
    magnitude, angle = cv2.cartToPolar(*(cv2.Sobel(grey, -1, *order, ksize=1) for order in [(1, 0), (0, 1)]))
    bins = np.rint(angle * (ORIENTATIONS / np.pi)).astype(np.uint8) % ORIENTATIONS
    sums = np.stack([cv2.integral(magnitude * (bins == orientation)) for orientation in range(ORIENTATIONS)], axis=2)
    edges = (np.arange(CELLS + 1) - CELLS / 2) * CELL_SIDE
    x, y = (
        np.rint(along[:, None] * length + edges).astype(np.intp).clip(0, length)
        for along, length in zip(centres.T, grey.shape[::-1], strict=True)
    )
    cells = np.diff(np.diff(sums[y[:, :, None], x[:, None, :]], axis=1), axis=2)
    return unit(np.sqrt(cells.reshape(-1, HOG_WIDTH).clip(0)))


def _colour_moments(lab: Floats, regions: Ints) -> Floats:
    """Stricker and Orengo (1995): each channel's mean, and the roots of its second and third central moments."""
    moments = []
    for channel in cv2.split(lab):
        mean = region_means(regions, channel)
        offsets = channel - mean.astype(np.float32)[regions]
        squares = offsets * offsets
        moments += [mean, np.sqrt(region_means(regions, squares)), np.cbrt(region_means(regions, squares * offsets))]
    return np.column_stack(moments)
