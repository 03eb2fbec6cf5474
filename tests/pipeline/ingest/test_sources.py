"""Tags stay with their pictures, and photos in the workspace, whatever is ingested next."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from patchkin import InputError
from patchkin.pipeline.ingest.changes import same_picture
from tests.helpers import iou, read_masks, rows, tags_in_graph, write_tags

HERD = {"cat/a.jpg": "scene-01", "cat/b.jpg": "scene-08", "cup/a.jpg": "scene-02", "cup/b.jpg": "scene-09"}


def put(project, files):
    for path, scene in files.items():
        (project.folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(project.photos / f"{scene}.jpg", project.folder / path)


def ingest(project, path, tags=None):
    if tags:
        write_tags(project.tags, tags)
    return project.ingest(photos=project.folder / path, tags=tags and project.tags)


def tags_by_name(project):
    """By the last folder and the name of each photo."""
    found = rows(project.workspace, "MATCH (i:Image) OPTIONAL MATCH (i)-[:TAGGED]->(l:Label) RETURN i.path, l.name")
    return {"/".join(path.split("/")[-2:]): tag for path, tag in found}


@pytest.fixture
def herd(project):
    """Class folders in farm/herd, ingested. Returns their photos' tags."""
    put(project, {f"farm/herd/{path}": scene for path, scene in HERD.items()})
    ingest(project, "farm/herd")
    return {path: path[:3] for path in HERD}


def test_a_tag_file_for_one_photo_adds_one_tagged_photo(project, herd):
    put(project, {"farm/herd/new.jpg": "scene-00"})
    ingest(project, "farm/herd/new.jpg", {"new.jpg": ["astronaut"]})
    assert tags_by_name(project) == herd | {"new.jpg": "astronaut"}

    put(project, {"farm/herd/cat/c.jpg": "scene-15", "farm/herd/week 2/d.jpg": "scene-16"})
    ingest(project, "farm/herd")
    assert tags_by_name(project) == herd | {"new.jpg": "astronaut", "cat/c.jpg": "cat", "week 2/d.jpg": None}


def test_a_tag_file_for_many_new_photos_leaves_class_folders_alone(project, herd):
    new = {f"{number}.jpg": f"scene-{number}" for number in range(20, 26)}
    put(project, {f"farm/herd/{path}": scene for path, scene in new.items()})
    ingest(project, "farm/herd", {path: ["astronaut"] for path in new})
    assert tags_by_name(project) == herd | dict.fromkeys(new, "astronaut")


def test_a_forgotten_tag_file_undoes_only_the_folders_that_it_contradicts(project, herd):
    put(project, {f"farm/herd/2026/{number}.jpg": f"scene-{number}" for number in (14, 21, 27)})
    ingest(project, "farm/herd")
    assert tags_in_graph(project, "2026/27.jpg") == ["2026"]
    ingest(project, "farm/herd", {"2026/14.jpg": ["astronaut"], "2026/21.jpg": ["astronaut"], "cat/a.jpg": ["cat"]})
    assert tags_by_name(project) == herd | {"2026/14.jpg": "astronaut", "2026/21.jpg": "astronaut", "2026/27.jpg": None}


def test_a_single_file_does_not_make_its_folder_a_source(project, herd):
    put(project, {"farm/extra.jpg": "scene-00", "farm/herd/astronaut/a.jpg": "scene-07"})
    ingest(project, "farm/extra.jpg")
    written = project.workspace.run(project.folder / "farm/herd", out=project.out)
    assert tags_by_name(project) == herd | {"extra.jpg": None, "astronaut/a.jpg": "astronaut"}
    assert project.workspace.status().sources == [
        str(project.folder / path) for path in ("farm/herd", "farm/extra.jpg")
    ]
    assert written.masks.keys() == {*HERD, "astronaut/a.jpg", "extra.jpg"}


def test_single_files_of_one_name_each_get_a_mask_and_join_their_folder_later(project):
    put(project, {"day1/1.jpg": "scene-01", "day2/1.jpg": "scene-02"})
    ingest(project, "day1/1.jpg", {"1.jpg": ["cat"]})
    write_tags(project.tags, {"1.jpg": ["cup"]})
    expected = {"day1/1.jpg", "day2/1.jpg"}
    assert project.workspace.run(project.folder / "day2/1.jpg", project.tags, project.out).masks.keys() == expected
    assert ingest(project, "day1").unchanged == ["1.jpg"]
    assert project.workspace.run(project.folder / "day2", out=project.out).masks.keys() == expected


def test_the_folder_above_known_class_folders_is_no_label(project, herd):
    put(project, {"farm/herd/astronaut/a.jpg": "scene-07"})
    for path in ("farm", "farm/herd"):
        ingest(project, path)
        assert tags_by_name(project) == herd | {"astronaut/a.jpg": "astronaut"}


def test_one_days_table_does_not_tag_the_next_day(project):
    put(project, {"monday/IMG_1.jpg": "scene-01", "tuesday/IMG_1.jpg": "scene-02"})
    ingest(project, "monday", {"monday/IMG_1.jpg": ["cat"]})
    shutil.rmtree(project.folder / "monday")
    for name in ("monday/IMG_1.jpg", "E:\\monday\\IMG_1.jpg"):
        with pytest.raises(InputError, match="No row"):
            ingest(project, "tuesday", {name: ["cat"]})
    assert project.workspace.status().photos == 1


