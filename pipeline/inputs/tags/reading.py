"""The one way in for tag files."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from patchkin.errors import InputError
from patchkin.pipeline.inputs.folders import Listing
from patchkin.pipeline.inputs.tags.annotations import json_tags, voc_tags
from patchkin.pipeline.inputs.tags.columns import Layout, table_tags
from patchkin.pipeline.inputs.tags.grids import no_match, text_grid, workbook_grid
from patchkin.pipeline.inputs.tags.names import PhotoNames, TagList
from patchkin.pipeline.inputs.text import tidy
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
    match ".xml" if path.is_dir() else path.suffix.lower():
        case ".xml":
            return voc_tags(path, photos)
        case ".json" | ".jsonl" | ".ndjson":
            return json_tags(path, photos, layout)
        case ".xlsx" | ".xlsm":
            return table_tags(workbook_grid(path, photos), layout)
        case ".xls" | ".ods" | ".numbers":
            raise InputError(f"{path} is in a spreadsheet format that patchkin does not read; save it as xlsx or CSV.")
        case _:
            return table_tags(text_grid(path, photos), layout)
