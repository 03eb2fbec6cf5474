"""Undoing what annotation tools do to the names of photos.

Each choice is made for a whole set of names. One by one, `train/1.txt` would fall to the photo `val/1.jpg`.
"""

import re
from collections.abc import Container, Iterator, Sequence

from patchkin.errors import InputError

_FORMAT_FOLDERS = re.compile(r"(?<![^/])(labels|annotations|obj_\w*data)/", re.IGNORECASE)
_SPLIT_FOLDERS = re.compile(r"(?<![^/])(train|training|val|valid|validation|test|default)/", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"(?:.*[/\\])?([0-9a-f]{8})(?:-|__)([^/\\]+)")


def photo_names(files: Sequence[str], photos: Container[str], *, zipped: bool) -> list[str]:
    """The photo that each of these files, one a photo, is named after. `files` have no suffixes."""
    for names in _spellings(list(files), zipped):
        if any(name in photos for name in names):
            owners: dict[str, str] = {}
            for file, name in zip(files, names, strict=True):
                if owners.setdefault(name, file) != file and name in photos:
                    raise InputError(f"{owners[name]} and {file} could each be for {name!r}; give just one's folder.")
            return names
    return as_uploaded(files, photos)


def as_uploaded(names: Sequence[str], photos: Container[str]) -> list[str]:
    """Label Studio's exports in other formats keep its upload prefix. With its folder put back, matching knows it."""
    if any(name in photos for name in names):
        return list(names)
    found = [match for name in names if (match := _UPLOAD_PREFIX.fullmatch(name))]
    if len(found) < len(names) or all(match[1].isdigit() for match in found):  # eight digits may be a date
        return list(names)
    return [f"/data/upload/{match[1]}-{match[2]}" for match in found]


def _spellings(names: list[str], zipped: bool) -> Iterator[list[str]]:
    """From the most literal on."""
    yield names
    yield [_FORMAT_FOLDERS.sub("images/", name) for name in names]
    yield (bare := [_FORMAT_FOLDERS.sub("", name) for name in names])
    yield [_SPLIT_FOLDERS.sub("", name) for name in bare]
    if zipped and all("/" in name for name in names) and len({name.partition("/")[0] for name in names}) == 1:
        yield from _spellings([name.partition("/")[2] for name in names], zipped=False)  # the folder that was zipped
