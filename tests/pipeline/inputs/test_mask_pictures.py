import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from patchkin import InputError
from patchkin.files import own
from patchkin.pipeline.exports.cvat import export_cvat
from patchkin.pipeline.inputs.drawings.reading import Target, drawing_of_array, read_drawings
from patchkin.pipeline.masks.pictures import mask_png
from tests.helpers import Recorder

MASK = np.array([[0, 1, 1, 2], [0, 0, 255, 2]], np.uint8)
READ = [[0, 1, 1, 2], [0, 0, -1, 2]]
NAMES = ["background", "cow", "grass"]
WHITE = np.array([[0, 255, 255, 0]] * 2, np.uint8)


@pytest.fixture
def folder(tmp_path):
    def folder(masks, classes=NAMES):
        for name, mask in masks.items():
            (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(mask).save(tmp_path / "set" / name)
        if classes:
            (tmp_path / "set/classes.txt").write_text("\n".join(classes))
        return tmp_path / "set"

    return folder


def read(where, photos=("a.jpg", "b.jpg"), classes=None, size=(2, 4), source=Path("/away")):
    read.recorder = Recorder()
    drawings = list(read_drawings(where, classes, [Target(p, source / p, size) for p in photos], read.recorder))
    assert not any(drawing.shapes or drawing.boxes for _, drawing in drawings)
    read.names = drawings[0][1].names
    return {target.path: drawing.pixels.tolist() for target, drawing in drawings}


@pytest.mark.parametrize("part", ["", "masks", "masks/a.png"])
def test_a_data_set_its_masks_or_one_of_them(folder, part):
    where = folder({"masks/a.png": MASK, "images/a.png": MASK + 7})
    assert read(where / part) == {"a.jpg": READ}
    assert read.names == NAMES
    assert "match 1 of 2 photos" in read.recorder.text


@pytest.mark.parametrize(
    ("name", "photo"),
    [
        ("one/cow/a.png", "one/cow/a.jpg"),
        ("cow/a.png", "one/cow/a.jpg"),
        ("B_mask.png", "two/dog/b.jpg"),
        ("two/c.png.png", "two/c.png"),
        ("c.jpg.png", "two/c.jpg"),
    ],
)
def test_masks_may_leave_out_their_photos_folders(folder, name, photo):
    photos = ["one/cow/a.jpg", "two/dog/a.jpg", "two/dog/b.jpg", "two/c.jpg", "two/c.png"]
    assert list(read(folder({name: MASK, "other/b.png": MASK}), photos)) == [photo]
    assert "No photo for 1 mask: other/b.png" in read.recorder.text


@pytest.mark.parametrize(
    ("masks", "classes", "cause"),
    [
        ({"a.png": MASK}, NAMES, r"'a' could mean x/a\.jpg, y/a\.jpg"),
        ({"b.png": MASK, "b_gt.png": MASK}, NAMES, "keep only one"),
        ({"z.png": MASK}, NAMES, r"'z\.png'.*'x/a\.jpg'"),
        ({"b.png": MASK}, None, "--classes"),
        ({"x/a.png": MASK, "b.png": MASK.T}, NAMES, "2 x 4, but its photo is 4 x 2"),
        ({"b.png": WHITE}, NAMES, "could be void or a class"),
        ({"b.tif": MASK.astype(np.float32) / 2}, NAMES, "fractions"),
    ],
)
def test_doubtful_masks_are_refused_before_the_first_is_used(folder, masks, classes, cause):
    targets = [Target(path, Path("/away", path), (2, 4)) for path in ("x/a.jpg", "y/a.jpg", "y/b.jpg")]
    with pytest.raises(InputError, match=cause):
        next(read_drawings(folder(masks, classes), None, targets, Recorder()))


def test_a_photo_is_not_taken_for_its_own_mask(folder):
    where = folder({"a.png": MASK + 7, "a_mask.png": MASK, "b.png": MASK + 7})
    assert read(where, ["a.png", "a_mask.png", "b.png"], source=where.resolve()) == {"a.png": READ}


def test_part_of_an_output_folder_keeps_its_place(folder):
    out = folder({"masks/day1/a.png": MASK})
    (out / "masks/day1/a.png").write_bytes(mask_png(MASK, len(NAMES)))
    own(out, ["masks", "classes.txt"])
    for part in ("", "masks/day1", "masks/day1/a.png"):
        assert read(out / part, ["a.jpg", "day1/a.jpg"]) == {"day1/a.jpg": READ}


def test_a_cvat_export_comes_back_exactly(tmp_path):
    mask, member = MASK % 255, SimpleNamespace(stem="день 1/a.v2")
    selection = SimpleNamespace(classes=dict(enumerate(NAMES)), each=lambda convert: [convert(member, mask, 0)])
    export_cvat(selection, tmp_path / "x.zip")
    zipfile.ZipFile(tmp_path / "x.zip").extractall(tmp_path / "unpacked")
    for where in ("x.zip", "unpacked", "unpacked/SegmentationClass"):
        assert read(tmp_path / where, ["день 1/a.v2.jpg"]) == {"день 1/a.v2.jpg": mask.tolist()}
        assert read.names == NAMES


def test_a_zipped_folder(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        for file in folder({"a.png": MASK}).iterdir():
            archive.write(file, f"drawn/{file.name}")
            archive.writestr(f"__MACOSX/drawn/._{file.name}", "")
    assert read(tmp_path / "x.zip") == {"a.jpg": READ}


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["background", "crack"], [0, 1, 1, 0]),
        (["background", "void"], [0, -1, -1, 0]),
        (["crack 255 255 255", "background 0 0 0"], [1, 0, 0, 1]),
    ],
)
def test_white_is_the_class_of_black_and_white_masks(folder, classes, expected):
    assert read(folder({"a.png": WHITE, "b.png": 0 * WHITE}, classes))["a.jpg"][0] == expected


