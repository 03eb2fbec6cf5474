"""Drawings from mask pictures: a folder or zip of them, or one alone."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from patchkin.errors import InputError
from patchkin.files import owned_names
from patchkin.pipeline.inputs.annotations.naming import photo_names
from patchkin.pipeline.inputs.bundles import Bundle
from patchkin.pipeline.inputs.drawings.drawing import Drawing, check_shape, mask_drawing
from patchkin.pipeline.inputs.drawings.matching import Target, TargetNames
from patchkin.pipeline.inputs.folders import PHOTO_SUFFIXES, companions_among, stem_of, without_ending
from patchkin.pipeline.inputs.text import File, folded
from patchkin.pipeline.inputs.truth import Classes, read_truth, settle_white
from patchkin.pipeline.reporting import Reporter, counted, some_of

CLASS_FILES = ("labelmap.txt", "classes.txt")
_MASK_FOLDER = re.compile(r"(.*?/)??(SegmentationClass|masks)/")
_BESIDE_MASKS = re.compile(r"(.*/)?(images|overlays|set-aside|JPEGImages|SegmentationObject)/")


def mask_folder(bundle: Bundle) -> str:
    """The folder of masks within a data set, an export or an output folder, with its slash. Otherwise empty."""
    pictures = bundle.with_suffix(PHOTO_SUFFIXES)
    # Among other folders of pictures, `masks` may be just one more class of photo.
    found = {match[0] if (match := _MASK_FOLDER.match(name)) else "" for name in pictures if not _is_beside(name)}
    return found.pop() if len(found) == 1 else ""


def picture_drawings(
    bundle: Bundle, classes_file: Path | None, targets: TargetNames, reporter: Reporter
) -> Iterator[tuple[Target, Drawing]]:
    inner, output = mask_folder(bundle), _own_masks(bundle.where)
    members = {name: file for name, file in bundle.with_suffix(PHOTO_SUFFIXES).items() if name.startswith(inner)}
    if output:  # a part of patchkin's own masks, whose paths there say which photos they are for
        folder = bundle.where.resolve().parent if bundle.single else bundle.where.resolve()
        files = {(folder / name).relative_to(output).as_posix(): file for name, file in members.items()}
    else:
        files = {name.removeprefix(inner): file for name, file in members.items()}
    masks, unmatched = _matched(bundle, files, targets)

    source = classes_file or (output.parent / "classes.txt" if output else None)
    if not (names_file := source or bundle.nearest(CLASS_FILES, next(iter(members)), above=1)):
        raise InputError(f"Nothing names the values of the masks in {bundle.where}; give --classes FILE.")
    own = bool(output or (inner and "masks" in owned_names(bundle.where)))
    classes = settle_white(
        Classes.read(names_file),
        list(masks.values()),
        [files[name] for name in unmatched],
        reporter,
        written_as_void=own and not classes_file,
    )
    resized = []
    for target, file in masks.items():  # every mask is checked before the first is used
        height, width = read_truth(file, classes).shape
        check_shape(str(file), (height, width), target.size)
        resized += [target.path] * ((height, width) != target.size)

    reporter.say(
        f"Masks from {bundle.where / inner} (with classes from {names_file})"
        f" match {len(masks):,} of {counted(len(targets.targets), 'photo')}."
    )
    if unmatched:
        reporter.warn(f"No photo for {counted(len(unmatched), 'mask')}: {some_of(unmatched)}.")
    if resized:
        reporter.say(f"Resampled {counted(len(resized), 'mask')} to the size of the photo: {some_of(resized)}.")
    for target, file in masks.items():
        yield target, mask_drawing(read_truth(file, classes), classes, target.size)


def _is_beside(name: str) -> bool:
    """Whether a picture lies in one of the folders that come with a folder of masks, and not within that."""
    inner = _MASK_FOLDER.match(name)
    return bool(_BESIDE_MASKS.match(inner[0] if inner else name))


def _own_masks(where: Path) -> Path | None:
    """The `masks` folder that patchkin wrote, if `where` is it or lies in it."""
    where = where.resolve()
    folders = (folder for folder in (where, *where.parents) if folder.name == "masks")
    return next((folder for folder in folders if folder.name in owned_names(folder.parent)), None)


def _matched(bundle: Bundle, files: dict[str, File], targets: TargetNames) -> tuple[dict[Target, File], list[str]]:
    """Each target's mask, and the names of the masks that have no target."""
    locations = {target.location for target in targets.targets}
    places = {name: file.resolve() for name, file in files.items() if isinstance(file, Path)}
    # A mask that lies beside its photo may have been ingested too. Its ending tells it apart.
    names = [
        name for name in files if places.get(name) not in locations or without_ending(stem_of(name)) != stem_of(name)
    ]
    if not names:
        raise InputError(f"{bundle.where} holds the workspace's photos, and no masks or shapes.")

    ingested = {places.get(name) for name in names}
    paths = [target.path for target in targets.targets if target.location not in ingested]
    uses = Counter(folded(stem_of(path)) for path in paths)
    stems = [stem_of(path) if uses[folded(stem_of(path))] == 1 else path for path in paths]  # as in `run`'s output
    found = companions_among(names, paths, stems, "mask")

    # The rest have fewer or more folders than their photos. A photo may lie beside a mask that was just found.
    taken = {folded(without_ending(stem_of(name))) for name in found.values()}
    rest = [name for name in names if folded(without_ending(stem_of(name))) not in taken]
    spellings = [
        stem if stem in targets and places.get(name) not in locations else without_ending(stem)
        for name, stem in zip(rest, map(stem_of, rest), strict=True)
    ]
    if not found:
        spellings = photo_names(spellings, targets, zipped=bundle.zipped)
    meant, exact = targets.meant(spellings), set(found)
    for name, spelling in zip(rest, spellings, strict=True):
        target = meant.get(spelling)
        if target and target.path not in exact and found.setdefault(target.path, name) != name:
            raise InputError(f"The mask of {target.path} could be {found[target.path]} or {name}; keep only one.")
    if not found:
        raise targets.no_match(bundle.where, "mask", names[0])
    used = set(found.values())
    masks = {target: files[found[target.path]] for target in targets.targets if target.path in found}
    return masks, [name for name in rest if name not in used]
