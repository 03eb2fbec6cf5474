import io
import shutil
import zipfile

import networkx as nx
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

from patchkin import InputError
from patchkin.pipeline.exports.coco import annotations
from patchkin.pipeline.exports.cvat import label_map, mask_files
from patchkin.pipeline.masks.pictures import mask_png
from tests.helpers import Project, difference, oriented, read_masks, whole_graph

# pycocotools decodes through an interface that NumPy has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

MASKS = arrays(
    np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.sampled_from([0, 1, 7, 254, 256, 999])
)
RING = np.pad(np.pad(np.zeros((2, 2), np.uint16), 1, constant_values=7), 1)
STRANGE = "#a:<b>&牛"


@pytest.fixture(scope="module")
def grown(scenes, unseen, trained, tmp_path_factory):
    """A second batch of one photo, stored on its side and with a strange name and tag."""
    project = Project(shutil.copytree(scenes, tmp_path_factory.mktemp("grown"), dirs_exist_ok=True), trained.folder)
    project.ingest()
    project.upright = np.asarray(Image.open(unseen / "photos/scene-01.jpg"))
    (project.photos / "on its side & <é>.jpg").write_bytes(oriented(np.rot90(project.upright), 6))
    project.retag({"on its side & <é>.jpg": ["cat", STRANGE]})
    project.run()
    return project


def from_colours(png, labelmap):
    names = {
        tuple(map(int, colour.split(","))): name
        for name, colour, _, _ in (line.split(":") for line in labelmap.splitlines())
    }
    return [[names[tuple(pixel)] for pixel in row] for row in np.asarray(Image.open(io.BytesIO(png))).tolist()]


@given(MASKS)
@example(RING)
def test_masks_survive_coco(mask):
    rebuilt = np.zeros_like(mask)
    for annotation in annotations(mask):
        ys, xs = np.nonzero(rle.decode(annotation["segmentation"]))
        rebuilt[ys, xs] = annotation["category_id"]
        assert annotation["area"] == len(xs)
        assert annotation["bbox"] == [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1]
    assert (rebuilt == mask).all()


@given(MASKS, st.booleans())
def test_masks_survive_png(mask, palette):
    assert (np.asarray(Image.open(io.BytesIO(mask_png(mask, 1000, palette=palette)))) == mask).all()
    few = np.where(mask > 1, 255, mask)
    assert (np.asarray(Image.open(io.BytesIO(mask_png(few, 2, palette=palette)))) == few).all()


@given(MASKS)
def test_masks_survive_cvat(mask):
    by_class, _ = mask_files(mask)
    assert from_colours(by_class, label_map({n: str(n) for n in range(1000)})) == mask.astype(str).tolist()


def test_png_has_upright_copies_and_plain_masks(grown, tmp_path):
    grown.workspace.export("png", tmp_path)
    masks, expected = read_masks(tmp_path / "masks"), read_masks(grown.out / "masks")
    assert all((masks[name] == expected[name]).all() for name in expected)
    assert {path.stem for path in (tmp_path / "images").iterdir()} == {
        path.stem for path in (tmp_path / "masks").iterdir()
    }
    assert Image.open(tmp_path / "masks/scene-00.png").mode == "L"
    assert difference(np.asarray(Image.open(tmp_path / "images/on its side & <é>.jpg")), grown.upright) < 12
    copy = tmp_path / "images/scene-00.jpg"
    assert copy.read_bytes() == (grown.photos / copy.name).read_bytes()
    assert not copy.samefile(grown.photos / copy.name)
    with pytest.raises(InputError, match="not part of this export"):
        grown.workspace.export("png", tmp_path, batch=2)


def test_png_marks_unsure_pixels_and_leaves_the_rest(grown, tmp_path):
    grown.workspace.export("png", tmp_path, batch=1, unsure=0.8)
    marked, plain = read_masks(tmp_path / "masks")["scene-03.png"], read_masks(grown.out / "masks")["scene-03.png"]
    assert 0.01 < (marked == 255).mean() < 0.5
    assert (marked == plain)[marked != 255].all()


def test_coco_is_read_by_pycocotools(grown, tmp_path):
    coco, expected = COCO(grown.workspace.export("coco", tmp_path / "all.json")), read_masks(grown.out / "masks")
    assert [coco.cats[value]["name"] for value in sorted(coco.cats)] == grown.workspace.classes()[1:]
    assert len(coco.anns) == len(coco.dataset["annotations"])
    assert len(coco.imgs) == 29
    for image in coco.imgs.values():
        mask = sum(coco.annToMask(found) * found["category_id"] for found in coco.imgToAnns[image["id"]])
        assert (mask == expected[image["file_name"].replace(".jpg", ".png")]).all()
    assert len(COCO(grown.workspace.export("coco", tmp_path / "all.json", batch=2)).imgs) == 1


def test_cvat_has_the_layout_that_its_importer_wants(grown, tmp_path):
    archive = zipfile.ZipFile(grown.workspace.export("cvat", tmp_path / "task.zip", batch=2))
    labelmap, stem = archive.read("labelmap.txt").decode(), "on its side & <é>"
    assert labelmap.startswith("background:0,0,0::\n")
    assert archive.read("ImageSets/Segmentation/default.txt").decode() == f"{stem}\n"
    names = np.array(["background", "astronaut", "cat", "cup", "_#a_<b>&牛"])
    mask = read_masks(grown.out / "masks")[f"{stem}.png"]
    assert from_colours(archive.read(f"SegmentationClass/{stem}.png"), labelmap) == names[mask].tolist()
    objects = np.asarray(Image.open(archive.open(f"SegmentationObject/{stem}.png")))
    assert (objects.any(axis=2) == (mask > 0)).all()
    assert (objects == (128, 0, 0)).all(axis=2).any()


def test_graphml_is_read_by_networkx(grown, tmp_path):
    graph, expected = nx.read_graphml(grown.workspace.export("graphml", tmp_path)), whole_graph(grown.workspace)
    assert len(graph) + graph.size() == sum(map(len, expected.values()))
    assert graph.nodes["Label:4"] == {
        "kind": "Label",
        "value": 4,
        "name": STRANGE,
        "marked_photos": 0,
        "doubt": "on too few photos",
    }
    similar = {(a, b, edge["score"]) for a, b, edge in graph.edges(data=True) if edge["kind"] == "SIMILAR_TO"}
    assert similar == {(f"Region:{a}", f"Region:{b}", score) for a, b, score in expected["SIMILAR_TO"]}
    batch = nx.read_graphml(grown.workspace.export("graphml", tmp_path, batch=2))
    assert [path for _, path in batch.nodes(data="path") if path] == ["on its side & <é>.jpg"]


def test_exports_refuse_users_files_and_unknown_batches(grown, tmp_path):
    with pytest.raises(InputError, match="not written by patchkin"):
        grown.workspace.export("coco", grown.photos / "scene-00.jpg")
    with pytest.raises(InputError, match="no batch 3; the workspace has 1, 2"):
        grown.workspace.export("cvat", tmp_path, batch=3)
