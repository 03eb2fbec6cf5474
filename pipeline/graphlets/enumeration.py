"""Finding graphlets: the connected sets of regions in a photo's region adjacency graph (Eq. 1)."""

from collections.abc import Iterator

import numpy as np

from pipeline.arrays import Ints


def graphlet_sizes(largest: int) -> range:
    """From 2 up. Only when nothing larger is wanted does a lone region count as a graphlet."""
    return range(min(2, largest), largest + 1)


def graphlets(adjacent: Ints, count: int, largest: int, limit: int, rng: np.random.Generator) -> Iterator[Ints]:
    """For each size in turn, (graphlets, size): all of them, or `limit` at random where there are more.

    Their number grows fourfold with each size. Growing each size from the sample of the last bounds the work.
    """
    touching = np.zeros((count, count), bool)
    touching[adjacent[:, 0], adjacent[:, 1]] = touching[adjacent[:, 1], adjacent[:, 0]] = True
    members: Ints = np.arange(count)[:, None]
    for size in range(1, largest + 1):
        if size > 1:
            beside = np.logical_or.reduce(touching[members], axis=1)
            np.put_along_axis(beside, members, False, axis=1)
            parents, added = np.nonzero(beside)
            members = _distinct(np.column_stack([members[parents], added]))
        if size in graphlet_sizes(largest):
            if len(members) > limit:
                members = members[np.sort(rng.choice(len(members), limit, replace=False))]
            yield members


def _distinct(sets: Ints) -> Ints:
    """As np.unique along the first axis, which takes ten times as long."""
    sets = np.sort(sets, axis=1)
    sets = sets[np.lexsort(sets.T)]
    return sets[np.diff(sets, axis=0, prepend=-1).any(axis=1)]
