"""Label Studio's JSON and JSON-MIN. Coordinates are in percent of the frame."""

import re
from collections.abc import Container, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from patchkin.errors import InputError
from patchkin.pipeline.inputs.annotations.shapes import (
    Annotations,
    Box,
    Brush,
    Entry,
    Outline,
    Point,
    Polygons,
    Shape,
    Size,
    Unusable,
    ellipse,
    explained,
    frame_of,
    label_of,
    number,
    rotated_box,
)
from patchkin.pipeline.inputs.folders import PHOTO_SUFFIXES
from patchkin.pipeline.inputs.text import File
from patchkin.pipeline.reporting import counted, some_of

Record = dict[str, Any]

_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "state"}
_PLACING = {"x", "points", "rle", "vertices", "imageDataURL"}
"""A result with one of these is a region of the photo."""
_LOCAL_FILE = re.compile(r".*/data/local-files/?\?d=/?(.*)")


class _Annotation(NamedTuple):
    task: Any
    data: Record
    results: list[Record]
    rank: tuple[bool, str]
    """Of a task's annotations, the one marked as ground truth counts, or else the latest."""


def is_label_studio(document: Any) -> bool:
    """JSON-MIN that has nothing but single choices is an ordinary table, and is left to be read as one."""
    return any(_is_task(record) or _is_flat_annotation(record) for record in _records(document))


def read_label_studio(file: File, document: Any, photos: Container[str]) -> Annotations:
    records, doubts = _records(document), list[str]()
    full = any(map(_is_task, records))
    with explained(f"{file} is not a valid Label Studio export"):
        found = list(_annotations(records) if full else _flat_annotations(records, doubts))
        chosen = {annotation.task: annotation for annotation in sorted(found, key=lambda found: found.rank)}
        entries = [
            Entry(_photo_name(data, photos), _tags(results), partial(_shapes, results))
            for _, data, results, _ in chosen.values()
        ]
    if not entries:
        raise InputError(f"{file} has no submitted annotations; predictions and skipped tasks are not read.")
    if extra := len(found) - len(chosen):
        doubts.append(f"Left out {counted(extra, 'annotation')}: a task's ground truth counts, or else its latest.")
    return Annotations(entries, "Label Studio JSON" if full else "Label Studio JSON-MIN", doubts)


def _records(document: Any) -> list[Any]:
    return document if isinstance(document, list) else [document]


def _is_task(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and isinstance(record.get("data"), dict)
        and any(isinstance(record.get(key), list) for key in ("annotations", "predictions"))
    )


