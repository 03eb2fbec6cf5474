"""The one way in for masks and shapes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from patchkin.errors import InputError
from patchkin.pipeline.inputs.annotations.reading import FORMATS, read_annotations
from patchkin.pipeline.inputs.annotations.shapes import Annotations, Entry, Shape, explained
from patchkin.pipeline.inputs.bundles import open_bundle
from patchkin.pipeline.inputs.drawings.drawing import Drawing, check_shape, drawing_of_array
from patchkin.pipeline.inputs.drawings.matching import Target, TargetNames
from patchkin.pipeline.inputs.drawings.painting import flaw_of, painted
from patchkin.pipeline.inputs.drawings.pictures import mask_folder, picture_drawings
from patchkin.pipeline.inputs.folders import PHOTO_SUFFIXES
from patchkin.pipeline.reporting import Reporter, counted, some_of

__all__ = ["Drawing", "Target", "drawing_of_array", "read_drawings"]


def read_drawings(
    where: Path, classes: Path | None, targets: Sequence[Target], reporter: Reporter
) -> Iterator[tuple[Target, Drawing]]:
    """What a file, folder or zip draws on each target, one at a time. All of it is checked before the first.

    `classes` names the values of masks, or YOLO's classes. Says how it understood the input.
    """
    if not targets:
        raise InputError("The workspace has no photos to draw on; ingest them first.")
    names = TargetNames(targets)
    with open_bundle(where) as bundle:
        if not mask_folder(bundle) and (annotations := read_annotations(bundle, names, classes, outlines=True)):
            yield from _shape_drawings(where, annotations, names, reporter)
        elif bundle.with_suffix(PHOTO_SUFFIXES):
            yield from picture_drawings(bundle, classes, names, reporter)
        else:
            raise InputError(f"{where} holds neither mask pictures nor shapes from {FORMATS}.")


def _shape_drawings(
    where: Path, annotations: Annotations, targets: TargetNames, reporter: Reporter
) -> Iterator[tuple[Target, Drawing]]:
    entries, unmatched = _matched(where, annotations.entries, targets)
    flaws, usable, resized, drawn = Counter[str](), {}, [], 0
    for target, entry in entries.items():
        shapes, flawed = _checked(where, entry, target)
        flaws.update(flawed)
        drawn += len(shapes)
        if shapes or not flawed:  # with only flawed shapes, it would pass for a photo that shows nothing
            usable[target] = entry
        resized += [target.path] * any(shape.frame != target.size for shape in shapes)
    left_out = some_of([f"{kind} ({count:,})" for kind, count in flaws.most_common()])
    if flaws and not drawn:
        raise InputError(f"No shape in {where} marks an area: it has {left_out}. Draw masks, polygons or boxes.")
    if not drawn and any(entry.tags for entry in entries.values()):
        raise InputError(f"{where} has tags but no shapes; give it to `ingest` as --tags.")

    reporter.say(
        f"Shapes from {where} ({annotations.reading})"
        f" match {len(usable):,} of {counted(len(targets.targets), 'photo')}, with {counted(drawn, 'shape')}."
    )
    for doubt in annotations.doubts:
        reporter.warn(doubt)
    if unmatched:
        reporter.warn(f"No photo for {counted(len(unmatched), 'name')}: {some_of(unmatched)}.")
    if flaws:
        reporter.warn(f"Left out, as they mark no area: {left_out}.")
    if resized:
        reporter.say(f"Scaled the shapes of {counted(len(resized), 'photo')} from another size: {some_of(resized)}.")
    for target, entry in usable.items():
        yield target, painted(_checked(where, entry, target)[0], target.size)


def _matched(where: Path, entries: list[Entry], targets: TargetNames) -> tuple[dict[Target, Entry], list[str]]:
    """Each target's entry, and the names that mean no target."""
    if not entries:
        raise InputError(f"{where} lists no photos.")
    meant, found = targets.meant(entry.name for entry in entries), dict[Target, Entry]()
    if not meant:
        raise targets.no_match(where, "name", entries[0].name)
    for entry in entries:
        if target := meant.get(entry.name):
            if target in found and found[target].tags and entry.tags:
                raise InputError(f"{where} draws on {target.path} in two places; keep only one of them.")
            if target not in found or entry.tags:
                found[target] = entry
    return found, list(dict.fromkeys(entry.name for entry in entries if entry.name not in meant))


def _checked(where: Path, entry: Entry, target: Target) -> tuple[list[Shape], list[str]]:
    """An entry's usable shapes, and the flaw of each other one."""
    with explained(f"Cannot use the entry for {entry.name!r} in {where}"):
        shapes = entry.shapes(target.size)
        for frame in {shape.frame for shape in shapes}:
            check_shape(f"In {where}, the frame of {entry.name!r}", frame, target.size)
        flaws = [flaw_of(shape, target.size) for shape in shapes]
    return [shape for shape, flaw in zip(shapes, flaws, strict=True) if not flaw], list(filter(None, flaws))
