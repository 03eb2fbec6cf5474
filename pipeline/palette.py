"""Each mask value's colour. It depends on the value alone, so it never changes."""

import colorsys
from functools import cache

import numpy as np

from pipeline.arrays import Pixels
from pipeline.tags.vocabulary import MAX_LABELS, VOID

GOLDEN = (5**0.5 - 1) / 2
SHADES = ((0.80, 0.95), (0.85, 0.68), (0.48, 1.0), (1.0, 0.82), (0.55, 0.60))
"""Saturation and brightness. They change after every five hues, just where the hues come close again."""


@cache
def colours() -> Pixels:
    """(values, 3), all different. The background is black and the void is white."""
    chosen: dict[tuple[int, ...], None] = {(0, 0, 0): None}
    step = 0
    while len(chosen) < MAX_LABELS + 2:
        shade = colorsys.hsv_to_rgb(step * GOLDEN % 1, *SHADES[step // 5 % len(SHADES)])
        chosen[(255, 255, 255) if len(chosen) == VOID else tuple(round(255 * level) for level in shade)] = None
        step += 1
    return np.array(list(chosen), np.uint8)
