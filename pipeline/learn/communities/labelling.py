"""From the communities' scores to soft labels for the regions of tagged photos.

Each tag of a photo is a candidate for each of its regions. The candidates' scores, and the background's, meet in a
softmax. docs/method.md says what each cue and constant is worth.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints, blocks, unit

SHARPNESS = 12
"""The inverse temperature of a softmax over scores whose best is 1. Lower, and the head learns blurred classes."""
PROTOTYPE_SHARPNESS = 40
"""Only communities within a few hundredths of a label's best shape its prototype. The next are often its context."""
COMMUNITY_SHARE = 0.4
"""Of a score. The rest is the region's own cosine to the prototype, as communities straddle borders."""
WEAKEST_BEST = 0.01
"""Keeps the divisor positive in a photo where nothing speaks for a tag."""
GUESS_QUANTILE = 0.7
"""A guessed tag may be wrong, so it is measured against this quantile of the best scores in truly tagged photos."""

BACKGROUND_SCORE = 0.55
"""Lower, and things take in their surroundings. Higher, and they shrink to their most telling part."""
FRAME_PENALTY = 0.5
"""What is tagged tends to lie inside the photo, while its surroundings run off the edge."""
ATTENTION_WEIGHT = 0.15
"""The backbone's class token looks at things, and not at their surroundings."""
OBJECTNESS_WEIGHT = 0.8
"""Sky that comes with every aeroplane is background in other photos, which one model for all labels can learn."""
OBJECTNESS_RIDGE = 1e-3
"""A third of the mean variance along an axis, so that only faint axes are damped."""


@dataclass(frozen=True)
class Candidates:
    """Each region with each tag of its photo, in order of region. A tagging is one tag on one photo."""

    region: Ints
    label: Ints
    tagging: Ints
    tagging_label: Ints
    """(taggings,), like `guessed`."""
    guessed: Bools

    @classmethod
    def of(cls, regions: Regions, present: Bools, guesses: Bools) -> Self:
        numbered = sparse.csr_array(present | guesses, dtype=np.int64)
        numbered.data = 1 + np.arange(numbered.nnz)
        pairs = numbered[regions.photo].tocoo()
        return cls(pairs.row, pairs.col, pairs.data - 1, numbered.indices, guesses[present | guesses])

    def relative(self, scores: Floats) -> Floats:
        """Divide each score by its tag's best in the photo, so that every given tag wins some of its photo."""
        best = np.full(len(self.guessed), WEAKEST_BEST)
        np.maximum.at(best, self.tagging, scores)
        for label in np.unique(self.tagging_label[self.guessed]):
            guessed, given = ((self.tagging_label == label) & kind for kind in (self.guessed, ~self.guessed))
            best[guessed] = best[guessed].clip(np.quantile(best[given], GUESS_QUANTILE))
        return np.maximum(scores / best[self.tagging], -1)  # or the softmax would underflow


def label_prototypes(centres: Floats, scores: Floats) -> Floats:
    """(labels, width): the mean direction of each label's best communities."""
    return unit(np.exp(PROTOTYPE_SHARPNESS * (scores - 1)).T @ centres)


def soft_labels(
    regions: Regions, membership: Ints, centres: Floats, mapped: Floats, tags: Tags, guesses: Bools, *, background: bool
) -> sparse.csr_array:
    """Each region's probabilities, (regions, 1 + labels), over the background and its photo's given and guessed tags.

    `mapped` is X, with columns that peak at 1. Rows of untagged photos are zero.
    """
    candidates, known = Candidates.of(regions, tags.present, guesses), tags.known[regions.photo]
    places = candidates.region, candidates.label

    def probabilities(scores: Floats) -> sparse.csr_array:
        odds = sparse.csr_array((np.exp(SHARPNESS * (scores - BACKGROUND_SCORE)), places), (len(known), len(mapped.T)))
        odds = sparse.hstack([sparse.csr_array((known & background)[:, None]), odds], format="csr")
        totals = odds.sum(axis=1)
        return (sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ odds).astype(np.float32)

    own = _prototype_cosines(regions, label_prototypes(centres, mapped), candidates)
    scores = COMMUNITY_SHARE * candidates.relative(mapped[membership[candidates.region], candidates.label])
    scores += (1 - COMMUNITY_SHARE) * candidates.relative(own)
    if background:
        if regions.attention is not None:
            scores += ATTENTION_WEIGHT * _attention(regions.attention[candidates.region], candidates.label, scores)
        at_frame = np.bincount(membership, regions.at_frame) / np.bincount(membership)
        scores -= FRAME_PENALTY * at_frame[membership[candidates.region]]
        labelled = probabilities(scores)[:, 1:].sum(axis=1)
        scores += OBJECTNESS_WEIGHT * (_objectness(regions, labelled, known)[candidates.region] - 0.5)
    return probabilities(scores)


def _prototype_cosines(regions: Regions, prototypes: Floats, candidates: Candidates) -> Floats:
    """For each candidate, the region's cosine to the label's prototype, less the mean in photos without that tag."""
    region, label = candidates.region, candidates.label
    cosines, totals = np.empty(len(region)), np.zeros(len(prototypes))
    for rows in blocks(len(regions), 2048):
        block, own = regions[rows] @ prototypes.T, slice(*region.searchsorted([rows.start, rows.stop]))
        cosines[own] = block[region[own] - rows.start, label[own]]
        totals += block.sum(axis=0)
    elsewhere = len(regions) - np.bincount(label, minlength=len(prototypes))
    usual = (totals - np.bincount(label, cosines, len(prototypes))) / np.maximum(elsewhere, 1)
    return cosines - usual[label]


def _attention(attention: Floats, label: Ints, scores: Floats) -> Floats:
    """Each candidate's, but only for labels whose best regions draw attention. A tagged sky or lawn does not."""
    weights = np.exp(SHARPNESS * (scores - 1))
    at_best = np.bincount(label, weights * attention) / (np.bincount(label, weights) + TINY)
    return (at_best + 0.5).clip(0, 1)[label] * attention


def _objectness(regions: Regions, labelled: Floats, known: Bools) -> Floats:
    """(regions,): a ridge regression of `labelled`, the chance of having any label, on the descriptors.

    It is scaled to 0 at the background's mean and 1 at the labels' mean, and goes no higher.
    """
    departures = (labelled - labelled[known].mean()) * known / known.sum()
    moments = sum(departures[rows].astype(np.float32) @ regions[rows] for rows in blocks(len(regions)))
    sample = regions.sample()
    line = np.linalg.solve(sample.T @ sample / len(sample) + OBJECTNESS_RIDGE * np.eye(sample.shape[1]), moments)
    fitted = np.concatenate([regions[rows] @ line.astype(np.float32) for rows in blocks(len(regions))])
    low, high = (fitted @ weights / (weights.sum() + TINY) for weights in ((1 - labelled) * known, labelled))
    return np.minimum((fitted - low) / max(high - low, TINY), 1)
