"""What was drawn on one photo, whichever form it came in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from patchkin.errors import InputError
from patchkin.pipeline.inputs.annotations.shapes import Size
from patchkin.pipeline.inputs.photos import MAX_MEGAPIXELS
from patchkin.pipeline.inputs.tags.vocabulary import VOID
from patchkin.pipeline.inputs.text import folded, tidy
from patchkin.pipeline.inputs.truth import IGNORED, Classes
from patchkin.pipeline.maths.arrays import Bools, Ints, resampled


@dataclass(frozen=True)
class Drawing:
    names: list[str]
    """As written, perhaps with "background". A mask lists all its classes, and shapes only the labels that they use."""
    pixels: Ints | None
    """(height, width) at the photo's size: a position in `names`, or -1 where nothing is drawn or it is void."""
    boxes: list[tuple[str, tuple[float, float, float, float]]]
    """A name, and left, top, right and bottom in fractions of the frame."""
    shapes: bool
    """If so, -1 is merely outside every shape. In a mask it is void."""
    void: Bools | None = None
    """Where a shape says to ignore the pixels."""


def drawing_of_array(mask: ArrayLike, names: Sequence[str], size: Size) -> Drawing:
    """`names[value]` names each value of a (height, width) mask. 255 and negative values are void."""
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InputError("The names of a mask's values must be a list of text, such as ['background', 'cow'].")
    values = _whole_numbers(mask)
    check_shape("The mask", (values.shape[0], values.shape[1]), size)
    classes = Classes.named([tidy(name) for name in names], "The list of names")
    used = np.unique(values)
    if unknown := [value for value in used.tolist() if value >= 0 and value not in classes.by_value]:
        raise InputError(f"The mask has the value {unknown[0]:.0f}, and there is no name at that position.")
    if used.tolist() == [0, VOID] and len(names) == 2 and folded(names[1]) != "void":
        raise InputError(f"The mask's 255 could be void or {names[1]!r}; use -1 for void, or give `mask > 0`.")
    positions = np.array([classes.by_value.get(value, IGNORED) for value in used.tolist()], np.int32)
    return mask_drawing(positions[used.searchsorted(values)], classes, size)


def mask_drawing(positions: Ints, classes: Classes, size: Size) -> Drawing:
    pixels = positions if positions.shape == size else resampled(positions, *size)
    return Drawing(list(classes.names), pixels, [], shapes=False)


def check_shape(subject: str, drawn: Size, size: Size) -> None:
    """Refuse a frame that is not the photo's, or the photo's at another scale, give or take a pixel of rounding."""
    if drawn == size:
        return
    if min(drawn) < 1 or drawn[0] * drawn[1] > MAX_MEGAPIXELS * 10**6:
        raise InputError(f"{subject} is {_spelled(drawn)}: empty, or past the limit of {MAX_MEGAPIXELS} megapixels.")
    if not _is_scaled(drawn, size):
        remedy = "upright" if _is_scaled(drawn[::-1], size) else "whole"
        raise InputError(f"{subject} is {_spelled(drawn)}, but its photo is {_spelled(size)}; use the {remedy} photo.")


def _is_scaled(drawn: Size, size: Size) -> bool:
    one, other = drawn[0] * size[1], drawn[1] * size[0]
    return abs(one - other) <= min(max(*drawn, *size), one / 20)  # in a tiny frame, one pixel is another shape


def _spelled(size: Size) -> str:
    return f"{size[1]:.7g} x {size[0]:.7g}"


def _whole_numbers(mask: ArrayLike) -> Ints:
    try:
        values = np.asarray(mask)
    except (TypeError, ValueError) as error:
        raise InputError("A mask must be an array, or rows of equal length.") from error
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim != 2:
        raise InputError(f"A mask has the shape (height, width), not {values.shape}.")
    kind = values.dtype.kind
    if kind not in "buif" or (kind == "f" and not (np.isfinite(values) & (values == np.round(values))).all()):
        raise InputError("A mask holds whole numbers or booleans, not probabilities, NaN or text.")
    if isinstance(mask, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(mask).reshape(values.shape), IGNORED, values.astype(np.int64))
    return values.view(np.uint8) if kind == "b" else values
