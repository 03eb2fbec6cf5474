"""For trainers: `images/` and `masks/` with matching names, the masks as plain index PNGs."""

from pathlib import Path

from PIL import ExifTags, Image

from graphstore.errors import InputError
from graphstore.files import write_whole
from pipeline.arrays import Ints, Pixels
from pipeline.exports.selection import Selection
from pipeline.folders import digest_of
from pipeline.outputs import CLASSES, MASKS, open_output
from pipeline.photos import UnreadableError, decode, opened
from pipeline.pictures import KEPT_AS_EDITED, image_bytes, is_edited, mask_png
from pipeline.tags.vocabulary import VOID
from pipeline.trained import Member
from pipeline.workers import PhotoFile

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
    open_output(out, names, (IMAGES, MASKS, CLASSES))

    def write(member: Member, mask: Ints, confidence: Pixels) -> tuple[str, str | None]:
        if is_edited(mask_file := out / MASKS / f"{member.stem}.png"):
            return member.path, KEPT_AS_EDITED
        try:
            suffix, content = _upright_copy(member)
        except UnreadableError as error:
            return member.path, str(error)
        if unsure:
            mask[confidence < unsure * 255] = VOID
        write_whole(out / IMAGES / (member.stem + suffix), content, durable=False)
        write_whole(mask_file, mask_png(mask, len(names), palette=False), durable=False)
        return member.path, None

    skipped = {path: reason for path, reason in selection.each(write) if reason}
    selection.reporter.skipped(skipped)
    if len(skipped) == len(stems):
        raise InputError("Every photo was skipped, so nothing was exported.")


def _upright_copy(member: Member) -> tuple[str, bytes]:
    """The photo as an 8-bit JPEG or PNG that lines up with its mask whether or not a reader minds EXIF."""
    content = PhotoFile(member.location).read()
    if digest_of(content) != member.photo.digest:
        raise UnreadableError("it has changed since it was ingested")
    with opened(content) as image:
        lossless = image.format not in ("JPEG", "MPO", "HEIF", "AVIF")
        plain = image.format in ("JPEG", "PNG") and image.mode in ("RGB", "L")
        as_it_is = plain and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if not as_it_is:
        upright = Image.fromarray(decode(content, long_side=None).pixels)
        content = (
            image_bytes(upright, "PNG", compress_level=2) if lossless else image_bytes(upright, "JPEG", quality=95)
        )
    return ".png" if lossless else ".jpg", content
