"""Whether what was taught does better than the tags alone, and how well each label then does."""

import numpy as np

from patchkin.pipeline.learn.teaching.examples import Patches
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, softmax

LEAST_GAIN = 0.02
"""In mean IoU on up to ten photos that were left out. So few show only some of the labels, and others may lose."""
LEAST_AREA = 0.5
"""Of what the readout gives to labels. Corrections to a sound readout leave far more."""
LEAST_TAG_GAIN = 0.015
"""In the tags' F1. Where they were right already, teaching moves it by less than a third of this."""


def mean_iou(tallies: Floats, classes: Bools) -> Floats:
    """`tallies` is (..., 2, classes), as intersections and unions."""
    both, either = np.moveaxis(tallies[..., classes], -2, 0)
    return (both / (either + TINY)).mean(axis=-1)


def is_better(tallies: Floats, than: Floats, classes: Bools, *, clearly: bool) -> bool:
    """Whether mean IoU gains: if `clearly`, by more than LEAST_GAIN and its jackknife error.

    Both tallies are (photos, 2, classes).
    """
    if len(tallies) < 2 or not classes.any():
        return False
    gain = mean_iou(tallies.sum(axis=0), classes) - mean_iou(than.sum(axis=0), classes)
    without_each = mean_iou(tallies.sum(axis=0) - tallies, classes) - mean_iou(than.sum(axis=0) - than, classes)
    least = LEAST_GAIN * min(10 / len(tallies), 1) ** 0.5
    return bool(gain > clearly * max(least, without_each.std() * (len(tallies) - 1) ** 0.5))


def tag_agreement(patches: Patches, logits: Floats, labels: Bools) -> float:
    """The mean F1 of these labels, if a photo is taken to show each one that wins a patch.

    The collection's tags are a test set that needs no marks. `patches` are whole photos, one after another.
    """
    starts = patches.starts
    shown, tagged = np.maximum.reduceat(softmax(logits), starts) > 0.5, patches.allowed[starts]
    scores = 2 * (shown & tagged).sum(axis=0) / (shown.sum(axis=0) + tagged.sum(axis=0) + TINY)
    return float(scores[labels].mean())
