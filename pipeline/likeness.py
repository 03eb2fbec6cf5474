"""Telling a photo that was saved again from another photo under the same name."""

import cv2
import numpy as np

from pipeline.arrays import Floats, Pixels

SIDE = 64
SHAPE_TOLERANCE = 0.02
MOST_DIFFERENCE = 20
"""In levels of 255, at the worst place. Frames from a fixed camera agree nearly everywhere, so no mean would do."""
LEAST_EXPLAINED = 0.9
"""Of the variance. Two dull photos differ little at any place, but neither predicts the other."""


def same_picture(one: Pixels, other: Pixels) -> bool:
    """Whether two photos differ only in size, compression, tone and colour balance."""
    shapes = [photo.shape[0] / photo.shape[1] for photo in (one, other)]
    if abs(np.log(shapes[0] / shapes[1])) > SHAPE_TOLERANCE:
        return False
    before, after = _colours(one), _colours(other)
    curves = np.hstack([np.ones((len(before), 1)), *((before / 255) ** power for power in (1, 2, 3))])
    errors = after - curves @ np.linalg.lstsq(curves, after)[0]
    explained = errors.var(axis=0).sum() < (1 - LEAST_EXPLAINED) * after.var(axis=0).sum()
    return bool(np.abs(errors).max() < MOST_DIFFERENCE and (explained or np.abs(after - before).max() < 2))


def _colours(pixels: Pixels) -> Floats:
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float64)
    return cv2.GaussianBlur(small, (0, 0), 1).reshape(-1, 3)
