"""Per-class accuracy, mean IoU and pixel accuracy."""

from collections.abc import Sequence

import numpy as np

from patchkin.errors import InputError
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.results import ClassScore, Evaluation


def tally(truth: Ints, predicted: Ints, classes: int) -> Ints:
    """Three rows of pixel counts by class: true, predicted, and both. Pixels whose truth is negative are left out."""
    scored = truth >= 0
    truth, predicted = truth[scored], predicted[scored]
    return np.stack(
        [np.bincount(pixels, minlength=classes) for pixels in (truth, predicted, truth[truth == predicted])]
    )


def summarise(counts: Ints, names: Sequence[str], photos: int) -> Evaluation:
    """`counts` is the sum of all photos' tallies. Classes that the truth does not show are left out of the means."""
    true, predicted, both = counts
    if not (total := int(true.sum())):
        raise InputError("The true masks are void everywhere, so there is nothing to score.")
    shown = true > 0
    accuracy, iou = 100 * both / true.clip(1), 100 * both / (true + predicted - both).clip(1)
    classes = [
        ClassScore(
            name,
            accuracy=float(accuracy[at]) if shown[at] else None,
            iou=float(iou[at]) if shown[at] else None,
            true_area=100 * int(true[at]) / total,
            predicted_area=100 * int(predicted[at]) / total,
        )
        for at, name in enumerate(names)
    ]
    return Evaluation(
        float(accuracy[shown].mean()), float(iou[shown].mean()), 100 * int(both.sum()) / total, photos, classes
    )
