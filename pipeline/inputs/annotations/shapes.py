"""What every reader returns: for each photo its tags, and its shapes on demand.

Coordinates are pixels of the frame that a shape was drawn on, from its top left corner, so the first pixel's centre
is (0.5, 0.5). Angles are degrees clockwise.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from patchkin.errors import InputError

Size = tuple[int, int]
"""Height and width."""
Point = tuple[float, float]

ELLIPSE_CORNERS = 180
"""The polygon then strays from the ellipse by under a pixel, up to a radius of 6,000."""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def corners(self) -> list[Point]:
        return [(self.left, self.top), (self.right, self.top), (self.right, self.bottom), (self.left, self.bottom)]


class Polygons(NamedTuple):
    parts: list[list[Point]]


class Polyline(NamedTuple):
    points: list[Point]


class Runs(NamedTuple):
    """Lengths of runs that are off and on in turn, which fill a window of the frame."""

    counts: list[int] | str
    """A string is COCO's compressed form."""
    size: Size
    by_column: bool
    left: int = 0
    top: int = 0


class Brush(NamedTuple):
    """The frame's RGBA values in Label Studio's run-length code."""

    code: bytes


class Unusable(NamedTuple):
    """Something drawn that marks no area."""

    kind: str


Outline = Box | Polygons | Polyline | Runs | Brush | Unusable


class Shape(NamedTuple):
    label: str
    outline: Outline
    frame: Size
    z_order: float = 0


class Entry(NamedTuple):
    """What a file says of one photo."""

    name: str
    tags: list[str]
    shapes: Callable[[Size], list[Shape]]
    """Takes the photo's size, for files that state none. Call it within `explained`."""


class Annotations(NamedTuple):
    entries: list[Entry]
    reading: str
    """How the input was understood, for the user to check."""
    doubts: Sequence[str] = ()


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Turn what a missing or malformed field raises into an InputError that starts with `subject`."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{subject}: it lacks the field or id {error}.") from error
    except ValueError as error:
        raise InputError(f"{subject}: {error}.") from error
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{subject}: a field holds the wrong kind of value; export it again.") from error


def number(value: Any) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(parsed := float(value)):
            return parsed
    except TypeError, ValueError, OverflowError:
        pass
    raise ValueError(f"it has {value!r:.40} where a number should be")


def whole(value: Any) -> int:
    if not (parsed := number(value)).is_integer():
        raise ValueError(f"it has {value!r:.40} where a whole number should be")
    return int(parsed)


def label_of(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"it has {value!r:.40} where a label's name should be")
    return str(value).strip()


def paired(values: Sequence[Any]) -> list[Point]:
    if not isinstance(values, list) or len(values) % 2:
        raise ValueError("an outline is not a list of x and y in turn")
    return [(number(x), number(y)) for x, y in zip(values[::2], values[1::2], strict=True)]


def frame_of(height: Any, width: Any, otherwise: Size) -> Size:
    """Tools that do not know a photo's size leave it out, or write 0."""
    stated = round(number(height or 0)), round(number(width or 0))
    return stated if any(stated) else otherwise


def rotated_box(box: Box, degrees: float, pivot: Point | None = None) -> Box | Polygons:
    """A box turned about a point, by default its centre."""
    if box.right < box.left or box.bottom < box.top:
        raise ValueError("a box has a negative width or height")
    if not degrees % 360:
        return box
    centre = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    return Polygons([_rotated(box.corners, degrees, pivot or centre)])


def ellipse(centre: Point, radii: Point, degrees: float) -> Polygons:
    angles = (math.tau * step / ELLIPSE_CORNERS for step in range(ELLIPSE_CORNERS))
    points = [(centre[0] + radii[0] * math.cos(angle), centre[1] + radii[1] * math.sin(angle)) for angle in angles]
    return Polygons([_rotated(points, degrees, centre)])


def _rotated(points: list[Point], degrees: float, pivot: Point) -> list[Point]:
    turn, origin = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees))), complex(*pivot)
    return [(moved.real, moved.imag) for moved in ((complex(*point) - origin) * turn + origin for point in points)]
