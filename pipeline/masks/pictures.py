"""Masks and overlays as image files. A mask value's colour depends on the value alone, so it never changes."""

import colorsys
import re
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.JpegImagePlugin import JpegImageFile

from patchkin.errors import InputError, UnreadableError
from patchkin.pipeline.inputs.photos import image_bytes, opened
from patchkin.pipeline.inputs.tags.vocabulary import MAX_LABELS, VOID
from patchkin.pipeline.inputs.truth import IGNORED, Classes, read_truth
from patchkin.pipeline.maths.arrays import Ints, Pixels, pixel_counts

GOLDEN = (5**0.5 - 1) / 2
SHADES = ((0.80, 0.95), (0.85, 0.68), (0.48, 1.0), (1.0, 0.82), (0.55, 0.60))
"""Saturation and brightness. They change after every five hues, just where the hues come close again."""

OVERLAY_OPACITY = 0.5
LEGEND_ROW, LEGEND_FONT_SIZE, LEGEND_CHARACTERS = 22, 14, 40
# Pillow's own font has only basic Latin, so look first for one that the system usually has.
WIDE_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "arial.ttf")


@cache
def colours() -> Pixels:
    """(values, 3), all different. The background is black and the void is white."""
    chosen: dict[tuple[int, ...], None] = {(0, 0, 0): None}
    step = 0
    while len(chosen) < MAX_LABELS + 2:
        shade = colorsys.hsv_to_rgb(step * GOLDEN % 1, *SHADES[step // 5 % len(SHADES)])
        chosen[(255, 255, 255) if len(chosen) == VOID else tuple(round(255 * level) for level in shade)] = None
        step += 1
    return np.array(list(chosen), np.uint8)


def mask_png(mask: Ints, class_count: int, *, palette: bool = True) -> bytes:
    """8 bits a pixel, or 16-bit grey when there are more classes than a palette can hold."""
    values = np.ascontiguousarray(mask, np.uint8 if class_count <= VOID else np.uint16)
    image = Image.fromarray(values)
    if palette and class_count <= VOID:
        image.putpalette(colours()[:256].tobytes())  # all 256, or Pillow packs the values into fewer bits
    return image_bytes(image, "PNG", compress_type=zlib.Z_RLE)


def read_mask(path: Path, class_count: int, size: tuple[int, int]) -> Ints:
    """A mask's values, or -1 for void. An editor may have saved it in its colours, or with its palette reordered."""
    values = {value: IGNORED if value == VOID else value for value in (*range(class_count), VOID)}
    by_colour = {int.from_bytes(colours()[value].tobytes()): meaning for value, meaning in values.items()}
    if (mask := read_truth(path, Classes([], values, by_colour))).shape != size:
        raise InputError(f"{path} is {mask.shape[1]} x {mask.shape[0]}, but its photo is {size[1]} x {size[0]}.")
    return mask


def overlay_jpeg(pixels: Pixels, mask: Ints, names: Sequence[str]) -> bytes:
    """The photo tinted by a mask of its own size, above a legend."""
    areas = pixel_counts(mask)
    shown = [int(value) for value in np.argsort(-areas, kind="stable") if areas[value]]
    entries = [_legend_entry(value, names[value]) for value in shown if value]
    return image_bytes(_with_legend(tinted(pixels, mask), entries), "JPEG", quality=85)


def tinted(pixels: Pixels, mask: Ints) -> Pixels:
    """The photo in the colours of a mask of its own size, with white borders between them."""
    blend = cv2.addWeighted(pixels, 1 - OVERLAY_OPACITY, colours().take(mask, axis=0), OVERLAY_OPACITY, 0)
    picture = cv2.copyTo(blend, (mask > 0).view(np.uint8), pixels.copy())
    picture[cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0] = 255
    return picture


def certifies_itself(path: Path) -> bool:
    """Whether a file is an unedited mask or overlay of release 0.1.0, which noted inside each what it had written."""
    try:
        with opened(path) as image:
            if isinstance(image, JpegImageFile):  # an editor may keep the comment, but will hardly use our quality too
                return (
                    bool(re.fullmatch(b"[0-9a-f]{32}", image.info.get("comment", b"")))
                    and image.quantization[0][0] == 5
                )
            return image.info.get("patchkin checksum") == str(zlib.crc32(image.tobytes()))
    except UnreadableError:
        return False


def _with_legend(picture: Pixels, entries: Sequence[Image.Image]) -> Image.Image:
    height = picture.shape[0]
    width = max([picture.shape[1], *(entry.width for entry in entries)])
    places, x, y = [], 0, height
    for entry in entries:
        if x + entry.width > width:
            x, y = 0, y + LEGEND_ROW
        places.append((x, y))
        x += entry.width
    canvas = Image.new("RGB", (width, y + LEGEND_ROW), "white")
    canvas.paste(Image.fromarray(picture))
    for entry, place in zip(entries, places, strict=True):
        canvas.paste(entry, place)
    return canvas


@lru_cache(maxsize=1024)
def _legend_entry(value: int, name: str) -> Image.Image:
    text = name if len(name) <= LEGEND_CHARACTERS else name[: LEGEND_CHARACTERS - 3] + "..."
    entry = Image.new("RGB", (LEGEND_ROW + round(_font().getlength(text)) + 8, LEGEND_ROW), "white")
    draw = ImageDraw.Draw(entry)
    draw.rectangle((5, 5, LEGEND_ROW - 6, LEGEND_ROW - 6), fill=tuple(colours()[value].tolist()))
    draw.text((LEGEND_ROW, LEGEND_ROW // 2), text, fill="black", font=_font(), anchor="lm")
    return entry


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in WIDE_FONTS:
        try:
            return ImageFont.truetype(name, LEGEND_FONT_SIZE)
        except OSError:
            continue
    return ImageFont.load_default(LEGEND_FONT_SIZE)
