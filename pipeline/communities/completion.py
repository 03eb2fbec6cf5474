"""Guessing the tags that were forgotten. Left out, a photo's untagged grass would be taught as cow or as background."""

import numpy as np

from pipeline.arrays import Bools, Floats, blocks
from pipeline.collection import Regions, Tags

CLEAREST_LABELS = 0.3
NOISE = 0.02
GENEROSITY = 8
"""A wrong guess claims little, while a gap teaches something false, so it pays to guess too many."""
MOST_GUESSES = 0.6
"""For each tag that is there."""
WEAKEST_QUANTILE = 0.1


def presence(regions: Regions, prototypes: Floats) -> Floats:
    """(photos, labels): each label's best likeness to a region of each photo."""
    runs = (regions.of_photos(some) for some in blocks(regions.photo_count, 32))
    return np.concatenate([np.maximum.reduceat(regions[rows] @ prototypes.T, starts) for rows, starts in runs])


def forgotten_share(presence: Floats, tags: Tags) -> float:
    """How many tags are missing for each that is there.

    Half of the photos that lack a tag by mistake show it more clearly than the median photo that has it. For a label
    that is hard to see, so do others. The estimate therefore comes from the labels with the fewest such photos.
    """
    labels, shown = np.flatnonzero(tags.present.any(axis=0)), presence[tags.known]
    present = tags.present[tags.known]
    rivals = [np.sum(shown[~present[:, at], at] > np.median(shown[present[:, at], at])) for at in labels]
    counts = present.sum(axis=0)[labels]
    shares = 2 * np.array(rivals) / counts
    return float(np.quantile(shares, CLEAREST_LABELS, weights=np.sqrt(counts), method="inverted_cdf"))


def forgotten_tags(presence: Floats, tags: Tags) -> Bools:
    """(photos, labels): where a label shows as clearly as in photos with its tag. Complete tags get no guesses."""
    allowance = np.clip(GENEROSITY * (forgotten_share(presence, tags) - NOISE), 0, MOST_GUESSES)
    guesses = np.zeros_like(tags.present)
    for guessed, shown, present in zip(guesses.T, presence.T, tags.present.T, strict=True):
        if most := round(allowance * present.sum()):
            clear = np.flatnonzero(tags.known & ~present & (shown > np.quantile(shown[present], WEAKEST_QUANTILE)))
            guessed[clear[np.argsort(-shown[clear])[:most]]] = True
    return guesses