def _is_flat_annotation(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    results = (result for value in record.values() for result in _results_in(value))
    return any("annotation_id" in record or "original_width" in result for result in results)


def _results_in(value: Any) -> list[Record]:
    """The results in a field of JSON-MIN."""
    return [
        item
        for item in _records(value)
        if isinstance(item, dict) and ("choices" in item or "taxonomy" in item or _PLACING & item.keys())
    ]


def _annotations(tasks: list[Record]) -> Iterator[_Annotation]:
    for at, task in enumerate(tasks):
        for annotation in task.get("annotations") or []:
            if not annotation.get("was_cancelled"):
                results = [{**result, **result["value"]} for result in annotation["result"] if "value" in result]
                yield _Annotation(at, task["data"], results, _rank(annotation))


def _flat_annotations(records: list[Record], doubts: list[str]) -> Iterator[_Annotation]:
    """JSON-MIN has a record for each annotation, where a single choice is bare text, like the task's own data."""
    controls = {field for record in records for field, value in record.items() if _results_in(value)}
    unread = set()
    for at, record in enumerate(records):
        results = [result for field in record if field in controls for result in _results_in(record[field])]
        texts = {field: value for field, value in record.items() if isinstance(value, str) and value}
        results += [{"choices": [text]} for field, text in texts.items() if field in controls]
        data = {field: text for field, text in texts.items() if field not in controls | _BOOKKEEPING}
        unread |= {field for field, text in data.items() if field != "image" and not _is_picture(text)}
        if (results or record.get("annotation_id")) and not record.get("was_cancelled"):
            yield _Annotation((str(record.get("id", at)), *data.values()), data, results, _rank(record))
    if unread:
        doubts.append(f"Not read as labels: {some_of(sorted(unread))}. If these are choices, export the full JSON.")


def _rank(annotation: Record) -> tuple[bool, str]:
    return annotation.get("ground_truth") is True, str(annotation.get("updated_at") or annotation.get("created_at"))


def _photo_name(data: Record, photos: Container[str]) -> str:
    names = {field: _path_in(value) for field, value in data.items() if isinstance(value, str)}
    if "image" in names:
        return names["image"]
    pictures = [name for name in names.values() if _is_picture(name)]
    if len(found := [name for name in pictures if name in photos] or pictures[:1]) != 1:
        raise ValueError(f"a task must name one photo, and its data has the fields {some_of(list(data))}")
    return found[0]


def _path_in(address: str) -> str:
    if local := _LOCAL_FILE.fullmatch(address):
        return f"/{unquote(local[1])}"
    return address.partition("?")[0] if address.startswith(("http://", "https://")) else address


def _is_picture(address: str) -> bool:
    return PurePosixPath(_path_in(address)).suffix.lower() in PHOTO_SUFFIXES


def _labels(result: Record) -> list[str]:
    return [label_of(label) for key in result if key.endswith("labels") for label in _records(result[key] or [])]


def _tags(results: list[Record]) -> list[str]:
    """A choice about one region describes that region, and is no tag."""
    tags = []
    for result in results:
        if _PLACING & result.keys():
            tags += _labels(result)
        else:
            tags += map(label_of, _records(result.get("choices", [])))
            tags += [label_of(_records(branch)[-1]) for branch in result.get("taxonomy", [])]
    return tags


def _shapes(results: list[Record], size: Size) -> list[Shape]:
    regions = [result for result in results if _PLACING & result.keys()]
    # A region is listed again for each further control that describes it, as with <Polygon> beside <Labels>.
    labelled = {_place(region) for region in regions if _labels(region)}
    shapes = []
    for region in regions:
        frame = frame_of(region.get("original_height"), region.get("original_width"), size)
        if len(labels := _labels(region)) > 1:
            raise ValueError(f"a region has the labels {some_of(labels)}, and a pixel can have only one")
        if labels:
            shapes.append(Shape(labels[0], _outline(region, frame), frame))
        elif _place(region) not in labelled:
            shapes.append(Shape("", Unusable("unlabelled region"), frame))
    return shapes


def _place(region: Record) -> str:
    return str([region.get(key) for key in ("x", "y", "points", "rle")])


def _outline(region: Record, frame: Size) -> Outline:
    def point(x: Any, y: Any) -> Point:
        return number(x) * frame[1] / 100, number(y) * frame[0] / 100

    degrees = number(region.get("rotation") or 0)
    match region:
        case {"rle": code}:
            if not isinstance(code, list) or not all(isinstance(byte, int) and 0 <= byte < 256 for byte in code):
                raise ValueError("a brush's RLE is not a list of bytes")
            return Brush(bytes(code))
        case {"points": points}:
            if any(not isinstance(corner, list) or len(corner) != 2 for corner in points):
                raise ValueError("a polygon's points are not pairs of x and y")
            return Polygons([[point(*corner) for corner in points]])
        case {"radiusX": across}:
            return ellipse(point(region["x"], region["y"]), point(across, region["radiusY"]), degrees)
        case {"height": _} | {"rectanglelabels": _}:
            (left, top), (width, height) = point(region["x"], region["y"]), point(region["width"], region["height"])
            return rotated_box(Box(left, top, left + width, top + height), degrees, pivot=(left, top))
        case _:
            return Unusable(next(key for key in region if key.endswith("labels")))
