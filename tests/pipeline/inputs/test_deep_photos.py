"""Photos from microscopes, satellites and raw converters look as their 8-bit twins do."""

import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from patchkin.errors import UnreadableError
from patchkin.pipeline.inputs.photos import decode, from_array
from tests.helpers import iou, read_masks


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def by_opencv(suffix, values, *options):
    return cv2.imencode(suffix, values[..., ::-1] if values.ndim == 3 else values, options)[1].tobytes()


def deep(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def with_pixel(values, value):
    values = values.copy()
    values[7, 9] = value
    return values


def infrared(rgb):
    return np.dstack([rgb, rgb[..., 1] // 3])


RGB = {"photometric": "rgb"}
COLOUR = {
    **{
        f"PNG of {bits} bits": lambda rgb, bits=bits: by_opencv(".png", deep(rgb, bits)) for bits in (8, 10, 12, 14, 16)
    },
    **{f"TIFF of {bits} bits": lambda rgb, bits=bits: tiff(deep(rgb, bits), **RGB) for bits in (8, 10, 12, 16)},
    "PPM of 12 bits": lambda rgb: by_opencv(".ppm", deep(rgb, 12)),
    "JPEG 2000 of 12 bits": lambda rgb: by_opencv(".jp2", deep(rgb, 12), cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000),
    "planar": lambda rgb: tiff(deep(rgb, 16).transpose(2, 0, 1), **RGB, planarconfig="separate"),
    "big-endian LZW tiles": lambda rgb: tiff(deep(rgb, 12), **RGB, byteorder=">", compression="lzw", tile=(64, 64)),
    "on its side": lambda rgb: tiff(np.rot90(deep(rgb, 12)), **RGB, extratags=[(274, "H", 1, 6)]),
    "float": lambda rgb: tiff((rgb / 255).astype(np.float32), **RGB),
    "float to 255": lambda rgb: tiff(rgb.astype(np.float64), **RGB),
    "infrared as alpha": lambda rgb: tiff(infrared(rgb), **RGB, extrasamples=["unassalpha"]),
    "deep infrared as alpha": lambda rgb: tiff(deep(infrared(rgb), 12), **RGB, extrasamples=["assocalpha"]),
    "infrared in a PNG": lambda rgb: by_opencv(".png", infrared(rgb)[..., [3, 0, 1, 2]]),
    "five bands": lambda rgb: tiff(
        deep(np.dstack([rgb, rgb[..., :2]]), 12), photometric="minisblack", planarconfig="contig"
    ),
    "five bands, a page a row": lambda rgb: tiff(np.dstack([rgb, rgb[..., :2]])),
}
GREY = {
    "float, one pixel at 1.02": lambda grey: tiff(with_pixel((grey / 255).astype(np.float32), 1.02)),
    "float, one pixel of NaN": lambda grey: tiff(with_pixel((grey / 255).astype(np.float32), np.nan)),
    "narrow": lambda grey: by_opencv(".png", 30_000 + grey.astype(np.uint16)),
    "narrow and signed": lambda grey: tiff(grey.astype(np.int16) * 2 - 9_000),
    "hot pixel": lambda grey: tiff(with_pixel(deep(grey, 12), 65_535)),
    "narrow, with a dead pixel": lambda grey: tiff(with_pixel(5_000 + grey.astype(np.uint16), 0)),
    "white is zero": lambda grey: tiff(255 - grey, photometric="miniswhite"),
    "deep, white is zero": lambda grey: tiff(deep(255 - grey, 16), photometric="miniswhite"),
}


@pytest.fixture(scope="module")
def rgb(unseen):
    """A scene with the cat, and with both black and white in it."""
    pixels = np.array(Image.open(unseen / "photos/scene-01.jpg"))
    pixels[-8:, :8], pixels[-8:, -8:] = 0, 255
    return pixels


def wrong_pixels(content, twin):
    photo = decode(content)
    assert (photo.height, photo.width) == twin.shape[:2]
    return (np.abs(photo.pixels.astype(int) - np.atleast_3d(twin)).max(axis=2) > 1).sum()


@pytest.mark.parametrize("kind", COLOUR)
def test_colour(rgb, kind):
    assert wrong_pixels(COLOUR[kind](rgb), rgb) == 0


@pytest.mark.parametrize("kind", GREY)
def test_grey(rgb, kind):
    assert wrong_pixels(GREY[kind](rgb[..., 1]), rgb[..., 1]) <= 1


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("nodata", [-9999, -3.4028234663852886e38, 65535])
def test_nodata_does_not_set_the_scale_and_is_background_if_declared(rgb, nodata, declared):
    values = (rgb[..., 1] / 255).astype(np.float32)
    values[:40] = nodata
    photo = decode(tiff(values, extratags=[(42113, "s", 0, str(nodata))] * declared))
    assert (photo.pixels[40:, :, 0] == rgb[40:, :, 1]).all()
    if declared:
        assert np.asarray(photo.opaque)[:, 0].tolist() == [False] * 40 + [True] * 200


def test_a_tiffs_true_alpha_is_still_background(rgb):
    alpha = np.repeat([0, 65535], [40, 200]).astype(np.uint16)[:, None].repeat(320, axis=1)
    photo = decode(tiff(np.dstack([deep(rgb, 12), alpha]), **RGB, extrasamples=["unassalpha"]))
    assert (np.asarray(photo.opaque) == (alpha > 0)).all()
    assert (photo.pixels[40:] == rgb[40:]).all()


def test_a_series_that_brightens_past_one_depth_never_jumps(rgb):
    means = [from_array(np.rint(rgb * (top / 255)).astype(np.uint16)).pixels.mean() for top in range(1010, 1300, 2)]
    assert np.abs(np.diff(np.log(means))).max() < 0.03


def test_a_tiff_that_unpacks_to_too_much_is_refused_from_its_header():
    content = bytearray(tiff(np.zeros((8, 8, 9), np.float32), photometric="minisblack", planarconfig="contig"))
    with tifffile.TiffFile(buffer := io.BytesIO(content)) as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[name].overwrite(10_000)
    with pytest.raises(UnreadableError, match="limit of 2,500 MB"):
        decode(buffer.getvalue())


def test_they_get_their_twins_mask_and_are_exported_at_8_bits(project, rgb):
    for name, kind in {"a.png": "PNG of 10 bits", "b.tif": "planar", "c.tif": "five bands"}.items():
        (project.photos / name).write_bytes(COLOUR[kind](rgb))
    assert not project.run().skipped
    masks, twin = read_masks(project.out / "masks"), project.workspace.predict(rgb)
    assert min(iou(masks[f"{stem}.png"] == 2, twin == 2) for stem in "abc") > 0.99
    copies = project.workspace.export("png", project.folder / "export") / "images"
    assert all((np.asarray(Image.open(copies / f"{stem}.png")) == rgb).all() for stem in "abc")
