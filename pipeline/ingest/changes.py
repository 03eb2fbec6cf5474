"""Comparing a folder with the catalogue: which files are new, moved, saved again, replaced or gone."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from patchkin.errors import DamagedError, UnreadableError
from patchkin.files import digest_of
from patchkin.graphstore.workspace.catalogue import FileRecord
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.pipeline.encode.encoder import PREVIEW_SIDE, Encoded
from patchkin.pipeline.ingest.sources import Placement, place
from patchkin.pipeline.ingest.tag_edits import Row, with_edits
from patchkin.pipeline.inputs.folders import Listing, PhotoFile, fingerprint
from patchkin.pipeline.inputs.photos import decode, stored_size
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.maths.arrays import Floats, Pixels
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.results import Ingested
from patchkin.pipeline.workers import for_each

COMPARED_SIDE = 64
SHAPE_TOLERANCE = 0.02
MOST_DIFFERENCE = 20
"""In levels of 255, at the worst place. Frames from a fixed camera agree nearly everywhere, so no mean would do."""
LEAST_EXPLAINED = 0.9
"""Of the variance. Two dull photos differ little at any place, but neither predicts the other."""


@dataclass(frozen=True)
class Known:
    """What the workspace holds before an ingest."""

    sources: dict[str, Path]
    files: list[FileRecord]
    cache: FeatureCache
    vocabulary: Vocabulary
    tags_from_files: bool


@dataclass(frozen=True)
class Survey:
    """What a folder holds now."""

    placement: Placement
    found: list[FileRecord]
    gone: set[tuple[str, str]]
    """The source and path of each known file that is no longer on disk."""
    resaved: dict[str, str]
    """The earlier digest of each file that has changed and still shows the same picture, by its new digest."""
    skipped: dict[str, str]
    vocabulary: Vocabulary


def survey(listing: Listing, known: Known, reporter: Reporter, *, thorough: bool) -> Survey:
    """Only new and changed files are read. Unless `thorough`, only their headers are decoded."""
    identities, skipped = _identify(listing, known, reporter, thorough=thorough)
    digests = {path: digest for path, (digest, _) in identities.items()}
    placement = place(listing.folder, digests, known.sources, known.files, single=listing.single)
    source, prefix = placement.source, placement.prefix
    found = [FileRecord(source, prefix + path, *identity, None) for path, identity in identities.items()]

    present, listed = set(digests.values()), {(source, file.path) for file in found}
    gone = {
        (file.source, file.path)
        for file in placement.files
        if (file.source, file.path) not in listed
        and ((placement.covers(file) and not listing.single) or file.digest in present)
        # A source that is away as a whole may be an unplugged drive, and says nothing about its files.
        and placement.sources[file.source].is_dir()
        and not (placement.sources[file.source] / file.path).exists()
    }
    skipped = {prefix + path: reason for path, reason in skipped.items()}
    return Survey(placement, found, gone, _resaved(placement, found, known.cache), skipped, known.vocabulary)


def reconcile(seen: Survey) -> tuple[list[FileRecord], Ingested]:
    """The catalogue's files after this ingest, and what became of each found one that has not been skipped.

    A known file is dropped only if its picture was found again. A found file without tags keeps those that its picture
    had, under either name. Tag edits follow the picture.
    """
    known, resaved = seen.placement.files, seen.resaved
    found = [file for file in seen.found if file.path not in seen.skipped]
    gone = [file for file in known if (file.source, file.path) in seen.gone]
    files = {(file.source, file.path): file for file in known}
    digests = {file.digest for file in known}
    found_at = {(file.source, file.path): file.digest for file in found}
    overwritten = [file for file in known if found_at.get((file.source, file.path), file.digest) != file.digest]
    vacated: dict[str, list[FileRecord]] = defaultdict(list)
    for file in (*sorted(gone, key=lambda file: file.path), *overwritten):
        vacated[file.digest].append(file)

    report, before, rows = Ingested(skipped=seen.skipped), dict(files), list[Row]()
    for file in found:
        earlier = before.get((file.source, file.path))
        if earlier and earlier.digest == file.digest:
            kind = report.unchanged if file.tags in (None, earlier.tags) else report.retagged
        elif file.digest in vacated:
            earlier, kind = vacated[file.digest][0], report.moved
        elif earlier and resaved.get(file.digest) == earlier.digest:
            kind = report.changed
        else:
            earlier, kind = None, report.duplicates if file.digest in digests else report.new
        kind.append(file.path)
        digests.add(file.digest)
        files[file.source, file.path] = file._replace(tags=earlier.tags) if earlier and file.tags is None else file
        rows.append(Row(earlier, files[file.source, file.path]))

    present = {*found_at.values(), *(resaved[file.digest] for file in found if file.digest in resaved)}
    for file in gone:
        del files[file.source, file.path]
    for file in (*gone, *map(_displaced, overwritten)):
        if file.digest not in present:
            files[file.source, file.path] = file
            report.missing.append(file.path)
    report.missing.sort()
    edited = with_edits(files.values(), known, rows, resaved, seen.vocabulary)
    return sorted(edited, key=lambda file: (file.source, file.path)), report


def _identify(
    listing: Listing, known: Known, reporter: Reporter, *, thorough: bool
) -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """The digest and fingerprint of each photo, and the reasons for skipping the other files."""
    folders = {name: str(folder) for name, folder in known.sources.items()}
    seen = {(os.path.normpath(f"{folders[f.source]}/{f.path}"), f.fingerprint): f.digest for f in known.files}
    marks, identities, skipped = {}, {}, dict(listing.skipped)
    for path in listing.paths:
        location = listing.folder / path
        marks[path] = fingerprint(location) if location.is_file() else ""
        if digest := seen.get((str(location), marks[path])):
            identities[path] = digest, marks[path]

    def identify(path: str) -> str:
        content = PhotoFile(listing.folder / path).read()
        stored_size(content)
        if thorough:
            decode(content, long_side=64)
        return digest_of(content)

    unknown = [path for path in listing.paths if path not in identities]
    answers = reporter.track("Looking at files", for_each(identify, unknown), len(unknown))
    for answer, path in zip(answers, unknown, strict=True):
        if isinstance(answer, UnreadableError):
            skipped[path] = str(answer)
        else:
            identities[path] = answer, marks[path]
    return {path: identities[path] for path in listing.paths if path in identities}, skipped


def _resaved(placement: Placement, found: list[FileRecord], cache: FeatureCache) -> dict[str, str]:
    before = {path: file.digest for path, file in placement.by_path.items()}
    digests = {file.digest for file in placement.files}
    changed = [file for file in found if file.path in before and file.digest not in digests]

    def is_same(file: FileRecord) -> bool:
        photo = decode(PhotoFile(placement.sources[file.source] / file.path).read(), PREVIEW_SIDE)
        try:
            return same_picture(Encoded.read(cache, before[file.path], "preview").rgb(), photo.pixels)
        except DamagedError:
            return False

    answers = zip(for_each(is_same, changed), changed, strict=True)
    return {file.digest: before[file.path] for same, file in answers if same is True}


def _displaced(file: FileRecord) -> FileRecord:
    """A photo whose name another has taken stays under a name that no file has."""
    path = PurePosixPath(file.path)
    return file._replace(path=str(path.with_stem(f"{path.stem}~{file.digest[:8]}")))


def same_picture(one: Pixels, other: Pixels) -> bool:
    """Whether two photos differ only in size, compression, tone and colour balance."""
    shapes = [photo.shape[0] / photo.shape[1] for photo in (one, other)]
    if abs(np.log(shapes[0] / shapes[1])) > SHAPE_TOLERANCE:
        return False
    before, after = _colours(one), _colours(other)
    curves = np.hstack([np.ones((len(before), 1)), *((before / 255) ** power for power in (1, 2, 3))])
    errors = after - curves @ np.linalg.lstsq(curves, after)[0]
    explained = errors.var(axis=0).sum() < (1 - LEAST_EXPLAINED) * after.var(axis=0).sum()
    return bool(np.abs(errors).max() < MOST_DIFFERENCE and (explained or np.abs(after - before).max() < 2))


def _colours(pixels: Pixels) -> Floats:
    small = cv2.resize(pixels, (COMPARED_SIDE, COMPARED_SIDE), interpolation=cv2.INTER_AREA).astype(np.float64)
    return cv2.GaussianBlur(small, (0, 0), 1).reshape(-1, 3)
