"""Photos that Pillow would misread: those of more than 8 bits a sample, and TIFFs of any bands.

They are brought to 8 bits in such a way that no single pixel decides how a photo looks.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags
from PIL.ImageFile import ImageFile

from patchkin.pipeline.maths.arrays import Bools, Pixels, blocks

if TYPE_CHECKING:
    from tifffile import TiffPage, TiffPageSeries

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MOST_BANDS_AS_COLUMNS = 15

INTEGER_WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
"""Sensors of 10 to 14 bits save into 16, where they would look black."""
OVERSHOOT = 1.25
"""Up to this many times one depth's white, the white moves to the next depth's by degrees, so no series flickers."""
NARROW, WIDE = 0.125, 0.25
"""Values that span less than the first share of their depth are stretched in full, and above the second not at all."""
FILLER_GAP = 10
"""A lowest or highest value that lies this many times the others' range away from them fills a gap in the data."""
SAMPLE_SIDE = 1024


@dataclass(frozen=True)
class Raster:
    colours: NDArray[Any]
    """(height, width, 1 or 3), as stored."""
    alpha: NDArray[Any] | None = None
    nodata: float | tuple[int, ...] | None = None
    """The value, in every band, of a pixel that is not part of the picture."""
    white_is_zero: bool = False
    orientation: int = 1
    shows_white: bool = True
    """Behind what is clear. Where data is missing, it stays black."""


@dataclass(frozen=True)
class Tiff:
    """A TIFF's first picture, with only its header read."""

    page: TiffPage
    picture: TiffPage | TiffPageSeries
    axes: str
    """Y, X and perhaps S, for the bands, in the order of the picture's shape."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.picture.shape[self.axes.index("X")], self.picture.shape[self.axes.index("Y")]

    def read(self) -> Raster:
        page, values = self.page, self.picture.asarray(maxworkers=1)
        values = np.atleast_3d(values.transpose([self.axes.index(axis) for axis in "YXS" if axis in self.axes]))
        count = 3 if values.shape[2] >= 3 else 1
        extra = page.extrasamples[0] if len(page.extrasamples) == values.shape[2] - count == 1 else 0
        nodata = page.tags.valueof("GDAL_NODATA")
        alpha = values[..., count] if extra and is_cut_out(values[..., count]) else None
        return Raster(
            values[..., :count],
            alpha,
            None if nodata is None else float(nodata.replace(",", ".")),
            page.photometric == 0,
            int(page.tags.valueof("Orientation", 1)),
            shows_white=alpha is not None,
        )


@contextmanager
def opened_tiff(content: bytes) -> Iterator[Tiff | None]:
    """None for another format, or for a TIFF that is Pillow's to read: palette, CMYK, Lab, or under 8 bits."""
    if not content.startswith(TIFF_SIGNATURES):
        yield None
        return
    from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

    with TiffFile(io.BytesIO(content)) as file:
        if not file.pages:
            raise ValueError("it is cut short, or has no picture")
        page = file.pages.first
        plain = page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        jpeg = (page.photometric, page.compression) == (PHOTOMETRIC.YCBCR, COMPRESSION.JPEG) and page.axes == "YXS"
        if not ((plain or jpeg) and isinstance(page.bitspersample, int) and page.bitspersample >= 8):
            yield None
        elif (
            page.is_shaped and page.axes == "YX" and page.shape[1] <= MOST_BANDS_AS_COLUMNS and file.series[0].ndim == 3
        ):
            yield Tiff(page, file.series[0], "YXS")  # tifffile saves an array of many bands with a page for each row
        else:
            yield Tiff(page, page, page.axes)


def is_deep(image: ImageFile) -> bool:
    """Whether an image that Pillow has opened, and not yet loaded, may have more than 8 bits a sample."""
    if image.mode not in ("RGB", "RGBA"):
        return image.mode.startswith(("I", "F"))
    match image.format, image.tile:
        case "PNG", [tile]:
            return str(tile.args).endswith(";16B")
        case "PPM", [tile]:
            return tile.args == ("RGB", 65535)  # any other maximum is the true one, and Pillow scales by it
    return image.format == "JPEG2000"


def read_deep(image: ImageFile, content: bytes) -> Raster:
    """Pillow keeps all the bits of grey, but only the highest 8 of each colour."""
    if image.mode.startswith(("I", "F")):
        values = np.atleast_3d(np.asarray(image))
    elif (values := cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        values = np.asarray(image)  # Pillow reads it after all, or says what is wrong with it
    else:
        values = values[..., [2, 1, 0, 3][: len(image.mode)]]
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    alpha = values[..., 3] if values.shape[2] == 4 else None
    return Raster(values[..., :3], alpha, image.info.get("transparency"), orientation=orientation)


def is_cut_out(band: NDArray[Any]) -> bool:
    """Whether a band is opaque in most places where it is not clear. Infrared, which tools often call alpha, is not."""
    return bool(0 < np.count_nonzero(band) <= 2 * np.count_nonzero(band == band.max()))


def eight_bit(values: NDArray[Any], valid: Bools | None = None) -> Pixels:
    """(height, width, bands) at 8 bits, with one scale for all bands. Pixels that are not `valid` become black."""
    if values.dtype == np.uint8:
        return values
    black, white = _black_and_white(*_extremes(values, valid), integers=values.dtype.kind in "iu")

    def scaled(some: NDArray[Any]) -> Pixels:
        levels = np.nan_to_num(some.astype(np.float64)).clip(black, white) - black
        return np.rint(levels * (255 / (white - black))).astype(np.uint8)

    table = scaled(np.arange(2**16)) if values.dtype == np.uint16 else None  # which is quicker
    result = np.empty(values.shape, np.uint8)
    for rows in blocks(len(values), max(1, 2**20 // values.shape[1])):
        result[rows] = scaled(values[rows]) if table is None else table.take(values[rows])
    if valid is not None:
        result[~valid] = 0
    return result


def _extremes(values: NDArray[Any], valid: Bools | None) -> tuple[float, float]:
    """The darkest and brightest values, leaving out hot and dead pixels and any filler."""
    step = -(-max(values.shape[:2]) // SAMPLE_SIDE)
    sample = np.nan_to_num(values[::step, ::step].astype(np.float64)).clip(-1e30, 1e30).astype(np.float32, order="C")
    levels = cv2.medianBlur(sample, 3).reshape(sample.shape)
    if valid is not None:
        inside = cv2.erode(valid[::step, ::step].astype(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        levels = levels[inside] if inside.any() else sample[valid[::step, ::step]]
    if not levels.size:
        return 0, 0
    low, high = float(levels.min()), float(levels.max())
    if (inner := levels[(levels > low) & (levels < high)]).size and (spread := float(np.ptp(inner))):
        low = float(inner.min()) if inner.min() - low > FILLER_GAP * spread else low
        high = float(inner.max()) if high - inner.max() > FILLER_GAP * spread else high
    return low, high


def _black_and_white(low: float, high: float, *, integers: bool) -> tuple[float, float]:
    whites = np.array(INTEGER_WHITES if integers else (1, *INTEGER_WHITES), float)
    steps = np.column_stack([whites[:-1], OVERSHOOT * whites[:-1]]).ravel()
    black = min(low, 0)
    white = max(high, float(np.interp(high, steps, np.column_stack([whites[:-1], whites[1:]]).ravel())))
    stretch = float(np.interp((high - low) / (white - black), [NARROW, WIDE], [1, 0])) if high > low else 0
    return black + stretch * (low - black), white + stretch * (high - white)
