"""The predict stage: masks and overlays for any photos, or for the workspace's own."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from patchkin.cores import core_count
from patchkin.errors import InputError, UnreadableError
from patchkin.files import digest_of
from patchkin.graphstore.workspace.catalogue import PhotoRecord
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.encode.encoder import PREVIEW_SIDE, Encoded, Encoder
from patchkin.pipeline.ingest.sources import one_photo, output_stems
from patchkin.pipeline.inputs.folders import PhotoFile, find_photos
from patchkin.pipeline.inputs.photos import decode, from_array
from patchkin.pipeline.learn.marks import Marked
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.masks.outputs import (
    KEPT_AS_EDITED,
    MASKS,
    OVERLAYS,
    PREDICT,
    RUN,
    check_clashes,
    open_output,
    read_stamp,
    run_origin,
    still_runs,
    tidy_run,
)
from patchkin.pipeline.masks.own_files import Entry, OwnFiles
from patchkin.pipeline.masks.pictures import mask_png, overlay_jpeg, read_mask
from patchkin.pipeline.masks.snapshot import Snapshot, trained_snapshot
from patchkin.pipeline.maths.arrays import Ints, Pixels, resampled
from patchkin.pipeline.options import Options
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.results import Written
from patchkin.pipeline.workers import for_each


@dataclass(frozen=True)
class Request:
    path: str
    stem: str
    location: Path
    labels: set[int] | None
    photo: PhotoRecord | None = None
    """Known for the workspace's own photos, whose files need not be there."""

    @property
    def mask(self) -> str:
        return f"{MASKS}/{self.stem}.png"

    @property
    def overlay(self) -> str:
        return f"{OVERLAYS}/{self.stem}.jpg"

    def digest(self) -> str:
        """Empty for a file that cannot be read, which its task will then report."""
        try:
            return self.photo.digest if self.photo else digest_of(PhotoFile(self.location).read())
        except UnreadableError:
            return ""


@dataclass(frozen=True)
class Task:
    file: PhotoFile
    digest: str
    encoded: Encoded | None
    labels: set[int] | None
    marks: Sequence[Marked]
    model: Model | None
    """If the photo has another than the painter's."""


@dataclass(frozen=True)
class Painter:
    """The per-photo work of a prediction, wherever it runs: a task in, the mask's and overlay's bytes out."""

    encoder: Encoder
    model: Model
    names: list[str]
    overlays: bool

    def __call__(self, task: Task) -> tuple[bytes, bytes | None]:
        if task.encoded:
            encoded, pixels = task.encoded, None
        else:
            photo = decode(task.file.read())
            encoded, pixels = self.encoder.encode(photo), photo.pixels
        mask, _ = (task.model or self.model).segment(encoded, task.labels, task.marks)
        png = mask_png(mask, len(self.names))
        if not self.overlays:
            return png, None
        pixels = _backdrop(task, encoded) if pixels is None else pixels
        return png, overlay_jpeg(pixels, resampled(mask, *pixels.shape[:2]), self.names)


def predict_array(storage: Storage, reporter: Reporter, array: Any, tags: list[str] | None, options: Options) -> Ints:
    trained = trained_snapshot(storage, reporter, options)
    photo, encoder = from_array(np.asarray(array)), replace(trained.encoder, threads=core_count())
    encoder.prepare(reporter)
    labels = None if tags is None else _labels_of(trained, {"": tuple(tags)}, reporter)[""]
    with threadpool_limits(1):  # idle BLAS threads spin, on the cores that the backbone needs
        return trained.model.segment(encoder.encode(photo), labels)[0]


def own_mask(storage: Storage, path: Path) -> Ints:
    with storage.reading() as reader:
        (photo, labels), snapshot = one_photo(reader, path), Snapshot.load(reader, members=False)
    return snapshot.segment(snapshot.cached(photo.digest), labels)[0]


def requests_for(
    trained: Snapshot, photos: Path, tags: Path | None, layout: Options, reporter: Reporter
) -> tuple[list[Request], dict[str, str]]:
    """What to segment in a folder, and the reasons for what cannot be."""
    listing, labels = find_photos(photos), {}
    if tags:
        from patchkin.pipeline.inputs.tags.reading import read_tags

        labels = _labels_of(trained, read_tags(tags, listing, layout, reporter).by_path, reporter)
    stems = output_stems(listing.paths)
    return [
        Request(path, stem, listing.folder / path, labels.get(path))
        for path, stem in zip(listing.paths, stems, strict=True)
    ], listing.skipped


def write_own_masks(storage: Storage, reporter: Reporter, out: Path, options: Options) -> Written:
    """Make the folder hold the masks of the workspace's photos, and none of photos that have gone or moved."""
    trained, overlays = trained_snapshot(storage, reporter, {}, members=True), options.get("overlays", True)
    requests = [Request(m.path, m.stem, m.location, m.labels, m.photo) for m in trained.members]
    with open_output(out, trained.owner, trained.class_names) as files:
        wanted = [entry for request in requests for entry in _entries(trained, request, request.digest())]
        check_clashes(files, wanted, lambda entry: entry.photo)
        if set_aside := tidy_run(files, wanted, overlays=overlays):
            places = some_of([str(out / name) for name in set_aside])
            reporter.warn(f"Your edits of photos that have left the workspace are now in {places}.")
        return _paint(trained, requests, {}, files, reporter, overlays, None)


