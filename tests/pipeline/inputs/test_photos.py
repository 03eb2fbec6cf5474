import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from patchkin import InputError
from patchkin.errors import UnreadableError
from patchkin.pipeline.inputs.folders import find_photos
from patchkin.pipeline.inputs.photos import decode, from_array
from tests.helpers import difference, oriented, saved

UPRIGHT = np.zeros((20, 40, 3), np.uint8)
UPRIGHT[:10, :10], UPRIGHT[:10, 30:] = (255, 0, 0), (0, 0, 255)
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_photos_are_turned_upright(orientation, kind):
    photo = decode(oriented(STORED[orientation], orientation, kind))
    assert (photo.height, photo.width) == (20, 40)
    assert difference(photo.pixels, UPRIGHT) < 8


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "PNG"), ("P", "GIF"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGB", "BMP"), ("RGB", "PPM")],
)
def test_colour_modes_give_the_same_picture(mode, kind):
    assert difference(decode(saved(Image.fromarray(UPRIGHT).convert(mode), kind)).pixels, UPRIGHT) < 8


@pytest.mark.parametrize(("kind", "white"), [("PNG", 65535), ("TIFF", 65535), ("TIFF", 4095), ("PNG", 255)])
def test_deep_grey_is_scaled_not_clipped(kind, white):
    levels = np.array([[0, white // 5, white]], np.uint16)
    assert decode(saved(Image.fromarray(levels), kind)).pixels[0, :, 0].tolist() == [0, 51, 255]


def test_a_large_photo_is_decoded_small_and_keeps_its_size():
    photo = decode(oriented(np.zeros((3000, 4000, 3), np.uint8), 6))
    assert (photo.height, photo.width, photo.pixels.shape) == (4000, 3000, (960, 720, 3))


@pytest.mark.parametrize("side", [15_000, 60_000])
def test_a_photo_over_the_limit_is_refused_from_its_header(side):
    png = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(UnreadableError, match="limit of 200 megapixels"):
        decode(bytes(png))


def test_half_a_jpeg_is_refused():
    whole = saved(Image.fromarray(np.random.default_rng(0).integers(0, 256, (99, 99), np.uint8)), "JPEG")
    with pytest.raises(UnreadableError, match="truncated"):
        decode(whole[: len(whole) // 2])


@pytest.mark.parametrize("array", [UPRIGHT, UPRIGHT / 255, UPRIGHT.astype(np.uint16) * 257, UPRIGHT.astype(int)])
def test_arrays_of_any_depth_are_the_same_photo(array):
    assert (from_array(array).pixels == UPRIGHT).all()


def test_an_array_with_channels_first_is_refused():
    with pytest.raises(InputError, match=r"not \(3, 20, 40\)"):
        from_array(UPRIGHT.transpose(2, 0, 1))


def test_scanning_passes_over_hidden_files_our_own_output_and_loops(tmp_path):
    for name in ["a/1.JPG", "b.png", "._b.png", ".cache/c.jpg", "notes.txt", "out/masks/b.png", "out/mine.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "out/.patchkin").write_text("masks\n")
    (tmp_path / "a/up").symlink_to(tmp_path)
    listing = find_photos(tmp_path)
    assert listing.paths == ["a/1.JPG", "b.png", "out/mine.png"]
    assert listing.others == {".txt": 1}
