"""For trainers: `images/` and `masks/` with matching names, the masks as plain index PNGs."""

from pathlib import Path

from PIL import Image

from patchkin.errors import InputError, UnreadableError
from patchkin.files import digest_of
from patchkin.pipeline.exports.selection import Selection
from patchkin.pipeline.ingest.sources import Member
from patchkin.pipeline.inputs.folders import PhotoFile
from patchkin.pipeline.inputs.photos import decode, image_bytes, plain_format
from patchkin.pipeline.inputs.tags.vocabulary import VOID
from patchkin.pipeline.masks.outputs import CLASSES, EXPORT, KEPT_AS_EDITED, MASKS, check_clashes, open_output
from patchkin.pipeline.masks.own_files import Entry
from patchkin.pipeline.masks.pictures import mask_png
from patchkin.pipeline.maths.arrays import Ints, Pixels

IMAGES = "images"


def export_png(selection: Selection, out: Path, unsure: float | None) -> None:
    """Pixels whose confidence is below `unsure` get the value 255."""
    if unsure is not None and not 0 <= unsure <= 1:
        raise InputError(f"--unsure takes a confidence between 0 and 1, not {unsure}.")
    # Trainers take every file in these folders, so leftovers from another export would spoil this one.
    stems = {member.stem for member in selection.members}
    for file in (file for name in (IMAGES, MASKS) for file in (out / name).rglob("[!.]*.*") if file.is_file()):
        if file.relative_to(out).with_suffix("").as_posix().partition("/")[2] not in stems:
            raise InputError(f"{file} is not part of this export; give an empty folder as --out.")
    names = selection.trained.class_names

    def contents(member: Member, mask: Ints, confidence: Pixels) -> dict[str, bytes] | UnreadableError:
        try:
            suffix, copy = _upright_copy(member)
        except UnreadableError as error:
            return error
        if unsure:
            mask[confidence < unsure * 255] = VOID
        return {
            f"{IMAGES}/{member.stem}{suffix}": copy,
            f"{MASKS}/{member.stem}.png": mask_png(mask, len(names), palette=False),
        }

    skipped = {}
    with open_output(out, selection.trained.owner, names, (IMAGES, MASKS, CLASSES)) as files:
        check_clashes(files, (Entry(f"{MASKS}/{stem}.png", EXPORT) for stem in stems), lambda entry: entry.photo)
        for pair, member in zip(selection.each(contents), selection.members, strict=True):
            if isinstance(pair, UnreadableError):
                skipped[member.path] = str(pair)
            elif kept := [name for name, content in pair.items() if files.is_foreign(name, unless=content)]:
                skipped[member.path] = KEPT_AS_EDITED.format(kept[0])  # both, or they would no longer match
            else:
                for name, content in pair.items():
                    files.write(Entry(name, EXPORT, member.photo.digest), content)
    selection.reporter.skipped(skipped)
    if len(skipped) == len(stems):
        raise InputError("Every photo was skipped, so nothing was exported.")


def _upright_copy(member: Member) -> tuple[str, bytes]:
    """The photo as an 8-bit JPEG or PNG that lines up with its mask whether or not a reader minds EXIF."""
    content = PhotoFile(member.location).read()
    if digest_of(content) != member.photo.digest:
        raise UnreadableError("it has changed since it was ingested")
    kind, plain = plain_format(content)
    lossless = kind not in ("JPEG", "MPO", "HEIF", "AVIF")
    if not (plain and kind in ("JPEG", "PNG")):
        upright = Image.fromarray(decode(content, long_side=None).pixels)
        content = (
            image_bytes(upright, "PNG", compress_level=2) if lossless else image_bytes(upright, "JPEG", quality=95)
        )
    return ".png" if lossless else ".jpg", content
