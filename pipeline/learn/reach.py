"""Which photos a fix has reached. The others keep the masks of the model that last labelled them."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from patchkin.graphstore.schema import SHOWS
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.findings import Findings, examine
from patchkin.pipeline.learn.heads import Head, KernelHead
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.training import Training, positions
from patchkin.pipeline.maths.arrays import TINY, Floats, blocks
from patchkin.pipeline.workers import in_threads

ALWAYS_ALL = 200
"""So many photos take about a second, and are all labelled again."""
PHOTOS_AT_ONCE = 50
TOLERANCE = 0.03
"""Of the labelled area. Less is a border that has moved by a pixel or two."""
SMALL_AREA = 0.02
"""A change to a label counts against its own area plus this, so that a speck in one region does not come first."""


def reached(training: Training, model: Model, earlier: Mapping[int, Model]) -> Iterator[Findings]:
    """Label photos again, from the likeliest to have changed, until a run of them has not.

    `earlier` has each candidate's last model.
    """
    photos, size = np.array(sorted(earlier), int), max(len(earlier), 1)
    if len(photos) > ALWAYS_ALL and isinstance(model.readout, Head | KernelHead):
        photos, size = photos[np.argsort(-_expected_changes(training, model, earlier), kind="stable")], PHOTOS_AT_ONCE
    shown = training.generation.read(SHOWS, "source", "target", "area")
    shown["source"] = positions(training.photo_ids, shown.source)
    for some in blocks(len(photos), size):
        findings = list(in_threads(lambda photo: examine(training, model, photo), photos[some].tolist()))
        yield from findings
        if _change(shown[shown.source.isin(photos[some])], findings) < TOLERANCE:
            return


def _expected_changes(training: Training, model: Model, earlier: Mapping[int, Model]) -> Floats:
    """For each photo in order, from its regions' descriptors, which the heads take as they would its patches."""
    classes = np.unique(
        np.concatenate([model.classes, *(each.classes for each in {id(m): m for m in earlier.values()}.values())])
    )

    def expected(photo: int) -> float:
        regions = Encoded({"tokens": training.descriptors(photo)["descriptors"][None]})
        tags, area = training.labels_of(photo), training.area[slice(*training.starts[photo : photo + 2])]
        before, after = (each.rough_probabilities(regions, tags, classes) for each in (earlier[photo], model))
        return float((area @ np.abs(after - before) / (area @ np.maximum(after, before) + SMALL_AREA)).sum())

    return np.array([expected(photo) for photo in sorted(earlier)])


def _change(before: pd.DataFrame, findings: list[Findings]) -> float:
    """The area that has passed from one label to another or to none, as a share of all that is labelled."""
    rows = [(each.photo, shown.value, shown.area) for each in findings for shown in each.shown]
    after = pd.DataFrame(rows, columns=before.columns).astype(before.dtypes)
    areas = before.merge(after, "outer", on=["source", "target"]).fillna(0)
    return float((areas.area_x - areas.area_y).abs().sum() / (areas.area_x.sum() + areas.area_y.sum() + TINY))
