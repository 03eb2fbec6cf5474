"""The trained model: all that is needed to segment a photo, with no graph."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from graphstore.features import read_arrays, write_arrays
from pipeline.arrays import Bools, Ints, Pixels
from pipeline.encoding import Encoded
from pipeline.masks import Scores

MODEL_FILE = "model.safetensors"
READOUTS = ("pipeline.head:Head", "pipeline.kernel_head:KernelHead", "pipeline.communities.readout:CommunityReadout")
"""A saved model gives its readout's position here. Only that one's libraries are then imported."""


class Readout(Protocol):
    """A dataclass of arrays that scores a photo."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    needs_regions: ClassVar[bool]

    def scores(self, photo: Encoded, allowed: Bools, values: Ints) -> Scores:
        """`allowed` and the mask `values` have one entry for each of the model's classes."""


@dataclass(frozen=True)
class Model:
    readout: Readout
    values: Ints
    """The mask value of each class. The first is the background's."""
    background: bool

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        kind = resolve_name(READOUTS[int(arrays["readout"])])
        return cls(kind(*(arrays[field.name] for field in fields(kind))), arrays["values"], bool(arrays["background"]))

    def save(self, path: Path) -> None:
        kind = type(self.readout)
        arrays = {field.name: getattr(self.readout, field.name) for field in fields(kind)}
        readout = READOUTS.index(f"{kind.__module__}:{kind.__name__}")
        write_arrays(path, arrays | {"readout": readout, "values": self.values, "background": self.background})

    def segment(
        self, photo: Encoded, tags: Collection[int] | None = None, size: tuple[int, int] | None = None
    ) -> tuple[Ints, Pixels]:
        """A mask, at the photo's own size unless another is given, and each pixel's confidence out of 255.

        `tags` restrict the labels. With none left to choose from and no background, nothing is restricted.
        """
        allowed = np.array([value in (tags or ()) for value in self.values.tolist()])
        if tags is None or not (self.background or allowed.any()):
            allowed[:] = True
        allowed[0] = self.background
        size = size or photo.size
        mask, confidence = self.readout.scores(photo, allowed, self.values).decide(*size)
        if (clear := photo.transparent(*size)) is not None:
            mask[clear], confidence[clear] = 0, 255
        return mask, confidence
