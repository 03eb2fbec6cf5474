"""From a sensor's numbers, of any depth, to 8 bits. No single pixel decides how a photo looks."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.arrays import Bools, Pixels, blocks

INTEGER_WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
"""Sensors of 10 to 14 bits save into 16, where they would look black."""
OVERSHOOT = 1.25
"""Up to this many times one depth's white, the white moves to the next depth's by degrees, so no series flickers."""
NARROW, WIDE = 0.125, 0.25
"""Values that span less than the first share of their depth are stretched in full, and above the second not at all."""
FILLER_GAP = 10
"""A lowest or highest value that lies this many times the others' range away from them fills a gap in the data."""
SAMPLE_SIDE = 1024


def eight_bit(values: NDArray[Any], valid: Bools | None = None) -> Pixels:
    """(height, width, bands) at 8 bits, with one scale for all bands. Pixels that are not `valid` become black."""
    if values.dtype == np.uint8:
        return values
    black, white = _black_and_white(*_extremes(values, valid), integers=values.dtype.kind in "iu")
    result = np.empty(values.shape, np.uint8)
    for rows in blocks(len(values), max(1, 2**20 // values.shape[1])):
        levels = (np.nan_to_num(values[rows].astype(np.float64)).clip(black, white) - black) * (255 / (white - black))
        result[rows] = np.rint(levels)
    if valid is not None:
        result[~valid] = 0
    return result


def _extremes(values: NDArray[Any], valid: Bools | None) -> tuple[float, float]:
    """The darkest and brightest values, leaving out hot and dead pixels and any filler."""
    step = -(-max(values.shape[:2]) // SAMPLE_SIDE)
    sample = np.nan_to_num(values[::step, ::step].astype(np.float64)).clip(-1e30, 1e30).astype(np.float32, order="C")
    levels = cv2.medianBlur(sample, 3).reshape(sample.shape)
    if valid is not None:
        inside = cv2.erode(valid[::step, ::step].astype(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        levels = levels[inside] if inside.any() else sample[valid[::step, ::step]]
    if not levels.size:
        return 0, 0
    low, high = float(levels.min()), float(levels.max())
    if (inner := levels[(levels > low) & (levels < high)]).size and (spread := float(np.ptp(inner))):
        low = float(inner.min()) if inner.min() - low > FILLER_GAP * spread else low
        high = float(inner.max()) if high - inner.max() > FILLER_GAP * spread else high
    return low, high


def _black_and_white(low: float, high: float, *, integers: bool) -> tuple[float, float]:
    whites = np.array(INTEGER_WHITES if integers else (1, *INTEGER_WHITES), float)
    steps = np.column_stack([whites[:-1], OVERSHOOT * whites[:-1]]).ravel()
    black = min(low, 0)
    white = max(high, float(np.interp(high, steps, np.column_stack([whites[:-1], whites[1:]]).ravel())))
    stretch = float(np.interp((high - low) / (white - black), [NARROW, WIDE], [1, 0])) if high > low else 0
    return black + stretch * (low - black), white + stretch * (high - white)
