"""Finding the photos in a folder, and the pictures that go with them, such as their true masks."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from patchkin.errors import InputError, UnreadableError
from patchkin.files import owned_names
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.reporting import some_of

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .tif .tiff .bmp .gif .ppm .pgm .pbm .pnm .heic .heif .hif .avif .jp2".split()
)
MAX_FILE_MEGABYTES = 2_000
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}

_ENDING = re.compile(r"[_.-](gt|mask|label|labels|seg)$", re.IGNORECASE)


@dataclass
class Listing:
    folder: Path
    """Absolute. For a single photo, the folder that holds it."""
    paths: list[str] = field(default_factory=list)
    """Relative to the folder, with forward slashes, sorted."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Reasons, by path."""
    others: Counter[str] = field(default_factory=Counter)
    """How many files of each other suffix there are."""
    single: bool = False
    """Whether one photo was named, and not its folder."""
    as_named: Path | None = None
    """The folder with its symbolic links unresolved."""


@dataclass(frozen=True)
class PhotoFile:
    """A file that is read where it is used. Sent to another machine, it takes its content along."""

    path: Path
    shipped: bytes | UnreadableError | None = None

    def read(self) -> bytes:
        if isinstance(self.shipped, UnreadableError):
            raise self.shipped
        if self.shipped is not None:
            return self.shipped
        try:
            if not self.path.is_file():
                raise UnreadableError("it is not there, or is not a regular file")
            if self.path.stat().st_size > MAX_FILE_MEGABYTES * 10**6:
                raise UnreadableError(f"it is larger than the limit of {MAX_FILE_MEGABYTES:,} MB")
            content = self.path.read_bytes()
        except OSError as error:
            raise UnreadableError(f"it cannot be read: {error.strerror}") from error
        if not content:
            raise UnreadableError("it is empty")
        return content

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return PhotoFile, (self.path, self.read())
        except UnreadableError as error:
            return PhotoFile, (self.path, error)


def find_photos(where: Path) -> Listing:
    """One photo, or all below a folder apart from hidden files and patchkin's own output."""
    if where.is_file():
        return Listing(where.parent.resolve(), [where.name], single=True, as_named=where.parent.absolute())
    if not where.is_dir():
        raise InputError(f"There is no folder or photo at {where}.")
    listing = Listing(where.resolve(), as_named=where.absolute())
    _walk(listing, "", frozenset())
    listing.paths.sort()
    if not listing.paths:
        others = f" It has only {some_of(sorted(listing.others))} files." if listing.others else ""
        raise InputError(f"There are no photos in {where}.{others}")
    return listing


def files_below(folder: Path, prefix: str = "", ancestors: frozenset[Path] = frozenset()) -> list[str]:
    """The paths of all files, of any kind and patchkin's own too, apart from hidden ones."""
    if (real := folder.resolve()) in ancestors:  # a link back up the tree
        return []
    try:
        names = sorted(name for name in os.listdir(folder) if name[0] != "." and name not in SYSTEM_FOLDERS)
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}.") from error
    paths = []
    for name in names:
        inner = folder / name
        paths += files_below(inner, f"{prefix}{name}/", ancestors | {real}) if inner.is_dir() else [prefix + name]
    return paths


def fingerprint(path: Path) -> str:
    """Changes whenever the file does. Copying tools can keep the modification time, but not the change time."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _walk(listing: Listing, prefix: str, ancestors: frozenset[Path]) -> None:
    folder = (listing.folder / prefix).resolve()
    if folder in ancestors:  # a link back up the tree
        return
    try:
        passed_over = owned_names(folder) | SYSTEM_FOLDERS
        entries = [entry for entry in os.scandir(folder) if entry.name not in passed_over and entry.name[0] != "."]
    except OSError as error:
        listing.skipped[prefix or "."] = f"it cannot be listed: {error.strerror}"
        return
    for entry in entries:
        path, suffix = prefix + entry.name, Path(entry.name).suffix.lower()
        if (printable := path.encode(errors="replace").decode()) != path:
            listing.skipped[printable] = "its name is not valid Unicode; rename it"
        elif os.path.isdir(entry):
            _walk(listing, f"{path}/", ancestors | {folder})
        elif suffix in PHOTO_SUFFIXES:
            listing.paths.append(path)
        else:
            listing.others[suffix or "suffixless"] += 1


def find_companions(folder: Path, paths: Sequence[str], stems: Sequence[str], kind: str) -> dict[str, Path]:
    """The file of each photo that has one: under the photo's name, perhaps with an ending such as _GT."""
    listing = find_photos(folder)
    if not (found := companions_among(listing.paths, paths, stems, kind)):
        raise InputError(
            f"No {kind} in {folder} matches a photo: it has {listing.paths[0]!r},"
            f" and the photos have names like {paths[0]!r}."
        )
    return {path: listing.folder / name for path, name in found.items()}


def companions_among(names: Sequence[str], paths: Sequence[str], stems: Sequence[str], kind: str) -> dict[str, str]:
    """As `find_companions`, among the files of these names."""
    exact, shortened = defaultdict(list), defaultdict(list)
    for name in names:
        stem = folded(stem_of(name))
        exact[stem].append(name)
        shortened[without_ending(stem)].append(name)

    found = {}
    for path, stem in zip(paths, stems, strict=True):
        # The ending goes first, so that a photo beside its companion is not taken for it.
        namesakes = shortened.get(folded(stem)) or exact.get(folded(stem)) or exact.get(folded(path), [])
        matches = [name for name in namesakes if name not in exact.get(folded(stem), [])] or namesakes
        if len(matches) > 1:
            raise InputError(f"The {kind} of {path} could be {some_of(matches)}; keep only one.")
        if matches:
            found[path] = matches[0]
    return found


def stem_of(path: str) -> str:
    """With its folders."""
    return str(PurePosixPath(path).with_suffix(""))


def without_ending(stem: str) -> str:
    return _ENDING.sub("", stem)
