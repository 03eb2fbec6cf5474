"""When a collection has changed enough for a new readout, or for a new cut. Until then, old masks stay as they are."""

import numpy as np

from patchkin.errors import DamagedError
from patchkin.graphstore.schema import MEMBER_OF
from patchkin.graphstore.workspace.features import read_arrays
from patchkin.graphstore.workspace.generations import Generation
from patchkin.graphstore.workspace.settings import State
from patchkin.pipeline.inputs.tags.advice import FEWEST_PHOTOS
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.reporting import counted, some_of

CUT_DRIFT, FIT_DRIFT = 0.5, 0.15
"""The share of the photos that may come, go or be retagged since the last cut, and since the last fit."""
LABEL_DRIFT = 0.5
"""The same for the photos of one label, from FEWEST_PHOTOS of them up."""


def needs_cut(state: State, generation: Generation) -> bool:
    return not generation.count(MEMBER_OF) or state.drift >= CUT_DRIFT * state.photos_at_cut


def reason_to_refit(training: Training, *, cut: bool) -> str | None:
    state, names = training.writer.state, training.writer.labels()
    if state.outdated or not state.trained:
        return state.outdated or "there is none yet"
    if cut:
        return f"the communities are cut afresh after changes to {counted(state.drift, 'photo')}"
    if state.drift_since_fit >= FIT_DRIFT * state.photos_at_fit:
        return f"{counted(state.drift_since_fit, 'photo')} came, went or got other tags since it was fitted"

    before, now = state.tags_at_fit, tag_counts(training)
    for problem, values in {
        "there are new labels": now.keys() - before.keys(),
        "labels have gone": before.keys() - now.keys(),
        "labels have far more or fewer photos": [
            value for value in now.keys() & before.keys()
            if abs(now[value] - before[value]) >= max(LABEL_DRIFT * before[value], FEWEST_PHOTOS)
        ],
    }.items():  # fmt: skip
        if values:
            return f"{problem}: {some_of(sorted(names[int(value)] for value in values))}"
    if not np.array_equal(read_arrays(training.writer.model_file, "values")["values"], readout_values(training)):
        return "the tags now differ between photos, or no longer do"
    try:
        read_arrays(training.writer.mapping_file)
    except DamagedError:
        return "its mapping is lost"
    return None


def tag_counts(training: Training) -> dict[str, int]:
    """How many photos have each label, by its value."""
    return dict(zip(map(str, training.values), training.given_tags.present.sum(axis=0).tolist(), strict=True))


def readout_values(training: Training) -> Ints:
    """The mask values that the tags can teach."""
    return np.append(0, training.values if training.has_contrast else training.values[:0])
