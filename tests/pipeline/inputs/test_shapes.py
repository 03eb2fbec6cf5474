"""Each format of shapes, for `teach` and as tags. Expected pixels come from geometry, never from a rasteriser."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as rle

from patchkin import InputError
from patchkin.pipeline.exports.coco import annotations
from patchkin.pipeline.inputs.drawings.reading import Target, read_drawings
from patchkin.pipeline.inputs.folders import Listing
from patchkin.pipeline.inputs.tags.reading import read_tags
from tests.helpers import Recorder

SIZE = HEIGHT, WIDTH = 20, 40
Y, X = np.mgrid[:HEIGHT, :WIDTH] + 0.5
PHOTOS = ["a.jpg", "b.jpg", "my cow.jpg"]
COW = (0.1, 0.25, 0.5, 0.75)
"""The box from (4, 5) to (20, 15)."""


@pytest.fixture
def write(tmp_path):
    def write(files, zipped=False):
        texts = {name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()}
        if zipped:
            with zipfile.ZipFile(tmp_path / "in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                for name, text in texts.items():
                    archive.writestr(name, text)
            return tmp_path / "in.zip"
        for name, text in texts.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_text(text, encoding="utf-8")
        return tmp_path / "in" / next(iter(files)) if len(files) == 1 else tmp_path / "in"

    return write


def read(where, photos=PHOTOS, classes=None):
    """`photos` are paths in one source, or locations by shown path."""
    places = photos if isinstance(photos, dict) else {path: f"/away/photos/{path}" for path in photos}
    read.recorder = Recorder()
    targets = [Target(path, Path(location), SIZE) for path, location in places.items()]
    return {target.path: drawing for target, drawing in read_drawings(where, classes, targets, read.recorder)}


def tags(where, photos=PHOTOS):
    return read_tags(where, Listing(Path("/away/photos"), photos), {}, Recorder()).by_path


def area(drawing, name):
    return drawing.pixels == drawing.names.index(name)


def inside(left, top, right, bottom):
    return (left < X) & (right > X) & (top < Y) & (bottom > Y)


def coco(*found, name="a.jpg", size=SIZE):
    return {
        "images": [{"id": 7, "file_name": name, "height": size[0], "width": size[1]}],
        "categories": [{"id": at, "name": name} for at, name in enumerate(["cow", " leaf", "rust", "void"], 1)],
        "annotations": [{"image_id": 7, "category_id": 1, **annotation} for annotation in found],
    }


def cvat(items):
    return f'<annotations><image name="a.jpg" width="40" height="20">{items}</image></annotations>'


def result(**value):
    return {"original_width": WIDTH, "original_height": HEIGHT, "value": value}


def task(*results, image="/data/upload/3/0f3a2b1c-a.jpg", **annotation):
    return {"data": {"image": image}, "annotations": [{"result": results, **annotation}]}


def voc(box=(5, 6, 20, 15)):
    sides = "".join(f"<{side}>{at}</{side}>" for side, at in zip(["xmin", "ymin", "xmax", "ymax"], box, strict=True))
    part = f"<part><name>head</name><bndbox>{sides}</bndbox></part>"
    return f"<annotation><object>{part}<name>cow</name><bndbox>{sides}</bndbox></object></annotation>"


RECTANGLE = {"x": 10, "y": 25, "width": 40, "height": 50, "rectanglelabels": ["cow"]}
LINE = "1 0.3 0.5 0.4 0.5\n"


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        {"x.json": coco({"bbox": [4, 5, 16, 10], "segmentation": []})},
        {"x.json": coco({"bbox": [4, 5, 16, 10], "segmentation": [[4, 5, 20, 5, 20, 15, 4, 15, 4, 5]]})},
        {"x.json": coco({"bbox": [8, 10, 32, 20]}, size=(40, 80))},
        {"result.json": coco({"bbox": [4, 5, 16, 10]}, name="images/0f3a2b1c-a.jpg"), "notes.json": {}},
        {"Annotations/a.xml": voc()},
        {"annotations.xml": cvat('<box label="cow" xtl="4" ytl="5" xbr="20" ybr="15"/>')},
        {"x.json": [task(result(**RECTANGLE))]},
        {"x.json": [task(result(**RECTANGLE), image="/data/local-files/?d=some%20set/a.jpg")]},
        {"x.json": [{"image": "/data/upload/3/0f3a2b1c-a.jpg", "annotation_id": 1, "label": [RECTANGLE]}]},
        {"labels/train/a.txt": LINE, "data.yaml": "names:\n  0: no\n  1: cow", "train.txt": "images/train/a.jpg"},
        {"obj_train_data/a.txt": LINE, "obj.names": "x\ncow"},
        {"labels/0f3a2b1c-a.txt": LINE, "notes.json": {"categories": [{"id": 1, "name": "cow"}]}},
        {"a.txt": "1 0.3 0.5 0.4 0.5 0.1 0.1 0.2 0.2", "data.yaml": "kpt_shape: [2, 2]\nnames: [dog, cow]"},
    ],
)
def test_every_format_gives_the_same_box_and_tag(write, files, zipped):
    where = write(files, zipped)
    ((path, drawing),) = read(where).items()
    assert (path, drawing.names, drawing.pixels, drawing.shapes) == ("a.jpg", ["cow"], None, True)
    assert drawing.boxes == [("cow", pytest.approx(COW))]
    assert "match 1 of 3 photos" in read.recorder.text
    assert tags(where) == {"a.jpg": ("cow",)}


@pytest.mark.parametrize(
    "files",
    [
        {"x.json": coco({"segmentation": [[4, 5, 20, 5, 20, 10, 10, 10, 10, 15, 4, 15]], "bbox": [4, 5, 16, 10]})},
        {"x.xml": cvat('<polygon label="cow" points="4,5;20,5;20,10;10,10;10,15;4,15"/>')},
        {"a.txt": "0 .1 .25 .5 .25 .5 .5 .25 .5 .25 .75 .1 .75", "classes.txt": "cow"},
        {"x.json": [task(result(labels=["cow"], points=[[10, 25], [50, 25], [50, 50], [25, 50], [25, 75], [10, 75]]))]},
    ],
)
def test_every_format_gives_the_same_polygon(write, files):
    assert (area(read(write(files))["a.jpg"], "cow") == inside(4, 5, 20, 10) | inside(4, 5, 10, 15)).all()


def test_a_coco_export_comes_back_exactly(write):
    mask = np.random.default_rng(0).integers(0, 4, SIZE, np.uint8)
    mask[:, 10:30] = 2  # long runs, and so negative differences and several characters a count
    drawing = read(write({"x.json": coco(*annotations(mask))}))["a.jpg"]
    assert drawing.names == ["cow", "leaf", "rust"]
    assert (drawing.pixels + 1 == mask).all()


def test_plain_runs_go_down_the_columns_and_a_crowd_has_its_label(write):
    crowd = {"segmentation": {"size": SIZE, "counts": [25, 10, 765]}, "iscrowd": 1}
    assert (area(read(write({"x.json": coco(crowd)}))["a.jpg"], "cow") == inside(1, 5, 2, 15)).all()


def test_runs_of_another_size_are_scaled(write):
    code = rle.encode(np.asfortranarray(inside(4, 6, 20, 14)[::2, ::2], np.uint8))
    small = {"segmentation": {"size": code["size"], "counts": code["counts"].decode()}}
    assert (area(read(write({"x.json": coco(small)}))["a.jpg"], "cow") == inside(4, 6, 20, 14)).all()
    assert "Scaled" in read.recorder.text


def test_the_smaller_shape_lies_on_top_and_void_is_kept_apart(write):
    rust, leaf = [[4, 4, 8, 4, 8, 8, 4, 8]], [[-5, -5, 30, -5, 30, 25, -5, 25]]
    shapes = [{"category_id": 3, "segmentation": rust}, {"category_id": 2, "segmentation": leaf}]
    where = write({"x.json": coco(*shapes, {"category_id": 4, "bbox": [28, 0, 4, 2]}, {"bbox": [30, -5, 20, 10]})})
    drawing = read(where)["a.jpg"]
    assert (area(drawing, "rust") == inside(4, 4, 8, 8)).all()
    assert (drawing.void == inside(28, 0, 32, 2)).all()
    assert ((drawing.pixels == -1) == (X > 30) | drawing.void).all()
    assert drawing.boxes == [("cow", (0.75, 0, 1, 0.25))]
    assert tags(where) == {"a.jpg": ("cow", "leaf", "rust")}


def test_cvat_masks_lines_and_z_order(write):
    where = write(
        {
            "x.xml": cvat(
                '<polygon label="over" z_order="2" points="0,0;9,0;9,9;0,9"/><tag label="rainy"/>'
                '<polygon label="under" z_order="1" points="1,1;3,1;3,3"/><points label="eye" points="1,1"/>'
                '<mask label="cow" rle="1, 3, 2" left="30" top="2" width="3" height="2"/>'
                '<polyline label="crack" points="10.5,15.5;30.5,15.5"/>'
            )
        }
    )
    drawing = read(where)["a.jpg"]
    assert (area(drawing, "over") == inside(0, 0, 9, 9)).all()
    assert np.argwhere(area(drawing, "cow")).tolist() == [[2, 31], [2, 32], [3, 30]]
    assert (area(drawing, "crack") == inside(10, 15, 31, 16)).all()
    assert "points (1)" in read.recorder.text
    assert tags(where) == {"a.jpg": ("cow", "crack", "eye", "over", "rainy", "under")}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (cvat('<box label="cow" xtl="14" ytl="8" xbr="26" ybr="12" rotation="90"/>'), (18, 4, 22, 16)),
        (coco({"bbox": [14, 8, 12, 4], "attributes": {"rotation": 90}}), (18, 4, 22, 16)),
        ([task(result(x=50, y=20, width=30, height=20, rotation=90, rectanglelabels=["cow"]))], (16, 4, 20, 16)),
    ],
)
def test_boxes_turn_clockwise_about_each_tools_own_pivot(write, content, expected):
    drawing = read(write({"x.xml" if isinstance(content, str) else "x.json": content}))["a.jpg"]
    assert (area(drawing, "cow") == inside(*expected)).all()


@pytest.mark.parametrize(
    "files",
    [
        {"x.xml": cvat('<ellipse label="cow" cx="20" cy="10" rx="10" ry="4" rotation="45"/>')},
        {"x.json": [task(result(x=50, y=50, radiusX=25, radiusY=20, rotation=45, ellipselabels=["cow"]))]},
    ],
)
def test_ellipses(write, files):
    radius = np.hypot((X - 20 + Y - 10) / 2**0.5 / 10, (X - 20 - (Y - 10)) / 2**0.5 / 4)
    assert (area(read(write(files))["a.jpg"], "cow") == (radius < 1))[abs(radius - 1) > 0.05].all()


def test_a_brush_with_repeated_and_listed_values(write):
    header = f"{4 * HEIGHT * WIDTH:032b}00111" + "0010" + "0011" + "0111" + "1111"
    listed = "".join(f"{value:08b}" for value in [9, 255, 9, 9, 9, 20, 9, 9])  # from the blue of pixel 41 on
    blocks = f"110{165:08b}{0:08b}" + f"000{7:03b}{listed}" + f"101{9:04b}{255:08b}" + f"111{3015:016b}{0:08b}"
    bits = header + blocks
    code = [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]
    where = write({"x.json": [task(result(format="rle", rle=code, brushlabels=["cow"]))]})
    assert np.argwhere(area(read(where)["a.jpg"], "cow")).tolist() == [[1, 1], [1, 3], [1, 4], [1, 5]]
    assert tags(where) == {"a.jpg": ("cow",)}


def test_only_a_tasks_latest_submitted_annotation_counts(write):
    dog = result(**RECTANGLE | {"rectanglelabels": ["dog"]})
    twice = task(result(**RECTANGLE), result(choices=["wet", "dark"]), updated_at="2026-02")
    twice["annotations"].append({"result": [dog], "updated_at": "2026-01"})
    skipped = task(dog, image="b.jpg", was_cancelled=True) | {"predictions": [{"result": [dog]}]}
    where = write({"x.json": [twice, skipped, task(image="/data/upload/3/12345678-my_cow.jpg")]})
    drawings = read(where)
    assert {path: drawing.names for path, drawing in drawings.items()} == {"a.jpg": ["cow"], "my cow.jpg": []}
    assert (drawings["my cow.jpg"].pixels, drawings["my cow.jpg"].boxes) == (None, [])
    assert tags(where) == {"a.jpg": ("cow", "dark", "wet"), "my cow.jpg": ()}


def test_json_min_has_one_choice_as_text_and_several_as_a_list(write):
    records = [{"image": "a.jpg", "label": "cow"}, {"image": "b.jpg", "label": {"choices": ["cow", "sky"]}}]
    where = write({"x.json": [{"annotation_id": 1, "site": "north", **record} for record in records]})
    assert tags(where) == {"a.jpg": ("cow",), "b.jpg": ("cow", "sky")}


def test_yolo_splits_go_to_their_own_photos(write):
    where = write({"labels/train/1.txt": LINE, "labels/train/2.txt": LINE, "labels/val/1.txt": "", "obj.names": "a\nb"})
    drawings = read(where, {name: f"/away/images/val/{name}" for name in ("1.jpg", "2.jpg")})
    assert {path: drawing.names for path, drawing in drawings.items()} == {"1.jpg": []}
    assert "No photo for 2 names" in read.recorder.text
    with pytest.raises(InputError, match="could each be for '1'"):
        read(where, ["1.jpg"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("images-2/a.jpg", "images-2/a.jpg"),
        ("/y/images/a.jpg", "images-2/a.jpg"),
        ("B.JPG", "images-2/day1/b.jpg"),
        ("C:\\camera\\day1\\b.jpg", "images-2/day1/b.jpg"),
    ],
)
def test_names_among_several_sources(write, name, expected):
    photos = {"images/a.jpg": "/x/images/a.jpg"} | {f"images-2/{p}": f"/y/images/{p}" for p in ("a.jpg", "day1/b.jpg")}
    assert list(read(write({"x.json": coco(name=name)}), photos)) == [expected]
    with pytest.raises(InputError, match=r"could mean images-2/a\.jpg, images/a\.jpg"):
        read(write({"x.json": coco()}), photos)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.json": coco(name="z.jpg")}, r"'z\.jpg'.*'a\.jpg'"),
        ({"x.json": coco(name="20240101-a.jpg")}, "No name"),
        ({"x.json": coco({"bbox": [1, 1, 2, 2]}, size=(40, 20))}, "20 x 40, but its photo is 40 x 20.*upright"),
        ({"x.json": coco({"bbox": [1, 1, 2, 2]}, size=(10**6, 2 * 10**6))}, "limit of 200 megapixels"),
        ({"x.json": coco({"bbox": [1, float("nan"), 2, 2]})}, "nan where a number"),
        ({"x.json": coco({"bbox": [9, 9, -2, 2]})}, "negative"),
        ({"x.json": coco({"segmentation": [[0, 0, 1e12, 0, 5, 5]]})}, "far outside"),
        ({"x.json": coco({"segmentation": [[0, 0, 1, 0, 5]]})}, "x and y"),
        ({"x.json": coco({"segmentation": {"size": SIZE, "counts": [5, 5]}})}, "RLE is damaged"),
        ({"x.json": coco({"segmentation": {"size": SIZE, "counts": "0o"}})}, "RLE is damaged"),
        ({"x.json": coco({"segmentation": "cow"})}, "neither a list"),
        ({"x.json": coco({})}, "tags but no shapes"),
        ({"x.json": coco({"bbox": [1, 1, 2, 2]}), "y.json": coco({"bbox": [1, 1, 3, 3]})}, "two places"),
        ({"x.json": [task(result(rle=[0, 0, 12, 128, 57, 27, 255], brushlabels=["cow"]))]}, "RLE is damaged"),
        ({"x.json": [task(result(x=1, y=1, width=1, keypointlabels=["eye"]))]}, "marks an area"),
        ({"x.json": [task(was_cancelled=True)]}, "no submitted annotations"),
        ({"x.json": [task(), task(image="/data/upload/3/11111111-a.jpg")]}, "could each mean"),
        ({"x.json": {"a.jpg": ["cow"]}}, "neither mask pictures nor shapes"),
        ({"x.xml": "<annotations><track/></annotations>"}, "video"),
        ({"x.xml": cvat('<box label="cow" xtl="4"/>')}, "lacks the field or id 'ytl'"),
        ({"a.xml": voc((5, 6, "", 15))}, "where a number"),
        ({"a.txt": LINE}, r"no classes\.txt"),
        ({"a.txt": LINE, "classes.txt": "cow"}, "class 1, which"),
        ({"a.txt": "0 12 10 16 10", "classes.txt": "cow"}, "fractions"),
        ({"a.txt": "0 .5 .5 .1 .1 .9", "classes.txt": "cow"}, "confidence"),
        ({"x.zip": "not a zip"}, "not a readable zip"),
    ],
)
def test_bad_input_is_refused_before_the_first_drawing(write, files, cause):
    with pytest.raises(InputError, match=cause):
        next(read_drawings(write(files), None, [Target("a.jpg", Path("/away/a.jpg"), SIZE)], Recorder()))


@pytest.mark.parametrize(("size", "cause"), [(10**9, "limit of 500 MB"), (10**11, "limit of 20,000 MB")])
def test_a_zip_past_a_limit_is_not_unpacked(tmp_path, size, cause):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("x.json", "")
        archive.getinfo("x.json").file_size = size
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "x.zip")
