"""Summing up each community once its regions are labelled, and ranking them for a person's review."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.learn.communities.membership import centroids, indicator
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints

FRAME_WEIGHT = 2
"""A labelled community with half of its regions at the frame is as doubtful as any."""
LEAST_DOUBT = 0.1
"""So that a large community is asked about in the end, however sure the model is."""
DOUBTED_WEIGHT = 10
"""Puts first the labels that tags cannot pin down."""
ALIKE_FROM = 0.5
"""The cosine above which one answer partly settles another community."""


class Labelled(NamedTuple):
    """What the masks say of each region."""

    column: Ints
    """The class, counted from the background's 0."""
    confidence: Floats
    marked: Floats
    """The share of it that any mark covers."""


def summarise_communities(
    regions: Regions,
    possible: Bools,
    membership: Ints,
    scores: Floats,
    labelled: Labelled,
    doubted: Bools,
    answered: Bools,
    *,
    background: bool,
) -> tuple[Ints, Floats, Floats]:
    """Each community's commonest class, the share of its regions that have that, and its priority.

    `possible` is (photos, labels), and `scores` is X. `doubted` has the classes that tags cannot pin down.
    """
    members, sizes = indicator(membership).T, np.bincount(membership)
    votes = (members @ indicator(labelled.column)).toarray()
    winner, rows = votes.argmax(axis=1), np.arange(len(sizes))
    unsure = 1 - members @ (labelled.confidence * (labelled.column == winner[membership])) / sizes

    # Each community's likeliest label, with the area and number of its members whose photos have that tag.
    tagged = sparse.csr_array(possible, dtype=np.float32)[regions.photo]
    areas, counts = (members * regions.area @ tagged).toarray(), (members @ tagged).toarray()
    label = (scores * areas).argmax(axis=1)
    area, count, score = (matrix[rows, label] for matrix in (areas, counts, scores.clip(0)))

    # The worst errors are confident ones. Either the label is given where the frame suggests surroundings, as rails
    # come with every train, or it is withheld although the tags speak for it.
    given = (members @ (labelled.column == 1 + label[membership]) / count.clip(1)).clip(0, 1)
    conflict = FRAME_WEIGHT * given * background * (members @ regions.at_frame) / sizes + (1 - given) * score**2
    # Where few members' photos have the tag, one answer would not suit them all.
    label_areas = np.bincount(labelled.column, regions.area, 1 + scores.shape[1])[1 + label]
    stake = area / np.maximum(label_areas, area + TINY) * score * count / sizes
    stake *= np.where(doubted[winner], DOUBTED_WEIGHT, 1)
    answered = answered | (members @ labelled.marked >= sizes / 2)
    priorities = review_priorities(unsure + conflict, stake, centroids(regions, membership), answered)
    return winner, votes[rows, winner] / sizes, priorities


def review_priorities(doubt: Floats, stake: Floats, centres: Floats, answered: Bools) -> Floats:
    """From 1 for the first to ask about down to 0. Communities like one that comes earlier, or is answered, move back.

    `stake` is how large a part of some label's area each community is or could be.
    """
    worth = np.where(answered, -1, (LEAST_DOUBT + doubt) * stake)
    apart = 1 - ((centres @ centres.T - ALIKE_FROM) / (1 - ALIKE_FROM)).clip(0, 0.99)
    worth[~answered] *= apart[np.ix_(~answered, answered)].prod(axis=1)
    priorities, waiting = np.zeros(len(worth)), ~answered
    for place in range(count := int(waiting.sum())):
        first = np.where(waiting, worth, -1).argmax()
        priorities[first], waiting[first] = 1 - place / count, False
        worth *= apart[first]
    return priorities
