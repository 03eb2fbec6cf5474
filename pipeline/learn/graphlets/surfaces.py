"""Rough geometric context: how much of each region is sky, horizontal or vertical.

The estimate is a substitute for that of Hoiem, Efros and Hebert (2005), whose models were trained on masks.
Its rules are set by hand and learn nothing. Users who have better maps can supply them.
"""

from pathlib import Path

import cv2
import numpy as np

from patchkin.errors import InputError, UnreadableError
from patchkin.pipeline.encode.regions import overlap, region_means
from patchkin.pipeline.inputs.photos import opened
from patchkin.pipeline.maths.arrays import Floats, Ints, Pixels, resized, softmax

KINDS = ("sky", "horizontal", "vertical")
MOST_KINDS = 16
"""In a user's map."""


def estimated_surfaces(pixels: Pixels, regions: Ints) -> Floats:
    """Each region's probability of each of KINDS, from its height in the photo, its colour and its texture."""
    lightness, _, yellowness = cv2.split(cv2.cvtColor(resized(pixels, *regions.shape), cv2.COLOR_RGB2Lab))
    across, down = (
        region_means(regions, np.abs(cv2.Sobel(lightness, cv2.CV_32F, *order, ksize=1))) for order in [(1, 0), (0, 1)]
    )
    depth = region_means(regions, np.mgrid[: len(regions), : regions.shape[1]][0]) / len(regions)
    brightness, blueness = region_means(regions, lightness) / 255, (128 - region_means(regions, yellowness)) / 32
    roughness = np.log1p(across + down)
    uprightness = (across - down) / (across + down + 1)  # seen at a slant, the ground's texture runs in level streaks

    sky = 10 * (0.35 - depth) + 2 * (2.5 - roughness) + 5 * (brightness - 0.65) + 2 * blueness
    horizontal = 10 * (depth - 0.72) + (2.5 - roughness) - 4 * uprightness
    return softmax(np.column_stack([sky, horizontal, np.zeros_like(sky)]))


def supplied_surfaces(path: Path, regions: Ints) -> Floats:
    """Each region's share of each value or colour in a user's map, whatever they stand for."""
    try:
        with opened(path) as image:
            picture = image.resize(regions.shape[::-1], 0)
            codes = np.asarray(picture if len(picture.getbands()) == 1 else picture.convert("RGBA"))
    except UnreadableError as error:
        raise InputError(f"Cannot use the surface map {path}: {error}.") from error
    kinds, numbered = np.unique(codes if codes.ndim == 2 else codes.view(np.uint32)[..., 0], return_inverse=True)
    if len(kinds) > MOST_KINDS:
        raise InputError(f"{path} has {len(kinds):,} values or colours, and a surface map has {MOST_KINDS} at most.")
    counts = overlap(regions, numbered, len(kinds))
    return counts / counts.sum(axis=1, keepdims=True)
