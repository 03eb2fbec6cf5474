"""CVAT's own XML, "CVAT for images 1.1"."""

from functools import partial
from xml.etree.ElementTree import Element

from patchkin.errors import InputError
from patchkin.pipeline.inputs.annotations.documents import tag_of
from patchkin.pipeline.inputs.annotations.shapes import (
    Box,
    Entry,
    Outline,
    Polygons,
    Polyline,
    Runs,
    Shape,
    Size,
    Unusable,
    ellipse,
    explained,
    frame_of,
    number,
    paired,
    rotated_box,
    whole,
)
from patchkin.pipeline.inputs.text import File


def is_cvat(root: Element) -> bool:
    return tag_of(root) == "annotations"


def cvat_entries(file: File, root: Element) -> list[Entry]:
    if root.find("{*}track") is not None:
        raise InputError(f'{file} holds video tracks; export it as "CVAT for images 1.1".')
    with explained(f"{file} is not valid CVAT XML"):
        return [
            Entry(image.attrib["name"], [item.attrib["label"] for item in _items(image)], partial(_shapes, image))
            for image in root.findall("{*}image")
        ]


def _items(image: Element) -> list[Element]:
    return [item for item in image if item.get("outside") != "1"]


def _shapes(image: Element, size: Size) -> list[Shape]:
    frame = frame_of(image.get("height"), image.get("width"), size)
    return [
        Shape(item.attrib["label"], _outline(item), frame, number(item.get("z_order") or 0))
        for item in _items(image)
        if tag_of(item) != "tag"
    ]


def _outline(item: Element) -> Outline:
    fields, degrees = item.attrib, number(item.get("rotation") or 0)
    match kind := tag_of(item):
        case "box":
            return rotated_box(Box(*(number(fields[side]) for side in ("xtl", "ytl", "xbr", "ybr"))), degrees)
        case "ellipse":
            x, y, across, down = (number(fields[name]) for name in ("cx", "cy", "rx", "ry"))
            return ellipse((x, y), (across, down), degrees)
        case "polygon" | "polyline":
            points = paired(fields["points"].strip("; ").replace(";", ",").split(","))
            return Polygons([points]) if kind == "polygon" else Polyline(points)
        case "mask":
            left, top, height, width = (whole(fields[name]) for name in ("left", "top", "height", "width"))
            counts = list(map(whole, fields["rle"].split(",")))
            return Runs(counts, (height, width), by_column=False, left=left, top=top)
        case _:
            return Unusable(kind)
