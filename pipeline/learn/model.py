"""The trained model: all that is needed to segment a photo, with no graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from patchkin.errors import InputError
from patchkin.graphstore.workspace.features import read_arrays, write_arrays
from patchkin.graphstore.workspace.ledger import ANSWER
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.heads import Head, KernelHead
from patchkin.pipeline.learn.marks import Marked, paint_marks
from patchkin.pipeline.learn.taught import PatchHead, PixelHead, PresenceHead, Taught, prior_of
from patchkin.pipeline.maths.arrays import Floats, Ints, Pixels, resized, softmax
from patchkin.pipeline.maths.refinement import Choice, Scores
from patchkin.pipeline.recipes import read_part

READOUTS = (
    "patchkin.pipeline.learn.heads:Head",
    "patchkin.pipeline.learn.heads:KernelHead",
    "patchkin.pipeline.learn.communities.readout:CommunityReadout",
    "patchkin.pipeline.learn.graphlets.readout:GraphletCut",
    "patchkin.pipeline.learn.model:Blank",
)
"""A saved model gives its readout's position here. Only that one's libraries are then imported."""
HEADS = {"patches": PatchHead, "presence": PresenceHead, "pixels": PixelHead}


class Readout(Protocol):
    """A dataclass of arrays that scores a photo. It is learned from tags alone."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    needs_regions: ClassVar[bool]

    def scores(self, photo: Encoded, choice: Choice) -> Scores: ...


@dataclass(frozen=True)
class Blank:
    """Where tags have taught nothing, all is background."""

    needs_regions: ClassVar[bool] = False

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        return Scores(np.array([0]), [np.full((1, 1), 255, np.uint8)])


@dataclass(frozen=True)
class Model:
    readout: Readout
    values: Ints
    """The mask value of each of the readout's classes, rising from the background's."""
    background: bool
    taught: Taught | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)

        def part(kind: Any, prefix: str) -> Any:
            return kind(*(arrays[prefix + field.name] for field in fields(kind)))

        taught = None
        if "taught.values" in arrays:
            heads: dict[str, Any] = {
                name: part(kind, f"{name}.") if f"{name}.bias" in arrays else None for name, kind in HEADS.items()
            }
            taught = Taught(arrays["taught.values"], arrays["taught.raised"], **heads)
        readout = part(resolve_name(READOUTS[int(arrays["readout"])]), "")
        return cls(readout, arrays["values"], bool(arrays["background"]), taught)

    def save(self, path: Path) -> None:
        def named(part: Any, prefix: str) -> dict[str, Any]:
            return {prefix + field.name: getattr(part, field.name) for field in fields(part)} if part else {}

        arrays, kind = named(self.readout, ""), type(self.readout)
        if taught := self.taught:
            arrays |= {"taught.values": taught.values, "taught.raised": taught.raised}
            for head in HEADS:
                arrays |= named(getattr(taught, head), f"{head}.")
        readout = READOUTS.index(f"{kind.__module__}:{kind.__name__}")
        write_arrays(path, arrays | {"readout": readout, "values": self.values, "background": self.background})

    @property
    def classes(self) -> Ints:
        """The mask values that it can give."""
        return self.taught.values if self.taught else self.values

    def segment(
        self,
        photo: Encoded,
        tags: Collection[int] | None = None,
        marks: Sequence[Marked] = (),
        size: tuple[int, int] | None = None,
    ) -> tuple[Ints, Pixels]:
        """A mask, at the photo's own size unless another is given, and each pixel's confidence out of 255."""
        return decide(photo, self.scores(photo, tags, marks), marks, size or photo.size)

    def prior(self, photo: Encoded, classes: Ints) -> tuple[Floats, Mapping[str, Floats | Ints]]:
        """What the readout says of each patch without the photo's tags, (patches, classes), and its findings."""
        choice, (rows, columns, _) = self.choice(self.values, None), photo.tokens.shape
        probabilities = np.zeros((rows * columns, len(self.values)), np.float32)
        if isinstance(self.readout, Head | KernelHead):
            probabilities[:, choice.allowed] = softmax(self.readout.logits(photo)[:, choice.allowed])
            return prior_of(probabilities, self.values, classes), {}
        scores = self.readout.scores(photo, choice)
        shares = np.column_stack([resized(each, rows, columns).ravel() for each in scores.maps])
        probabilities[:, self.values.searchsorted(scores.classes)] = shares / 255
        return prior_of(probabilities + 1 / 255, self.values, classes), scores.findings  # no surer than its 8 bits

    def with_segments(self, count: int) -> Self:
        """The same model, cutting each photo into another number of segments."""
        if not hasattr(self.readout, "segments"):
            raise InputError("Only a model trained with --method graphlet-cut has a number of segments.")
        return replace(self, readout=replace(self.readout, segments=read_part("segments", str(count))))

    def scores(self, photo: Encoded, tags: Collection[int] | None, marks: Sequence[Marked]) -> Scores:
        """A mark counts as a tag too, unless it is only an answer about a community."""
        if tags is not None:
            tags = {*tags, *(mark.value for mark in marks if mark.kind != ANSWER)}
        choice = self.choice(self.classes, tags)
        if not self.taught:
            return self.readout.scores(photo, choice)
        prior, findings = self.prior(photo, self.classes)
        return replace(self.taught.scores(photo.tokens, prior, photo.rgb(), choice), findings=findings)

    def choice(self, classes: Ints, tags: Collection[int] | None) -> Choice:
        """`tags` restrict the readout's labels, unless that would leave none and there is no background.

        Other labels were not learned from tags, so a photo may show them without their tag.
        """
        allowed = np.array([value in (tags or ()) for value in classes.tolist()])
        tagged = tags is not None and bool(self.background or allowed[1:].any())
        allowed |= ~np.isin(classes, self.values) | (not tagged)
        allowed[0] = self.background
        return Choice(allowed, classes[allowed], tagged)


UNTRAINED = Model(Blank(), np.array([0]), background=True)


def decide(photo: Encoded, scores: Scores, marks: Sequence[Marked], size: tuple[int, int]) -> tuple[Ints, Pixels]:
    """A mask of this size with the marks in it, and its confidence."""
    mask, confidence = scores.decide(*size)
    if (clear := photo.transparent(*size)) is not None:
        mask[clear], confidence[clear] = 0, 255
    return paint_marks(mask, confidence, photo, marks) if marks else (mask, confidence)
