"""Writing what the masks show onto the graph's regions, so that the two agree."""

from collections.abc import Sequence

import cv2
import numpy as np

from patchkin.graphstore.schema import ADJACENT_TO, REGION
from patchkin.graphstore.workspace.features import Arrays
from patchkin.pipeline.encode.regions import majority, region_means
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.maths.refinement import Scores
from patchkin.pipeline.workers import in_threads

FAINTEST_RUNNER_UP = 0.02


def label_regions(training: Training, model: Model, names: Sequence[str]) -> None:
    """Give each region the label of most of its pixels. What another method found before is cleared."""

    def labelled(photo: int) -> Arrays:
        encoded, tags = training.encoded(photo), training.given_tags
        regions = encoded.regions()
        scores = model.scores(encoded, set(training.values[tags.present[photo]]) if tags.known[photo] else None)
        label, confidence = majority(regions, *model.decide(encoded, scores, regions.shape))
        runner_up = _runners_up(regions, scores, label)
        return {"label": label, "confidence": confidence / 255, "runner_up": runner_up, **scores.findings}

    count, generation = len(training.digests), training.generation
    results = list(training.reporter.track("Labelling regions", in_threads(labelled, range(count)), count))
    # Coarse numbers, so that an update rewrites fewer of them.
    found = {name: np.concatenate([result[name] for result in results]).round(2) for name in results[0]}
    named, fixed = np.array([*names, None], object), training.fixes.column >= 0
    generation[REGION] = generation[REGION].assign(
        label=named[found["label"]],
        confidence=np.where(fixed, 1, found["confidence"]),
        fixed=fixed,
        runner_up=named[found["runner_up"]],
        segment=found.get("segment"),
    )
    pairs = generation[ADJACENT_TO]  # in the order in which each photo's were measured
    if "homogeneity" in found or pairs.homogeneity.notna().any():
        generation[ADJACENT_TO] = pairs.assign(homogeneity=found.get("homogeneity", np.nan))


def _runners_up(regions: Ints, scores: Scores, winners: Ints) -> Ints:
    """Each region's second likeliest mask value, or -1 where no other has a chance."""
    means = np.column_stack([region_means(regions, cv2.resize(chance, regions.shape[::-1])) for chance in scores.maps])
    means[winners[:, None] == scores.classes] = 0
    return np.where(means.max(axis=1) >= 255 * FAINTEST_RUNNER_UP, scores.classes[means.argmax(axis=1)], -1)
