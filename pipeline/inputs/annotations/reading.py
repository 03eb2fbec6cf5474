"""Recognising a format of annotations by its structure."""

from collections.abc import Container
from pathlib import Path
from typing import Any

from patchkin.errors import InputError
from patchkin.pipeline.inputs.annotations.coco import coco_entries, is_coco
from patchkin.pipeline.inputs.annotations.cvat import cvat_entries, is_cvat
from patchkin.pipeline.inputs.annotations.documents import json_values, tag_of, xml_root
from patchkin.pipeline.inputs.annotations.label_studio import is_label_studio, read_label_studio
from patchkin.pipeline.inputs.annotations.naming import as_uploaded, photo_names
from patchkin.pipeline.inputs.annotations.shapes import Annotations, Entry
from patchkin.pipeline.inputs.annotations.voc import is_voc, voc_entry
from patchkin.pipeline.inputs.annotations.yolo import read_yolo
from patchkin.pipeline.inputs.bundles import Bundle
from patchkin.pipeline.inputs.text import File
from patchkin.pipeline.reporting import counted, some_of

FORMATS = "COCO, VOC, YOLO, CVAT or Label Studio"


def read_annotations(
    bundle: Bundle, photos: Container[str], classes: Path | None = None, *, outlines: bool
) -> Annotations | None:
    """None if no file is in a known format. Without `outlines`, only the entries' names and tags may be used."""
    return _from_xml(bundle, photos) or _from_json(bundle, photos, outlines) or read_yolo(bundle, classes, photos)


def json_annotations(file: File, values: list[Any], photos: Container[str]) -> Annotations | None:
    """`values` are those of a JSON or JSON Lines file."""
    document: Any = values[0] if len(values) == 1 else values
    if is_coco(document):
        entries = coco_entries(file, document)
        names = as_uploaded([entry.name for entry in entries], photos)
        return Annotations([entry._replace(name=name) for entry, name in zip(entries, names, strict=True)], "COCO")
    return read_label_studio(file, document, photos) if is_label_studio(document) else None


def _from_json(bundle: Bundle, photos: Container[str], outlines: bool) -> Annotations | None:
    found = {
        name: json_annotations(file, list(json_values(file, outlines=outlines)), photos)
        for name, file in bundle.with_suffix({".json"}).items()
    }
    return _joined([part for part in found.values() if part], [name for name in found if not found[name]])


def _from_xml(bundle: Bundle, photos: Container[str]) -> Annotations | None:
    parts, voc, others = [], dict[str, Entry](), []
    for name, file in bundle.with_suffix({".xml"}).items():
        if is_voc(root := xml_root(file)):
            voc[name[: -len(".xml")]] = voc_entry(file, root)
        elif is_cvat(root):
            parts.append(Annotations(cvat_entries(file, root), "CVAT XML"))
        elif bundle.single:
            raise InputError(f"{file} is neither VOC nor CVAT XML: its root is <{tag_of(root)}>.")
        else:
            others.append(name)
    if voc:
        # Renaming a photo and its annotation leaves the old name inside.
        entries = [
            entry._replace(name=own_name) if own_name in photos or not entry.name else entry
            for own_name, entry in zip(photo_names(list(voc), photos, zipped=bundle.zipped), voc.values(), strict=True)
        ]
        parts.append(Annotations(entries, counted(len(voc), "VOC file")))
    return _joined(parts, others)


def _joined(parts: list[Annotations], others: list[str]) -> Annotations | None:
    """Several files as one, such as a data set's splits. `others` have the same suffix, but no known format."""
    if not parts:
        return None
    doubts = [doubt for part in parts for doubt in part.doubts]
    if others:
        doubts.append(f"Not read, as their format is unknown: {some_of(others)}.")
    reading = " and ".join(dict.fromkeys(part.reading for part in parts))
    return Annotations([entry for part in parts for entry in part.entries], reading, doubts)
