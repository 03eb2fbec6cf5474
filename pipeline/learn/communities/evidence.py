"""Initial labels for the communities: the paper's Y."""

import numpy as np

from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.learn.communities.completion import foretold, forgotten_tags, presence
from patchkin.pipeline.maths.arrays import Bools, Floats, relative_to_best

DECORRELATION = 0.55
"""How far tags that come together are told apart: 0 gives plain correlations, 1 a least-squares fit."""
LEAST_DEVIATION = 1e-4


def initial_labels(centres: Floats, regions: Regions, tags: Tags, *, guess: bool = True) -> Floats:
    """How well a community's presence in a photo foretells each tag. Shape (communities, labels), best 1.

    Counting members' tags (Eq. 3) cannot tell a cow from the grass that comes with it. Photos
    without the tag can: they still show grass. Presence is the best similarity to any of a photo's regions.
    """
    shown, present = _standardised(presence(regions, centres)[tags.known]), tags.present[tags.known]
    # A photo that lacks a tag by mistake would be the strongest evidence against it.
    completed = _standardised(present | forgotten_tags(foretold(shown, present), present) if guess else present)
    among_tags, correlation = (completed.T @ columns / len(present) for columns in (completed, shown))
    shrunk = DECORRELATION * among_tags + (1 - DECORRELATION) * np.eye(len(among_tags))
    initial = relative_to_best(np.linalg.solve(shrunk, correlation).T)
    # A tag on every photo has no absence to learn from. It takes what the others leave.
    initial[:, ~completed.any(axis=0) & present.any(axis=0)] = relative_to_best(1 - initial.max(axis=1, keepdims=True))
    return initial


def _standardised(columns: Floats | Bools) -> Floats:
    """Each with mean 0 and deviation 1, or all 0 if it is constant."""
    departures = columns.astype(np.float32)
    departures -= departures.mean(axis=0, dtype=np.float64)
    departures /= np.maximum(departures.std(axis=0), LEAST_DEVIATION)
    return departures
