"""What a pixel's close surroundings look like: colour, contrast, edges and ridges, at three scales."""

from itertools import pairwise

import cv2
import numpy as np

from patchkin.pipeline.maths.arrays import Floats, Pixels

SIGMAS = (0.8, 2, 5)
WIDEST_WINDOW = 41


def local_features(pixels: Pixels) -> Floats:
    """(21, height * width): blurred Lab, its differences across scales, and the gradient and Hessian of lightness."""
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32)
    scales = [cv2.split(cv2.GaussianBlur(lab, (0, 0), sigma)) for sigma in SIGMAS]
    widest = cv2.split(cv2.blur(lab, (WIDEST_WINDOW, WIDEST_WINDOW)))
    maps = list(scales[0])
    for finer, coarser in pairwise([*scales, widest]):
        maps += map(cv2.subtract, finer, coarser, strict=True)
    for lightness, *_ in scales:
        x, y, xx, yy, xy = (cv2.Sobel(lightness, -1, *order) for order in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1)))
        mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
        maps += [cv2.magnitude(x, y), mean + spread, mean - spread]
    return np.stack(maps).reshape(len(maps), -1)
