"""The one loader for photos: any ordinary format in, upright 8-bit RGB out."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from graphstore.errors import InputError, first_line
from pipeline.arrays import Pixels, shrunk

MAX_MEGAPIXELS = 200
DECODED_SIDE = 960
"""Photos are decoded no larger than this. A 12-megapixel JPEG then needs only a sixteenth of its pixels."""

# Listed, so that a misnamed file never reaches a decoder that starts another program, as PostScript's does.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "HEIF", "AVIF", "JPEG2000")
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow's own limit is below ours, which `opened` enforces.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableError(InputError):
    """One file cannot be decoded. The message gives the reason, without the file's name."""


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    """Upright RGB, (height, width, 3), possibly smaller than the photo."""
    height: int
    width: int
    """The photo's full upright size."""
    opaque: Image.Image | None = None
    """One bit a pixel at full size, off where the photo is fully transparent."""


@contextmanager
def opened(source: Path | bytes) -> Iterator[Image.Image]:
    """An image with only its header read. Whatever goes wrong inside the block becomes an UnreadableError."""
    too_large = UnreadableError(f"it is larger than the limit of {MAX_MEGAPIXELS} megapixels")
    try:
        with Image.open(source if isinstance(source, Path) else io.BytesIO(source), formats=FORMATS) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise too_large
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnreadableError("it is not an image in a known format") from None
    except Exception as error:  # decoders report damage with many kinds of error
        raise UnreadableError(f"it cannot be decoded: {first_line(error)}") from error


def decode(source: Path | bytes, long_side: int | None = DECODED_SIDE) -> Photo:
    """Read a photo, or the first frame of one with several. `long_side=None` keeps its full size."""
    with opened(source) as image:
        width, height = image.size
        if long_side and (scale := long_side / max(width, height)) < 1:
            image.draft(None, (max(1, int(width * scale)), max(1, int(height * scale))))
        image.load()
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if orientation in (5, 6, 7, 8):
            width, height = height, width
        return _flattened(
            image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image, height, width, long_side
        )


def from_array(array: NDArray[Any]) -> Photo:
    """A photo from grey (height, width), or RGB or RGBA (height, width, channels) values."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or not array.size:
        raise InputError(f"A photo has the shape (height, width) or (height, width, 3 or 4), not {array.shape}.")
    if array.dtype.kind not in "buif":
        raise InputError(f"A photo holds numbers, not {array.dtype}.")
    height, width = array.shape[:2]
    if height * width > MAX_MEGAPIXELS * 10**6:
        raise InputError(f"The array is larger than the limit of {MAX_MEGAPIXELS} megapixels.")
    return _flattened(Image.fromarray(_eight_bit(array)), height, width, DECODED_SIDE)


def _flattened(image: Image.Image, height: int, width: int, long_side: int | None) -> Photo:
    opaque = None
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if "transparency" in image.info:
            opaque = Image.fromarray(values != image.info["transparency"])
        image = Image.fromarray(_eight_bit(values))
    elif image.has_transparency_data:
        layer = image.convert("RGBA")
        alpha = layer.getchannel("A")
        if alpha.getextrema()[0] == 0:
            opaque = alpha.point(lambda level: 255 * (level > 0), "1")
        image = Image.new("RGB", layer.size, "white")
        image.paste(layer, mask=alpha)
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if long_side and (factor := max(image.size) // (2 * long_side)) > 1:
        image = image.reduce(factor)  # before NumPy makes its copy
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return Photo(shrunk(pixels, long_side) if long_side else pixels, height, width, opaque)


def _eight_bit(values: NDArray[Any]) -> Pixels:
    if values.dtype == np.uint8:
        return values
    levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    black, top = min(0.0, float(levels.min())), float(levels.max())
    # Sensors of 10 or 12 bits save into 16, where they would look black.
    whites = (1, 255, 1023, 4095, 65535) if values.dtype.kind in "bf" else (255, 1023, 4095, 65535)
    white = next((white for white in whites if top <= white), top)
    levels -= black
    levels *= 255 / (white - black)
    return np.rint(levels, out=levels).astype(np.uint8)
