"""Cutting a photo into regions, and measuring them."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, Pixels, grid_shape, resampled, resized

CANVAS_PIXELS = 256 * 256
"""Regions are drawn at this size whatever the photo's."""


@dataclass(frozen=True)
class Geometry:
    """Where each region lies, in fractions of the photo's width, height and area."""

    areas: Floats
    centres: Floats
    """(regions, 2): x, y."""
    boxes: Floats
    """(regions, 4): left, top, right, bottom."""
    adjacent: Ints
    """(pairs, 2): each touching pair once, the lower index first."""


def watershed_regions(pixels: Pixels, count: int) -> Pixels:
    """A map of about `count` regions, numbered from 0, grown from a grid of seeds up to the colour edges."""
    height, width = pixels.shape[:2]
    rows, columns = grid_shape(count, height, width)
    cell = round((CANVAS_PIXELS / (rows * columns)) ** 0.5)
    canvas = cv2.GaussianBlur(resized(pixels, rows * cell, columns * cell), (3, 3), 0)

    # OpenCV spends the outermost pixels on a boundary, so give it a margin to spend.
    canvas = cv2.copyMakeBorder(canvas, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    markers = np.zeros(canvas.shape[:2], np.int32)
    markers[1 + cell // 2 : -1 : cell, 1 + cell // 2 : -1 : cell] = np.arange(1, rows * columns + 1).reshape(rows, -1)
    regions = cv2.watershed(canvas, markers)[1:-1, 1:-1].clip(0).astype(np.uint8)

    return (fill_gaps(regions) - 1).astype(np.uint8)


def fill_gaps(regions: Ints) -> Ints:
    """Hand each pixel that is 0, such as those of a dividing line, to a neighbour."""
    while not regions.all():
        regions = np.where(regions > 0, regions, cv2.dilate(regions, np.ones((3, 3), np.uint8)))
    return regions


def measure(regions: Ints) -> Geometry:
    height, width = regions.shape
    count = int(regions.max()) + 1
    by_row = _histogram(regions, np.arange(height)[:, None], count, height)
    by_column = _histogram(regions, np.arange(width), count, width)
    (x, left, right), (y, top, bottom) = _extent(by_column), _extent(by_row)

    touching = np.zeros((count, count), bool)
    for first, second in ((regions[:, :-1], regions[:, 1:]), (regions[:-1], regions[1:])):
        border = first != second
        touching[first[border], second[border]] = True
    return Geometry(
        areas=by_row.sum(axis=1) / regions.size,
        centres=np.column_stack([x, y]),
        boxes=np.column_stack([left, top, right, bottom]),
        adjacent=np.argwhere(np.triu(touching | touching.T)),
    )


def overlap(regions: Ints, parts: Ints, count: int) -> Ints:
    """How many pixels of each region lie in each of the `count` parts of another map of the same photo."""
    return _histogram(regions, resampled(parts, *regions.shape), int(regions.max()) + 1, count)


def pool(regions: Ints, features: Floats) -> Floats:
    """Sum a grid of features, (rows, columns, width), over each region's pixels. Shape (regions, width)."""
    rows, columns, width = features.shape
    cells = np.arange(rows * columns).reshape(rows, columns)
    return overlap(regions, cells, cells.size).astype(np.float32) @ features.reshape(-1, width)


def region_means(regions: Ints, values: Floats | Ints | Bools) -> Floats:
    """The mean of a map of the same size over each region."""
    return np.bincount(regions.ravel(), values.ravel()) / np.bincount(regions.ravel())


def majority(regions: Ints, mask: Ints, confidence: Floats | Ints) -> tuple[Ints, Floats]:
    """Each region's commonest mask value, and its mean confidence in that value. All three maps have one size."""
    shape = int(regions.max()) + 1, int(mask.max()) + 1
    counts, support = _histogram(regions, mask, *shape), _histogram(regions, mask, *shape, confidence.ravel())
    winners = counts.argmax(axis=1)
    return winners, support[np.arange(len(winners)), winners] / counts.sum(axis=1)


def _histogram(
    regions: Ints, bins: Ints, count: int, bin_count: int, weights: Floats | Ints | None = None
) -> NDArray[Any]:
    pairs = np.multiply(regions, bin_count, dtype=np.intp)
    pairs += bins
    return np.bincount(pairs.ravel(), weights, minlength=count * bin_count).reshape(count, bin_count)


def _extent(histogram: Ints) -> tuple[Floats, Floats, Floats]:
    """The mean, start and end of each row's mass, as fractions of the row's length."""
    length = histogram.shape[1]
    mean = histogram @ (np.arange(length) + 0.5) / histogram.sum(axis=1)
    present = histogram > 0
    return mean / length, present.argmax(axis=1) / length, 1 - present[:, ::-1].argmax(axis=1) / length
