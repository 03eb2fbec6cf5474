"""Tags from JSON Lines, COCO and VOC."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from patchkin.errors import InputError
from patchkin.pipeline.inputs.tags.columns import ITEM_END, Layout, table_tags
from patchkin.pipeline.inputs.tags.grids import MAX_TABLE_MEGABYTES, Grid, best_grid
from patchkin.pipeline.inputs.tags.names import PhotoNames, Rows, TagList
from patchkin.pipeline.inputs.text import read_text
from patchkin.pipeline.reporting import counted

MAX_JSON_MEGABYTES = 500
MAX_XML_MEGABYTES = 10
_NOT_SPACE = re.compile(r"\S")


def json_tags(path: Path, photos: PhotoNames, layout: Layout) -> TagList:
    """JSON or JSON Lines, whichever the file turns out to hold."""
    match list(
        _json_values(
            path, read_text(path, MAX_JSON_MEGABYTES if path.suffix.lower() == ".json" else MAX_TABLE_MEGABYTES)
        )
    ):
        case [{"images": list(images), "categories": list(categories)} as coco]:
            return TagList(_coco_rows(path, images, categories, coco.get("annotations")), "COCO")
        case [dict(tags_by_name)] if any(name in photos for name in tags_by_name):
            records = [{"image": name, "tags": tags} for name, tags in tags_by_name.items()]
        case [list(records)] | records:
            pass
    return table_tags(_record_grid(path, records, photos), layout)


def voc_tags(where: Path, photos: PhotoNames) -> TagList:
    files = (
        [where] if where.is_file() else sorted(file for file in where.rglob("*.[xX][mM][lL]") if file.name[0] != ".")
    )
    if not files:
        raise InputError(f"There are no VOC XML files in {where}.")
    rows: Rows = []
    for file in files:
        root = _voc_root(file)
        # Renaming a photo and its annotation leaves the old name inside.
        own_name = file.relative_to(where.parent if file == where else where).with_suffix("").as_posix()
        name = own_name if own_name in photos else (root.findtext("{*}filename") or own_name).strip()
        rows.append((name, [tag.text or "" for tag in root.findall("{*}object/{*}name")]))
    return TagList(rows, counted(len(files), "VOC file"))


def _json_values(path: Path, text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(parse_int=str, parse_float=str, object_hook=_without_outlines), 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            yield value
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON at line {error.lineno}: {error.msg}.") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a tag file.") from None


def _without_outlines(record: dict[str, Any]) -> dict[str, Any]:
    record.pop("segmentation", None)  # nine tenths of a COCO file, and training never sees a mask
    return record


def _coco_rows(path: Path, images: list[Any], categories: list[Any], annotations: Any) -> Rows:
    if not isinstance(annotations, list):
        raise InputError(f"{path} has no list of annotations, so it says nothing of its photos' tags.")
    try:
        names = {_identifier(category["id"]): category["name"].strip() for category in categories}
        rows: dict[str, tuple[str, list[str]]] = {
            _identifier(image["id"]): (str(image["file_name"]), []) for image in images
        }
        for annotation in annotations:
            for part in annotation.get("segments_info", [annotation]):
                rows[_identifier(annotation["image_id"])][1].append(names[_identifier(part["category_id"])])
    except KeyError as error:
        raise InputError(f"{path} is not valid COCO: it lacks the field or id {error}.") from error
    except (TypeError, AttributeError) as error:
        raise InputError(f"{path} is not valid COCO: its lists must hold objects, and each category a name.") from error
    return list(rows.values())


def _identifier(value: Any) -> str:
    return str(value).removesuffix(".0")


def _record_grid(path: Path, records: list[Any], photos: PhotoNames) -> Grid:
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


def _voc_root(file: Path) -> Element:
    try:
        root = ElementTree.fromstring(read_text(file, MAX_XML_MEGABYTES).lstrip())
    except DefusedXmlException:
        raise InputError(f"{file} declares XML entities, which are not allowed.") from None
    except ParseError as error:
        raise InputError(f"{file} is not valid XML: {error}.") from error
    if not root.tag.endswith("annotation"):
        raise InputError(f"{file} is not a VOC annotation: its root is <{root.tag}>.")
    return root
