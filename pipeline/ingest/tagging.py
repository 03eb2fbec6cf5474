"""Tags from the names of subfolders.

Paths are relative to their source, and `known` has the tags that the source's files have so far.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate

from patchkin.pipeline.inputs.text import folded, tidy

TagsByPath = Mapping[str, tuple[str, ...]]

_SPLIT_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "images", "photos"}


def class_folders(known: TagsByPath) -> set[str]:
    """The folders most of whose tagged photos have its name as their only tag."""
    votes = Counter[str]()
    for path, tags in known.items():
        for folder in _folders(path):
            votes[folder] += 1 if tags == _tags(folder) else -1
    return set(+votes)


def folder_tags(paths: Iterable[str], known: TagsByPath) -> dict[str, tuple[str, ...]]:
    """Each photo's outermost folder, passing over those that name a split or that hold known class folders."""
    classes = class_folders(known)
    wrappers = {outer for folder in classes for outer in _folders(folder)} - classes
    found = {}
    for path in paths:
        inner = (folder for folder in _folders(path) if folder not in wrappers)
        if named := next((folder for folder in inner if _name(folder).lower() not in _SPLIT_FOLDERS), None):
            found[path] = _tags(named)
    return found


def tags_in_class_folders(paths: Iterable[str], known: TagsByPath) -> dict[str, tuple[str, ...]]:
    """The same, from known class folders alone."""
    classes = class_folders(known)
    return {path: _tags(folder) for path in paths for folder in _folders(path) if folder in classes}


def refuted_folder_tags(known: TagsByPath, rows: TagsByPath) -> set[str]:
    """The photos whose only tag is the name of a folder that a tag file shows to be no label.

    It does if it has rows for most of the folder's photos, and gives none of them that tag.
    """
    votes, confirmed = Counter[str](), set[str]()
    for path in known:
        for folder in _folders(path):
            votes[folder] += 1 if path in rows else -1
            if folded(_name(folder)) in map(folded, rows.get(path, ())):
                confirmed.add(folder)
    refuted = class_folders(known) & set(+votes) - confirmed
    return {path for path, tags in known.items() if is_folder_tag(path, tags, refuted)}


def is_folder_tag(path: str, tags: tuple[str, ...], among: Collection[str] | None = None) -> bool:
    """Whether the tags are just the name of one of the photo's folders."""
    return any(tags == _tags(folder) for folder in _folders(path) if among is None or folder in among)


def _folders(path: str) -> list[str]:
    """From the outermost in."""
    return list(accumulate(path.split("/")[:-1], "{}/{}".format))


def _name(folder: str) -> str:
    return folder.rpartition("/")[2]


def _tags(folder: str) -> tuple[str, ...]:
    return tuple(filter(None, [tidy(_name(folder))]))
