"""Summing up each community once its regions are labelled, and ranking them for a person's review."""

from typing import NamedTuple

import numpy as np

from patchkin.pipeline.learn.communities.membership import indicator
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints

LABEL_DOUBT = 0.2
"""Of any community with a label. Its share of regions at the frame adds to it."""
LEAST_DOUBT = 0.1
"""So that a large community is asked about in the end, however sure the model is."""
DOUBTED_WEIGHT = 10
"""Puts first the labels that tags cannot pin down."""
ALIKE_FROM = 0.5
"""The cosine above which one answer partly settles another community."""


class Labelled(NamedTuple):
    """Each region of the collection, and what the masks say of it."""

    area: Floats
    at_frame: Bools
    column: Ints
    """The class, counted from the background's 0."""
    marked: Floats
    """The share of it that any mark covers."""


def summarise_communities(
    membership: Ints, centres: Floats, labelled: Labelled, doubted: Bools, answered: Bools, *, background: bool
) -> tuple[Ints, Floats, Floats]:
    """Each community's commonest class, the share of its regions that have that, and its priority.

    `doubted` has the classes that tags cannot pin down.
    """
    members, sizes = indicator(membership).T, np.bincount(membership)
    votes = (members @ indicator(labelled.column)).toarray()
    winner, share = votes.argmax(axis=1), votes.max(axis=1) / sizes

    # The worst errors are confident ones, so confidence is no guide. The frame is: rails come with every train.
    doubt = (winner > 0) * (LABEL_DOUBT + background * (members @ labelled.at_frame) / sizes)
    # No one answer suits a community that straddles a border.
    stake = members @ labelled.area / np.bincount(labelled.column, labelled.area)[winner] * share**2
    stake *= np.where(doubted[winner], DOUBTED_WEIGHT, 1)
    answered = answered | (members @ labelled.marked >= sizes / 2)
    return winner, share, review_priorities(doubt, stake, centres, answered)


def review_priorities(doubt: Floats, stake: Floats, centres: Floats, answered: Bools) -> Floats:
    """From 1 for the first to ask about down to 0. Communities like one that comes earlier, or is answered, move back.

    `stake` is how large a part of its label's area each community is.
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
