"""From the communities' scores to soft labels for the regions of tagged photos.

Each tag of a photo has a claim on each of the photo's regions. The claims, and the background's, compete in a softmax.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.learn.communities.completion import forgotten_tags, presence
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints, blocks, unit

SHARPNESS = 12
PROTOTYPE_SHARPNESS = 40
COMMUNITY_SHARE = 0.4
"""Of a claim. The rest is the region's own likeness to the label's best communities."""
WEAKEST_BEST = 0.01
GOOD_PHOTO = 0.7
"""A quantile."""

BACKGROUND_SCORE = 0.55
FRAME_PENALTY = 0.5
ATTENTION_WEIGHT = 0.15
CORE_SHARPNESS = 20
OBJECTNESS_WEIGHT = 0.8
OBJECTNESS_RIDGE = 1e-3


@dataclass(frozen=True)
class Pairs:
    """Each region with each tag of its photo, in order of region."""

    region: Ints
    label: Ints
    tagging: Ints
    """The same number for all the pairs of one photo and tag."""
    tagging_label: Ints
    guessed: Bools
    """For each tagging, its label, and whether it is only suspected."""

    @classmethod
    def of(cls, regions: Regions, present: Bools, guesses: Bools) -> Self:
        numbered = sparse.csr_array(present | guesses, dtype=np.int64)
        numbered.data = 1 + np.arange(numbered.nnz)
        pairs = numbered[regions.photo].tocoo()
        return cls(pairs.row, pairs.col, pairs.data - 1, numbered.indices, guesses[present | guesses])

    def relative(self, scores: Floats) -> Floats:
        """Each score as a share of its tag's best in the photo, so that every tag claims some of its photo.

        A guess has no such right. It is measured against a good photo with that tag.
        """
        best = np.full(len(self.guessed), WEAKEST_BEST)
        np.maximum.at(best, self.tagging, scores)
        for label in np.unique(self.tagging_label[self.guessed]):
            own = self.tagging_label == label
            best[own & self.guessed] = best[own & self.guessed].clip(np.quantile(best[own & ~self.guessed], GOOD_PHOTO))
        return np.maximum(scores / best[self.tagging], -1)


def label_prototypes(centres: Floats, scores: Floats) -> Floats:
    """(labels, width): the mean direction of each label's best communities."""
    return unit(np.exp(PROTOTYPE_SHARPNESS * (scores - 1)).T @ centres)


def soft_labels(
    regions: Regions,
    membership: Ints,
    centres: Floats,
    scores: Floats,
    tags: Tags,
    *,
    background: bool,
    guess: bool = True,
) -> sparse.csr_array:
    """Each region's probabilities, (regions, 1 + labels), over the background and its photo's tags, forgotten ones too.

    Rows of untagged photos are zero.
    """
    prototypes = label_prototypes(centres, scores)
    guesses = np.zeros_like(tags.present)
    if guess:
        guesses[tags.known] = forgotten_tags(presence(regions, prototypes)[tags.known], tags.present[tags.known])
    pairs, known = Pairs.of(regions, tags.present, guesses), tags.known[regions.photo]
    claims = COMMUNITY_SHARE * pairs.relative(scores[membership[pairs.region], pairs.label])
    claims += (1 - COMMUNITY_SHARE) * pairs.relative(_likeness(regions, prototypes, pairs))

    def competed(claims: Floats) -> sparse.csr_array:
        odds = sparse.csr_array(
            (np.exp(SHARPNESS * (claims - BACKGROUND_SCORE)), (pairs.region, pairs.label)),
            shape=(len(regions), len(prototypes)),
        )
        odds = sparse.hstack([sparse.csr_array((known & background)[:, None]), odds], format="csr")
        totals = odds.sum(axis=1)
        return (sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ odds).astype(np.float32)

    if background:
        claims += _prominence(regions, membership, pairs, claims)
        labelled = competed(claims)[:, 1:].sum(axis=1)
        claims += OBJECTNESS_WEIGHT * (objectness(regions, labelled, known)[pairs.region] - 0.5)
    return competed(claims)


def _likeness(regions: Regions, prototypes: Floats, pairs: Pairs) -> Floats:
    """For each pair, the region's cosine to the label's prototype, less the mean in photos without that tag."""
    cosines, totals = np.empty(len(pairs.region)), np.zeros(len(prototypes))
    for rows in blocks(len(regions), 2048):
        block, own = regions[rows] @ prototypes.T, slice(*pairs.region.searchsorted([rows.start, rows.stop]))
        cosines[own] = block[pairs.region[own] - rows.start, pairs.label[own]]
        totals += block.sum(axis=0)
    elsewhere = len(regions) - np.bincount(pairs.label, minlength=len(prototypes))
    usual = (totals - np.bincount(pairs.label, cosines, len(prototypes))) / np.maximum(elsewhere, 1)
    return cosines - usual[pairs.label]


def _prominence(regions: Regions, membership: Ints, pairs: Pairs, claims: Floats) -> Floats:
    """What is tagged tends to be framed, and to draw the backbone's attention. Its surroundings do neither."""
    at_frame = np.bincount(membership, regions.at_frame) / np.bincount(membership)
    prominence = -FRAME_PENALTY * at_frame[membership[pairs.region]]
    if regions.attention is None:
        return prominence
    # Attention counts only for labels whose surest regions draw it. A tagged sky or lawn does not.
    attention, sureness = regions.attention[pairs.region], np.exp(CORE_SHARPNESS * (claims - 1))
    at_core = np.bincount(pairs.label, sureness * attention) / (np.bincount(pairs.label, sureness) + TINY)
    return prominence + ATTENTION_WEIGHT * (at_core + 0.5).clip(0, 1)[pairs.label] * attention


def objectness(regions: Regions, labelled: Floats, known: Bools) -> Floats:
    """How much each region looks like any label at all: 0 for the background's mean, and 1 from the labels' mean up.

    One straight line must serve all labels, so it cannot learn that sky is aeroplane when one is near.
    """
    departures = (labelled - labelled[known].mean()) * known / known.sum()
    pull = sum(departures[rows].astype(np.float32) @ regions[rows] for rows in blocks(len(regions)))
    sample = regions.sample()
    line = np.linalg.solve(sample.T @ sample / len(sample) + OBJECTNESS_RIDGE * np.eye(sample.shape[1]), pull)
    fitted = np.concatenate([regions[rows] @ line.astype(np.float32) for rows in blocks(len(regions))])
    low, high = (fitted @ weights / (weights.sum() + TINY) for weights in ((1 - labelled) * known, labelled))
    return np.minimum((fitted - low) / max(high - low, TINY), 1)
