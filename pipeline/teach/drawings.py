"""Teaching from masks, polygons and boxes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from patchkin.errors import InputError
from patchkin.graphstore.workspace.ledger import PIXELS, FixRecord, Mark
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.ingest.sources import Member, one_photo
from patchkin.pipeline.inputs.drawings.reading import Drawing, Target, drawing_of_array, read_drawings
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.learn.extents import box_pixels
from patchkin.pipeline.learn.marks import run_lengths
from patchkin.pipeline.learn.stage import train
from patchkin.pipeline.masks.snapshot import Snapshot
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.results import Changes
from patchkin.pipeline.teach.fixes import make
from patchkin.pipeline.teach.places import box_mark
from patchkin.pipeline.workers import in_threads

Masks = Path | Mapping[Path, ArrayLike]

_BACKGROUND_NAMES, _UNMARKED_NAMES = {BACKGROUND, "bg"}, {"unlabeled", "unlabelled", "ignore"}
"""As tools spell them, without the underscores that some put around them."""


class Drawn(NamedTuple):
    """The marks of one drawing."""

    path: str
    marks: list[Mark]
    unchanged: bool
    """Whether they only repeat the photo's present mask."""
    remarks: list[str]


def teach(
    storage: Storage,
    reporter: Reporter,
    masks: Masks,
    classes: Path | Sequence[str] | None,
    *,
    partial: bool,
    dry_run: bool,
    apply: bool,
) -> Changes:
    storage.current()
    with storage.reading() as reader:
        snapshot = Snapshot.load(reader)
        photos = [] if isinstance(masks, Path) else [one_photo(reader, path)[0] for path in masks]
    if isinstance(masks, Path):
        if not isinstance(classes, Path | None):
            raise InputError("For masks in files, `classes` is the path of a file that names their values.")
        drawings = _from_files(snapshot, masks, classes, reporter)
    else:
        if isinstance(classes, Path):
            raise InputError("For masks in arrays, `classes` is a list that names their values.")
        members, names = {member.photo: member for member in snapshot.members}, classes or snapshot.class_names
        drawings = (
            (members[photo], drawing_of_array(mask, names, (photo.height, photo.width)))
            for photo, mask in zip(photos, masks.values(), strict=True)
        )
    found = list(in_threads(lambda pair: marks_of(snapshot, *pair, partial=partial), drawings))
    for remark, count in Counter(remark for drawn in found for remark in drawn.remarks).items():
        reporter.warn(remark.format(counted(count, "photo")))
    if not any(drawn.marks for drawn in found):
        raise InputError("Nothing is marked there, so there is nothing to teach.")

    # An export comes back whole, though only a few of its masks were corrected. A blank mask may agree by chance.
    if isinstance(masks, Path) and any(drawn.unchanged and len(drawn.marks) > 1 for drawn in found):
        same = [drawn.path for drawn in found if drawn.unchanged]
        reporter.say(f"Left out {counted(len(same), 'mask')} that the workspace has just so already: {some_of(same)}.")
        found = [drawn for drawn in found if not drawn.unchanged]
    if not (marks := [mark for drawn in found for mark in drawn.marks]):
        return train(storage, reporter, {}) if apply and not dry_run else Changes([], 0)
    record = FixRecord(kind="teach", source=str(masks) if isinstance(masks, Path) else None)
    return make(storage, reporter, record, marks, dry_run=dry_run, apply=apply)


def marks_of(snapshot: Snapshot, member: Member, drawing: Drawing, *, partial: bool = False) -> Drawn:
    """With `partial`, what lies outside every shape is left unmarked."""
    photo, remarks = member.photo, []
    labels = {name: _label(snapshot, name) for name in drawing.names}
    names = [labels[name] for name in drawing.names]
    pixels = np.full((photo.height, photo.width), -1, np.int16) if drawing.pixels is None else drawing.pixels
    if drawing.shapes and not partial and _is_complete(snapshot, member, names):
        rest = (pixels < 0) if drawing.void is None else (pixels < 0) & ~drawing.void
        for _, box in drawing.boxes:
            rest &= ~box_pixels(box, rest.shape)
        pixels, names = np.where(rest, len(names), pixels), [*names, BACKGROUND]
        remarks.append("In {}, all outside the shapes is background. If not all was drawn, undo it and use --partial.")

    def usable(label: str | None) -> bool:
        return label is not None and (label != BACKGROUND or snapshot.settings.background)

    drawn = [at for at in np.flatnonzero(np.bincount(pixels.ravel() + 1)[1:]).tolist() if names[at]]
    if not all(usable(names[at]) for at in drawn):
        remarks.append("The workspace is trained with --no-background, so the background of {} is left unmarked.")
    marks = [Mark(photo.digest, PIXELS, str(names[at]), run_lengths(pixels == at)) for at in drawn if usable(names[at])]
    marks += [box_mark(photo, str(labels[name]), box) for name, box in drawing.boxes if usable(labels[name])]
    return Drawn(member.path, marks, not drawing.boxes and _is_present_mask(snapshot, member, pixels, names), remarks)


def _from_files(
    snapshot: Snapshot, where: Path, classes: Path | None, reporter: Reporter
) -> Iterator[tuple[Member, Drawing]]:
    members = {Target(m.path, m.location, (m.photo.height, m.photo.width)): m for m in snapshot.members}
    return ((members[target], drawing) for target, drawing in read_drawings(where, classes, list(members), reporter))


def _label(snapshot: Snapshot, name: str) -> str | None:
    """As the workspace spells it, or None if it marks nothing. An ignored tag is background."""
    vocabulary, plain = snapshot.vocabulary, folded(name).strip("_")
    if values := vocabulary.values([name]):
        return vocabulary.names[min(values)]
    if plain in _UNMARKED_NAMES:
        return None
    return BACKGROUND if plain in _BACKGROUND_NAMES else vocabulary.spelling(name) or BACKGROUND


def _is_complete(snapshot: Snapshot, member: Member, names: Iterable[str | None]) -> bool:
    """Whether shapes leave only background. Not if a tag has no shape, nor if background had to be drawn too."""
    drawn = set(filter(None, names))
    if not snapshot.settings.background or BACKGROUND in drawn or (member.labels is None and not drawn):
        return False
    return (member.labels or set()) <= snapshot.vocabulary.values(drawn)


def _is_present_mask(snapshot: Snapshot, member: Member, pixels: Ints, names: Sequence[str | None]) -> bool:
    if not snapshot.state.trained or 2 * (marked := pixels >= 0).sum() < pixels.size:
        return False
    values = [0 if name == BACKGROUND else min(snapshot.vocabulary.values([name or ""]), default=-1) for name in names]
    mask, _ = snapshot.segment(snapshot.cached(member.photo.digest), member.labels)
    return bool((np.array(values)[pixels[marked]] == mask[marked]).all())
