"""The one way in for tag files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from patchkin.errors import InputError
from patchkin.pipeline.inputs.annotations.documents import MAX_JSON_MEGABYTES, json_values
from patchkin.pipeline.inputs.annotations.reading import FORMATS, json_annotations, read_annotations
from patchkin.pipeline.inputs.annotations.shapes import Annotations
from patchkin.pipeline.inputs.bundles import open_bundle
from patchkin.pipeline.inputs.folders import Listing
from patchkin.pipeline.inputs.tags.columns import Layout, table_tags
from patchkin.pipeline.inputs.tags.grids import MAX_TABLE_MEGABYTES, no_match, text_grid, workbook_grid
from patchkin.pipeline.inputs.tags.names import PhotoNames, TagList
from patchkin.pipeline.inputs.tags.records import record_grid
from patchkin.pipeline.inputs.text import folded, tidy
from patchkin.pipeline.reporting import Reporter, counted


@dataclass(frozen=True)
class MatchedTags:
    file: Path
    by_path: dict[str, tuple[str, ...]]
    unmatched: list[str]
    """The names in rows that mean no photo."""


def read_tags(
    path: Path, listing: Listing, layout: Layout, reporter: Reporter, sources: Iterable[Path] = ()
) -> MatchedTags:
    """The tags of each listed photo that has a row. Says how it understood the file.

    A row that names one of the `sources`, the workspace's folders, means no photo of another.
    """
    photos = PhotoNames(listing, sources)
    tag_list = _tag_list(path, photos, layout)
    assigned, unmatched = photos.assign(tag_list.rows)
    if not assigned:
        raise no_match(path, unmatched[0], photos) if unmatched else InputError(f"{path} has no rows.")

    reporter.say(
        f"Tags from {path} ({tag_list.reading}) match {len(assigned):,} of {counted(len(listing.paths), 'photo')}."
    )
    for doubt in tag_list.doubts:
        reporter.warn(doubt)
    if unmatched:
        count = len(unmatched) + tag_list.passed_over
        reporter.warn(f"No photo for {counted(count, 'row')}: {', '.join(unmatched[:5])}{' and others' * (count > 5)}.")
    by_path = {photo: tuple(sorted(set(map(tidy, tags)) - {""})) for photo, tags in assigned.items()}
    return MatchedTags(path, by_path, unmatched)


def _tag_list(path: Path, photos: PhotoNames, layout: Layout) -> TagList:
    match suffix := "/" if path.is_dir() else path.suffix.lower():
        case "/" | ".zip" | ".xml":
            with open_bundle(path) as bundle:
                if annotations := read_annotations(bundle, photos, outlines=False):
                    return _tags_of(annotations)
            raise InputError(f"{path} holds no annotations from {FORMATS}. If the tags are in a table, name that file.")
        case ".json" | ".jsonl" | ".ndjson":
            megabytes = MAX_JSON_MEGABYTES if suffix == ".json" else MAX_TABLE_MEGABYTES
            values = list(json_values(path, megabytes, outlines=False))
            if annotations := json_annotations(path, values, photos):
                return _tags_of(annotations)
            return table_tags(record_grid(path, values, photos), layout)
        case ".xlsx" | ".xlsm":
            return table_tags(workbook_grid(path, photos), layout)
        case ".xls" | ".ods" | ".numbers":
            raise InputError(f"{path} is in a spreadsheet format that patchkin does not read; save it as xlsx or CSV.")
        case _:
            return table_tags(text_grid(path, photos), layout)


def _tags_of(annotations: Annotations) -> TagList:
    """A `void` shape says to ignore its pixels, so it is no tag."""
    void = {tag for tag in {tag for entry in annotations.entries for tag in entry.tags} if folded(tag) == "void"}
    rows = [(name, [tag for tag in tags if tag not in void] if void else tags) for name, tags, _ in annotations.entries]
    return TagList(rows, annotations.reading, annotations.doubts)
