"""A collection that changes from week to week."""

import shutil
import sqlite3

import pytest
from PIL import Image

from patchkin import InputError, Workspace, WorkspaceError
from tests.helpers import iou, read_masks, read_tags, rows, tags_in_graph, whole_graph, write_tags


def cached(project):
    return len(list(project.workspace.folder.glob("features/*/*/*.safetensors")))


def test_ingest_tells_every_kind_of_change_by_content(project, unseen, store):
    project.run(store=store)
    ids, photos = project.ids(), project.photos
    shutil.copy(unseen / "photos/scene-00.jpg", photos / "new.jpg")
    Image.open(photos / "scene-01.jpg").resize((480, 360)).save(photos / "scene-01.jpg", quality=60)
    (photos / "scene-02.jpg").rename(photos / "moved.jpg")
    shutil.copy(photos / "scene-07.jpg", photos / "twin.jpg")
    (photos / "scene-05.jpg").unlink()
    write_tags(project.tags, {"new.jpg": ["astronaut"], "twin.jpg": ["cup"], "scene-04.jpg": ["cat"]})

    report = project.ingest()
    found = report.new, report.changed, report.moved, report.duplicates, report.retagged, report.missing
    assert found == (["new.jpg"], ["scene-01.jpg"], ["moved.jpg"], ["twin.jpg"], ["scene-04.jpg"], ["scene-05.jpg"])
    assert (report.batch, report.encoded, cached(project)) == (2, 2, 29)
    ids["moved.jpg"] = ids.pop("scene-02.jpg")
    assert project.ids() == ids | {"new.jpg": 29}
    tags = [tags_in_graph(project, path) for path in ("scene-01.jpg", "moved.jpg", "scene-07.jpg", "scene-04.jpg")]
    assert tags == [["cat"], ["cup"], ["astronaut", "cup"], ["cat"]]

    masks = project.run().masks
    assert {"twin.jpg", "scene-07.jpg", "scene-05.jpg"} <= masks.keys()
    assert 3 not in read_masks(project.out / "masks")["scene-04.png"]
    status = project.workspace.status()
    assert project.ingest().batch is None
    assert project.workspace.train() == status


def test_an_update_keeps_ids_and_communities_and_learns_a_new_label(project, scenes, store):
    with_astronaut = [name for name, tags in read_tags(project.tags).items() if "astronaut" in tags]
    put_back = project.hold_back(with_astronaut[:7])
    for name in with_astronaut[7:]:
        (project.photos / name).unlink()
    project.run(store=store)
    before = whole_graph(project.workspace)

    put_back()
    project.run()
    after = whole_graph(project.workspace)
    assert project.workspace.classes() == ["background", "cat", "cup", "astronaut"]
    assert all(set(before[table]) < set(after[table]) for table in ("MEMBER_OF", "SIMILAR_TO"))
    assert {row[:6] for row in before["Image"]} < {row[:6] for row in after["Image"]}  # all but what training finds
    assert len(after["MEMBER_OF"]) == len(after["Region"])
    old = {row[0] for row in before["Community"]}
    assert any(row[0] not in old and row[2] == "astronaut" for row in after["Community"])
    assert any(community in old for region, community in set(after["MEMBER_OF"]) - set(before["MEMBER_OF"]))
    mask, truth = read_masks(project.out / "masks")["scene-00.png"], read_masks(scenes / "masks")["scene-00.png"]
    assert iou(mask == 3, truth == 1) > 0.6

    project.workspace.train(full=True)
    recut = whole_graph(project.workspace)
    assert not {row[0] for row in recut["Community"]} & {row[0] for row in after["Community"]}
    assert recut["HAS_REGION"] == after["HAS_REGION"]


def test_enough_drift_cuts_afresh(project):
    put_back = project.hold_back([f"scene-{number}.jpg" for number in range(14, 28)])
    project.run()
    put_back()
    project.recorder.stages.clear()
    project.run()
    assert "Cutting communities" in project.recorder.stages


