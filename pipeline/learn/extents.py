"""Which pixels a click or a box stands for. Both depend on the photo alone, so that training cannot move them."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.maths.arrays import Bools, Floats, shrunk, standardised, unit

SIDE = 256
LAB_WEIGHTS = np.array([0.4, 1, 1], np.float32)
"""Lightness counts least, as shading changes it within one thing."""

TOKEN_REACH, COLOUR_REACH, SPATIAL_REACH = 0.6, 20, 0.5
"""How far a click reaches: as a fall in cosine, in weighted Lab, and as a share of the photo's side."""
CONTRAST_REACH = 0.7
"""Of the colour distance to most of the photo. Without this limit, a click on a faint crack takes in the road."""

BOX_MARGIN = 0.3
"""The ring that a box is compared with, as a share of its side."""
LEAST_FILL, MOST_FILL = 0.2, 0.9
BOX_ROUNDS = 3


class Extents:
    """Each is a map of `shape`, which covers the frame."""

    def __init__(self, photo: Encoded) -> None:
        self._photo = photo

    def of_click(self, x: float, y: float) -> Bools:
        """The connected surroundings that look like the clicked spot, in colour and to the backbone."""
        lab, tokens = self._lab, self._tokens
        height, width = lab.shape[:2]
        spot = cell_at(x, y, lab.shape)
        cosines = cv2.resize(tokens @ tokens[cell_at(x, y, tokens.shape)], (width, height))
        colour = np.vecdot(lab - lab[spot], lab - lab[spot])
        reach = min(COLOUR_REACH**2, CONTRAST_REACH**2 * np.quantile(colour[::4, ::4], 0.75) + 1)
        rows, columns = np.ogrid[:height, :width]
        distance = ((rows - spot[0]) ** 2 + (columns - spot[1]) ** 2) / (SPATIAL_REACH**2 * height * width)
        near = (cosines[spot] - cosines).clip(0) / TOKEN_REACH + colour / reach + distance < 1
        pieces = cv2.connectedComponents(near.view(np.uint8), connectivity=4)[1]
        return pieces == pieces[spot]

    def of_box(self, box: Sequence[float]) -> Bools:
        """The part of a box that differs most from the ring around it, by a regression on colour, tokens and place."""
        lab, tokens = self._lab, self._tokens
        inside, margins = box_pixels(box, lab.shape), BOX_MARGIN * np.subtract(box[2:], box[:2]) + 2 / SIDE
        window = box_pixels(np.add(box, [*-margins, *margins]), lab.shape)
        within = inside[window]
        if within.all():
            return inside

        def share(pixels: Bools) -> Floats:
            return cv2.resize(np.float32(pixels / pixels.sum()), tokens.shape[1::-1], interpolation=cv2.INTER_AREA)

        direction = np.tensordot(
            unit((share(inside) - share(window & ~inside)).ravel()), tokens.reshape(-1, tokens.shape[2]), 1
        )
        colours = standardised(lab[window])
        features = np.column_stack([colours, colours**2, cv2.resize(tokens @ direction, lab.shape[1::-1])[window]])
        features = standardised(features)
        gram = features.T @ features / len(features) + 0.1 * np.eye(features.shape[1])
        chosen = within
        for _ in range(BOX_ROUNDS):  # the box's corners are mostly surroundings, so fit again without them
            scores = features @ np.linalg.solve(gram, features.T @ chosen / len(features))
            halfway = (np.quantile(scores[chosen], 0.75) + scores[~chosen].mean()) / 2
            chosen = within & (
                scores >= np.clip(halfway, *np.quantile(scores[within], [1 - MOST_FILL, 1 - LEAST_FILL]))
            )
        inside[window] = chosen
        return inside

    @cached_property
    def _lab(self) -> Floats:
        lab = cv2.cvtColor(shrunk(self._photo.rgb(), SIDE), cv2.COLOR_RGB2Lab)
        return cv2.GaussianBlur(lab * LAB_WEIGHTS, (0, 0), 1)

    @cached_property
    def _tokens(self) -> Floats:
        """Centred on the photo, whose tokens all know of its subject."""
        tokens = unit(self._photo.tokens)
        return unit(tokens - tokens.mean(axis=(0, 1)))


def cell_at(x: float, y: float, shape: Sequence[int]) -> tuple[int, int]:
    """The row and column under a point, which is given in fractions of the frame."""
    return min(int(y * shape[0]), shape[0] - 1), min(int(x * shape[1]), shape[1] - 1)


def box_pixels(box: Sequence[float] | Floats, shape: Sequence[int]) -> Bools:
    """A map of this shape with the box filled in. However small the box, it has a pixel."""
    left, top, right, bottom = np.rint(np.clip(box, 0, 1) * [shape[1], shape[0], shape[1], shape[0]]).astype(int)
    top, left = min(top, shape[0] - 1), min(left, shape[1] - 1)
    pixels = np.zeros(shape[:2], bool)
    pixels[top : max(bottom, top + 1), left : max(right, left + 1)] = True
    return pixels
