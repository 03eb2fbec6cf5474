"""Teaching the masks that were edited in `run`'s output folder."""

from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.ledger import FixRecord
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.inputs.drawings.drawing import Drawing
from patchkin.pipeline.inputs.folders import files_below
from patchkin.pipeline.masks.outputs import MASKS, RUN, open_output, read_stamp, run_origin
from patchkin.pipeline.masks.own_files import Entry, OwnFiles
from patchkin.pipeline.masks.pictures import read_mask
from patchkin.pipeline.masks.snapshot import Snapshot
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.teach.drawings import marks_of
from patchkin.pipeline.teach.fixes import make


def teach_edits(storage: Storage, reporter: Reporter, out: Path) -> None:
    """Record each as a fix. An edit is read once, so a fix that is taken back does not return with the next run."""
    if not (out / MASKS).is_dir():
        return
    with OwnFiles(out) as files:
        names = {*files.entries, *files_below(out / MASKS, f"{MASKS}/")}
        if not (edited := sorted(name for name in names if name.startswith(f"{MASKS}/") and files.is_foreign(name))):
            return
    with storage.reading() as reader:
        snapshot = Snapshot.load(reader)
    workspace, taught = snapshot.state.workspace, []
    by_name = {f"{MASKS}/{member.stem}.png": member for member in snapshot.members}
    by_photo = {key: m for m in snapshot.members for key in (m.photo.digest, run_origin(workspace, m.photo.id))}
    with open_output(out, snapshot.owner, snapshot.class_names) as files:
        for name in edited:
            entry = files.entries.get(name, Entry(name))
            own = by_photo.get(entry.photo) or by_photo.get(entry.origin) if entry.command == RUN else None
            member = own if entry.command else by_name.get(name)
            if not member or not files.is_foreign(name) or entry.stamp == (stamp := read_stamp(files, name, workspace)):
                continue
            try:
                values = read_mask(out / name, len(snapshot.class_names), (member.photo.height, member.photo.width))
            except InputError as error:
                reporter.warn(f"An edited mask is kept, but cannot be taught. {error}")
                continue
            drawn = marks_of(snapshot, member, Drawing(snapshot.class_names, values, [], shapes=False))
            if drawn.marks and not drawn.unchanged:
                record = FixRecord(kind="edit", target=member.photo.id, source=str(out / name))
                make(storage, reporter, record, drawn.marks, dry_run=False, apply=False)
                taught.append(name)
            origin = run_origin(workspace, member.photo.id)
            files.record(entry._replace(command=RUN, photo=member.photo.digest, origin=origin, stamp=stamp))
    if taught:
        reporter.warn(f"Taught {counted(len(taught), 'mask')} that you edited in {out}: {some_of(taught)}.")
