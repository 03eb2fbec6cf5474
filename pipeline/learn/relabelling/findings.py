"""Writing what each photo's mask shows into the tables, so that the graph and the masks agree."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from patchkin.graphstore.schema import ADJACENT_TO, IMAGE, REGION, SHOWS
from patchkin.graphstore.workspace.features import Arrays
from patchkin.graphstore.workspace.generations import DECIMALS
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.encode.regions import majority, region_means
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.learn.marks import Marked, owners
from patchkin.pipeline.learn.model import Model, decide
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Ints, Pixels, pixel_counts
from patchkin.pipeline.maths.refinement import Scores

FIXED_SHARE = 0.5
"""A region is `fixed` once this much of it is marked exactly."""
FAINTEST_RUNNER_UP = 0.02
MEASURED_SIDE = 1024
"""A larger photo's mask is measured at this size, which is twice that of its scores."""


class Shown(NamedTuple):
    value: int
    area: float
    pieces: int
    confidence: float


class Findings(NamedTuple):
    photo: int
    regions: Arrays
    """By the name of a property of Region or ADJACENT_TO. Labels are mask values, or -1."""
    shown: list[Shown]
    background: float


def examine(training: Training, model: Model, photo: int) -> Findings:
    encoded, marks = training.encoded(photo), training.marks.get(photo, [])
    scores, scale = model.scores(encoded, training.labels_of(photo), marks), min(MEASURED_SIDE / max(encoded.size), 1)
    height, width = (max(round(side * scale), 1) for side in encoded.size)
    mask, confidence = decide(encoded, scores, marks, (height, width))
    return Findings(photo, _of_regions(encoded, scores, marks), shown_in(mask, confidence), float((mask == 0).mean()))


def shown_in(mask: Ints, confidence: Pixels) -> list[Shown]:
    """Each label of a mask, with its share of the pixels, its connected pieces and its mean probability."""
    found = []
    for value in (1 + np.flatnonzero(pixel_counts(mask)[1:])).tolist():
        own = (mask == value).view(np.uint8)
        area = max(cv2.countNonZero(own) / own.size, 10**-DECIMALS)  # so that it is never rounded away
        found.append(Shown(value, area, cv2.connectedComponents(own)[0] - 1, cv2.mean(confidence, own)[0] / 255))
    return found


def record(training: Training, findings: Sequence[Findings]) -> pd.Series[int]:
    """Returns the ids of the regions that had another label. `findings` are in order of photo."""
    generation, photos = training.generation, [each.photo for each in findings]
    ids, names = training.photo_ids[photos], np.array([*Vocabulary.of(training.writer).classes, None], object)
    # Coarse numbers, so that an update rewrites fewer of them.
    found = {name: np.concatenate([each.regions[name] for each in findings]).round(2) for name in findings[0].regions}
    before, fixed = generation.read(REGION, photos=ids), found["exact"] >= FIXED_SHARE
    after = before.assign(
        label=names[found["label"]],
        confidence=np.where(fixed, 1, found["confidence"]),
        fixed=fixed,
        runner_up=names[found["runner_up"]],
        segment=found.get("segment"),
        marked=found["marked"],
    )
    generation.replace(REGION, ids, after)
    pairs = generation.read(ADJACENT_TO, photos=ids)  # in the order in which each photo's were measured
    if "homogeneity" in found or pairs.homogeneity.notna().any():  # what another method found is cleared
        generation.replace(ADJACENT_TO, ids, pairs.assign(homogeneity=found.get("homogeneity", np.nan)))

    shows = [
        (photo, *shown, int((each.regions["label"] == shown.value).sum()))
        for photo, each in zip(ids, findings, strict=True)
        for shown in each.shown
    ]
    generation.replace(SHOWS, ids, pd.DataFrame(shows, columns=list(SHOWS.columns)))
    marked = np.add.reduceat(
        before.area.to_numpy() * found["exact"], np.cumsum([0, *np.diff(training.starts)[photos]])[:-1]
    )
    images = generation.read(IMAGE, photos=ids)
    backgrounds = [each.background for each in findings]
    generation.replace(IMAGE, ids, images.assign(background=backgrounds, marked_area=marked.clip(max=1).round(3)))
    return before.id[before.label.notna() & (before.label != after.label)]


def _of_regions(photo: Encoded, scores: Scores, marks: Sequence[Marked]) -> Arrays:
    """Each region's commonest mask value, its confidence in that, its second likeliest, and how far it is marked."""
    regions = photo.regions()
    label, confidence = majority(regions, *decide(photo, scores, marks, regions.shape))
    means = np.column_stack([region_means(regions, cv2.resize(each, regions.shape[::-1])) for each in scores.maps])
    means[label[:, None] == scores.classes] = 0
    runner_up = np.where(means.max(axis=1) >= 255 * FAINTEST_RUNNER_UP, scores.classes[means.argmax(axis=1)], -1)
    found = {"label": label, "confidence": confidence / 255, "runner_up": runner_up, **scores.findings}
    if not marks:
        return found | dict.fromkeys(["marked", "exact"], np.zeros(len(label)))
    owner, exact = owners(photo, marks, regions.shape)
    return found | {"marked": region_means(regions, owner >= 0), "exact": region_means(regions, exact)}
