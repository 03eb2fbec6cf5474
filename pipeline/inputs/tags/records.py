"""JSON records and JSON Lines as a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from patchkin.errors import InputError
from patchkin.pipeline.inputs.tags.columns import ITEM_END
from patchkin.pipeline.inputs.tags.grids import Grid, best_grid
from patchkin.pipeline.inputs.tags.names import PhotoNames


def record_grid(path: Path, values: list[Any], photos: PhotoNames) -> Grid:
    """`values` are those of a JSON or JSON Lines file."""
    match values:
        case [dict(tags_by_name)] if any(name in photos for name in tags_by_name):
            records = [{"image": name, "tags": tags} for name, tags in tags_by_name.items()]
        case [list(records)] | records:
            pass
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f'Each record of {path} must be an object, such as {{"file_name": "1.jpg", "tags": ["cow"]}}.')
    fields = [dict(_fields(record)) for record in records]
    header = list(dict.fromkeys(name for record in fields for name in record))
    lines = [(number, [record.get(name, "") for name in header]) for number, record in enumerate(fields, 1)]
    found = best_grid(path, [("records", lambda: [(0, header), *lines] if lines else [])], photos)
    return Grid(header, lines, found.photo_column, "JSON records", photos)


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        match value:
            case dict():
                yield from _fields(value, f"{prefix}{name}.")
            case list():
                if not any(isinstance(item, dict | list) for item in value):
                    yield prefix + name, "".join(f"{item}{ITEM_END}" for item in value if item is not None)
            case _:
                yield prefix + name, "" if value is None else str(value).strip()
