import json
import re
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from patchkin import InputError, Workspace
from tests.helpers import (
    iou,
    patchkin,
    photo_of,
    read_masks,
    read_tags,
    truth_of,
    write_tags,
)

CLASSES = ["background", "astronaut", "cat", "cup"]


def scratched(rng):
    """A mottled plate with one thin, dark scratch, and its mask."""
    ends, mask = rng.integers(8, 120, (3, 2)).astype(np.int32), np.zeros((128, 128), np.uint8)
    cv2.polylines(mask, [ends], False, 1, 2)
    plate = cv2.GaussianBlur(rng.normal(170, 60, (128, 128, 3)), (0, 0), 3) + rng.normal(0, 4, (128, 128, 1))
    return (plate - 70 * mask[..., None]).clip(0, 255).astype(np.uint8), mask


def test_masks_teach_outlines_finer_than_a_patch_where_every_photo_has_the_same_tag(tmp_path):
    rng = np.random.default_rng(0)
    plates = {tmp_path / f"{number}.png": scratched(rng) for number in range(8)}
    for path, (pixels, _) in plates.items():
        Image.fromarray(pixels).save(path)
    write_tags(tmp_path / "tags.csv", {path.name: ["scratch"] for path in plates})
    workspace = Workspace(tmp_path / "workspace")
    with pytest.raises(InputError, match=r"nothing to contrast.*patchkin teach"):
        workspace.run(tmp_path, tmp_path / "tags.csv", tmp_path / "out", preset="fast")

    workspace.teach({path: mask for path, (_, mask) in list(plates.items())[:4]}, ["background", "scratch"])
    new = [scratched(rng) for _ in range(4)]
    measured = 100 * iou(
        np.stack([workspace.predict(pixels) for pixels, _ in new]) == 1, np.stack([m for _, m in new]) == 1
    )
    (label,) = workspace.health().labels
    assert measured > 70  # a patch is five times as wide as the scratch
    assert (label.marked_photos, label.checked_on, label.iou) == (4, "masks", pytest.approx(measured, abs=10))
    assert workspace.health().photo_to_mark in {"4.png", "5.png", "6.png", "7.png"}

    workspace.undo_fix()
    assert not workspace.status().trained


@pytest.mark.parametrize("options", [{}, {"method": "graphlet-cut"}])
def test_a_collection_without_tags_is_taught_from_masks_alone(project, scenes, unseen, options):
    project.hold_back([f"scene-{number}.jpg" for number in range(10, 28)])
    project.ingest(tags=None)
    (masks := project.folder / "drawn").mkdir()
    for number in range(3, 7):
        shutil.copy(scenes / f"masks/scene-0{number}.png", masks)
    project.workspace.teach(masks, scenes / "classes.txt", apply=False)
    project.workspace.train(**options)
    assert project.workspace.evaluate(unseen / "photos", unseen / "masks", unseen / "classes.txt").miou > 75
    assert (project.workspace.mask("scene-04.jpg") == truth_of(scenes, "scene-04")).all()
    assert project.workspace.query("label-health").tagged.tolist() == [0, 0, 0]


def test_masks_settle_labels_that_always_come_together(project, scenes, unseen):
    """Cats and cups get each other's tag too, so only marks can tell which is which."""
    both = {name: {*tags, "cat", "cup"} for name, tags in read_tags(project.tags).items() if {"cat", "cup"} & {*tags}}
    project.retag(both)
    project.ingest()
    result = patchkin("run", project.photos, "--out", project.out, "-w", project.workspace.folder)
    assert "cat, cup: " in result.stdout
    assert "patchkin teach" in result.stdout
    assert project.workspace.query("review-queue").label[0] in ("cat", "cup")
    assert {label.iou for label in project.workspace.health().labels} == {None}

    project.workspace.teach({f"scene-0{n}.jpg": truth_of(scenes, f"scene-0{n}") for n in (1, 2, 4, 5)}, CLASSES)
    scores = project.workspace.evaluate(unseen / "photos", unseen / "masks", unseen / "classes.txt")
    assert min(row.iou for row in scores.classes) > 70
    assert project.workspace.health().in_doubt == []


def test_one_mask_is_kept_exactly_and_harms_no_other_photo(copied, scenes, unseen, tmp_path):
    before, partial = copied.predict(photo_of(unseen, "scene-03")), truth_of(scenes, "scene-03").astype(int)
    partial[:40] = -1
    unmarked = copied.mask("scene-03.jpg")[:40]
    assert copied.teach({"scene-03.jpg": partial}).fix.photos == 1
    copied.predict(scenes / "photos/scene-03.jpg", tmp_path / "out", tags=scenes / "tags.csv")
    assert (read_masks(tmp_path / "out/masks")["scene-03.png"] == np.vstack([unmarked, partial[40:]])).all()
    assert (copied.predict(photo_of(unseen, "scene-03")) == before).all()


