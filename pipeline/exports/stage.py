"""The export stage."""

from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.exports.coco import export_coco
from patchkin.pipeline.exports.cvat import export_cvat
from patchkin.pipeline.exports.graphml import export_graphml
from patchkin.pipeline.exports.png import export_png
from patchkin.pipeline.exports.selection import Selection
from patchkin.pipeline.masks.outputs import EXPORT, follow_renames
from patchkin.pipeline.masks.own_files import Entry, OwnFiles
from patchkin.pipeline.masks.snapshot import trained_snapshot
from patchkin.pipeline.reporting import Reporter

FILE_NAMES = {"coco": "annotations.json", "cvat": "cvat.zip", "graphml": "graph.graphml"}
"""Used when the destination is a folder."""


def export(storage: Storage, reporter: Reporter, kind: str, out: Path, batch: int | None, unsure: float | None) -> Path:
    """Returns the file or folder written."""
    if kind == "png":
        follow_renames(storage, out)
        export_png(Selection(trained_snapshot(storage, reporter, {}, members=True), batch, reporter), out, unsure)
        return out
    if kind not in FILE_NAMES:
        raise InputError(f"There is no export {kind!r}; choose from png, {', '.join(FILE_NAMES)}.")
    if unsure is not None:
        raise InputError("--unsure applies only to the png export.")
    out = out / FILE_NAMES[kind] if out.is_dir() else out
    storage.current()
    with OwnFiles(out.parent) as files, files.replacing(Entry(out.name, EXPORT)) as scratch:
        if kind == "graphml":
            export_graphml(storage, scratch, batch, reporter)
        else:
            selection = Selection(trained_snapshot(storage, reporter, {}, members=True), batch, reporter)
            (export_coco if kind == "coco" else export_cvat)(selection, scratch)
    return out
