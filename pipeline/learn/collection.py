"""The regions and tags of many photos, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, blocks, centred, principal_axes, unit, weighted_order


@dataclass(frozen=True)
class Regions:
    """Regions are in order of photo. Their descriptors stay packed, and are unpacked a block at a time."""

    packed: Ints
    """(regions, width)."""
    photo: Ints
    """Each region's photo, counted from 0. Every photo has a region."""
    area: Floats
    """As a share of the photo."""
    at_frame: Bools
    attention: Floats | None = None
    """The logarithm of how much more than its share of the backbone's attention each region draws."""
    histograms: bool = False
    """These are not centred."""

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: slice | Ints) -> Floats:
        """Descriptors of length 1, centred on the collection."""
        return centred(self.packed[rows], self.centre)

    @cached_property
    def centre(self) -> Floats:
        if self.histograms:
            return np.zeros(self.packed.shape[1], np.float32)
        total = sum(unit(self.packed[rows]).sum(axis=0, dtype=np.float64) for rows in blocks(len(self)))
        return np.asarray(total / len(self), np.float32)

    @cached_property
    def starts(self) -> Ints:
        """Photo i has the regions from starts[i] up to starts[i + 1]."""
        return np.concatenate([[0], np.bincount(self.photo).cumsum()])

    @property
    def photo_count(self) -> int:
        return len(self.starts) - 1

    def of_photos(self, photos: slice) -> tuple[slice, Ints]:
        """The rows of a run of photos, and where each photo starts among them."""
        starts = self.starts[photos]
        return slice(starts[0], self.starts[photos.stop]), starts - starts[0]

    def sample(self) -> Floats:
        """The descriptors of up to 20,000 regions, always the same ones."""
        return self[np.sort(np.random.default_rng(0).choice(len(self), min(len(self), 20_000), replace=False))]

    def reduced(self, width: int) -> Floats:
        """(regions, width): the descriptors along their first principal axes, at length 1 again."""
        axes, _ = principal_axes(self.sample(), width)
        reduced = np.empty((len(self), axes.shape[1]), np.float32)
        for rows in blocks(len(self)):
            reduced[rows] = unit(self[rows] @ axes)
        return reduced


@dataclass(frozen=True)
class Tags:
    present: Bools
    """(photos, labels)."""
    known: Bools
    """Whether each photo is tagged at all. A tagged photo with no label present is a negative."""

    def __getitem__(self, photos: Ints) -> Tags:
        return Tags(self.present[photos], self.known[photos])

    def draw(self, count: int) -> Ints:
        """So many photos, in order. Those with a rare tag are likelier, so that every label is among them."""
        kinds = np.column_stack([self.present, self.known & ~self.present.any(axis=1)])  # negatives are a kind too
        weights = (kinds / np.maximum(kinds.sum(axis=0), 1)).max(axis=1)
        return np.sort(weighted_order(np.maximum(weights, 1 / len(weights)))[:count])
