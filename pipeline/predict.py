"""The predict stage: masks and overlays for any photos, or for the workspace's own."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from graphstore.errors import InputError
from graphstore.files import write_whole
from pipeline.arrays import Ints, Pixels, resampled
from pipeline.encoding import PREVIEW_SIDE, Encoded, Encoder
from pipeline.folders import digest_of, find_photos
from pipeline.model import Model
from pipeline.outputs import MASKS, OVERLAYS, open_output, output_stems
from pipeline.photos import UnreadableError, decode, from_array
from pipeline.pictures import KEPT_AS_EDITED, is_edited, mask_png, overlay_jpeg, stamp_of
from pipeline.reporting import Reporter, some_of
from pipeline.results import Written
from pipeline.tags.layout import Layout
from pipeline.trained import Trained
from pipeline.workers import PhotoFile, core_count, for_each


@dataclass(frozen=True)
class Request:
    path: str
    stem: str
    location: Path
    labels: set[int] | None
    digest: str | None = None
    """Known for the workspace's own photos, whose files need not be there."""


@dataclass(frozen=True)
class Task:
    file: PhotoFile
    digest: str
    encoded: Encoded | None
    labels: set[int] | None
    stamp: str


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
        mask, _ = self.model.segment(encoded, task.labels)
        png = mask_png(mask, len(self.names), stamp=task.stamp)
        if not self.overlays:
            return png, None
        pixels = _backdrop(task, encoded) if pixels is None else pixels
        return png, overlay_jpeg(pixels, resampled(mask, *pixels.shape[:2]), self.names, task.stamp)


def predict_array(trained: Trained, array: NDArray[Any], tags: Iterable[str] | None, reporter: Reporter) -> Ints:
    photo, encoder = from_array(array), replace(trained.encoder, threads=core_count())
    encoder.prepare(reporter)
    labels = None if tags is None else _labels_of(trained, {"": tuple(tags)}, reporter)[""]
    with threadpool_limits(1):  # idle BLAS threads spin, on the cores that the backbone needs
        return trained.model.segment(encoder.encode(photo), labels)[0]


def requests_for(
    trained: Trained, photos: Path, tags: Path | None, layout: Layout, reporter: Reporter
) -> tuple[list[Request], dict[str, str]]:
    """What to segment in a folder, and the reasons for what cannot be."""
    listing, labels = find_photos(photos), {}
    if tags:
        from pipeline.tags.reading import read_tags

        labels = _labels_of(trained, read_tags(tags, listing, layout, reporter).by_path, reporter)
    stems = output_stems(listing.paths)
    return [
        Request(path, stem, listing.folder / path, labels.get(path))
        for path, stem in zip(listing.paths, stems, strict=True)
    ], listing.skipped


def own_requests(trained: Trained) -> list[Request]:
    return [
        Request(member.path, member.stem, member.location, member.labels, member.photo.digest)
        for member in trained.members
    ]


def write_masks(
    trained: Trained,
    requests: Sequence[Request],
    skipped: dict[str, str],
    out: Path,
    reporter: Reporter,
    *,
    overlays: bool,
    scheduler: str | None = None,
) -> Written:
    """Each file notes what it was made from, so an interrupted run resumes where it stopped."""
    encoder = replace(trained.encoder, threads=core_count() if len(requests) == 1 and not scheduler else 1)
    painter = Painter(encoder, trained.model, trained.class_names, overlays)
    open_output(out, painter.names)
    if not scheduler and any(request.digest is None for request in requests):
        encoder.prepare(reporter)
    skipped, started = dict(skipped), list[Request]()

    def places(request: Request) -> list[Path]:
        return [out / MASKS / f"{request.stem}.png", *[out / OVERLAYS / f"{request.stem}.jpg"] * overlays]

    def tasks() -> Iterator[Task]:
        for request in requests:
            file = PhotoFile(request.location)
            try:
                digest = request.digest or digest_of(file.read())
            except UnreadableError as error:
                skipped[request.path] = str(error)
                advance()
                continue
            stamp = digest_of(
                repr((digest, trained.model_digest, painter.names, request.labels and sorted(request.labels))).encode()
            )
            if all(place.exists() and stamp_of(place) == stamp for place in places(request)):
                advance()
            elif is_edited(places(request)[0]):
                skipped[request.path] = KEPT_AS_EDITED
                advance()
            else:
                started.append(request)
                known = request.digest or digest in trained.cache
                yield Task(file, digest, trained.cached(digest) if known else None, request.labels, stamp)

    with reporter.stage("Writing masks", len(requests)) as advance:
        for position, result in enumerate(for_each(painter, tasks(), scheduler)):
            if isinstance(result, UnreadableError):
                skipped[started[position].path] = str(result)
            else:
                for place, content in zip(places(started[position]), filter(None, result), strict=True):
                    write_whole(place, content, durable=False)
            advance()

    reporter.skipped(skipped)
    masks = {request.path: places(request)[0] for request in requests if request.path not in skipped}
    if not masks:
        raise InputError("Every photo was skipped, so no mask was written.")
    return Written(out, masks, skipped)


def _labels_of(trained: Trained, tags: dict[str, tuple[str, ...]], reporter: Reporter) -> dict[str, set[int]]:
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
