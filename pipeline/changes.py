"""Comparing a folder as it is now with the files that the catalogue knows."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from graphstore.catalogue import FileRecord
from pipeline.results import Ingested
from pipeline.text import folded


@dataclass(frozen=True)
class Placement:
    """Where a scanned folder stands among the workspace's sources."""

    sources: dict[str, Path]
    files: list[FileRecord]
    """The known files, under those sources."""
    source: str
    prefix: str
    """The scanned folder's path within its source, empty or ending in a slash."""

    def covers(self, file: FileRecord) -> bool:
        return file.source == self.source and file.path.startswith(self.prefix)


def place(folder: Path, digests: Mapping[str, str], sources: dict[str, Path], files: list[FileRecord]) -> Placement:
    """A folder is part of a known source, a known source that has moved, or a new one. Sources never nest."""
    for name, known in sources.items():
        if folder.is_relative_to(known):
            return Placement(sources, files, name, _prefix(folder, known))

    name = _moved_source(digests, sources, files) or _unused_name(folder.name or "photos", sources)
    inside = {
        other: _prefix(known, folder)
        for other, known in sources.items()
        if known.is_relative_to(folder) and other != name
    }
    files = [
        file._replace(source=name, path=inside[file.source] + file.path) if file.source in inside else file
        for file in files
    ]
    return Placement({**sources, name: folder}, files, name, "")


def reconcile(
    known: Sequence[FileRecord], found: Sequence[FileRecord], gone: Collection[FileRecord]
) -> tuple[list[FileRecord], Ingested]:
    """The files to keep, and what became of each found one.

    `gone` are the known files that are no longer on disk. One is dropped only if its content was found
    under another name. A found file without tags keeps those that it had, under either name.
    """
    files = {(file.source, file.path): file for file in known}
    digests = {file.digest for file in known}
    found_at = {(file.source, file.path): file.digest for file in found}
    # A file's content has left its place if the file is gone, or if other content has taken the place.
    vacated: dict[str, list[FileRecord]] = defaultdict(list)
    for file in known:
        if file in gone or found_at.get((file.source, file.path), file.digest) != file.digest:
            vacated[file.digest].append(file)

    report, before = Ingested(), dict(files)
    for file in found:
        earlier = before.get((file.source, file.path))
        if earlier and earlier.digest == file.digest:
            kind = report.unchanged if file.tags in (None, earlier.tags) else report.retagged
        elif vacated.get(file.digest):
            earlier, kind = vacated[file.digest][0], report.moved
        elif earlier:
            kind = report.changed
        else:
            kind = report.duplicates if file.digest in digests else report.new
        kind.append(file.path)
        digests.add(file.digest)
        files[file.source, file.path] = file._replace(tags=earlier.tags) if earlier and file.tags is None else file

    present = set(found_at.values())
    for file in sorted(gone, key=lambda file: file.path):
        if file.digest in present:
            del files[file.source, file.path]
        else:
            report.missing.append(file.path)
    return sorted(files.values(), key=lambda file: (file.source, file.path)), report


def _prefix(inner: Path, outer: Path) -> str:
    return "".join(f"{part}/" for part in inner.relative_to(outer).parts)


def _moved_source(digests: Mapping[str, str], sources: Mapping[str, Path], files: Sequence[FileRecord]) -> str | None:
    """A source whose folder is missing, and most of whose files are here under the same paths."""
    for name, folder in sources.items():
        here = [digests.get(file.path) == file.digest for file in files if file.source == name]
        if 2 * sum(here) > len(here) and not folder.exists():
            return name
    return None


def _unused_name(name: str, sources: Collection[str]) -> str:
    taken = set(map(folded, sources))
    return next(
        option for number in count(1) if folded(option := f"{name}-{number}" if number > 1 else name) not in taken
    )
