"""What a pixel's close surroundings look like: colour, contrast, edges and ridges at three scales, and texture."""

from itertools import pairwise

import cv2
import numpy as np

from patchkin.pipeline.maths.arrays import Floats, Pixels

SIGMAS = (0.8, 2, 5)
WIDEST_WINDOW = 41
TEXTURE_WINDOWS = (7, 27)


def local_features(pixels: Pixels) -> list[Floats]:
    """30 flat maps: Lab, its differences across scales, and the shape and roughness of lightness."""
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32)
    scales = [cv2.split(cv2.GaussianBlur(lab, (0, 0), sigma)) for sigma in SIGMAS]
    widest = cv2.split(cv2.blur(lab, (WIDEST_WINDOW, WIDEST_WINDOW)))
    differences = [
        cv2.subtract(*channels) for pair in pairwise([*scales, widest]) for channels in zip(*pair, strict=True)
    ]
    fine, middle, coarse = (_derivatives(lightness) for lightness, *_ in scales)
    shapes = [each for derivatives in (fine, middle, coarse) for each in _edges_and_ridges(*derivatives)]

    grain = cv2.absdiff(lab[..., 0], scales[0][0])
    texture = [cv2.log(cv2.blur(grain, (window, window)) + 1) for window in TEXTURE_WINDOWS]
    # In shade, or on a smooth surface, a faint line means as much as a strong one does elsewhere.
    contrast = cv2.blur(np.abs(differences[0]), (WIDEST_WINDOW, WIDEST_WINDOW)) + 0.5
    relative = [each / contrast for each in (differences[0], *shapes[:3])]
    upright = middle[1:4]  # poles stand, and the sky is above
    maps = [*scales[0], *differences, *shapes, *texture, *relative, *upright]
    return [each.ravel() for each in maps]


def _derivatives(lightness: Floats) -> list[Floats]:
    return [cv2.Sobel(lightness, -1, *order) for order in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))]


def _edges_and_ridges(x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> list[Floats]:
    """The gradient's length, and the Hessian's two eigenvalues."""
    mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    return [cv2.magnitude(x, y), mean + spread, mean - spread]
