"""The evaluate stage: predict, and compare with true masks. Classes are joined by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from patchkin.errors import InputError, UnreadableError
from patchkin.files import digest_of
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.evaluate.scoring import summarise, tally
from patchkin.pipeline.inputs.folders import PhotoFile, find_companions, find_photos
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.inputs.truth import Classes, read_truth, settle_white
from patchkin.pipeline.masks.predict import Request, requests_for
from patchkin.pipeline.masks.snapshot import Snapshot, trained_snapshot
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.options import Options
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.results import Evaluation
from patchkin.pipeline.workers import for_each


def evaluate(
    storage: Storage, reporter: Reporter, photos: Path, tags: Path | None, masks: Path, classes: Path, options: Options
) -> Evaluation:
    trained = trained_snapshot(storage, reporter, options)
    return score_requests(trained, requests_for(trained, photos, tags, {}, reporter)[0], masks, classes, reporter)


def score_requests(
    trained: Snapshot, requests: Sequence[Request], masks: Path, classes_file: Path, reporter: Reporter
) -> Evaluation:
    classes = Classes.read(classes_file)
    paths, stems = [request.path for request in requests], [request.stem for request in requests]
    truths = find_companions(masks, paths, stems, "mask")
    listing = find_photos(masks)
    others = sorted({listing.folder / path for path in listing.paths} - set(truths.values()))
    classes = settle_white(classes, list(truths.values()), others, reporter)
    if without := [request.path for request in requests if request.path not in truths]:
        reporter.warn(f"Not scored, for want of a mask: {counted(len(without), 'photo')} ({some_of(without)}).")
    requests = [request for request in requests if request.path in truths]
    names, from_truth, from_model = _joined(trained, classes)
    trained.encoder.prepare(reporter)

    marked: list[str] = []

    def score(request: Request) -> Ints:
        truth = read_truth(truths[request.path], classes)
        content = PhotoFile(request.location).read()
        digest = digest_of(content)
        encoded = trained.cached(digest) if digest in trained.cache else trained.encoder.encode(decode(content))
        if encoded.digest in trained.marks:
            marked.append(request.path)
        if truth.shape != encoded.size:
            sizes = [f"{width} x {height}" for height, width in (truth.shape, encoded.size)]
            raise InputError(f"{truths[request.path]} is {sizes[0]}, but its photo is {sizes[1]}.")
        return tally(from_truth[truth], from_model[trained.segment(encoded, request.labels)[0]], len(names))

    counts, skipped = np.zeros((3, len(names)), np.int64), {}
    for result, request in zip(
        reporter.track("Scoring", for_each(score, requests), len(requests)), requests, strict=True
    ):
        if isinstance(result, UnreadableError):
            skipped[request.path] = str(result)
        else:
            counts += result
    reporter.skipped(skipped)
    if marked:
        reporter.warn(f"These photos have marks, which flatter the scores: {some_of(sorted(marked))}.")
    evaluation = summarise(counts, names, len(requests) - len(skipped))
    declared = {names[at] for at in from_truth[:-1]}
    return replace(
        evaluation, classes=[row for row in evaluation.classes if row.name in declared or row.predicted_area]
    )


def _joined(trained: Snapshot, classes: Classes) -> tuple[list[str], Ints, Ints]:
    """One list of classes, and the position in it of each true class (and of IGNORED, last) and each mask value."""
    vocabulary, names, positions = trained.vocabulary, list[str](), dict[int | str, int]()

    def position(key: int | str, name: str) -> int:
        if key not in positions:
            positions[key] = len(names)
            names.append(name)
        return positions[key]

    def key_of(at: int, name: str) -> int | str:
        """The model's value for a true class. Ignored tags are background, and so is value 0 under any other name."""
        if values := vocabulary.values([name]):
            return min(values)
        return 0 if vocabulary.spelling(name) is None or classes.by_value.get(0) == at else folded(name)

    from_truth = [position(key_of(at, name), name) for at, name in enumerate(classes.names)]
    from_model = [position(value, name if value else BACKGROUND) for value, name in enumerate(trained.class_names)]
    return names, np.array([*from_truth, -1]), np.array(from_model)
