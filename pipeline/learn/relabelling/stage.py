"""Labelling the photos that need it, and keeping track of which model each of the others has its mask from."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np

from patchkin.files import digest_of, flush
from patchkin.graphstore.schema import IMAGE, SHOWS
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.relabelling.findings import Findings, examine, record
from patchkin.pipeline.learn.relabelling.reach import reached
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.workers import in_threads

PHOTOS_AT_ONCE = 4_000
MOST_EARLIER_MODELS = 8
"""Beyond these, the photos of the least used one are labelled again."""


class Standing(NamedTuple):
    """The masks as the last training left them. Models are named by their digests."""

    latest: str
    models: dict[int, str]
    """That of each photo whose own tags and marks are as they were."""
    focus: Ints
    """The labels that the photos with other marks were given, by those or by their masks."""


def set_aside(training: Training, marks: dict[str, str]) -> Standing:
    """Keep the present model under its digest, as some photos may stay with it.

    `marks` is as in `State.learned_marks`.
    """
    writer, state = training.writer, training.writer.state
    current = _model_digest(training)
    flush(shutil.copyfile(writer.model_file, writer.earlier_model_file(current)))
    earlier = {photo: digest for digest, photos in state.earlier_models.items() for photo in photos}
    trained = training.generation.read(IMAGE, "background").background.notna().tolist()
    models = {
        photo: earlier.get(number, current)
        for photo, number in enumerate(training.photo_ids.tolist())
        if trained[photo] and marks.get(str(number)) == state.learned_marks.get(str(number))
    }
    remarked = [int(number) for number, _ in marks.items() ^ state.learned_marks.items()]
    named = (mark.value for photo, own in training.marks.items() if photo not in models for mark in own)
    return Standing(
        current, models, np.setdiff1d([*training.generation.read(SHOWS, photos=remarked).target, *named], 0)
    )


def relabel(training: Training, model: Model, before: Standing, *, undoing: bool) -> tuple[Ints, dict[str, list[int]]]:
    """Returns the ids of the regions that have another label now, and `State.earlier_models`.

    Photos that `before` lacks are labelled, and so are those that a new model reaches.
    """
    writer, current = training.writer, _model_digest(training)
    uses = Counter(digest for digest in before.models.values() if digest != current)
    uses.pop(before.latest if undoing else "", None)  # so that undoing a fix restores every mask that it reached
    models = {
        digest: Model.load(writer.earlier_model_file(digest)) for digest, _ in uses.most_common(MOST_EARLIER_MODELS)
    }
    kept = [digest for digest, earlier in models.items() if np.isin(earlier.classes, training.classes).all()]
    standing = {photo: digest for photo, digest in before.models.items() if digest in (current, *kept)}

    def recorded(findings: Iterable[Findings]) -> Iterator[int]:
        for some in batched(findings, PHOTOS_AT_ONCE, strict=False):
            standing.update((each.photo, current) for each in some)
            yield from record(training, sorted(some, key=lambda each: each.photo))

    def found() -> Iterator[Findings]:
        due = [photo for photo in range(len(training.digests)) if photo not in standing]
        findings = in_threads(lambda photo: examine(training, model, photo), due)
        yield from training.reporter.track("Labelling regions", findings, len(due))
        if kept and current != before.latest:
            earlier = [(models[own], np.array([at for at, of in standing.items() if of == own])) for own in kept]
            with training.reporter.stage("Labelling the photos that the fixes reach"):
                yield from reached(training, model, earlier, before.focus)

    relabelled, earlier_models = np.fromiter(recorded(found()), int), dict[str, list[int]]()
    for photo, digest in standing.items():
        if digest != current:
            earlier_models.setdefault(digest, []).append(int(training.photo_ids[photo]))
    for path in writer.folder.glob(writer.earlier_model_file("*").name):
        if path not in map(writer.earlier_model_file, earlier_models):
            path.unlink()
    return relabelled, earlier_models


def _model_digest(training: Training) -> str:
    return digest_of(training.writer.model_file.read_bytes())
