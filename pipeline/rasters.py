"""Photos that Pillow would misread: those of more than 8 bits a sample, and TIFFs of any bands."""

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

if TYPE_CHECKING:
    from tifffile import TiffPage, TiffPageSeries

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MOST_BANDS_AS_COLUMNS = 15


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

    page: "TiffPage"
    picture: "TiffPage | TiffPageSeries"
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
