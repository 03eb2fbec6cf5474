"""COCO JSON, with one run-length-encoded annotation for each label in each photo. Polygons would fill holes."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from patchkin.pipeline.exports.selection import Selection
from patchkin.pipeline.ingest.sources import Member
from patchkin.pipeline.learn.marks import run_lengths
from patchkin.pipeline.maths.arrays import Ints, Pixels, pixel_counts


def export_coco(selection: Selection, out: Path) -> None:
    # Positions in the whole workspace, so that the exports of different batches agree.
    ids = {member.path: number for number, member in enumerate(selection.trained.members, 1)}

    def annotate(member: Member, mask: Ints, _: Pixels) -> list[dict[str, Any]]:
        return [{"image_id": ids[member.path], **annotation} for annotation in annotations(mask)]

    found = (annotation for of_photo in selection.each(annotate) for annotation in of_photo)
    document = {
        "info": {"description": "Masks predicted by patchkin from image-level tags"},
        "licenses": [],
        "categories": [
            {"id": value, "name": name, "supercategory": ""} for value, name in selection.classes.items() if value
        ],
        "images": [
            {
                "id": ids[member.path],
                "file_name": member.path,
                "width": member.photo.width,
                "height": member.photo.height,
            }
            for member in selection.members
        ],
        "annotations": [{"id": number, **annotation} for number, annotation in enumerate(found, 1)],
    }
    out.write_text(json.dumps(document), encoding="ascii")


def annotations(mask: Ints) -> list[dict[str, Any]]:
    values = np.flatnonzero(pixel_counts(mask)).tolist()
    codes = {value: run_lengths(mask == value) for value in values if value}
    return [
        {
            "category_id": value,
            "segmentation": code,
            "area": int(rle.area(code)),
            "bbox": rle.toBbox(code).tolist(),
            "iscrowd": 0,
        }
        for value, code in codes.items()
    ]
