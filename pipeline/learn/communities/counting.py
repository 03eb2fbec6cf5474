"""The paper's own initial labels (Eq. 3), and the search for their threshold."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.learn.communities.membership import VOTERS, Communities, associate, relation
from patchkin.pipeline.learn.communities.neighbours import search_points, similar_regions
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, unit
from patchkin.pipeline.maths.normalised_cut import undirected

THRESHOLDS = np.array([0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5])
"""The values of β to try."""
TOLERANCE = 0.05
"""Agreement within this share of the best may differ from it by chance alone."""
FOLDS = 4
MOST_HELD_OUT = 500
"""The search holds out one fold of the photos after another, until it has this many."""
USUAL_THRESHOLD = 0.15
"""For when held-out tags tell nothing."""


def counted_labels(counts: Ints, threshold: float, *, background: bool) -> Floats:
    """Y, from how many photos with each tag have a region in each community. The background's column comes last."""
    initial = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) > threshold  # Eq. 3
    return np.column_stack([initial, *[~initial.any(axis=1)] * background]).astype(np.float32)


def with_background(together: Ints, photos: int) -> Ints:
    """Label co-occurrence counts with a last row and column for the background, which every photo has."""
    alone = np.diag(together)
    return np.block([[together, alone[:, None]], [alone, photos]])


def search_threshold(
    regions: Regions, tags: Tags, folds: Ints, communities: Communities, solve: Callable[[int], Floats]
) -> float:
    """Cross-validate β on the photos' tags, where the paper used masks.

    `folds` has each photo's. `solve` leaves out a fold's tags, and returns X, (thresholds, communities, classes).
    """
    tagged, points = np.flatnonzero(tags.known), search_points(regions)
    held = tagged[np.argsort(folds[tagged], kind="stable")][:MOST_HELD_OUT]
    areas = []
    for fold in np.unique(folds[held]):
        joined = _joined_areas(regions, points, communities, tags.known & (folds != fold), held[folds[held] == fold])
        areas.append(joined @ (solve(int(fold)).argmax(axis=2)[..., None] == np.arange(tags.present.shape[1])))
    return best_threshold(np.concatenate(areas, axis=1), tags.present[held])


def best_threshold(areas: Floats, tags: Bools) -> float:
    """The largest β under which held-out photos' labelled areas predict their tags about as well as under any.

    `areas` is (thresholds, photos, labels), and `tags` is (photos, labels).
    """
    # The root, because a tag says that a label is there, not that it is large.
    roots = np.sqrt(areas).mT
    correlations = np.vecdot(unit(roots - roots.mean(axis=2, keepdims=True)), unit((tags - tags.mean(axis=0)).T))
    agreement = correlations.sum(axis=1)
    if agreement.max() <= 0:
        return USUAL_THRESHOLD
    # The curve has a flat top, on which rounding would pick the maximum. Where it falls off, it is steep and stays put.
    floor = (1 - TOLERANCE) * agreement.max()
    last = np.flatnonzero(agreement >= floor)[-1]
    return round(float(np.interp(-floor, -agreement[last : last + 2], THRESHOLDS[last : last + 2])), 3)


def _joined_areas(regions: Regions, points: Floats, communities: Communities, voters: Bools, held: Ints) -> Floats:
    """(held photos, communities): the area that joins each, as it would in new photos. `voters` are other photos."""
    untagged = Tags(np.zeros((len(voters), 0), bool), voters)
    source, target, _ = similar_regions(points, regions.starts, untagged, held, VOTERS)
    rows = np.flatnonzero(np.isin(regions.photo, held))
    touching, related = undirected(communities.adjacent[rows][:, rows]), relation(communities.links)
    chosen = associate((rows.searchsorted(source), target), communities.membership, touching, related)
    places = held.searchsorted(regions.photo[rows]), chosen.clip(0)
    return sparse.coo_array((regions.area[rows] * (chosen >= 0), places), shape=(len(held), len(related))).toarray()