def test_of_an_export_that_comes_back_only_the_corrected_photo_is_taught(copied, tmp_path):
    coco = json.loads(copied.export("coco", tmp_path / "coco.json").read_text())
    expected = copied.mask("scene-03.jpg")
    coco["annotations"] = [a for a in coco["annotations"] if (a["image_id"], a["category_id"]) != (4, 2)]
    coco["annotations"].append(
        {"image_id": 4, "category_id": 2, "segmentation": [[0, 0, 30, 0, 30, 10, 15, 20, 0, 10]]}
    )
    (tmp_path / "corrected.json").write_text(json.dumps(coco))
    assert copied.teach(tmp_path / "corrected.json", apply=False).fix.photos == 1
    mask = copied.mask("scene-03.jpg")
    assert (mask[1:9, 1:29] == 2).all()
    assert (mask[22:] == np.where(expected == 2, 0, expected)[22:]).all()
    assert copied.teach(tmp_path / "corrected.json", apply=False).fix is None


@pytest.mark.parametrize(
    ("drawn", "partial", "rest_is_background"), [("cup", False, True), ("cup", True, False), ("cat", False, False)]
)
def test_outside_the_shapes_is_background_only_if_every_tag_is_drawn(
    copied, tmp_path, drawn, partial, rest_is_background
):
    before = copied.mask("scene-02.jpg")  # a cup
    coco = {
        "images": [{"id": 1, "file_name": "scene-02.jpg", "width": 320, "height": 240}],
        "categories": [{"id": 1, "name": drawn}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": [[0, 0, 12, 0, 0, 12]]}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    copied.teach(tmp_path / "coco.json", partial=partial, apply=False)
    kept = (copied.mask("scene-02.jpg") == 3)[20:][before[20:] == 3].mean()
    assert kept == 0 if rest_is_background else kept > 0.9


def test_an_edited_mask_is_taught_once_by_the_next_run_and_reaches_the_exports(project):
    project.hold_back([f"scene-{number}.jpg" for number in range(10, 28)])
    project.run()
    file, resaved = project.out / "masks/scene-01.png", project.out / "masks/scene-02.png"
    picture = Image.open(file)
    picture.paste(3, (0, 0, 40, 30))
    picture.convert("RGB").save(file)  # as many editors save it
    Image.open(resaved).save(resaved, compress_level=9)
    content, overlay = file.read_bytes(), (project.out / "overlays/scene-01.jpg").read_bytes()

    assert "scene-01.jpg" in project.run().masks
    assert "Taught 1 mask that you edited" in project.recorder.text
    assert file.read_bytes() == content
    assert (project.out / "overlays/scene-01.jpg").read_bytes() != overlay
    exported = project.workspace.export("png", project.folder / "export")
    assert (read_masks(exported / "masks")["scene-01.png"] == np.asarray(picture)).all()

    assert project.workspace.undo_fix(apply=False).fix.kind == "edit"
    assert "scene-01.jpg" in project.run().skipped
    assert (project.workspace.fixes(), file.read_bytes()) == ([], content)


def test_the_command_reports_estimates_or_unchecked(copied, scenes, tmp_path):
    for number in (0, 3):
        shutil.copy(scenes / f"masks/scene-0{number}.png", tmp_path)
    shutil.move(copied.folder, workspace := tmp_path / ".workspace")
    result = patchkin("teach", tmp_path, "--classes", scenes / "classes.txt", "-w", workspace)
    assert "With the marks on 2 photos" in result.stdout
    assert re.search(r"astronaut +2 +\d\d%\ncat +1 +unchecked", result.stdout)


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        ({"scene-00.jpg": np.full((240, 320), 255)}, "Nothing is marked"),
        ({"scene-00.jpg": np.full((240, 320), 9)}, "value 9"),
        ({"scene-00.jpg": np.zeros((320, 240), int)}, "upright"),
        ({"elsewhere.jpg": np.zeros((240, 320), int)}, "no photo at"),
    ],
)
def test_a_wrong_mask_is_refused_and_not_kept(trained, masks, cause):
    with pytest.raises(InputError, match=cause):
        trained.teach(masks)
    assert trained.fixes() == []


@pytest.mark.parametrize("preset", ["classic", "paper"])
def test_hand_made_presets_learn_from_masks_without_a_background(project, scenes, unseen, preset):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(7, 28)])
    project.ingest(preset=preset)
    project.workspace.train(background=False)
    names = ["wall", *CLASSES[1:]]  # which no tag names
    project.workspace.teach({f"scene-0{n}.jpg": truth_of(scenes, f"scene-0{n}") for n in range(3, 7)}, names)
    wall = np.stack([project.workspace.predict(photo_of(unseen, f"scene-0{n}")) == 4 for n in range(3)])
    truth = np.stack([truth_of(unseen, f"scene-0{n}") == 0 for n in range(3)])
    assert min(wall[truth].mean(), (~wall)[~truth].mean()) > 0.6
