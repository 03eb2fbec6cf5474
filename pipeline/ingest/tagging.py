"""Which tags each found file gets: those of its row in a tag file, or else the name of its class folder.

Paths are relative to their source, and `known` has the tags that the source's files have so far.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.pipeline.ingest.changes import Known, Survey
from patchkin.pipeline.ingest.sources import Placement
from patchkin.pipeline.inputs.tags.reading import MatchedTags
from patchkin.pipeline.inputs.text import folded, tidy
from patchkin.pipeline.reporting import Reporter, counted, some_of

TagsByPath = Mapping[str, tuple[str, ...]]

_SPLIT_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "images", "photos"}


def with_file_tags(seen: Survey, tags: MatchedTags, workspace: Known, reporter: Reporter) -> Survey:
    placement = seen.placement
    rows = {placement.prefix + path: written for path, written in tags.by_path.items()}
    _refuse_stale_rows(tags.file, rows, seen, workspace.cache)
    if not workspace.tags_from_files and (paths := _refuted(_known_tags(placement), rows) - rows.keys()):
        reporter.warn(f"The tag file shows that its folder's name is no tag of {some_of(sorted(paths))}.")
        files = [f._replace(tags=None) if placement.covers(f) and f.path in paths else f for f in placement.files]
        seen = replace(seen, placement=replace(placement, files=files))
    return _tagged(seen, rows)


def with_folder_tags(seen: Survey, workspace: Known, reporter: Reporter) -> Survey:
    known = _known_tags(seen.placement)
    if workspace.tags_from_files:
        # A photo that a tag file has described, or left untagged, stays so wherever it lies. No new folder is a label.
        settled = {file.digest for file in seen.placement.files if not _is_folder_tag(file.path, file.tags or ())}
        paths = [file.path for file in seen.found if seen.resaved.get(file.digest, file.digest) not in settled]
        classes = _class_folders(known)
        tags = {path: _tags(folder) for path in paths for folder in _folders(path) if folder in classes}
    else:
        tags = folder_tags([file.path for file in seen.found], known)
    if tags:
        reporter.say(f"With no tag file, the names of subfolders tag {counted(len(tags), 'photo')}.")
    return _tagged(seen, tags)


def _tagged(seen: Survey, tags: TagsByPath) -> Survey:
    return replace(seen, found=[file._replace(tags=tags.get(file.path)) for file in seen.found])


def _known_tags(placement: Placement) -> TagsByPath:
    return {path: file.tags for path, file in placement.by_path.items() if file.tags is not None}


def _refuse_stale_rows(tag_file: Path, rows: TagsByPath, seen: Survey, cache: FeatureCache) -> None:
    """Refuse an unchanged tag file if its names now hold other pictures: its rows describe the old ones."""
    before, found = seen.placement.by_path, (file for file in seen.found if file.digest not in seen.resaved)
    changed = (before[file.path] for file in found if before.get(file.path, file).digest != file.digest)
    stale = [old for old in changed if old.path in rows and rows[old.path] == old.tags]
    saved = max(path.stat().st_mtime for path in [tag_file, *tag_file.rglob("*")]) if stale else 0
    # One such photo has most likely been cropped or retouched.
    if len(paths := [old.path for old in stale if saved < cache.written_at(old.digest)]) > 1:
        raise InputError(
            f"{some_of(paths)} show other pictures now, but their rows in {tag_file} are as they were."
            " Correct or delete those rows, or save the file again if they still hold."
        )


def _class_folders(known: TagsByPath) -> set[str]:
    """The folders most of whose tagged photos have its name as their only tag."""
    votes = Counter[str]()
    for path, tags in known.items():
        for folder in _folders(path):
            votes[folder] += 1 if tags == _tags(folder) else -1
    return set(+votes)


def folder_tags(paths: Iterable[str], known: TagsByPath) -> dict[str, tuple[str, ...]]:
    """Each photo's outermost folder, passing over those that name a split or that hold known class folders."""
    classes = _class_folders(known)
    wrappers = {outer for folder in classes for outer in _folders(folder)} - classes
    found = {}
    for path in paths:
        inner = (folder for folder in _folders(path) if folder not in wrappers)
        if named := next((folder for folder in inner if _name(folder).lower() not in _SPLIT_FOLDERS), None):
            found[path] = _tags(named)
    return found


def _refuted(known: TagsByPath, rows: TagsByPath) -> set[str]:
    """The photos whose only tag is the name of a folder that a tag file shows to be no label.

    It does if it has rows for most of the folder's photos, and gives none of them that tag.
    """
    votes, confirmed = Counter[str](), set[str]()
    for path in known:
        for folder in _folders(path):
            votes[folder] += 1 if path in rows else -1
            if folded(_name(folder)) in map(folded, rows.get(path, ())):
                confirmed.add(folder)
    refuted = _class_folders(known) & set(+votes) - confirmed
    return {path for path, tags in known.items() if _is_folder_tag(path, tags, refuted)}


def _is_folder_tag(path: str, tags: tuple[str, ...], among: Collection[str] | None = None) -> bool:
    """Whether the tags are just the name of one of the photo's folders."""
    return any(tags == _tags(folder) for folder in _folders(path) if among is None or folder in among)


def _folders(path: str) -> list[str]:
    """From the outermost in."""
    return list(accumulate(path.split("/")[:-1], "{}/{}".format))


def _name(folder: str) -> str:
    return folder.rpartition("/")[2]


def _tags(folder: str) -> tuple[str, ...]:
    return tuple(filter(None, [tidy(_name(folder))]))
