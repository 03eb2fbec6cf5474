"""The 137 numbers that describe a region: the paper's HOG and colour moments, or the backbone's descriptor, reduced."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.encode.regions import region_means
from patchkin.pipeline.learn.graphlets.subgraphs import RegionGraph
from patchkin.pipeline.maths.arrays import TINY, Floats, Ints, Pixels, principal_axes, resized, unit

COLOUR_WEIGHT = 0.2
WHITENING = 0.25
"""Each principal component is divided by this power of its variance; 0.5 would whiten fully."""

CELLS, ORIENTATIONS = 4, 8
CELL_SIDE = 16
"""In pixels of the region map."""
HOG_WIDTH = CELLS * CELLS * ORIENTATIONS
WIDTH = HOG_WIDTH + 9


@dataclass(frozen=True)
class Describer:
    """The paper's HOG and colour moments if `hand_made`, and otherwise the backbone's descriptors, reduced."""

    hand_made: bool
    mean: Floats
    axes: Floats

    @classmethod
    def fitted(cls, photos: Sequence[Floats], *, hand_made: bool) -> Self:
        """From the `raw_features` of some photos."""
        sample = np.concatenate(photos)
        mean = sample.mean(axis=0)
        if hand_made:
            scales = COLOUR_WEIGHT / np.maximum(sample.std(axis=0), 1)
            scales[:HOG_WIDTH] = 1
            return cls(hand_made, mean, np.diag(scales))
        axes, variances = principal_axes(unit(sample - mean), WIDTH)
        floor = max(variances[0] / 1000, TINY)  # a tiny collection has fewer than 137 directions
        return cls(hand_made, mean, axes / np.maximum(variances, floor) ** WHITENING)

    def graph(self, photo: Encoded, adjacent: Ints) -> RegionGraph:
        features = (raw_features(photo, hand_made=self.hand_made) - self.mean) @ self.axes
        centres = photo.arrays["centres"] * photo.size[::-1]
        return RegionGraph(features if self.hand_made else unit(features), centres, adjacent)


def raw_features(photo: Encoded, *, hand_made: bool) -> Floats:
    if hand_made:
        return hog_and_colour(photo.rgb(), photo.regions(), photo.arrays["centres"])
    return unit(photo.arrays["descriptors"])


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
