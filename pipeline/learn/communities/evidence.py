"""Initial labels for the communities, the paper's Y, from which photos each community is present in."""

import numpy as np

from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.maths.arrays import Bools, Floats, blocks, relative_to_best, standardised

DECORRELATION = 0.55
"""How far tags that come together are told apart: 0 gives plain correlations, 1 a least-squares fit."""


def community_presence(regions: Regions, centres: Floats, photos: Bools) -> Floats:
    """(chosen photos, communities): each centre's highest cosine to a region of each photo, as a z-score."""
    runs = (regions.of_photos(some) for some in blocks(regions.photo_count, 16))
    parts = (part for rows, starts in runs for part in np.split(regions[rows] @ centres.T, starts[1:]))
    return standardised(np.stack([part.max(axis=0) for part in parts])[photos])


def initial_labels(presence: Floats, tags: Bools) -> Floats:
    """Y, (communities, labels): a ridge regression of presence on the tags, (photos, labels). Columns peak at 1.

    Counting members' tags (Eq. 3) cannot tell a cow from the grass that comes with it. Photos without the tag can:
    they still show grass.
    """
    scaled = standardised(tags)
    among_tags, correlation = (scaled.T @ columns / len(tags) for columns in (scaled, presence))
    shrunk = DECORRELATION * among_tags + (1 - DECORRELATION) * np.eye(len(among_tags))
    initial = relative_to_best(np.linalg.solve(shrunk, correlation).T)
    # A tag on every photo has no absence to learn from. It takes what the others leave.
    initial[:, tags.all(axis=0)] = relative_to_best(1 - initial.max(axis=1, keepdims=True))
    return initial