@pytest.mark.parametrize("other", ["b.png", "unmatched.png"])
def test_white_stays_void_among_numbered_masks(folder, other):
    assert read(folder({"a.png": WHITE, other: WHITE // 255}, NAMES[:2]))["a.jpg"][0] == [0, -1, -1, 0]
    assert "read as void" in read.recorder.text


def test_white_in_patchkins_own_folder_could_mean_both(folder):
    out = folder({"masks/a.png": WHITE}, NAMES[:2])
    own(out, ["masks"])
    with pytest.raises(InputError, match="could be void or a class"):
        read(out)
    assert read(out, classes=out / "classes.txt")["a.jpg"][0] == [0, 1, 1, 0]


def test_another_size_is_resampled_and_that_is_said(folder):
    assert read(folder({"a.png": MASK}), size=(4, 8))["a.jpg"] == np.kron(READ, np.ones((2, 2))).tolist()
    assert "Resampled 1 mask" in read.recorder.text


def test_transparent_pixels_are_unmarked(folder):
    layer = np.array([[[0, 0, 128, 255], [0, 0, 128, 90], [5, 6, 7, 0], [0, 0, 0, 255]]] * 2, np.uint8)
    assert read(folder({"a.png": layer}, ["background 0 0 0", "cow 0 0 128"]))["a.jpg"][0] == [1, 1, -1, 0]


def test_arrays():
    assert drawing_of_array(MASK, NAMES, (2, 4)).pixels.tolist() == READ
    assert drawing_of_array([[True, False]], NAMES, (2, 4)).pixels.tolist() == [[1, 1, 0, 0]] * 2
    drawing = drawing_of_array([[0, 1, 2, 3.0, -7]], ["void", " cow", "Cow", "sky"], (1, 5))
    assert (drawing.names, drawing.pixels.tolist()) == (["cow", "sky"], [[-1, 0, 0, 1, -1]])


@pytest.mark.parametrize(
    ("mask", "names", "cause"),
    [
        (MASK, NAMES[:2], "value 2"),
        (MASK, "cow", "list of text"),
        (MASK.T, NAMES, "2 x 4, but"),
        (MASK / 2, NAMES, "whole numbers"),
        (np.zeros((2, 4, 3)), NAMES, r"not \(2, 4, 3\)"),
        ([[0, 1], [0]], NAMES, "equal length"),
        (WHITE, NAMES[:2], "could be void or 'cow'"),
    ],
)
def test_bad_arrays(mask, names, cause):
    with pytest.raises(InputError, match=cause):
        drawing_of_array(mask, names, (2, 4))
