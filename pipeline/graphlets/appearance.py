"""The paper's 137 numbers for a region: a histogram of oriented gradients, and colour moments."""

import cv2
import numpy as np

from pipeline.arrays import Floats, Ints, Pixels, resized, unit
from pipeline.regions import region_means

CELLS, ORIENTATIONS = 4, 8
HOG_WIDTH = CELLS * CELLS * ORIENTATIONS
WIDTH = HOG_WIDTH + 9


def hog_and_colour(pixels: Pixels, regions: Ints, boxes: Floats) -> Floats:
    """(regions, 137). `boxes` are left, top, right and bottom, as fractions of the photo."""
    pixels = resized(pixels, *regions.shape)
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32)
    return np.hstack([_hog(lab[..., 0], regions, boxes), _colour_moments(lab, regions)], dtype=np.float32)


def _hog(grey: Floats, regions: Ints, boxes: Floats) -> Floats:
    """The gradients of a region's own pixels, in 4 x 4 cells of its box and 8 unsigned orientations."""
    magnitude, angle = cv2.cartToPolar(*(cv2.Sobel(grey, -1, *order, ksize=1) for order in [(1, 0), (0, 1)]))
    bins = np.rint(angle * (ORIENTATIONS / np.pi)).astype(np.intp) % ORIENTATIONS
    left, top, right, bottom = boxes.T.astype(np.float32)
    y, x = (np.arange(0.5, length, dtype=np.float32) / length for length in regions.shape)
    row = ((y[:, None] - top[regions]) * (CELLS / (bottom - top))[regions]).astype(np.intp)
    column = ((x - left[regions]) * (CELLS / (right - left))[regions]).astype(np.intp)
    bins += ((regions.astype(np.intp) * CELLS + row) * CELLS + column) * ORIENTATIONS
    histograms = np.bincount(bins.ravel(), magnitude.ravel(), minlength=len(boxes) * HOG_WIDTH)
    return unit(np.sqrt(histograms.reshape(-1, HOG_WIDTH)))


def _colour_moments(lab: Floats, regions: Ints) -> Floats:
    """Stricker and Orengo (1995): each channel's mean, and the roots of its second and third central moments."""
    moments = []
    for channel in cv2.split(lab):
        mean = region_means(regions, channel)
        offsets = channel - mean.astype(np.float32)[regions]
        squares = offsets * offsets
        moments += [mean, np.sqrt(region_means(regions, squares)), np.cbrt(region_means(regions, squares * offsets))]
    return np.column_stack(moments)
