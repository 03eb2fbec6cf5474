"""Which communities are worth a person's look: those in doubt, where an answer would change much."""

import numpy as np

from pipeline.arrays import Bools, Floats

LEAST_DOUBT = 0.1
ALIKE_FROM = 0.5
"""The cosine above which one answer partly settles another community."""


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
