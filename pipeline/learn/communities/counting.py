"""The paper's own initial labels (Eq. 3), and the search for their threshold."""

import numpy as np

from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, unit

THRESHOLDS = np.array([0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5])
"""The values of β to try."""
TOLERANCE = 0.05
"""Agreement within this share of the best may differ from it by chance alone."""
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


def search_threshold(areas: Floats, tags: Bools) -> float:
    """The largest β under which held-out photos' labelled areas predict their tags about as well as under any.

    The paper used masks for this. `areas` is (thresholds, photos, labels), and `tags` is (photos, labels).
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
