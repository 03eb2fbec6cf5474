"""The ways to describe a photo: a pretrained backbone, or hand-made features with a codebook of the collection's."""

from collections.abc import Callable
from typing import NamedTuple

from patchkin.pipeline.maths.arrays import Floats, Ints


class Description(NamedTuple):
    tokens: Floats
    """(rows, columns, width)."""
    of_regions: Callable[[Ints], Floats] | None = None
    """From a region map to (regions, width), where averaging the tokens would not do."""
    attention: Floats | None = None
    """(rows, columns), from a backbone."""
