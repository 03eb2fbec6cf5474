"""Comparing a folder with the catalogue: which files are new, moved, saved again, replaced or gone."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from patchkin.errors import DamagedError, InputError
from patchkin.graphstore.workspace.catalogue import FileRecord, Settings
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.pipeline.encode.encoder import PREVIEW_SIDE, Encoded
from patchkin.pipeline.ingest.sources import Placement, place
from patchkin.pipeline.ingest.tagging import (
    TagsByPath,
    folder_tags,
    is_folder_tag,
    refuted_folder_tags,
    tags_in_class_folders,
)
from patchkin.pipeline.inputs.folders import Listing, digest_of, fingerprint
from patchkin.pipeline.inputs.photos import UnreadableError, decode, stored_size
from patchkin.pipeline.inputs.tags.advice import merges, worries
from patchkin.pipeline.inputs.tags.reading import MatchedTags
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.maths.arrays import Floats, Pixels
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.results import Ingested
from patchkin.pipeline.workers import PhotoFile, for_each

SIDE = 64
SHAPE_TOLERANCE = 0.02
MOST_DIFFERENCE = 20
"""In levels of 255, at the worst place. Frames from a fixed camera agree nearly everywhere, so no mean would do."""
LEAST_EXPLAINED = 0.9
"""Of the variance. Two dull photos differ little at any place, but neither predicts the other."""


@dataclass(frozen=True)
class Known:
    """What the workspace holds before an ingest."""

    settings: Settings
    sources: dict[str, Path]
    files: list[FileRecord]
    labels: dict[int, str]
    cache: FeatureCache


@dataclass(frozen=True)
class Survey:
    placement: Placement
    found: list[FileRecord]
    gone: set[FileRecord]
    resaved: dict[str, str]
    """The earlier digest of each file that has changed and still shows the same picture, by its new digest."""
    skipped: dict[str, str]

    def outcome(self) -> tuple[list[FileRecord], Ingested]:
        """The catalogue's files after this ingest, leaving out whatever has been skipped so far."""
        found = [file for file in self.found if file.path not in self.skipped]
        files, report = reconcile(self.placement.files, found, self.gone, self.resaved)
        report.skipped = self.skipped
        return files, report


def survey(listing: Listing, tags: MatchedTags | None, known: Known, reporter: Reporter, *, thorough: bool) -> Survey:
    """Only new and changed files are read. Unless `thorough`, only their headers are decoded."""
    identities, skipped = _identify(listing, known, reporter, thorough=thorough)
    digests = {path: digest for path, (digest, _) in identities.items()}
    placement = place(listing.folder, digests, known.sources, known.files, single=listing.single)
    source, prefix = placement.source, placement.prefix
    found = [FileRecord(source, prefix + path, *identity, None) for path, identity in identities.items()]
    resaved = _resaved(placement, found, known.cache)

    if tags:
        tags_by_path: TagsByPath = {prefix + path: written for path, written in tags.by_path.items()}
        replaced = [file for file in found if file.digest not in resaved]
        _refuse_stale_rows(tags.file, tags_by_path, placement, replaced, known.cache)
        if not known.settings.tags_from_files:
            placement = _without_overruled_tags(placement, tags_by_path, reporter)
    else:
        tags_by_path = _folder_tags(placement, found, resaved, known.settings, reporter)
    found = [file._replace(tags=tags_by_path.get(file.path)) for file in found]

    present, listed = set(digests.values()), {(source, file.path) for file in found}
    gone = {
        file
        for file in placement.files
        if (file.source, file.path) not in listed
        and ((placement.covers(file) and not listing.single) or file.digest in present)
        # A source that is away as a whole may be an unplugged drive, and says nothing about its files.
        and placement.sources[file.source].is_dir()
        and not (placement.sources[file.source] / file.path).exists()
    }
    return Survey(placement, found, gone, resaved, {prefix + path: reason for path, reason in skipped.items()})


def warnings(files: list[FileRecord], report: Ingested, vocabulary: Vocabulary) -> Iterator[str]:
    """About the whole collection as it will be."""
    if report.missing:
        yield (
            f"No longer in the folder, but kept: {some_of(report.missing)}. `patchkin remove --missing` takes them out."
        )
    for label, spellings in merges((tag for file in files for tag in file.tags or ()), vocabulary).items():
        yield f"Merged {some_of([repr(spelling) for spelling in spellings])} into {label!r}."
    labels = vocabulary.photo_labels(files)
    if labels and (untagged := [file.path for file in files if file.digest not in labels]):
        yield f"Untagged, so their labels will be predicted: {some_of(untagged)}."
    yield from worries(labels, vocabulary.names)