def test_a_refilled_inbox_passes_nothing_on_and_loses_nothing(project):
    put(project, {"inbox/IMG_1.jpg": "scene-01", "inbox/IMG_2.jpg": "scene-02"})
    ingest(project, "inbox", {"IMG_1.jpg": ["cat"], "IMG_2.jpg": ["cup"]})
    put(project, {"inbox/IMG_1.jpg": "scene-08", "inbox/IMG_2.jpg": "scene-00"})  # another cat, and an astronaut
    report = ingest(project, "inbox")
    assert (report.new, report.changed, report.tags) == (["IMG_1.jpg", "IMG_2.jpg"], [], {})
    assert [(project.ids()[path], tags_in_graph(project, path)) for path in report.missing] == [
        (1, ["cat"]),
        (2, ["cup"]),
    ]
    assert len(project.workspace.run(project.folder / "inbox", out=project.out).masks) == 4

    put(project, {"inbox/back.jpg": "scene-01"})
    assert ingest(project, "inbox").moved == ["back.jpg"]
    assert project.workspace.remove(missing=True) == report.missing[1:]
    assert tags_by_name(project) == {"back.jpg": "cat", "IMG_1.jpg": None, "IMG_2.jpg": None}


def test_last_weeks_rows_do_not_tag_a_refilled_inbox_unasked(project):
    put(project, {"inbox/IMG_1.jpg": "scene-01", "inbox/IMG_2.jpg": "scene-02"})
    write_tags(project.tags, tags := {"IMG_1.jpg": ["cat"], "IMG_2.jpg": ["cup"]})
    os.utime(project.tags, (0, 1))
    project.photos, scenes = project.folder / "inbox", project.photos
    project.ingest()
    for name, scene in [("IMG_1.jpg", "scene-08.jpg"), ("IMG_2.jpg", "scene-09.jpg")]:
        shutil.copy(scenes / scene, project.photos / name)
    with pytest.raises(InputError, match=r"IMG_1\.jpg, IMG_2\.jpg show other pictures now"):
        project.ingest()
    project.tags.touch()
    assert project.ingest().tags == tags


def test_a_picture_that_is_saved_again_keeps_its_tags_and_fixes(project):
    project.run()
    project.workspace.fix("cup", region=2003)
    path = project.photos / "scene-01.jpg"
    ImageEnhance.Brightness(Image.open(path)).enhance(0.8).resize((640, 480)).save(path, quality=50)
    assert project.ingest(tags=None).changed == ["scene-01.jpg"]
    project.workspace.train()
    assert tags_in_graph(project, "scene-01.jpg") == ["cat"]
    fixed = "MATCH (i:Image)-[:HAS_REGION]->(r:Region) WHERE r.fixed RETURN i.path, i.width, r.label"
    assert rows(project.workspace, fixed) == [("scene-01.jpg", 640, "cup")]


def test_a_fixed_cameras_next_frame_and_another_plain_photo_are_other_pictures(scenes):
    frame = np.asarray(Image.open(scenes / "photos/scene-06.jpg"))
    with_animal = frame.copy()
    with_animal[100:116, 100:124] = (20, 15, 10)  # half a percent of the frame
    assert same_picture(frame, np.asarray(Image.fromarray(frame).convert("L").convert("RGB")))
    assert not same_picture(frame, with_animal)
    assert not same_picture(np.full((9, 9, 3), (200, 0, 0), np.uint8), np.full((9, 9, 3), (0, 0, 200), np.uint8))


@pytest.mark.parametrize("mount", ["farm/herd", "farm/herd/cup"])
def test_a_mount_point_without_its_drive_is_not_taken_for_deleted_photos(project, herd, mount):
    (project.folder / mount).rename(project.folder / "unplugged")
    (project.folder / mount).mkdir()
    (project.folder / mount / ".DS_Store").touch()
    with pytest.raises(InputError, match=f"Nothing was removed.*{mount} .*name the folder"):
        project.workspace.remove(missing=True)
    assert tags_by_name(project) == herd
    assert "cup/a.jpg" in project.workspace.remove(project.folder / mount, missing=True)


@pytest.mark.parametrize("sizes", [[(1, 1), (10_000, 8), (1, 10_000)], [(320, 240), (240, 320), (400, 300)]], ids=str)
def test_photos_that_show_nothing_do_not_become_their_tag(project, scenes, sizes):
    tags = {f"scene-{number:02}.jpg": ["cat"] * (number % 7 == 1) for number in (1, 8, 15, 6, 13, 20)}
    put(project, {f"few/{name}": name[:-4] for name in tags})
    for number, size in enumerate(sizes):
        Image.new("RGB", size, "grey").save(project.folder / f"few/odd-{number}.png")
    write_tags(project.tags, tags | {f"odd-{number}.png": ["cat"] for number in range(3)})
    project.photos = project.folder / "few"
    assert len(project.run().masks) == 9
    masks, truths = read_masks(project.out / "masks"), read_masks(scenes / "masks")
    assert (
        min(iou(masks[name] == 1, truths[name] == 2) for name in ("scene-01.png", "scene-08.png", "scene-15.png")) > 0.6
    )
    assert "to learn from, though they get masks: odd-0.png, odd-1.png, odd-2.png" in project.recorder.text
