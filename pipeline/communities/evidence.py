"""Initial labels for the communities: the paper's Y."""

import numpy as np
from scipy import sparse

from pipeline.arrays import TINY, Floats, Ints, blocks, relative_to_best, unit
from pipeline.collection import Regions, Tags
from pipeline.communities.joining import indicator

DECORRELATION = 0.55
"""How far tags that come together are told apart: 0 gives plain correlations, 1 a least-squares fit."""


def centroids(regions: Regions, membership: Ints) -> Floats:
    """The mean direction of each community's descriptors."""
    members = indicator(membership)
    return unit(np.asarray(sum(members[rows].T @ regions[rows] for rows in blocks(len(regions)))))


def initial_labels(centres: Floats, regions: Regions, tags: Tags) -> Floats:
    """How well a community's presence in a photo foretells each tag. Shape (communities, labels), best 1.

    Counting members' tags (Eq. 3) cannot tell a cow from the grass that comes with it. Photos
    without the tag can: they still show grass. Presence is the best similarity to any of a photo's regions.
    """
    photos = int(tags.known.sum())
    share = tags.present[tags.known].mean(axis=0)
    spread = np.maximum(np.sqrt(photos * share * (1 - share)), TINY)

    present = sparse.csr_array(tags.present & tags.known[:, None], dtype=np.float64)
    total, squares = np.zeros(len(centres)), np.zeros(len(centres))
    with_tag = np.zeros((len(centres), len(share)))
    for some in blocks(regions.photo_count, 16):
        rows, starts = regions.of_photos(some)
        known = tags.known[some]
        similarity = regions[rows] @ centres.T
        presence = np.stack([part.max(axis=0) for part in np.split(similarity, starts[1:])])[known].astype(np.float64)
        total += presence.sum(axis=0)
        squares += np.square(presence).sum(axis=0)
        with_tag += presence.T @ present[some][known]

    deviation = np.sqrt(np.maximum(squares - total**2 / photos, TINY))
    together = (present.T @ present).toarray()
    varies = (share > 0) & (share < 1)
    correlation = (with_tag - np.outer(total, share)) / np.outer(deviation, spread) * varies
    among_tags = (together - photos * np.outer(share, share)) / np.outer(spread, spread) * np.outer(varies, varies)
    shrunk = DECORRELATION * among_tags + (1 - DECORRELATION) * np.eye(len(share))
    initial = relative_to_best(np.linalg.solve(shrunk, correlation.T).T)
    # A tag on every photo has no absence to learn from. It takes what the others leave.
    initial[:, share == 1] = relative_to_best(1 - initial.max(axis=1, keepdims=True))
    return initial
