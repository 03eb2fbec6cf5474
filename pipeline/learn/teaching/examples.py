"""What the taught heads learn from: the patches that marks cover, and a sample of the collection's own."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from patchkin.graphstore.workspace.ledger import ANSWER, BOX
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.encode.regions import overlap
from patchkin.pipeline.learn.marks import Marked, owners
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints

PIXELS_PER_PATCH = 14
WHOLE = 0.5
"""A photo with this share of its pixels marked exactly counts as having a whole mask."""
SPOT_MASS, SPOT_POWER = 10, 0.7
"""A spot or an answer weighs its size to this power, drawn towards this many patches, so that a small one counts."""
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
    answers: Ints
    """Each mark's fix if it is an answer, and otherwise -1."""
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

        urgency = masses @ np.maximum(masses.sum(axis=0), 1) ** -0.5
        chances = (urgency > 0) if (urgency > 0).sum() <= most else np.minimum(most * urgency / urgency.sum(), 1)
        kept = np.random.default_rng(0).random(len(chances)) < chances
        return cls(
            patches[kept],
            sparse.coo_array(masses[kept] / chances[kept, None]),
            classes.searchsorted([mark.value for mark in marks]),
            np.array([mark.fix if mark.kind == ANSWER else -1 for mark in marks]),
            bool(exact.mean() >= WHOLE) and all(mark.kind != BOX for mark in marks),
        )


def marked_masses(examples: Sequence[Example], classes: int) -> Floats:
    """(patches, classes), for the examples' patches in turn: how much each counts as each class."""
    masses = sparse.block_diag([example.masses for example in examples], format="csr")
    columns, answers = np.concatenate([(example.columns, example.answers) for example in examples], axis=1)
    whole = np.concatenate([[example.whole] * len(example.columns) for example in examples]) & (answers < 0)
    # The members of one answer share its weight, and any other mark has its own.
    groups = np.unique(np.where(answers < 0, -1 - np.arange(len(answers)), answers), return_inverse=True)[1]
    totals = np.bincount(groups, masses.sum(axis=0))[groups]
    factors = np.where(whole, 1, (SPOT_MASS / (totals + 0.1)) ** (1 - SPOT_POWER))
    by_class = sparse.csr_array((factors, (np.arange(len(columns)), columns)), (len(columns), classes))
    return (masses @ by_class).toarray().astype(np.float32)


def marked_columns(photo: Encoded, marks: Sequence[Marked], classes: Ints, size: tuple[int, int]) -> Ints:
    """Each pixel's class in a map of this size, or -1. Answers are too coarse to count."""
    marks = [mark for mark in marks if mark.kind != ANSWER]
    return np.append(classes.searchsorted([mark.value for mark in marks]), -1)[owners(photo, marks, size)[0]]
