"""From shapes to pixels. A pixel belongs to a shape that covers its centre."""

from collections.abc import Sequence

import cv2
import numpy as np
from pycocotools import mask as rle

from patchkin.pipeline.inputs.annotations.shapes import (
    Box,
    Brush,
    Point,
    Polygons,
    Polyline,
    Runs,
    Shape,
    Size,
    Unusable,
)
from patchkin.pipeline.inputs.drawings.drawing import Drawing
from patchkin.pipeline.inputs.drawings.runs import brush_mask, run_lengths, runs_mask
from patchkin.pipeline.inputs.text import folded, tidy
from patchkin.pipeline.inputs.truth import IGNORED
from patchkin.pipeline.maths.arrays import Bools, Floats, resampled

STROKES_ACROSS = 300
"""A polyline is this many times thinner than the photo is long: thin enough to stay on a crack or a wire."""
MAX_OUTLINE_PIXELS = 2_000_000
"""The length of one shape's outline. Filling it takes memory in proportion."""
_SUBPIXEL_BITS = 4
_VOID = -2

Window = tuple[slice, slice]


def flaw_of(shape: Shape, size: Size) -> str | None:
    """Why a shape marks nothing, if so. One that is damaged raises a ValueError."""
    match shape.outline:
        case Unusable(kind):
            return kind
        case _ if not tidy(shape.label):
            return "unlabelled shape"
        case Brush() as brush:
            brush_mask(brush, shape.frame)
        case Runs(_, (height, width), _, left, top) as runs:
            if not (0 <= left < left + width <= shape.frame[1] + 1 and 0 <= top < top + height <= shape.frame[0] + 1):
                raise ValueError("a mask lies outside the frame")
            run_lengths(runs)
        case Box() as box:
            _scaled(box.corners, shape.frame, size)
            inside = Box(*_fractions(box, shape.frame))
            return None if inside.left < inside.right and inside.top < inside.bottom else "empty box"
        case Polyline(points):
            return None if len(_scaled(points, shape.frame, size)) > 1 else "line of one point"
        case Polygons():
            return None if _polygons(shape, size) else "polygon of under three points"
    return None


def painted(shapes: Sequence[Shape], size: Size) -> Drawing:
    """Of shapes with no flaw. Within one z-order the smaller lies on top, as a lesion does on its leaf."""
    spellings: dict[str, str] = {}
    for shape in shapes:
        spellings.setdefault(folded(shape.label), tidy(shape.label))
    spellings.pop("void", None)
    positions = {key: at for at, key in enumerate(spellings)}

    boxes, areas = [], []
    for shape in shapes:
        if isinstance(shape.outline, Box) and (name := spellings.get(folded(shape.label))):
            boxes.append((name, _fractions(shape.outline, shape.frame)))
        else:
            areas.append(shape)
    if not areas:
        return Drawing(list(spellings.values()), None, boxes, shapes=True)

    pixels = np.full(size, IGNORED, np.int32)
    # Each is filled twice, so that only one is in memory at a time.
    for shape in sorted(areas, key=lambda shape: (shape.z_order, -np.count_nonzero(_filled(shape, size)[1]))):
        window, mask = _filled(shape, size)
        pixels[window][mask] = positions.get(folded(shape.label), _VOID)
    void = pixels == _VOID
    pixels[void] = IGNORED
    return Drawing(list(spellings.values()), pixels, boxes, shapes=True, void=void if void.any() else None)


def _fractions(box: Box, frame: Size) -> tuple[float, float, float, float]:
    left, top, right, bottom = np.clip(np.divide(box, frame[::-1] * 2), 0, 1).tolist()
    return left, top, right, bottom


def _scaled(points: list[Point], frame: Size, size: Size) -> Floats:
    """(points, 2) as x and y on the photo."""
    drawn = np.array(points, np.float64).reshape(-1, 2)
    if not (abs(drawn / frame[::-1] - 0.5) <= 1.5).all():
        raise ValueError(f"a shape lies far outside its frame of {frame[1]} x {frame[0]}")
    scaled = drawn * np.divide(size, frame)[::-1]
    if abs(np.diff(scaled, axis=0)).max(axis=1).sum() > MAX_OUTLINE_PIXELS:
        raise ValueError(f"an outline is longer than the limit of {MAX_OUTLINE_PIXELS:,} pixels")
    return scaled


def _polygons(shape: Shape, size: Size) -> list[Floats]:
    assert isinstance(shape.outline, Box | Polygons)
    parts = [shape.outline.corners] if isinstance(shape.outline, Box) else shape.outline.parts
    return [_scaled(part, shape.frame, size) for part in parts if len(part) > 2]


def _filled(shape: Shape, size: Size) -> tuple[Window, Bools]:
    """A part of the photo that holds the shape, and the shape's pixels in it."""
    match shape.outline:
        case Brush() as brush:
            mask = brush_mask(brush, shape.frame)
        case Runs(_, (height, width), _, left, top) as runs:
            mask = np.zeros(shape.frame, bool)
            window = np.s_[top : top + height, left : left + width]
            mask[window] = runs_mask(runs)[: shape.frame[0] - top, : shape.frame[1] - left]
            if shape.frame == size:
                return window, mask[window]
        case Polyline(points):
            return np.s_[:, :], _stroke(_scaled(points, shape.frame, size), size)
        case _:
            return _inside(_polygons(shape, size), size)
    return np.s_[:, :], mask if shape.frame == size else resampled(mask.view(np.uint8), *size).view(bool)


def _stroke(points: Floats, size: Size) -> Bools:
    canvas = np.zeros(size, np.uint8)
    centres = np.rint((points - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)  # OpenCV puts a pixel's centre at 0
    cv2.polylines(canvas, [centres], False, 1, max(1, round(max(size) / STROKES_ACROSS)), shift=_SUBPIXEL_BITS)
    return canvas.view(bool)


def _inside(polygons: list[Floats], size: Size) -> tuple[Window, Bools]:
    """By pycocotools. OpenCV would add every pixel that an edge touches."""
    corners = np.concatenate(polygons)
    left, top = np.floor(corners.min(axis=0)).clip(0, np.subtract(size[::-1], 1)).astype(int).tolist()
    right, bottom = np.ceil(corners.max(axis=0)).clip((left + 1, top + 1), size[::-1]).astype(int).tolist()
    window = bottom - top, right - left
    code = rle.merge(rle.frPyObjects([(polygon - (left, top)).ravel().tolist() for polygon in polygons], *window))
    return np.s_[top:bottom, left:right], runs_mask(Runs(code["counts"].decode(), window, by_column=True))
