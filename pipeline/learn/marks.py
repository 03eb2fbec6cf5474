"""Marks as pixels: what they say of a photo, and how they enter its mask."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from pycocotools import mask as rle

from patchkin.graphstore.workspace.ledger import ANSWER, BOX, PIXELS, POINT, Mark
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.inputs.annotations.shapes import Runs
from patchkin.pipeline.inputs.drawings.runs import runs_mask
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.learn.extents import Extents, cell_at
from patchkin.pipeline.maths.arrays import Bools, Ints, Pixels, resampled


class Marked(NamedTuple):
    """A mark, with mask values in place of its labels' names."""

    fix: int
    kind: str
    value: int
    shape: Any
    was: int | None = None


def marks_by_photo(
    fixes: Mapping[int, Sequence[Mark]], vocabulary: Vocabulary, *, background: bool
) -> dict[str, list[Marked]]:
    """By digest, oldest first. An ignored label counts as background. Those that mean no class at present wait."""

    def value_of(label: str) -> int | None:
        if vocabulary.spelling(label) is None:
            return 0 if background else None
        return min(vocabulary.values([label]), default=None)

    values = {
        label: value_of(label)
        for marks in fixes.values()
        for mark in marks
        for label in (mark.label, mark.was)
        if label
    }
    found = defaultdict(list)
    for fix, marks in fixes.items():
        for mark in marks:
            if (value := values[mark.label]) is not None:
                found[mark.photo].append(Marked(fix, mark.kind, value, mark.shape, values.get(mark.was or "")))
    return dict(found)


def run_lengths(pixels: Bools) -> dict[str, Any]:
    """COCO's compressed code, fit for JSON."""
    code = rle.encode(cv2.transpose(pixels.view(np.uint8)).T)  # Fortran order, far quicker than NumPy makes it
    return {"size": [int(side) for side in code["size"]], "counts": code["counts"].decode()}


def _decoded(code: Mapping[str, Any]) -> Bools:
    return runs_mask(Runs(code["counts"], tuple(code["size"]), by_column=True))


def claims(photo: Encoded, marks: Sequence[Marked], size: tuple[int, int]) -> Iterator[tuple[int, Bools, bool]]:
    """The position of a mark, its pixels in a map of this size, and whether they are exact, the strongest last.

    Answers are weakest. Then comes what clicks and boxes are taken to stand for, and then what was marked outright.
    Within each rank, the later mark wins.
    """
    extents = Extents(photo)

    def sized(pixels: Bools) -> Bools:
        return pixels if pixels.shape == size else resampled(pixels.view(np.uint8), *size).view(bool)

    for at, mark in enumerate(marks):
        if mark.kind == ANSWER:
            yield at, sized(_decoded(mark.shape)), False
    for at, mark in enumerate(marks):
        if mark.kind in (POINT, BOX):
            yield at, sized(extents.of_click(*mark.shape) if mark.kind == POINT else extents.of_box(mark.shape)), False
    for at, mark in enumerate(marks):
        if mark.kind == PIXELS:
            yield at, sized(_decoded(mark.shape)), True
        elif mark.kind == POINT:
            pixel = np.zeros(size, bool)
            pixel[cell_at(mark.shape[0], mark.shape[1], size)] = True
            yield at, pixel, True


def paint_marks(mask: Ints, confidence: Pixels, photo: Encoded, marks: Sequence[Marked]) -> tuple[Ints, Pixels]:
    """A mask of any size with its photo's marks in it, and its confidence, which is full where they are exact."""
    mask = mask.astype(np.promote_types(mask.dtype, np.min_scalar_type(max(mark.value for mark in marks))))
    for at, pixels, exact in claims(photo, marks, (mask.shape[0], mask.shape[1])):
        if (was := marks[at].was) is not None:
            pixels = pixels & (mask == was)
        np.putmask(mask, pixels, marks[at].value)
        if exact:
            np.putmask(confidence, pixels, 255)
    return mask, confidence


def owners(photo: Encoded, marks: Sequence[Marked], size: tuple[int, int]) -> tuple[Ints, Bools]:
    """For each pixel of a map of this size, the position of the mark that decides it or -1, and whether it is exact."""
    owner, certain = np.full(size, -1, np.int32), np.zeros(size, bool)
    for at, pixels, exact in claims(photo, marks, size):
        np.putmask(owner, pixels, at)
        np.putmask(certain, pixels, exact)
    return owner, certain
