"""Finding the photo that a row means, however the row spells its name."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from patchkin.errors import InputError
from patchkin.pipeline.inputs.folders import PHOTO_SUFFIXES, Listing
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.reporting import some_of

Rows = list[tuple[str, list[str]]]
"""A photo's name as written, and its tags. A photo may have several rows."""

_FULL_PATH = re.compile(r"\s*([/\\]|[a-zA-Z]:[/\\]|[a-zA-Z][\w+.-]+://)")
_PLAIN_NAME = re.compile(r"[\w/.:+-]*", re.ASCII)
_UPLOAD = re.compile(r"(?:\w+://[^/]+)?/data/upload/(?:\d+/)?(?P<stored>(?:[0-9a-f]{8}-)?(?P<name>[^/]+))")
"""Where Label Studio keeps an uploaded photo, under a random prefix."""
_DIGITS = re.compile(r"\d+")
_GENERIC_FOLDERS = {"image", "images", "img", "imgs", "jpegimages", "photo", "photos", "picture", "pictures"}


@dataclass(frozen=True)
class TagList:
    rows: Rows
    reading: str
    """How the file was understood, for the user to check."""
    doubts: Sequence[str] = ()
    passed_over: int = 0
    """How many more rows there were that mean no photo."""


class _Spelling(NamedTuple):
    folders: tuple[str, ...]
    stem: str
    suffix: str


class _Match(NamedTuple):
    paths: list[str]
    elsewhere: tuple[str, ...] = ()
    """Leading folders in the name that are not the photo's, as from another machine."""
    other_suffix: bool = False


