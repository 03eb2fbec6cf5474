"""Finding communities afresh, and fitting new regions into the existing ones."""

import numpy as np
from scipy import sparse

from patchkin.pipeline.maths.arrays import TINY, Floats, Ints, blocks, unit
from patchkin.pipeline.maths.normalised_cut import normalised_cut

REGIONS_PER_COMMUNITY = 80
FEWEST, MOST = 500, 2_000
SMALLEST_MEAN_SIZE = 8
CUT_COLUMNS = 128
MISFIT_QUANTILE = 0.05


def community_count(regions: int) -> int:
    return max(1, min(max(regions // REGIONS_PER_COMMUNITY, FEWEST), MOST, regions // SMALLEST_MEAN_SIZE))


def cut(graph: sparse.csr_array, points: Floats, count: int, steps: int) -> Ints:
    """Each region's community. The iteration starts from the descriptors, which are already smooth on the graph."""
    return normalised_cut(graph, count, points[:, :CUT_COLUMNS], steps)


def indicator(membership: Ints) -> sparse.csr_array:
    """(regions, communities), with an empty row where the membership is -1."""
    members = np.flatnonzero(membership >= 0)
    entries = np.ones(len(members), np.float32), (members, membership[members])
    return sparse.csr_array(entries, shape=(len(membership), int(membership.max()) + 1))


def relation(links: Floats | Ints) -> Floats:
    """Eq. 12, from the counts of region edges between communities and within each."""
    return (links / np.maximum(links.sum(axis=1, keepdims=True), TINY)).astype(np.float32)


def associate(votes: sparse.csr_array, adjacent: sparse.csr_array, related: Floats) -> Ints:
    """The community of each new region (Eq. 11 to 14), or -1 for one without votes.

    `votes` counts each region's nearest neighbours by community, and `adjacent` is among the new regions.
    """
    similarity = sparse.diags_array(1 / np.maximum(votes.sum(axis=1), TINY)) @ votes  # Eq. 11
    chosen = np.empty(votes.shape[0], np.intp)
    for rows in blocks(len(chosen), 2048):
        context = (adjacent[rows] @ similarity) @ related
        # Eq. 13, less its divisor, which Eq. 14 does not need. TINY lets the votes decide where the context is silent.
        strength = (context + TINY) * similarity[rows].toarray()
        chosen[rows] = np.where(strength.any(axis=1), strength.argmax(axis=1), -1)
    return chosen


def join(
    membership: Ints,
    graph: sparse.csr_array,
    adjacent: sparse.csr_array,
    nearest: sparse.csr_array,
    points: Floats,
    steps: int,
) -> Ints:
    """Give a community to each region whose membership is -1. Those that fit none form new communities.

    `graph` has all region edges, `adjacent` the spatial ones, and `nearest` the visual ones, directed.
    """
    members, new = indicator(membership), np.flatnonzero(membership < 0)
    chosen = associate(
        nearest[new] @ members, adjacent[new][:, new], relation((members.T @ (graph @ members)).toarray())
    )

    # A region fits if it is as near its community's centre as nearly all settled regions are to theirs.
    centres = unit(members.T @ points)
    joined = membership.copy()
    joined[new] = chosen
    fit = np.concatenate([np.einsum("ij,ij->i", points[rows], centres[joined[rows]]) for rows in blocks(len(points))])
    misfits = new[(chosen < 0) | (fit[new] < np.quantile(fit[membership >= 0], MISFIT_QUANTILE))]
    if len(misfits):
        count = -(-2 * len(misfits) * len(centres) // (len(membership) - len(new)))  # at half the usual size
        joined[misfits] = len(centres) + cut(graph[misfits][:, misfits], points[misfits], count, steps)
    return joined
