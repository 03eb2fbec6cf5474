"""The trained model: all that is needed to segment a photo, with no graph."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from graphstore.errors import InputError
from graphstore.features import read_arrays, write_arrays
from pipeline.arrays import Ints, Pixels
from pipeline.encoding import Encoded
from pipeline.masks import Choice, Scores
from pipeline.recipes import read_part

MODEL_FILE = "model.safetensors"
READOUTS = (
    "pipeline.head:Head",
    "pipeline.kernel_head:KernelHead",
    "pipeline.communities.readout:CommunityReadout",
    "pipeline.graphlets.readout:GraphletCut",
)
"""A saved model gives its readout's position here. Only that one's libraries are then imported."""


class Readout(Protocol):
    """A dataclass of arrays that scores a photo."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    needs_regions: ClassVar[bool]

    def scores(self, photo: Encoded, choice: Choice) -> Scores: ...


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
        """A mask, at the photo's own size unless another is given, and each pixel's confidence out of 255."""
        return self.decide(photo, self.scores(photo, tags), size or photo.size)

    def scores(self, photo: Encoded, tags: Collection[int] | None) -> Scores:
        """`tags` restrict the labels. With none left to choose from and no background, nothing is restricted."""
        allowed = np.array([value in (tags or ()) for value in self.values.tolist()])
        tagged = tags is not None and bool(self.background or allowed.any())
        allowed |= not tagged
        allowed[0] = self.background
        return self.readout.scores(photo, Choice(allowed, self.values[allowed], tagged))

    def decide(self, photo: Encoded, scores: Scores, size: tuple[int, int]) -> tuple[Ints, Pixels]:
        mask, confidence = scores.decide(*size)
        if (clear := photo.transparent(*size)) is not None:
            mask[clear], confidence[clear] = 0, 255
        return mask, confidence

    def with_segments(self, count: int) -> Self:
        """The same model, cutting each photo into another number of segments."""
        if not hasattr(self.readout, "segments"):
            raise InputError("Only a model trained with --method graphlet-cut has a number of segments.")
        return replace(self, readout=replace(self.readout, segments=read_part("segments", str(count))))
