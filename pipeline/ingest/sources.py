"""The workspace's sources: which one a scanned folder belongs to, and what each of their files is called.

A source is a folder, and no source lies inside another. Photos that were named one by one, outside every source,
are kept by their folder too, but that folder claims nothing else.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from patchkin.errors import InputError
from patchkin.graphstore.workspace.catalogue import Catalogue, FileRecord, PhotoRecord
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.reporting import some_of

LOOSE = "/*"
"""Ends the name of a source of photos that were named one by one. No folder's name can."""


@dataclass(frozen=True)
class Placement:
    """Where a scanned folder stands among the workspace's sources."""

    sources: dict[str, Path]
    files: list[FileRecord]
    """The known files, under those sources."""
    source: str
    prefix: str
    """The scanned folder's path within its source, empty or ending in a slash."""

    @property
    def by_path(self) -> dict[str, FileRecord]:
        """The known files of the scanned folder's source."""
        return {file.path: file for file in self.files if file.source == self.source}

    def covers(self, file: FileRecord) -> bool:
        return file.source == self.source and file.path.startswith(self.prefix)


@dataclass(frozen=True)
class Member:
    """One of the workspace's files."""

    path: str
    """Under its source's name when there are several sources."""
    stem: str
    location: Path
    photo: PhotoRecord
    labels: set[int] | None


def is_loose(source: str) -> bool:
    return source.endswith(LOOSE)


def place(
    folder: Path, digests: Mapping[str, str], sources: dict[str, Path], files: list[FileRecord], *, single: bool
) -> Placement:
    """A folder is part of a known source, a known source that has moved, or a new one.

    With `single`, only one photo of the folder was named.
    """
    for name, known in sources.items():
        if folder.is_relative_to(known) and not is_loose(name):
            return Placement(sources, files, name, _prefix(folder, known))
    if single:
        name = next((name for name in sources if sources[name] == folder), _unused_name(folder, sources) + LOOSE)
        return Placement({**sources, name: folder}, files, name, "")

    moved = _moved_source(digests, sources, files)
    inside = {
        name: _prefix(known, folder)
        for name, known in sources.items()
        if known.is_relative_to(folder) and name != moved
    }
    name = moved or _unused_name(folder, sources.keys() - inside.keys())
    files = [
        file._replace(source=name, path=inside[file.source] + file.path) if file.source in inside else file
        for file in files
    ]
    return Placement({**sources, name: folder}, files, name, "")


def members_of(catalogue: Catalogue) -> list[Member]:
    sources, files = catalogue.sources(), catalogue.files()
    photos, labels = {photo.digest: photo for photo in catalogue.photos()}, Vocabulary.of(catalogue).photo_labels(files)
    paths = _output_paths(files)
    return [
        Member(path, stem, sources[file.source] / file.path, photos[file.digest], labels.get(file.digest))
        for file, path, stem in zip(files, paths, output_stems(paths), strict=True)
    ]


def output_stems(paths: Sequence[str]) -> list[str]:
    """Each photo's path without its suffix, or with it where names would collide, even on a disk that ignores case."""
    stems = [str(PurePosixPath(path).with_suffix("")) for path in paths]
    while True:  # keeping one suffix can cause the next collision: 1.jpg, 1.png and 1.jpg.png
        uses = Counter(map(folded, stems))
        longer = [path if uses[folded(stem)] > 1 else stem for path, stem in zip(paths, stems, strict=True)]
        if longer == stems:
            return stems
        stems = longer


def _output_paths(files: Sequence[FileRecord]) -> list[str]:
    """Each file's path, under its source's name where there are several folders, or where two paths would be equal."""
    several = len({file.source for file in files if not is_loose(file.source)}) > 1
    paths = [f"{file.source}/{file.path}" if several and not is_loose(file.source) else file.path for file in files]
    if max(Counter(map(folded, paths)).values(), default=0) > 1 and len({file.source for file in files}) > 1:
        return [f"{file.source.removesuffix(LOOSE)}/{file.path}" for file in files]
    return paths


def locations(catalogue: Catalogue) -> list[Path]:
    """What the user named: each source's folder, and each photo that came alone."""
    sources = catalogue.sources()
    files = catalogue.files() if any(map(is_loose, sources)) else []
    folders = [folder for name, folder in sources.items() if not is_loose(name)]
    return folders + [sources[file.source] / file.path for file in files if is_loose(file.source)]


def named_files(paths: Sequence[Path], sources: dict[str, Path], files: list[FileRecord]) -> set[FileRecord]:
    """The files at or under these paths, at least one for each. They need not be there.

    A path is a place on disk or, failing that, a path within a source, as the graph shows it.
    """
    within: dict[Path, list[FileRecord]] = {}
    for file in files:
        location, relative = sources[file.source] / file.path, Path(file.path)
        for place in (location, *location.parents, relative, *relative.parents[:-1]):
            within.setdefault(place, []).append(file)

    named: set[FileRecord] = set()
    for path in paths:
        matches = within.get(path.parent.resolve() / path.name) or within.get(path.resolve())
        if not matches:
            matches = within.get(path, [])
            if len(meant := sorted({str(sources[file.source] / path) for file in matches})) > 1:
                raise InputError(f"{path} could mean {some_of(meant)}; give its path in full.")
        if not matches:
            raise InputError(f"The workspace has no photo at {path}.")
        named.update(matches)
    return named


def one_photo(catalogue: Catalogue, path: Path) -> tuple[PhotoRecord, set[int] | None]:
    """The photo at a path, as for `named_files`, and its labels."""
    try:  # most often it is a file's own name, which spares reading all
        named = named_files([path], catalogue.sources(), files := catalogue.files(ending=path.name))
    except InputError, UnicodeEncodeError:
        named = named_files([path], catalogue.sources(), files := catalogue.files())
    if len(digests := {file.digest for file in named}) > 1:
        raise InputError(f"{path} holds {some_of(sorted(file.path for file in named))}; name one photo.")
    photo = catalogue.photo(digests.pop())
    copies = [file for file in files if file.digest == photo.digest]
    return photo, Vocabulary.of(catalogue).photo_labels(copies).get(photo.digest)


def _prefix(inner: Path, outer: Path) -> str:
    return "".join(f"{part}/" for part in inner.relative_to(outer).parts)


def _moved_source(digests: Mapping[str, str], sources: Mapping[str, Path], files: Sequence[FileRecord]) -> str | None:
    """A source whose folder is missing, and most of whose files are here under the same paths."""
    for name, folder in sources.items():
        here = [digests.get(file.path) == file.digest for file in files if file.source == name]
        if 2 * sum(here) > len(here) and not folder.exists() and not is_loose(name):
            return name
    return None


def _unused_name(folder: Path, sources: Collection[str]) -> str:
    name, taken = folder.name or "photos", {folded(source.removesuffix(LOOSE)) for source in sources}
    return next(
        option for number in count(1) if folded(option := f"{name}-{number}" if number > 1 else name) not in taken
    )
