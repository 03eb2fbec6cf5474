"""Which labels tags cannot pin down, and which photos are most worth marking."""

import numpy as np

from patchkin.pipeline.inputs.tags.advice import FEWEST_PHOTOS
from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.maths.arrays import TINY, Floats, Ints

UBIQUITOUS, RARE, INSEPARABLE, INDISTINCT, UNTAGGED = (
    "on nearly every photo",
    "on too few photos",
    "always with another label",
    "looks the same in photos without the tag",
    "on no photo as a tag",
)
NEARLY_ALL = 0.8
LEAST_DISTINCTNESS = 1.15
"""Most labels below it have an IoU under 25%, and most above it one over 50%."""
COMPARED, MOST_REFERENCES = 100, 20_000
SURE_NEED = 0.2
"""How much an unchecked label needs marks if tags do pin it down, against 1 if they do not."""


def doubts_from_tags(tags: Tags) -> list[str | None]:
    """For each label, why its tags cannot settle it, if their pattern alone shows that."""
    present = tags.present[tags.known]
    counts = present.sum(axis=0)
    _, kinds, alike = np.unique(np.packbits(present, axis=0).T, axis=0, return_inverse=True, return_counts=True)
    conditions = [counts >= NEARLY_ALL * len(present), counts < FEWEST_PHOTOS, alike[kinds] > 1]
    return [reason or None for reason in np.select(conditions, [UBIQUITOUS, RARE, INSEPARABLE], "").tolist()]


def distinctness(regions: Regions, tags: Tags, label: int, claimed: Ints, references: tuple[Ints, Floats]) -> float:
    """How much farther a label's regions are from photos without its tag than from other photos with it.

    Near 1, the label was given to something that is there either way, such as the leaf around a lesion.
    `claimed` are the rows of its regions, and `references` the rows and descriptors of a sample of all.
    """
    rows, descriptors = references
    claimed, photos = claimed[:: -(-len(claimed) // COMPARED)], regions.photo[rows]
    distances = np.where(regions.photo[claimed, None] == photos, 2, 1 - regions[claimed] @ descriptors.T)
    tagged = tags.present[photos, label]
    own, other = (distances[:, kind].min(axis=1, initial=2) for kind in (tagged, ~tagged))
    return float(np.median(other / (own + TINY)))


def doubts_from_masks(regions: Regions, tags: Tags, photos: Ints, labelled: Ints) -> list[str | None]:
    """As `doubts_from_tags`, and also where what was painted does not go with the tag.

    `regions` are those of some `photos`, and `labelled` has each one's label, counted from 0, or -1.
    """
    doubts, tags = doubts_from_tags(tags), tags[photos]
    known = np.flatnonzero(tags.known[regions.photo])
    rows = np.sort(np.random.default_rng(0).permutation(known)[:MOST_REFERENCES])
    references = rows, regions[rows]
    for label in (label for label, doubt in enumerate(doubts) if not doubt):
        claimed = known[labelled[known] == label]
        if not len(claimed) or distinctness(regions, tags, label, claimed, references) < LEAST_DISTINCTNESS:
            doubts[label] = INDISTINCT
    return doubts


def photo_priorities(shown: Floats, needs: Floats, unsure: Floats, marked: Floats) -> Floats:
    """From 1 for the photo most worth marking down to 0. All but `needs` are by photo.

    `shown` is (photos, labels), with 1 where a photo has a label. `needs` says how much each label lacks marks,
    `unsure` how low a photo's confidence is, and `marked` how much of it is marked already.
    """
    worth = (shown @ needs + TINY) * (0.5 + unsure) * (1 - marked) ** 2
    return worth / max(worth.max(), TINY)