def test_remove_takes_photos_out_of_graph_catalogue_and_cache(project, store):
    project.run(store=store)
    (project.photos / "scene-26.jpg").unlink()
    assert project.workspace.remove("scene-27.jpg", missing=True) == ["scene-26.jpg", "scene-27.jpg"]
    graph = whole_graph(project.workspace)
    assert (project.workspace.status().photos, len(graph["Image"]), cached(project)) == (26, 26, 26)
    assert max(row[0] for row in graph["Region"]) // 1000 == 26
    assert sum(row[1] for row in graph["Community"]) == len(graph["MEMBER_OF"]) == len(graph["Region"])
    with pytest.raises(InputError, match="no photo at"):
        project.workspace.remove("scene-27.jpg")

    project.run()
    assert project.ids()["scene-27.jpg"] == 29  # an id is never used again
    project.workspace.remove(project.photos)
    assert not any(whole_graph(project.workspace).values())
    assert not project.workspace.status().trained


def test_a_missing_folder_deletes_nothing_and_a_moved_one_is_recognised(project):
    project.ingest()
    ids = project.ids()
    project.photos.rename(project.folder / "elsewhere")
    with pytest.raises(InputError, match="no folder"):
        project.ingest()
    assert project.workspace.remove(missing=True) == []
    assert project.workspace.train().photos == 28

    project.photos = project.folder / "elsewhere"
    assert "scene-00.jpg" in project.run().masks
    assert project.ids() == ids
    assert project.workspace.status().sources == [str(project.photos)]


def test_several_sources_each_get_a_subfolder(project, unseen):
    project.ingest()
    written = project.workspace.run(unseen / "photos", unseen / "tags.csv", project.out)
    assert len(written.masks) == 35
    assert {path.name for path in (project.out / "masks").iterdir()} == {"photos", "photos-2"}


def test_class_folders_tag_photos_until_a_tag_file_is_given(project):
    for name, tags in read_tags(project.tags).items():
        for tag in tags or ["background"]:
            (project.photos / tag).mkdir(exist_ok=True)
            shutil.copy(project.photos / name, project.photos / tag)
        (project.photos / name).unlink()
    project.ingest(photos=project.photos / "cat", tags=None)
    project.ingest(tags=None)
    assert tags_in_graph(project, "astronaut/scene-03.jpg") == ["astronaut", "cat"]
    assert rows(project.workspace, "MATCH (i:Image) WHERE i.tagged RETURN count(*)") == [(28,)]

    write_tags(project.tags, {"cat/scene-01.jpg": ["cat"]})
    project.ingest()
    (project.photos / "week 2").mkdir()
    Image.new("RGB", (30, 20), "red").save(project.photos / "week 2/red.png")
    project.ingest(tags=None)
    assert project.workspace.classes() == ["background", "astronaut", "cat", "cup"]


def test_tag_rules_are_remembered_and_merges_reported(project):
    project.retag({"scene-01.jpg": [" CAT", "blurry"], "scene-08.jpg": ["kitten"]})
    project.ingest(ignore_tags=["blurry"], merge_tags={"kitten": "cat"})
    assert "Merged 'CAT', 'kitten' into 'cat'." in project.recorder.text
    project.retag({"scene-06.jpg": ["Kitten", "Blurry"]})
    assert project.ingest().tags["scene-06.jpg"] == ["cat"]
    assert project.workspace.status().labels == 3


def test_another_preset_says_what_it_encodes_again(project):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(4, 28)])
    project.run()
    ids = project.ids()
    assert project.ingest(preset="balanced").encoded == 4
    assert "4 photos must be encoded again" in project.recorder.text
    assert (project.ids(), cached(project), project.workspace.status().trained) == (ids, 4, False)


def test_an_unknown_format_is_refused_by_name(trained, tmp_path):
    shutil.copy(trained.folder / "catalogue.sqlite", tmp_path)
    database = sqlite3.connect(tmp_path / "catalogue.sqlite")
    database.execute("PRAGMA user_version = 99")
    database.close()
    for command in (Workspace(tmp_path).status, Workspace(tmp_path).train):
        with pytest.raises(WorkspaceError, match="format 99"):
            command()
