"""Which photos a fix has reached. The others keep the masks of the model that last labelled them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from patchkin.graphstore.schema import SHOWS
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.findings import Findings, examine
from patchkin.pipeline.learn.heads import Head, KernelHead
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.taught import RULED_OUT, Taught
from patchkin.pipeline.learn.training import Training, positions
from patchkin.pipeline.maths.arrays import TINY, Floats, Ints, blocks, centred, softmax
from patchkin.pipeline.workers import in_threads

ALWAYS_ALL = 200
"""So many photos take about a second, and are all labelled again."""
PHOTOS_AT_ONCE = 50
TOLERANCE = 0.03
"""Of the labelled area. Less is a border that has moved by a pixel or two."""
SMALL_AREA = 0.02
"""A change to a label counts against its own area plus this, so that a speck in one region does not come first."""


def reached(training: Training, model: Model, earlier: Sequence[tuple[Model, Ints]]) -> Iterator[Findings]:
    """Label photos again, from the likeliest to have changed, until a run of them has not.

    `earlier` has models, each with the photos that have their masks from it.
    """
    photos = np.concatenate([own for _, own in earlier])
    if (size := len(photos)) > ALWAYS_ALL and isinstance(model.readout, Head | KernelHead):
        runs = ((other, own[some]) for other, own in earlier for some in blocks(len(own), PHOTOS_AT_ONCE))
        expected = np.concatenate(list(in_threads(lambda run: _expected_changes(training, model, *run), runs)))
        photos, size = photos[np.argsort(-expected, kind="stable")], PHOTOS_AT_ONCE
    shown = training.generation.read(SHOWS, "source", "target", "area")
    shown["source"] = positions(training.photo_ids, shown.source)
    for some in blocks(len(photos), size):
        findings = list(in_threads(lambda photo: examine(training, model, photo), photos[some].tolist()))
        yield from findings
        if _change(shown[shown.source.isin(photos[some])], findings) < TOLERANCE:
            return


def _expected_changes(training: Training, model: Model, earlier: Model, photos: Ints) -> Floats:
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
    return (by_photo @ np.abs(after - before) / (by_photo @ np.maximum(after, before) + SMALL_AREA)).sum(axis=1)


def _change(before: pd.DataFrame, findings: list[Findings]) -> float:
    """The area that has passed from one label to another or to none, as a share of all that is labelled."""
    rows = [(each.photo, shown.value, shown.area) for each in findings for shown in each.shown]
    after = pd.DataFrame(rows, columns=before.columns).astype(before.dtypes)
    areas = before.merge(after, "outer", on=["source", "target"]).fillna(0)
    return float((areas.area_x - areas.area_y).abs().sum() / (areas.area_x.sum() + areas.area_y.sum() + TINY))
