"""Which community each region belongs to: by a fresh cut, or by association with the existing ones (Eq. 11 to 14)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.maths.arrays import TINY, Floats, Ints, blocks, unit
from patchkin.pipeline.maths.normalised_cut import normalised_cut, undirected
from patchkin.pipeline.maths.search import nearest_centre

REGIONS_PER_COMMUNITY = 80
FEWEST_COMMUNITIES, MOST_COMMUNITIES = 500, 2_000
"""Half or twice as many label no better, and the mapping's cost grows with their cube."""
SMALLEST_MEAN_SIZE = 8
CUT_COLUMNS = 128
MISFIT_QUANTILE = 0.05
FEWEST_FOUNDERS = 4
VOTERS = 10
"""How many neighbours vote on a new photo's region: the paper's T′."""


@dataclass(frozen=True)
class Communities:
    membership: Ints
    """Each region's community, counted from 0."""
    links: Ints
    """(communities, communities)."""
    adjacent: sparse.csr_array
    """(regions, regions): the spatial edges."""


def community_count(regions: int) -> int:
    usual = np.clip(regions // REGIONS_PER_COMMUNITY, FEWEST_COMMUNITIES, MOST_COMMUNITIES)
    return max(1, min(int(usual), regions // SMALLEST_MEAN_SIZE))


def cut(edges: sparse.csr_array, points: Floats, count: int, steps: int) -> Ints:
    """Each region's community. The iteration starts from the descriptors, which are already smooth on the graph."""
    return normalised_cut(undirected(edges), count, points[:, :CUT_COLUMNS], steps)  # Eq. 1


def indicator(membership: Ints) -> sparse.csr_array:
    """(regions, communities), with an empty row where the membership is -1."""
    members = np.flatnonzero(membership >= 0)
    entries = np.ones(len(members), np.float32), (members, membership[members])
    return sparse.csr_array(entries, shape=(len(membership), int(membership.max()) + 1))


def centroids(regions: Regions, membership: Ints) -> Floats:
    """(communities, width): the mean direction of each community's descriptors."""
    members = indicator(membership)
    return unit(np.asarray(sum(members[rows].T @ regions[rows] for rows in blocks(len(regions)))))


def community_links(edges: Iterable[tuple[Ints, Ints]], count: int) -> Ints:
    """(count, count): how many region edges run between each pair, either way.

    `edges` come in parts, as the communities at their two ends, or -1. Two regions that are among each other's nearest
    have two edges, and an edge within a community counts twice.
    """
    one_way = np.zeros((count, count), int)
    for one, other in edges:
        np.add.at(one_way.ravel(), (one * count + other)[(one >= 0) & (other >= 0)], 1)
    return one_way + one_way.T


def relation(links: Floats | Ints) -> Floats:
    """Eq. 12: the share of each community's links that lead to each community."""
    return (links / np.maximum(links.sum(axis=1, keepdims=True), TINY)).astype(np.float32)


def associate(nearest: tuple[Ints, Ints], membership: Ints, adjacent: sparse.csr_array, related: Floats) -> Ints:
    """The community of each new region (Eq. 11 to 14), or -1 for one with no neighbour in any.

    `nearest` pairs new regions with their nearest among those of `membership`. `adjacent` is (new, new), undirected.
    """
    asking, voted = nearest[0], membership[nearest[1]]
    ballots = np.ones(np.count_nonzero(voted >= 0), np.float32), (asking[voted >= 0], voted[voted >= 0])
    votes = sparse.csr_array(ballots, shape=(adjacent.shape[0], len(related)))
    similarity = sparse.diags_array(1 / np.maximum(votes.sum(axis=1), TINY)) @ votes  # Eq. 11
    chosen = np.empty(votes.shape[0], np.intp)
    for rows in blocks(len(chosen), 2048):
        context = (adjacent[rows] @ similarity) @ related
        # Eq. 13, less its divisor, which Eq. 14 does not need. TINY lets the votes decide where the context is silent.
        strength = (context + TINY) * similarity[rows].toarray()
        chosen[rows] = np.where(strength.any(axis=1), strength.argmax(axis=1), -1)
    return chosen


def join(membership: Ints, nearest: sparse.csr_array, adjacent: sparse.csr_array, points: Floats, links: Ints) -> Ints:
    """Give a community to each region whose membership is -1: by association, or else that with the nearest centre.

    The visual and the spatial edges are (regions, regions), directed as they are stored.
    """
    new, joined = np.flatnonzero(membership < 0), membership.copy()
    joined[new] = associate(nearest[new].nonzero(), membership, undirected(adjacent[new][:, new]), relation(links))
    if (lonely := joined < 0).any():
        joined[lonely] = nearest_centre(points[lonely], unit(indicator(membership).T @ points))
    return joined


def split_off(membership: Ints, joined: Ints, edges: sparse.csr_array, points: Floats, photo: Ints, steps: int) -> Ints:
    """`joined`, with new communities for those of its new regions that fit theirs badly and are like each other.

    A new region has -1 in `membership`, and `photo` has each region's.
    """
    # A region fits if it is as near its community's centre as nearly all settled regions are to theirs.
    centres, settled = unit(indicator(membership).T @ points), membership >= 0
    fit = np.concatenate([np.vecdot(points[rows], centres[joined[rows]]) for rows in blocks(len(points))])
    misfits = np.flatnonzero(~settled & (fit < np.quantile(fit[settled], MISFIT_QUANTILE)))
    if len(misfits) < SMALLEST_MEAN_SIZE:
        return joined
    count = -(-2 * len(misfits) * len(centres) // int(settled.sum()))  # at half the usual size
    parts = cut(edges[misfits][:, misfits], points[misfits], min(count, len(misfits) // SMALLEST_MEAN_SIZE), steps)
    joined, number = joined.copy(), len(centres)
    for own in (misfits[parts == part] for part in range(parts.max() + 1)):
        # One photo's regions are always alike, so each is judged by the centre of those from other photos.
        of_photo = np.unique(photo[own], return_inverse=True)[1]
        others = unit(points[own].sum(axis=0) - indicator(of_photo).T @ points[own])[of_photo]
        if len(better := own[np.vecdot(points[own], others) > fit[own]]) >= max(len(own) / 2, FEWEST_FOUNDERS):
            joined[better], number = number, number + 1
    return joined
