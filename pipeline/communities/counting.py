"""The paper's own initial labels (Eq. 3), and the search for their threshold."""

from collections.abc import Callable

import numpy as np

from pipeline.arrays import Bools, Floats, Ints, unit

THRESHOLDS = (0.15, 0.125, 0.175, 0.1, 0.2, 0.075, 0.25, 0.05, 0.3, 0.35, 0.4, 0.5)
"""The values of β to try. A tie goes to the earlier."""


def counted_labels(counts: Ints, threshold: float, *, background: bool) -> Floats:
    """Y, from how many photos with each tag have a region in each community. The background's column comes last."""
    initial = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) > threshold  # Eq. 3
    return np.column_stack([initial, *[~initial.any(axis=1)] * background]).astype(np.float32)


def with_background(together: Ints, photos: int) -> Ints:
    """Label co-occurrence counts with a last row and column for the background, which every photo has."""
    alone = np.diag(together)
    return np.block([[together, alone[:, None]], [alone, photos]])


def search_threshold(label_communities: Callable[[float], Ints], shares: Floats, tags: Bools) -> float:
    """The β under which held-out photos' labelled areas best foretell their tags. The paper used masks for this.

    `shares` is (photos, communities): how much of each held-out photo falls in each community.
    """

    def agreement(threshold: float) -> float:
        chosen = label_communities(threshold)[:, None] == np.arange(tags.shape[1])
        # The root, because a tag says that a label is there, not that it is large.
        areas = np.sqrt(shares @ chosen)
        correlations = unit((areas - areas.mean(axis=0)).T) * unit((tags - tags.mean(axis=0)).T)
        return round(float(correlations.sum()), 4)

    return max(THRESHOLDS, key=agreement) if len(tags) > 1 else THRESHOLDS[0]
