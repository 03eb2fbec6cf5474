"""Which photos a fix has reached. The others keep the masks of the model that last labelled them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from patchkin.graphstore.schema import SHOWS
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.heads import Head, KernelHead
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.relabelling.findings import Findings, examine
from patchkin.pipeline.learn.taught import RULED_OUT, Taught
from patchkin.pipeline.learn.training import Training, positions
from patchkin.pipeline.maths.arrays import Floats, Ints, blocks, centred, softmax
from patchkin.pipeline.workers import in_threads

ALWAYS_ALL = 200
"""So many photos take about a second, and are all labelled again."""
PHOTOS_AT_ONCE = 50
TOLERANCE = 0.03
"""A change of area, over the areas before and after. A fix moves borders everywhere by about half as much."""
SMALL_AREA = 0.02
"""In photos. It is added to each divisor, so that a speck which comes or goes is no great change."""


def reached(training: Training, model: Model, earlier: Sequence[tuple[Model, Ints]], focus: Ints) -> Iterator[Findings]:
    """Label photos again, from the likeliest to have changed, until a run of them has not.

    `earlier` has models, each with the photos that have their masks from it. `focus` has the labels that the fixes
    are about. Each counts by its own area too, so that a small thing is not lost beside the sky.
    """
    photos = np.concatenate([own for _, own in earlier])
    if (size := len(photos)) > ALWAYS_ALL and isinstance(model.readout, Head | KernelHead):
        runs = ((other, own[some]) for other, own in earlier for some in blocks(len(own), PHOTOS_AT_ONCE))
        expected = np.concatenate(list(in_threads(lambda run: _expected_changes(training, model, *run, focus), runs)))
        photos, size = photos[np.argsort(-expected, kind="stable")], PHOTOS_AT_ONCE
    shown = training.generation.read(SHOWS, "source", "target", "area")
    shown["source"] = positions(training.photo_ids, shown.source)
    for some in blocks(len(photos), size):
        findings = list(in_threads(lambda photo: examine(training, model, photo), photos[some].tolist()))
        yield from findings
        if _change(shown[shown.source.isin(photos[some])], findings, focus) < TOLERANCE:
            return


def _expected_changes(training: Training, model: Model, earlier: Model, photos: Ints, focus: Ints) -> Floats:
    """For each of these photos, from its regions' descriptors, which the heads take as they would its patches."""
    tokens = np.concatenate([training.descriptors(photo)["descriptors"] for photo in photos])
    sizes, classes = np.diff(training.starts)[photos], np.union1d(model.classes, earlier.classes)
    prior = model.prior(Encoded({"tokens": tokens[None]}), classes)[0]  # the two have one readout
    allowed = np.repeat([model.choice(classes, training.labels_of(photo)).allowed for photo in photos], sizes, axis=0)

    def probabilities(taught: Taught | None, own: Ints) -> Floats:
        logits, columns = np.full_like(prior, -RULED_OUT), classes.searchsorted(own)
        logits[:, columns] = prior[:, columns]
        if taught:
            logits[:, columns] = taught.patches.logits(centred(tokens, taught.patches.centre), prior[:, columns])
        return softmax(logits - RULED_OUT * ~allowed)

    before, after = (probabilities(each.taught, each.classes) for each in (earlier, model))
    area = np.concatenate([training.area[slice(*training.starts[photo : photo + 2])] for photo in photos])
    by_photo = sparse.csr_array((area, np.arange(len(area)), np.append(0, sizes.cumsum())))
    return _relative(by_photo @ np.abs(after - before), by_photo @ (after + before), classes, focus)


def _change(before: pd.DataFrame, findings: list[Findings], focus: Ints) -> float:
    """Of all these photos together, from their SHOWS edges as they were."""
    rows = [(each.photo, shown.value, shown.area) for each in findings for shown in each.shown]
    after = pd.DataFrame(rows, columns=before.columns).astype(before.dtypes)
    areas = before.merge(after, "outer", on=["source", "target"]).fillna(0)
    values, label = np.unique(areas.target, return_inverse=True)
    changes, totals = (
        np.bincount(label, each) for each in (abs(areas.area_x - areas.area_y), areas.area_x + areas.area_y)
    )
    return float(_relative(changes, totals, values, focus))


def _relative(changes: Floats, totals: Floats, values: Ints, focus: Ints) -> Floats:
    """The change to all labels together, or to one in focus if that is larger. Classes run along the last axis."""
    overall = changes[..., values > 0].sum(axis=-1) / (totals[..., values > 0].sum(axis=-1) + SMALL_AREA)
    singly = (changes / (totals + SMALL_AREA))[..., np.isin(values, focus)]
    return np.maximum(overall, singly.max(axis=-1, initial=0))