def _identify(
    listing: Listing, known: Known, reporter: Reporter, *, thorough: bool
) -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """The digest and fingerprint of each photo, and the reasons for skipping the other files."""
    seen = {(known.sources[file.source] / file.path, file.fingerprint): file.digest for file in known.files}

    def identify(path: str) -> tuple[str, str]:
        location = listing.folder / path
        mark = fingerprint(location) if location.is_file() else ""
        if (location, mark) in seen:
            return seen[location, mark], mark
        content = PhotoFile(location).read()
        stored_size(content)
        if thorough:
            decode(content, long_side=64)
        return digest_of(content), mark

    answers = reporter.track("Looking at files", for_each(identify, listing.paths), len(listing.paths))
    identities, skipped = {}, dict(listing.skipped)
    for answer, path in zip(answers, listing.paths, strict=True):
        if isinstance(answer, UnreadableError):
            skipped[path] = str(answer)
        else:
            identities[path] = answer
    return identities, skipped


def _resaved(placement: Placement, found: list[FileRecord], cache: FeatureCache) -> dict[str, str]:
    before = {file.path: file.digest for file in placement.files if file.source == placement.source}
    digests = {file.digest for file in placement.files}
    changed = [file for file in found if file.path in before and file.digest not in digests]

    def is_same(file: FileRecord) -> bool:
        photo = decode(PhotoFile(placement.sources[file.source] / file.path).read(), PREVIEW_SIDE)
        try:
            return same_picture(Encoded(cache.read(before[file.path], "preview")).rgb(), photo.pixels)
        except DamagedError:
            return False

    answers = zip(for_each(is_same, changed), changed, strict=True)
    return {file.digest: before[file.path] for same, file in answers if same is True}


def _refuse_stale_rows(
    tag_file: Path, rows: TagsByPath, placement: Placement, found: list[FileRecord], cache: FeatureCache
) -> None:
    """A tag file that has not changed since earlier pictures were ingested under these names speaks of those."""
    before = {file.path: file for file in placement.files if file.source == placement.source}
    changed = (before[file.path] for file in found if before.get(file.path, file).digest != file.digest)
    stale = [old for old in changed if old.path in rows and rows[old.path] == old.tags]
    saved = max(path.stat().st_mtime for path in [tag_file, *tag_file.rglob("*")]) if stale else 0
    # One such photo has most likely been cropped or retouched.
    if len(paths := [old.path for old in stale if saved < cache.written_at(old.digest)]) > 1:
        raise InputError(
            f"{some_of(paths)} show other pictures now, but their rows in {tag_file} are as they were."
            " Correct or delete those rows, or save the file again if they still hold."
        )


def _known_tags(placement: Placement) -> TagsByPath:
    return {
        file.path: file.tags for file in placement.files if file.source == placement.source and file.tags is not None
    }


def _without_overruled_tags(placement: Placement, rows: TagsByPath, reporter: Reporter) -> Placement:
    if not (paths := refuted_folder_tags(_known_tags(placement), rows) - rows.keys()):
        return placement
    reporter.warn(f"The tag file shows that its folder's name is no tag of {some_of(sorted(paths))}.")
    files = [
        file._replace(tags=None) if placement.covers(file) and file.path in paths else file for file in placement.files
    ]
    return replace(placement, files=files)


def _folder_tags(
    placement: Placement, found: list[FileRecord], resaved: Mapping[str, str], settings: Settings, reporter: Reporter
) -> TagsByPath:
    known = _known_tags(placement)
    if settings.tags_from_files:
        # A photo that a tag file has described, or left untagged, stays so wherever it lies.
        settled = {file.digest for file in placement.files if not is_folder_tag(file.path, file.tags or ())}
        paths = [file.path for file in found if resaved.get(file.digest, file.digest) not in settled]
        tags = tags_in_class_folders(paths, known)
    else:
        tags = folder_tags([file.path for file in found], known)
    if tags:
        reporter.say(f"With no tag file, the names of subfolders tag {counted(len(tags), 'photo')}.")
    return tags


def reconcile(
    known: Sequence[FileRecord], found: Sequence[FileRecord], gone: Collection[FileRecord], resaved: Mapping[str, str]
) -> tuple[list[FileRecord], Ingested]:
    """The files to keep, and what became of each found one.

    `gone` are the known files that are no longer on disk, and `resaved` has the earlier digest of each that still
    shows the same picture, by its new digest. A known file is dropped only if its picture was found again. A found
    file without tags keeps those that its picture had, under either name.
    """
    files = {(file.source, file.path): file for file in known}
    digests = {file.digest for file in known}
    found_at = {(file.source, file.path): file.digest for file in found}
    overwritten = [file for file in known if found_at.get((file.source, file.path), file.digest) != file.digest]
    vacated: dict[str, list[FileRecord]] = defaultdict(list)
    for file in (*sorted(gone, key=lambda file: file.path), *overwritten):
        vacated[file.digest].append(file)

    report, before = Ingested(), dict(files)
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

    present = {*found_at.values(), *(resaved[file.digest] for file in found if file.digest in resaved)}
    for file in gone:
        del files[file.source, file.path]
    for file in (*gone, *map(_displaced, overwritten)):
        if file.digest not in present:
            files[file.source, file.path] = file
            report.missing.append(file.path)
    report.missing.sort()
    return sorted(files.values(), key=lambda file: (file.source, file.path)), report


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
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float64)
    return cv2.GaussianBlur(small, (0, 0), 1).reshape(-1, 3)
