"""The paper's features: dense SIFT, quantised by a codebook and counted in each region."""

from collections.abc import Sequence

import cv2
import numpy as np

from patchkin.graphstore.workspace.features import Arrays
from patchkin.pipeline.encode.hand_made import Description
from patchkin.pipeline.encode.hand_made.dense import dense_sift
from patchkin.pipeline.encode.regions import overlap
from patchkin.pipeline.maths.arrays import Floats, Ints, Pixels, grid_shape, resized
from patchkin.pipeline.maths.search import POINTS_PER_CLUSTER, cluster_centres, nearest_centre
from patchkin.pipeline.workers import in_threads

WORDS = 500
BIN_SIZES = (2, 3, 5)
STEP = 3
POINTS_ACROSS_CELL = 5


def learn(photos: Sequence[Pixels], patches: int) -> Arrays:
    def sample(pixels: Pixels) -> Floats:
        descriptors = _descriptors(pixels, patches).reshape(-1, 128)
        return np.random.default_rng(0).choice(descriptors, -(-WORDS * POINTS_PER_CLUSTER // len(photos)))

    return {"words": cluster_centres(np.concatenate(list(in_threads(sample, photos))), WORDS)}


def describe(pixels: Pixels, patches: int, codebook: Arrays) -> Description:
    """Square roots of histograms, so that the Euclidean distance between them gives the Hellinger distance."""
    descriptors = _descriptors(pixels, patches)
    words = nearest_centre(descriptors.reshape(-1, 128), codebook["words"]).reshape(descriptors.shape[:3])

    def of_regions(regions: Ints) -> Floats:
        return np.sqrt(sum(overlap(regions, at_scale, WORDS) for at_scale in words), dtype=np.float32)

    rows, columns = grid_shape(patches, *pixels.shape[:2])
    cells = np.arange(rows * columns).reshape(rows, columns).repeat(POINTS_ACROSS_CELL, 0).repeat(POINTS_ACROSS_CELL, 1)
    return Description(of_regions(cells).reshape(rows, columns, -1), of_regions)


def _descriptors(pixels: Pixels, patches: int) -> Floats:
    """(scales, rows, columns, 128)."""
    rows, columns = grid_shape(patches, *pixels.shape[:2])
    cell = POINTS_ACROSS_CELL * STEP
    grey = resized(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), rows * cell, columns * cell)
    return np.stack([dense_sift(grey, bin_size, STEP) for bin_size in BIN_SIZES])
