"""CVAT's "Segmentation mask 1.1": a zip to upload as the annotations of a task that has the same photos."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from patchkin.pipeline.exports.selection import Selection
from patchkin.pipeline.ingest.sources import Member
from patchkin.pipeline.masks.pictures import colours
from patchkin.pipeline.maths.arrays import Ints, Pixels, pixel_counts


def export_cvat(selection: Selection, out: Path) -> None:
    def convert(member: Member, mask: Ints, _: Pixels) -> tuple[str, bytes, bytes]:
        # The format is made of lines, and Windows reads a backslash in a zip as a folder.
        return " ".join(member.stem.replace("\\", "_").splitlines()), *mask_files(mask)

    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("labelmap.txt", label_map(selection.classes))
        stems = []
        for stem, by_class, by_object in selection.each(convert):
            archive.writestr(f"SegmentationClass/{stem}.png", by_class)
            archive.writestr(f"SegmentationObject/{stem}.png", by_object)
            stems.append(stem)
        archive.writestr("ImageSets/Segmentation/default.txt", "".join(f"{stem}\n" for stem in stems))


def label_map(names: Mapping[int, str]) -> str:
    lines: dict[str, str] = {}
    for value, name in names.items():
        name = name.replace(":", "_")  # a colon separates fields, and a leading # starts a comment
        name = f"_{name}" if name.startswith("#") else name
        while name in lines:
            name += "_"
        lines[name] = f"{name}:{','.join(map(str, colours()[value]))}::\n"
    return "".join(lines.values())


def mask_files(mask: Ints) -> tuple[bytes, bytes]:
    """The class mask in the label map's colours, and an object mask with one object a label, in VOC's."""
    values = np.union1d([0], np.flatnonzero(pixel_counts(mask)))
    objects = mask if mask.dtype == np.uint8 else values.searchsorted(mask).astype(np.uint8)

    def painted(palette: Pixels) -> bytes:
        table = np.zeros((256, 1, 3), np.uint8)
        table[values if objects is mask else np.arange(len(values)), 0] = palette[:, ::-1]
        return cv2.imencode(".png", cv2.applyColorMap(objects, table))[1].tobytes()

    return painted(colours()[values]), painted(_voc_colours(len(values)))


def _voc_colours(count: int) -> Pixels:
    """An index's bits are dealt to red, green and blue in turn, from the highest bit of each down."""
    bits = np.arange(count)[:, None] >> np.arange(9) & 1
    return (bits.reshape(count, 3, 3) * np.array([[128], [64], [32]])).sum(axis=1).astype(np.uint8)
