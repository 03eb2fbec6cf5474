"""Pascal VOC XML: one file a photo, with boxes."""

from functools import partial
from xml.etree.ElementTree import Element

from patchkin.pipeline.inputs.annotations.documents import tag_of, xml_root
from patchkin.pipeline.inputs.annotations.shapes import Box, Entry, Shape, Size, frame_of, number, rotated_box
from patchkin.pipeline.inputs.text import File


def is_voc(root: Element) -> bool:
    return tag_of(root) == "annotation"


def voc_entry(file: File, root: Element) -> Entry:
    """Under the name that the file gives inside, which may be empty."""
    tags = [name.text or "" for name in root.findall("{*}object/{*}name")]
    return Entry((root.findtext("{*}filename") or "").strip(), tags, partial(_shapes, file))


def _shapes(file: File, size: Size) -> list[Shape]:
    root = xml_root(file)  # again, so that a folder of them is never all in memory
    height, width = ((root.findtext(f"{{*}}size/{{*}}{side}") or "").strip() for side in ("height", "width"))
    return [
        Shape(item.findtext("{*}name") or "", rotated_box(_box(box), _rotation(item)), frame_of(height, width, size))
        for item in root.findall("{*}object")
        for box in item.findall("{*}bndbox")
    ]


def _box(box: Element) -> Box:
    sides = {tag_of(side): side.text for side in box}
    left, top, right, bottom = (number(sides[side]) for side in ("xmin", "ymin", "xmax", "ymax"))
    return Box(left - 1, top - 1, right, bottom)  # VOC counts pixels from 1, and includes the last


def _rotation(item: Element) -> float:
    """CVAT keeps a box's angle among its attributes."""
    for attribute in item.findall("{*}attributes/{*}attribute"):
        if attribute.findtext("{*}name") == "rotation":
            return number(attribute.findtext("{*}value") or 0)
    return 0
