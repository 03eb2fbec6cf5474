"""COCO JSON: polygons, run-length codes and boxes."""

from functools import partial
from typing import Any

from patchkin.errors import InputError
from patchkin.pipeline.inputs.annotations.shapes import (
    Box,
    Entry,
    Outline,
    Point,
    Polygons,
    Runs,
    Shape,
    Size,
    explained,
    frame_of,
    label_of,
    number,
    paired,
    rotated_box,
    whole,
)
from patchkin.pipeline.inputs.text import File

Record = dict[str, Any]


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and all(isinstance(document.get(key), list) for key in ("images", "categories"))


def coco_entries(file: File, document: Record) -> list[Entry]:
    if not isinstance(document.get("annotations"), list):
        raise InputError(f"{file} has no list of annotations, so it says nothing of its photos.")
    with explained(f"{file} is not valid COCO"):
        labels = {_identifier(category["id"]): label_of(category["name"]) for category in document["categories"]}
        images: dict[str, tuple[Record, list[str], list[Record]]] = {}
        for image in document["images"]:
            first = images.setdefault(_identifier(image["id"]), (image, [], []))[0]
            if first["file_name"] != image["file_name"]:
                raise ValueError(f"{first['file_name']} and {image['file_name']} have the same id")
        for annotation in document["annotations"]:
            _, tags, annotations = images[_identifier(annotation["image_id"])]
            annotations.append(annotation)
            for part in annotation.get("segments_info", [annotation]):
                tags.append(labels[_identifier(part["category_id"])])
    return [
        Entry(str(image["file_name"]), tags, partial(_shapes, image, tags, annotations))
        for image, tags, annotations in images.values()
    ]


def _identifier(value: Any) -> str:
    return str(value).removesuffix(".0")


def _shapes(image: Record, labels: list[str], annotations: list[Record], size: Size) -> list[Shape]:
    if any("segments_info" in annotation for annotation in annotations):
        raise ValueError("panoptic COCO keeps its outlines in other files; export instances instead")
    frame = frame_of(image.get("height"), image.get("width"), size)
    return [
        Shape(label, outline, outline.size if isinstance(outline, Runs) else frame)
        for label, outline in zip(labels, map(_outline, annotations), strict=True)
        if outline
    ]


def _outline(annotation: Record) -> Outline | None:
    match annotation.get("segmentation") or []:
        case {"counts": str() | list() as counts, "size": [height, width]}:
            counts = counts if isinstance(counts, str) else list(map(whole, counts))
            return Runs(counts, (whole(height), whole(width)), by_column=True)
        case list(parts):
            flat = parts and not isinstance(parts[0], list)
            polygons = [paired(part) for part in ([parts] if flat else parts) if part]
        case _:
            raise ValueError("a segmentation is neither a list of polygons nor RLE with counts and a size")
    if not (bbox := annotation.get("bbox")):
        return Polygons(polygons) if polygons else None
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError("a bbox is not four numbers")
    left, top, width, height = map(number, bbox)
    box = Box(left, top, left + width, top + height)
    if polygons and not (len(polygons) == 1 and _is_just(box, polygons[0])):
        return Polygons(polygons)
    attributes = annotation.get("attributes")  # where CVAT keeps a box's angle
    return rotated_box(box, number(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0)


def _is_just(box: Box, polygon: list[Point]) -> bool:
    """Whether a polygon is an upright rectangle that only repeats its box, to within a pixel of rounding."""
    xs, ys = sorted({x for x, _ in polygon}), sorted({y for _, y in polygon})
    if (len(xs), len(ys), len(set(polygon))) != (2, 2, 4):
        return False
    return all(abs(side - other) <= 1 for side, other in zip(box, (xs[0], ys[0], xs[1], ys[1]), strict=True))
