"""The quick first half of an ingest: look at the folder and the tags, and say what was understood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from graphstore.catalogue import FileRecord, Settings
from pipeline.changes import Placement, place, reconcile
from pipeline.folders import Listing, digest_of, fingerprint
from pipeline.photos import UnreadableError, decode, opened
from pipeline.reporting import Reporter, counted, some_of
from pipeline.results import Ingested
from pipeline.tags.advice import merges, worries
from pipeline.tags.annotations import folder_tags
from pipeline.tags.reading import MatchedTags
from pipeline.tags.vocabulary import Vocabulary
from pipeline.text import tidy
from pipeline.workers import PhotoFile, for_each


@dataclass(frozen=True)
class Survey:
    placement: Placement
    found: list[FileRecord]
    gone: set[FileRecord]
    skipped: dict[str, str]

    def outcome(self) -> tuple[list[FileRecord], Ingested]:
        """The catalogue's files after this ingest, leaving out whatever has been skipped so far."""
        files, report = reconcile(
            self.placement.files, [file for file in self.found if file.path not in self.skipped], self.gone
        )
        report.skipped = self.skipped
        return files, report


def survey(
    listing: Listing,
    tags: MatchedTags | None,
    settings: Settings,
    sources: dict[str, Path],
    files: list[FileRecord],
    reporter: Reporter,
    *,
    thorough: bool,
) -> Survey:
    """Only new and changed files are read. Unless `thorough`, only their headers are decoded."""
    seen = {(sources[file.source] / file.path, file.fingerprint): file.digest for file in files}

    def identify(path: str) -> tuple[str, str]:
        location = listing.folder / path
        mark = fingerprint(location) if location.is_file() else ""
        if (location, mark) in seen:
            return seen[location, mark], mark
        content = PhotoFile(location).read()
        if thorough:
            decode(content, long_side=64)
        with opened(content):
            return digest_of(content), mark

    answers = reporter.track("Looking at files", for_each(identify, listing.paths), len(listing.paths))
    identities, skipped = {}, dict(listing.skipped)
    for answer, path in zip(answers, listing.paths, strict=True):
        if isinstance(answer, UnreadableError):
            skipped[path] = str(answer)
        else:
            identities[path] = answer

    placement = place(listing.folder, {path: digest for path, (digest, _) in identities.items()}, sources, files)
    source, prefix = placement.source, placement.prefix
    if tags:
        tags_by_path = {prefix + path: written for path, written in tags.by_path.items()}
        # A first tag file for most of a folder shows that its subfolders were never meant as labels.
        if not settings.tags_from_files and 2 * len(tags.by_path) > len(listing.paths):
            untagged = [file._replace(tags=None) if placement.covers(file) else file for file in placement.files]
            placement = replace(placement, files=untagged)
    elif settings.tags_from_files:
        tags_by_path = {}
    else:
        folders = folder_tags([prefix + path for path in identities])
        tags_by_path = {path: tuple(filter(None, map(tidy, names))) for path, names in folders.items()}
        if tags_by_path:
            reporter.say(f"With no tag file, the names of subfolders tag {counted(len(tags_by_path), 'photo')}.")

    found = [
        FileRecord(source, prefix + path, *identity, tags_by_path.get(prefix + path))
        for path, identity in identities.items()
    ]
    present = {file.digest for file in found}
    listed = {(source, file.path) for file in found}
    gone = {
        file
        for file in placement.files
        if (file.source, file.path) not in listed
        and (placement.covers(file) or file.digest in present)
        # A source that is away as a whole may be an unplugged drive, and says nothing about its files.
        and placement.sources[file.source].is_dir()
        and not (placement.sources[file.source] / file.path).exists()
    }
    return Survey(placement, found, gone, {prefix + path: reason for path, reason in skipped.items()})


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
