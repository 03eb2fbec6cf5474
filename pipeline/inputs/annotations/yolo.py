"""YOLO: one text file a photo, and in it a line an object: its class's number, then fractions of the frame."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from patchkin.errors import InputError, first_line
from patchkin.pipeline.inputs.annotations.documents import json_values
from patchkin.pipeline.inputs.annotations.naming import photo_names
from patchkin.pipeline.inputs.annotations.shapes import (
    Annotations,
    Box,
    Entry,
    Polygons,
    Shape,
    Size,
    explained,
    label_of,
    number,
    paired,
    rotated_box,
    whole,
)
from patchkin.pipeline.inputs.bundles import Bundle
from patchkin.pipeline.inputs.text import File, folded, read_text
from patchkin.pipeline.reporting import counted

MAX_YOLO_MEGABYTES = 10
NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.txt", "notes.json")
_OBJECT_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.\d][-+.,\deE]*){4}")


class _Names(NamedTuple):
    file: File
    by_number: dict[int, str]
    pose: bool = False
    """Whether key points follow each box. They would pass for a polygon."""


def read_yolo(bundle: Bundle, classes: Path | None, photos: Container[str]) -> Annotations | None:
    texts = {name: file for name, file in bundle.with_suffix({".txt"}).items() if Path(name).name not in NAME_FILES}
    kinds = {name: _has_objects(file) for name, file in texts.items()}
    if not (first := next((name for name in texts if kinds[name]), None)):
        return None
    # Two above, as in labels/train.
    if not (names_file := classes or bundle.nearest(NAME_FILES, first, above=2)):
        raise InputError(f"{bundle.where} has YOLO files, but no classes.txt, obj.names or data.yaml beside or above.")
    names = _read_names(names_file)
    spelled = photo_names([name[: -len(".txt")] for name in texts], photos, zipped=bundle.zipped)
    entries = [
        Entry(photo, [label for label, _ in _objects(file, names)], partial(_shapes, file, names))
        for (name, file), photo in zip(texts.items(), spelled, strict=True)
        if kinds[name] or photo in photos  # the rest are notes, and lists of photos
    ]
    zero, doubts = names.by_number.get(0, ""), []
    if folded(zero) == "background" and any(zero in entry.tags for entry in entries):
        doubts.append(f"{names_file} makes class 0 the background. If it is an object, every name is off by one.")
    return Annotations(entries, f"{counted(len(entries), 'YOLO file')}, with names from {names_file}", doubts)


def _has_objects(file: File) -> bool:
    with suppress(InputError):  # if it is named after a photo, it is read again, and refused then
        return any(map(_OBJECT_LINE.match, read_text(file, MAX_YOLO_MEGABYTES).splitlines()))
    return False


def _read_names(file: File) -> _Names:
    suffix = Path(str(file)).suffix.lower()
    with explained(f"{file} does not name YOLO's classes"):
        if suffix == ".json":
            categories = list(json_values(file, megabytes=1, outlines=False))[-1]["categories"]
            return _Names(file, {whole(category["id"]): label_of(category["name"]) for category in categories})
        if suffix not in (".yaml", ".yml"):
            return _Names(file, dict(enumerate(map(str.strip, read_text(file, megabytes=1).splitlines()))))
        settings = _yaml(file)
        if isinstance(names := settings["names"], str):
            raise ValueError("`names` is not a list")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return _Names(file, {whole(key): label_of(name) for key, name in pairs}, "kpt_shape" in settings)


def _yaml(file: File) -> Any:
    import yaml

    try:
        return yaml.load(read_text(file, megabytes=1), yaml.BaseLoader)  # which leaves `no` and `007` as text
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {first_line(error)}.") from error


def _objects(file: File, names: _Names) -> Iterator[tuple[str, list[float]]]:
    for at, line in enumerate(read_text(file, MAX_YOLO_MEGABYTES).splitlines(), 1):
        if not (fields := line.split()):
            continue
        with explained(f"Line {at} of {file} is not YOLO"):
            kind, values = whole(fields[0]), list(map(number, fields[1 : 5 if names.pose else None]))
            if len(values) < 4 or len(values) % 2:
                raise ValueError("a class is followed by a box's 4 numbers or by pairs of x and y, with no confidence")
            if max(map(abs, values)) > 1.5:  # a shape may reach a little past the frame
                raise ValueError("its coordinates must be fractions of the frame, from 0 to 1")
        if not names.by_number.get(kind):
            raise InputError(f"Line {at} of {file} has the class {kind}, which {names.file} does not name.")
        yield names.by_number[kind], values


def _shapes(file: File, names: _Names, size: Size) -> list[Shape]:
    shapes = []
    for label, values in _objects(file, names):
        points = [(x * size[1], y * size[0]) for x, y in paired(values)]
        if len(points) == 2:
            (x, y), (width, height) = points
            outline = rotated_box(Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2), 0)
        else:
            outline = Polygons([points])
        shapes.append(Shape(label, outline, size))
    return shapes
