"""The one loader for photos: any ordinary format in, upright 8-bit RGB out."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from patchkin.errors import InputError, UnreadableError, first_line
from patchkin.pipeline.inputs.rasters import Raster, Tiff, eight_bit, is_cut_out, is_deep, opened_tiff, read_deep
from patchkin.pipeline.maths.arrays import Pixels, shrunk

MAX_MEGAPIXELS = 200
MAX_UNPACKED_MEGABYTES = 2_500
"""For a TIFF, which may have any number of bands."""
DECODED_SIDE = 960
"""Photos are decoded no larger than this. A 12-megapixel JPEG then needs only a sixteenth of its pixels."""

# Listed, so that a misnamed file never reaches a decoder that starts another program, as PostScript's does.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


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
def opened(source: Path | bytes) -> Iterator[ImageFile]:
    """An image with only its header read. Whatever goes wrong inside the block becomes an UnreadableError."""
    with _explained(), source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        image = _identified(file)
        _check_size(image.size)
        yield image


def stored_size(content: bytes) -> tuple[int, int]:
    """A photo's width and height before it is turned upright, from its header alone."""
    with _header(content) as image:
        return image.size


def decode(source: Path | bytes, long_side: int | None = DECODED_SIDE) -> Photo:
    """Read a photo, or the first frame of one with several. `long_side=None` keeps its full size."""
    content = source.read_bytes() if isinstance(source, Path) else source
    with _header(content) as header:
        width, height = header.size
        image: Image.Image
        if isinstance(header, Tiff) or is_deep(header):
            raster = header.read() if isinstance(header, Tiff) else read_deep(header, content)
            image, orientation, blend = _developed(raster), raster.orientation, raster.shows_white
        else:
            if long_side and (scale := long_side / max(width, height)) < 1:
                header.draft(None, (max(1, int(width * scale)), max(1, int(height * scale))))
            header.load()
            image, orientation, blend = header, header.getexif().get(ExifTags.Base.Orientation, 1), True
        if orientation in (5, 6, 7, 8):
            width, height = height, width
        upright = image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image
        return _flattened(upright, height, width, long_side, blend=blend)


def plain_format(content: bytes) -> tuple[str | None, bool]:
    """A photo's format, and whether any reader would see it as `decode` does: 8-bit, opaque and upright."""
    with _header(content) as image:
        if isinstance(image, Tiff):
            return "TIFF", False
        plain = image.mode in ("RGB", "L") and not is_deep(image)
        return image.format, plain and image.getexif().get(ExifTags.Base.Orientation, 1) == 1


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
    bands = np.atleast_3d(array)
    raster = Raster(bands[..., :3], bands[..., 3] if bands.shape[2] == 4 else None)
    return _flattened(_developed(raster), height, width, DECODED_SIDE, blend=raster.shows_white)


def image_bytes(image: Image.Image, kind: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@contextmanager
def _header(content: bytes) -> Iterator[Tiff | ImageFile]:
    with _explained(), opened_tiff(content) as tiff:
        if tiff is None:
            with opened(content) as image:
                yield image
            return
        _check_size(tiff.size)
        if tiff.picture.nbytes > MAX_UNPACKED_MEGABYTES * 10**6:
            raise UnreadableError(f"it unpacks to more than the limit of {MAX_UNPACKED_MEGABYTES:,} MB")
        yield tiff


def _identified(file: IO[bytes]) -> ImageFile:
    """As Image.open, but for its limit on size, which is below ours and belongs to the whole process."""
    prefix = file.read(16)
    Image.preinit()
    for name in FORMATS:
        if name not in Image.OPEN:
            Image.init()
        factory, accept = Image.OPEN[name]
        if accept and accept(prefix) is True:
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how a plug-in declines a file
                return factory(file, "")
    if prefix[4:8] == b"ftyp":
        from pi_heif import HeifImageFile

        file.seek(0)
        return HeifImageFile(file)
    raise UnreadableError("it is not an image in a known format")


def _check_size(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_MEGAPIXELS * 10**6:
        raise UnreadableError(f"it is larger than the limit of {MAX_MEGAPIXELS} megapixels")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # decoders report damage with many kinds of error
        raise UnreadableError(f"it cannot be decoded: {first_line(error)}") from error


def _developed(raster: Raster) -> Image.Image:
    """At 8 bits, and clear wherever there is no data."""
    colours, valid = raster.colours, np.ones(raster.colours.shape[:2], bool)
    if colours.dtype.kind == "f":
        valid = np.isfinite(colours).all(axis=2)
    if raster.nodata is not None:
        with np.errstate(over="ignore"):  # a declared value may lie just outside the type's range
            valid = valid & (colours != raster.nodata).any(axis=2)
    if raster.alpha is not None and is_cut_out(raster.alpha):
        valid = valid & (raster.alpha != 0)
    pixels = eight_bit(colours, None if valid.all() else valid)
    pixels = 255 - pixels if raster.white_is_zero else pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    if raster.alpha is not None or not valid.all():
        alpha = 255 if raster.alpha is None else np.ceil(raster.alpha.clip(0) / (float(raster.alpha.max()) or 1) * 255)
        image.putalpha(Image.fromarray(valid * np.asarray(alpha, np.uint8)))
    return image


def _flattened(image: Image.Image, height: int, width: int, long_side: int | None, *, blend: bool) -> Photo:
    """With `blend`, what is clear shows white behind it."""
    opaque = None
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        alpha = layer.getchannel("A")
        counts = alpha.histogram()
        if counts[0]:
            opaque = alpha.point(lambda level: 255 * (level > 0), "1")
        # A band that is seldom clear and seldom opaque may be infrared, which would fade the picture into noise.
        if blend and 2 * (counts[0] + counts[255]) >= sum(counts):
            image = Image.new("RGB", layer.size, "white")
            image.paste(layer, mask=alpha)
        else:
            image = layer
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if long_side and (factor := max(image.size) // (2 * long_side)) > 1:
        image = image.reduce(factor)  # before NumPy makes its copy
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return Photo(shrunk(pixels, long_side) if long_side else pixels, height, width, opaque)