class PhotoNames:
    def __init__(self, listing: Listing, sources: Iterable[Path] = ()) -> None:
        """`sources` are the folders that the workspace has photos from."""
        self.folder, self.paths = listing.folder, listing.paths
        self._exact, self._sources = set(self.paths), [_parts(source) for source in sources]
        self._roots = {_parts(listing.folder), _parts(listing.as_named or listing.folder)}
        self._rough_stems = {_rough_stem(folded(path).replace("\\", "/")) for path in self.paths}
        self._is_other = cache(self._is_other_folder)
        self._by_stem: dict[str, dict[tuple[str, ...], list[tuple[str, _Spelling]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for path in self.paths:
            spelling = _spelling(path)
            # Listed under its own folder too, or a "1.jpg" in each of many folders would make every search long.
            for parent in {(), spelling.folders[-1:] or ("",)}:
                self._by_stem[_number_free(spelling.stem)][parent].append((path, spelling))

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        # A large table is mostly rows of other photos, and plain names among them need no closer look.
        plain = _PLAIN_NAME.fullmatch(name) and "/upload/" not in name
        if plain and _rough_stem(name.lower()) not in self._rough_stems:
            return False
        return name in self._exact or bool(self._match(name).paths)

    def assign(self, rows: Rows) -> tuple[dict[str, list[str]], list[str]]:
        """The tags of each photo that has a row, and the names that mean no photo."""
        meant = self.meant((name for name, _ in rows), "give its path in full", "The row for ")
        tags: dict[str, list[str]] = defaultdict(list)
        for name, row_tags in rows:
            if name in meant:
                tags[meant[name]].extend(row_tags)
        return dict(tags), list(dict.fromkeys(name for name, _ in rows if name not in meant))

    def meant(self, names: Iterable[str], remedy: str, subject: str = "") -> dict[str, str]:
        """The photo of each name that has one. `subject` and `remedy` frame the error for a name that has several."""
        matches = {name: self._match(name) for name in names}
        # When some rows name this very folder ("val/1.jpg"), those that name another ("train/1.jpg") mean it.
        depths = {self._depth(name, match) for name, match in matches.items() if not match.elsewhere} - {0}
        for name, match in matches.items():
            if match.elsewhere and self._depth(name, match) in depths:
                matches[name] = _Match([])

        claims: dict[str, list[str]] = defaultdict(list)
        for name, match in matches.items():
            if len(match.paths) > 1:
                raise InputError(f"{subject}{name!r} could mean {some_of(match.paths)}; {remedy}.")
            if match.paths:
                claims[match.paths[0]].append(name)
        return {name: path for path, rivals in claims.items() for name in _closest(path, rivals, matches)}

    def _match(self, name: str) -> _Match:
        if name in self._exact:
            return _Match([name])
        match = self._loose_match(name)
        if not match.paths and (upload := _UPLOAD.fullmatch(unquote(name))):
            paths = self._loose_match(upload["stored"]).paths or self._uploads.get(folded(upload["name"]))
            # Two uploads of one name may be different photos, as two folders' are.
            return _Match(paths or self._loose_match(upload["name"]).paths, elsewhere=(upload["stored"],))
        return match if match.paths or "%" not in name else self._loose_match(unquote(name))

    @cached_property
    def _uploads(self) -> dict[str, list[str]]:
        """The photos by the names that uploading leaves them: with no folders, spaces or punctuation."""
        paths = defaultdict(list)
        for path in self.paths:
            name = re.sub(r"[^-\w.]", "", folded(path.rpartition("/")[2]).replace(" ", "_"))
            for spelling in {name, name.rpartition(".")[0]}:
                paths[spelling].append(path)
        return paths

    def _loose_match(self, name: str) -> _Match:
        wanted = _spelling(name)
        namesakes = self._by_stem.get(_number_free(wanted.stem), {})
        parents = {wanted.folders[-1:], ("",)} if wanted.folders else {()}
        ranked: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for path, have in (entry for parent in parents for entry in namesakes.get(parent, ())):
            shared = max(_shared_ending(wanted.folders, root + have.folders) for root in self._roots)
            elsewhere, level = wanted.folders[: len(wanted.folders) - shared], shared - len(have.folders)
            if not elsewhere or (level >= 0 and not self._is_other(elsewhere, level, bool(_FULL_PATH.match(name)))):
                other_suffix = bool(wanted.suffix) and wanted.suffix != have.suffix
                # A name that is a photo's whole path beats one that is the end of a longer path.
                rank = (
                    other_suffix,
                    wanted.stem != have.stem,
                    len(wanted.folders) - shared,
                    len(have.folders) > shared,
                )
                ranked[rank].append(path)
        if not ranked:
            return _Match([])
        best = min(ranked)
        return _Match(sorted(ranked[best]), wanted.folders[: best[2]], bool(best[0]))

    def _is_other_folder(self, folders: tuple[str, ...], level: int, full_path: bool) -> bool:
        """Whether a row's leading folders, which stand `level` above the photos' folder, mean another folder.

        They may instead mean this one: by a generic name, or by its full path on another machine.
        """
        ours, theirs = [self.folder, *self.folder.parents][: level + 1][-1], folders[-1]
        if not (full_path or set(folders) <= _GENERIC_FOLDERS):
            return True
        if _DIGITS.sub("0", theirs) == _DIGITS.sub("0", folded(ours.name)):  # day1 and day2
            return True
        known = (source[: len(source) - level] for source in self._sources if source not in self._roots)
        if theirs not in _GENERIC_FOLDERS and any(source[-1:] == (theirs,) for source in known):
            return True
        with suppress(OSError):
            return theirs in {folded(entry.name) for entry in os.scandir(ours.parent) if entry.is_dir()}
        return False

    def _depth(self, name: str, match: _Match) -> int:
        """How many folders a name gives above the photos' own."""
        if not match.paths or name in self._exact:
            return 0
        return max(0, len(_spelling(name).folders) - match.paths[0].count("/"))


def has_photo_suffix(name: str) -> bool:
    return bool(_spelling(name).suffix)


def _closest(path: str, names: Iterable[str], matches: dict[str, _Match]) -> list[str]:
    """Of the names that lead to one photo, those whose spelling is closest to its own."""
    allowance = {name: (matches[name].other_suffix, len(matches[name].elsewhere)) for name in names}
    closest = [name for name in allowance if allowance[name] == min(allowance.values())]
    if len({matches[name].elsewhere for name in closest}) > 1:
        raise InputError(f"The rows for {some_of(closest)} could each mean {path}; keep only the right one.")
    return closest


def _spelling(name: str) -> _Spelling:
    *folders, file = folded(name).replace("\\", "/").split("/")
    stem, dot, suffix = file.rpartition(".")
    if dot + suffix not in PHOTO_SUFFIXES:
        stem, suffix = file, ""
    return _Spelling(tuple(part for part in folders if part not in ("", ".", "..")), stem, suffix)


def _parts(folder: Path) -> tuple[str, ...]:
    return tuple(map(folded, folder.parts[1:]))


def _rough_stem(name: str) -> str:
    return name.rpartition("/")[2].partition(".")[0].lstrip("0")


def _number_free(stem: str) -> str:
    """Spreadsheets drop the leading zeros of a name that looks like a number."""
    return str(stem.lstrip("0") or "0") if stem.isdecimal() else stem


def _shared_ending(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
