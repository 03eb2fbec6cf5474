"""What the taught heads learn from: the patches that marks cover, and a sample of the collection's own."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from patchkin.graphstore.workspace.ledger import ANSWER, BOX, POINT
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.encode.regions import overlap
from patchkin.pipeline.learn.marks import Marked, owners
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints

PIXELS_PER_PATCH = 14
WHOLE = 0.5
"""A photo with this share of its pixels marked exactly counts as having a whole mask."""
SPOT_WEIGHT = 4
"""Beside whole masks. A spot is marked where the model was wrong, while most of a mask confirms it."""
ANSWER_WEIGHT = 0.025
"""An answer is given at a glance. Learned firmly, its regions would blur the outlines."""
LEAST_CARRIED = 0.1
"""An answer counts for a patch as far as the readout gives it the community's label, and at least this much."""


@dataclass(frozen=True)
class Patches:
    tokens: Ints
    """(patches, width), packed."""
    prior: Floats
    """(patches, classes): the readout's log-probabilities."""
    allowed: Bools
    """(patches, classes): what the photo's tags and marks allow."""
    photo: Ints
    community: Ints

    @classmethod
    def of(cls, photo: Encoded, number: int, prior: Floats, allowed: Bools, membership: Ints) -> Self:
        """All of a photo's. `membership` has the community of each of its regions."""
        cells = np.arange(len(prior)).reshape(photo.tokens.shape[:2])
        community = membership[overlap(photo.regions(), cells, cells.size).argmax(axis=0)]
        tokens = photo.tokens.reshape(cells.size, -1)
        return cls(tokens, prior, np.tile(allowed, (cells.size, 1)), np.full(cells.size, number), community)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def starts(self) -> Ints:
        """The first row of each photo."""
        return np.flatnonzero(np.diff(self.photo, prepend=-1))

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


class Example(NamedTuple):
    """One marked photo."""

    patches: Patches
    """Those that its marks cover."""
    masses: sparse.coo_array
    """(patches, marks): how much of each patch each mark covers."""
    columns: Ints
    """Each mark's class."""
    answers: Bools
    """Whether each is an answer."""
    whole: bool

    @classmethod
    def of(cls, photo: Encoded, patches: Patches, marks: Sequence[Marked], classes: Ints, most: int) -> Self:
        """With about `most` of the photo's `patches` at most. Those of small marks are kept first."""
        rows, columns, _ = photo.tokens.shape
        owner, exact = owners(photo, marks, (rows * PIXELS_PER_PATCH, columns * PIXELS_PER_PATCH))
        cells = np.arange(rows * columns).reshape(rows, columns)
        masses = (overlap(owner + 1, cells, cells.size)[1:].T / PIXELS_PER_PATCH**2).astype(np.float32)
        masses = np.pad(masses, [(0, 0), (0, len(marks) - masses.shape[1])])
        for at, mark in enumerate(marks):
            if mark.was is not None and mark.was in classes:
                masses[:, at] *= LEAST_CARRIED + np.exp(patches.prior[:, classes.searchsorted(mark.was)])
            elif mark.kind == POINT:  # however small the thing, a click counts as one patch
                masses[:, at] /= np.clip(masses[:, at].sum(), TINY, 1)

        urgency = masses @ np.maximum(masses.sum(axis=0), 1) ** -0.5
        chances = (urgency > 0) if (urgency > 0).sum() <= most else np.minimum(most * urgency / urgency.sum(), 1)
        kept = np.random.default_rng(0).random(len(chances)) < chances
        return cls(
            patches[kept],
            sparse.coo_array(masses[kept] / chances[kept, None]),
            classes.searchsorted([mark.value for mark in marks]),
            np.array([mark.kind == ANSWER for mark in marks]),
            bool(exact.mean() >= WHOLE) and all(mark.kind != BOX for mark in marks),
        )


@dataclass(frozen=True)
class Marks:
    """The marked patches of all examples."""

    patches: Patches
    masses: Floats
    """(patches, classes): how much of each patch has each class."""
    weights: Floats
    """How firmly each is learned."""
    example: Ints

    @classmethod
    def of(cls, examples: Sequence[Example], classes: int) -> Self:
        spot = SPOT_WEIGHT if any(example.whole for example in examples) else 1
        weights = [ANSWER_WEIGHT if each.answers.all() else 1 if each.whole else spot for each in examples]
        example = np.repeat(np.arange(len(examples)), [len(example.patches) for example in examples])
        columns = np.concatenate([example.columns for example in examples])
        by_class = sparse.eye_array(classes, format="csr", dtype=np.float32)[columns]
        masses = (sparse.block_diag([example.masses for example in examples]) @ by_class).toarray().astype(np.float32)
        patches = Patches.joined([example.patches for example in examples])
        return cls(patches, masses, np.array(weights, np.float32)[example], example)

    def __getitem__(self, rows: Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def by_community(self) -> Floats:
        """(communities, classes), up to the last community that has a mark."""
        totals = np.zeros((self.patches.community.max(initial=0) + 1, self.masses.shape[1]))
        np.add.at(totals, self.patches.community, self.masses)
        return totals


def marked_columns(photo: Encoded, marks: Sequence[Marked], classes: Ints, size: tuple[int, int]) -> Ints:
    """Each pixel's class in a map of this size, or -1. Answers are too coarse to count."""
    marks = [mark for mark in marks if mark.kind != ANSWER]
    return np.append(classes.searchsorted([mark.value for mark in marks]), -1)[owners(photo, marks, size)[0]]