def write_masks(
    storage: Storage, reporter: Reporter, photos: Path, tags: Path | None, out: Path, options: Options
) -> Written:
    trained = trained_snapshot(storage, reporter, options)
    requests, skipped = requests_for(trained, photos, tags, options, reporter)
    by_name = {name: request for request in requests for name in (request.mask, request.overlay)}
    with open_output(out, trained.owner, trained.class_names) as files:
        wanted = (entry for request in requests for entry in _entries(trained, request, ""))
        check_clashes(files, wanted, lambda entry: by_name[entry.name].digest())
        return _paint(
            trained, requests, skipped, files, reporter, options.get("overlays", True), options.get("scheduler")
        )


def _paint(
    trained: Snapshot,
    requests: Sequence[Request],
    skipped: dict[str, str],
    files: OwnFiles,
    reporter: Reporter,
    overlays: bool,
    scheduler: str | None,
) -> Written:
    """The record says what each file was made from, so an interrupted run resumes where it stopped."""
    encoder = replace(trained.encoder, threads=core_count() if len(requests) == 1 and not scheduler else 1)
    painter = Painter(encoder, trained.model, trained.class_names, overlays)
    if not scheduler and any(request.photo is None for request in requests):
        encoder.prepare(reporter)
    started: list[tuple[Request, list[Entry]]] = []
    kept: list[str] = []

    def tasks() -> Iterator[Task]:
        for request in requests:
            digest = request.digest()
            entries = [still_runs(files, entry) for entry in _entries(trained, request, digest)[: 1 + overlays]]
            if all(map(files.confirm, entries)):
                advance()
            elif files.is_foreign(request.mask) and not _is_taught_edit(trained, files, request):
                skipped[request.path] = KEPT_AS_EDITED.format(request.mask)
                advance()
            else:
                started.append((request, entries))
                cached = trained.cached(digest) if request.photo or (digest and digest in trained.cache) else None
                marks, model = trained.marks.get(digest, ()), trained.earlier.get(digest, [None])[0]
                yield Task(PhotoFile(request.location), digest, cached, request.labels, marks, model)

    with reporter.stage("Writing masks", len(requests)) as advance:
        for position, result in enumerate(for_each(painter, tasks(), scheduler)):
            request, entries = started[position]
            if isinstance(result, UnreadableError):
                skipped[request.path] = str(result)
            else:
                contents = zip(entries, filter(None, result), strict=True)
                refused = [entry.name for entry, content in contents if not files.write(entry, content)]
                kept += [name for name in refused if name != request.mask]
            advance()

    reporter.skipped(skipped)
    if kept:
        reporter.warn(f"Kept, as they are not as patchkin wrote them: {some_of(kept)}.")
    masks = {request.path: files.folder / request.mask for request in requests if request.path not in skipped}
    if not masks:
        raise InputError("Every photo was skipped, so no mask was written.")
    return Written(files.folder, masks, skipped)


def _is_taught_edit(trained: Snapshot, files: OwnFiles, request: Request) -> bool:
    """Whether the user's own file has been taught, and still is the photo's mask. Its overlay is then kept current."""
    entry, photo = files.entries.get(request.mask), request.photo
    if not (photo and entry and entry.stamp == read_stamp(files, entry.name, trained.state.workspace)):
        return False
    edited = read_mask(files.folder / entry.name, len(trained.class_names), (photo.height, photo.width))
    return bool(((edited < 0) | (edited == trained.segment(trained.cached(photo.digest), request.labels)[0])).all())


def _entries(trained: Snapshot, request: Request, digest: str) -> list[Entry]:
    """For a photo's mask and its overlay."""
    labels = None if request.labels is None else sorted(request.labels)
    marks = [(mark.fix, mark.value) for mark in trained.marks.get(digest, ())]
    stamp = digest_of(repr((digest, trained.model_of(digest)[1], trained.class_names, labels, *marks)).encode())
    if request.photo:
        command, origin = RUN, run_origin(trained.state.workspace, request.photo.id)
    else:
        command, origin = PREDICT, digest_of(bytes(request.location))
    return [Entry(name, command, digest, origin, stamp) for name in (request.mask, request.overlay)]


def _labels_of(trained: Snapshot, tags: dict[str, tuple[str, ...]], reporter: Reporter) -> dict[str, set[int]]:
    vocabulary = trained.vocabulary
    written = {tag for photo_tags in tags.values() for tag in photo_tags}
    if unknown := sorted(tag for tag in written if vocabulary.spelling(tag) and not vocabulary.values([tag])):
        reporter.warn(f"The model has no label for {some_of([repr(tag) for tag in unknown])}.")
    return {path: vocabulary.values(photo_tags) for path, photo_tags in tags.items()}


def _backdrop(task: Task, encoded: Encoded) -> Pixels:
    """The photo for an overlay: from its file where that is sharper and still the same, or else the preview."""
    if max(encoded.size) > PREVIEW_SIDE:
        with suppress(UnreadableError):
            if digest_of(content := task.file.read()) == task.digest:
                return decode(content).pixels
    return encoded.rgb()
