import numpy as np
import pytest
from PIL import Image

from patchkin import InputError
from patchkin.pipeline.evaluate.scoring import summarise, tally
from patchkin.pipeline.inputs.folders import find_companions
from patchkin.pipeline.inputs.truth import Classes, read_truth

VALUES = np.array([[0, 1], [2, 255]], np.uint8)
COLOURS = np.array([[[0, 0, 0], [0, 0, 128]], [[0, 128, 0], [9, 9, 9]]], np.uint8)


@pytest.fixture
def read(tmp_path):
    def read(image, classes="background\ncow\ngrass\n"):
        (tmp_path / "classes.txt").write_text(classes)
        image.save(tmp_path / "mask.png")
        return read_truth(tmp_path / "mask.png", Classes.read(tmp_path / "classes.txt")).tolist()

    return read


def test_counts_are_summed_before_dividing_and_absent_classes_are_left_out():
    counts = tally(np.array([0, 0, 0, 1, -1]), np.array([0, 0, 2, 1, 1]), 3) + tally(np.array([1]), np.array([0]), 3)
    scores = summarise(counts, ["a", "b", "c"], photos=2)
    assert (scores.per_class, scores.miou, scores.pixel) == pytest.approx((100 * (2 / 3 + 1 / 2) / 2, 50, 60))
    absent = scores.classes[2]
    assert (absent.accuracy, absent.iou, absent.predicted_area) == (None, None, 20)


def test_indices_are_never_read_as_brightness(read):
    paletted = Image.fromarray(VALUES)
    paletted.putpalette(list(range(255, -1, -1)) * 3)
    grey, deep = Image.fromarray(VALUES), Image.fromarray(VALUES.astype(np.uint16))
    for image in (paletted, grey, deep, grey.convert("RGB")):
        assert read(image) == [[0, 1], [2, -1]]


@pytest.mark.parametrize(
    "classes",
    [
        "background 0 0 0\ncow 0 0 128\ngrass, 0,128,0\nvoid 9 9 9",
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncow:0,0,128::\ngrass:0,128,0::\nvoid:9,9,9::\n",
    ],
)
def test_colours_are_matched_exactly(read, classes):
    with_palette = Image.fromarray(np.uint8([[3, 2], [1, 0]]))
    with_palette.putpalette(COLOURS.reshape(4, 3)[::-1].tobytes())
    for image in (Image.fromarray(COLOURS), with_palette):
        assert read(image, classes) == [[0, 1], [2, -1]]


def test_unknown_values_and_colours_are_refused_by_file_and_value(read):
    with pytest.raises(InputError, match=r"mask\.png has the value 2"):
        read(Image.fromarray(VALUES), "background\ncow\n")
    with pytest.raises(InputError, match=r"mask\.png has the colour 0 128 0"):
        read(Image.fromarray(COLOURS), "background 0 0 0\ncow 0 0 128\n")
    with pytest.raises(InputError, match="must give each class's colour"):
        read(Image.fromarray(COLOURS))


def test_masks_are_found_under_the_names_that_data_sets_use(tmp_path):
    for name in ("1_1_s_GT.bmp", "1_1_s.bmp", "b.png"):
        (tmp_path / name).touch()
    found = find_companions(tmp_path, ["1_1_s.bmp", "b.jpg", "c.jpg"], ["1_1_s", "b", "c"], "mask")
    assert {photo: mask.name for photo, mask in found.items()} == {"1_1_s.bmp": "1_1_s_GT.bmp", "b.jpg": "b.png"}
