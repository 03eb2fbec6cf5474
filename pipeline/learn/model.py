"""The trained model: all that is needed to segment a photo, with no graph."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol, Self

import cv2
import numpy as np

from patchkin.errors import InputError
from patchkin.graphstore.workspace.features import Arrays, read_arrays, write_arrays
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.encode.regions import majority, region_means
from patchkin.pipeline.maths.arrays import Ints, Pixels, resampled
from patchkin.pipeline.maths.refinement import Choice, Scores
from patchkin.pipeline.recipes import read_part

FIXED = "fixed."
FAINTEST_RUNNER_UP = 0.02
READOUTS = (
    "patchkin.pipeline.learn.heads:Head",
    "patchkin.pipeline.learn.heads:KernelHead",
    "patchkin.pipeline.learn.communities.readout:CommunityReadout",
    "patchkin.pipeline.learn.graphlets.readout:GraphletCut",
)
"""A saved model gives its readout's position here. Only that one's libraries are then imported."""


class Readout(Protocol):
    """A dataclass of arrays that scores a photo."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    needs_regions: ClassVar[bool]

    def scores(self, photo: Encoded, choice: Choice) -> Scores: ...


@dataclass(frozen=True)
class Blank:
    needs_regions: ClassVar[bool] = False

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        return Scores(choice.values, [np.full((1, 1), 255, np.uint8)])


@dataclass(frozen=True)
class Model:
    readout: Readout
    values: Ints
    """The mask value of each class. The first is the background's."""
    background: bool
    fixed: Mapping[str, Ints] = field(default_factory=dict)
    """By a photo's digest, (regions, 2): the number of each fixed region, and its mask value."""

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        kind = resolve_name(READOUTS[int(arrays["readout"])])
        fixed = {name.removeprefix(FIXED): array for name, array in arrays.items() if name.startswith(FIXED)}
        readout = kind(*(arrays[part.name] for part in fields(kind)))
        return cls(readout, arrays["values"], bool(arrays["background"]), fixed)

    def save(self, path: Path) -> None:
        kind = type(self.readout)
        arrays = {part.name: getattr(self.readout, part.name) for part in fields(kind)}
        arrays |= {FIXED + digest: regions for digest, regions in self.fixed.items()}
        readout = READOUTS.index(f"{kind.__module__}:{kind.__name__}")
        write_arrays(path, arrays | {"readout": readout, "values": self.values, "background": self.background})

    def segment(
        self, photo: Encoded, tags: Collection[int] | None = None, size: tuple[int, int] | None = None
    ) -> tuple[Ints, Pixels]:
        """A mask, at the photo's own size unless another is given, and each pixel's confidence out of 255."""
        return _decide(photo, self._scores(photo, tags), size or photo.size)

    def label_regions(self, photo: Encoded, tags: Collection[int] | None) -> Arrays:
        """Each region's commonest mask value, its confidence in that, and its second likeliest value or -1."""
        regions, scores = photo.regions(), self._scores(photo, tags)
        label, confidence = majority(regions, *_decide(photo, scores, regions.shape))
        means = np.column_stack([region_means(regions, cv2.resize(each, regions.shape[::-1])) for each in scores.maps])
        means[label[:, None] == scores.classes] = 0
        runner_up = np.where(means.max(axis=1) >= 255 * FAINTEST_RUNNER_UP, scores.classes[means.argmax(axis=1)], -1)
        return {"label": label, "confidence": confidence / 255, "runner_up": runner_up, **scores.findings}

    def with_segments(self, count: int) -> Self:
        """The same model, cutting each photo into another number of segments."""
        if not hasattr(self.readout, "segments"):
            raise InputError("Only a model trained with --method graphlet-cut has a number of segments.")
        return replace(self, readout=replace(self.readout, segments=read_part("segments", str(count))))

    def _scores(self, photo: Encoded, tags: Collection[int] | None) -> Scores:
        """`tags` restrict the labels, unless that would leave none and there is no background. Fixes outrank them."""
        allowed = np.array([value in (tags or ()) for value in self.values.tolist()])
        tagged = tags is not None and bool(self.background or allowed.any())
        allowed |= not tagged
        if (fixed := self.fixed.get(photo.digest)) is not None:
            allowed |= np.isin(self.values, fixed[:, 1])
        allowed[0] = self.background
        scores = self.readout.scores(photo, Choice(allowed, self.values[allowed], tagged))
        return scores if fixed is None else _with_fixed_regions(scores, photo.regions(), *fixed.T)


UNTRAINED = Model(Blank(), np.array([0]), background=True)


def _decide(photo: Encoded, scores: Scores, size: tuple[int, int]) -> tuple[Ints, Pixels]:
    mask, confidence = scores.decide(*size)
    if (clear := photo.transparent(*size)) is not None:
        mask[clear], confidence[clear] = 0, 255
    return mask, confidence


def _with_fixed_regions(scores: Scores, regions: Ints, numbers: Ints, values: Ints) -> Scores:
    """Give these regions these mask values. One that mostly has its value already keeps its finer outline."""
    wrong = majority(regions, *scores.decide(*regions.shape))[0][numbers] != values
    if not wrong.any():
        return scores
    wanted = np.full(int(regions.max()) + 1, -1, np.int32)
    wanted[numbers[wrong]] = values[wrong]
    # At the regions' own size or above, even the thinnest keeps its pixels.
    height, width = np.maximum(scores.maps[0].shape, regions.shape).tolist()
    painted = resampled(wanted[regions], height, width)
    maps = {
        value: cv2.resize(chance, (width, height)) for value, chance in zip(scores.classes, scores.maps, strict=True)
    }
    classes = np.union1d(scores.classes, values[wrong])
    certain = [
        np.where(painted < 0, maps.get(value, 0), 255 * (painted == value)).astype(np.uint8) for value in classes
    ]
    return Scores(classes, certain, scores.findings)
