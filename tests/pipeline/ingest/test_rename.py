import json
import shutil
import zipfile

import pytest
from typer.testing import CliRunner

from patchkin import InputError, Workspace
from patchkin.cli.commands import app
from patchkin.graphstore.schema import COMMUNITY, LABEL, REGION
from tests.helpers import rows, same_masks, snapshot


@pytest.fixture
def few(project):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(4, 28)])
    return project


def classes_in(folder):
    return (folder / "classes.txt").read_text().splitlines()


def named_nodes(workspace):
    columns = {nodes.name: ", ".join(f"n.{name}" for name in nodes.columns) for nodes in (LABEL, REGION, COMMUNITY)}
    return {name: sorted(rows(workspace, f"MATCH (n:{name}) RETURN {columns[name]}")) for name in columns}


def test_the_graph_has_the_new_name_at_once_and_nothing_else_changes(few, store):
    few.run(store=store, overlays=False)
    before = named_nodes(few.workspace)
    assert all(any("cat" in row for row in held) for held in before.values())
    name = 'it\'s a "pet"'
    said = CliRunner().invoke(app, ["rename", "CAT", name, "-w", str(few.workspace.folder)]).stdout
    assert said == f"Renamed 'cat' to {name!r}. It keeps the mask value 2.\n"
    assert named_nodes(few.workspace) == {
        table: [tuple(name if cell == "cat" else cell for cell in row) for row in held]
        for table, held in before.items()
    }
    assert few.workspace.status().up_to_date


def test_every_name_that_a_label_had_still_means_it(few):
    few.ingest(ignore_tags=["blurry"])
    names = ["cat", "pet", "Pet", "cat"]
    for at, name in enumerate(names[1:], 1):
        few.workspace.rename("cat", name)
        vocabulary = snapshot(few.workspace).vocabulary
        assert vocabulary.classes == ["background", "astronaut", name, "cup"]
        assert [vocabulary.values([old]) for old in names[: at + 1]] == [{2}] * (at + 1)

    for old, new, cause in [
        ("cup", "CAT", "another label.*--merge-tag cup=cat"),
        ("cup", "pet", "stands for the label 'cat'.*--merge-tag cup=cat"),
        ("cup", "Background", "meaning of its own"),
        ("cup", "void", "meaning of its own"),
        ("cup", "blurry", "is ignored"),
        ("cup", " ", "needs a name"),
        ("cow", "ox", "no label 'cow'; choose from astronaut, cat, cup"),
    ]:
        with pytest.raises(InputError, match=cause):
            few.workspace.rename(old, new)


def test_output_folders_follow_a_rename(few, scenes, tmp_path):
    workspace, predicted, exported = few.workspace, tmp_path / "predicted", tmp_path / "exported"
    photo = few.photos / "scene-01.jpg"

    def write_all():
        few.run()
        workspace.predict(photo, predicted, tags=few.tags)
        workspace.export("png", exported)
        return workspace.evaluate(photo, scenes / "masks", scenes / "classes.txt").miou

    score = write_all()
    before = shutil.copytree(few.out, tmp_path / "before")
    copy = Workspace(shutil.copytree(workspace.folder, tmp_path / "copy"))
    workspace.rename("cat", "pet")
    assert write_all() == score
    assert "The model is up to date." in few.recorder.messages
    assert same_masks(before / "masks", few.out / "masks")
    for folder in (few.out, predicted, exported):
        assert classes_in(folder) == ["background", "astronaut", "pet", "cup"]

    # A copy has the workspace's id, but not the names that came after it.
    with pytest.raises(InputError, match="names other classes"):
        copy.predict(photo, predicted)


def test_a_merge_into_a_new_name_is_a_rename(copied, scenes):
    for name in ("pet", "pet", "cat"):  # given, given again, and lifted
        copied.ingest(scenes / "photos", scenes / "tags.csv", merge_tags={"cat": name})
        assert copied.classes() == ["background", "astronaut", name, "cup"]
        held = {label for (label,) in rows(copied, "MATCH (r:Region) RETURN DISTINCT r.label")}
        assert held == {"background", "astronaut", name, "cup"}
        assert copied.status().up_to_date
    assert snapshot(copied).vocabulary.values(["pet"]) == {2}


def test_a_merged_label_keeps_its_line_and_leaves_the_exports(few, tmp_path):
    few.ingest()
    few.run(overlays=False, merge_tags={"cat": "cup"})
    assert classes_in(few.out) == ["background", "astronaut", "cat", "cup"]
    categories = json.loads(few.workspace.export("coco", tmp_path).read_text())["categories"]
    assert [(each["id"], each["name"]) for each in categories] == [(1, "astronaut"), (3, "cup")]
    lines = zipfile.ZipFile(few.workspace.export("cvat", tmp_path)).read("labelmap.txt").decode().splitlines()
    assert [line.partition(":")[0] for line in lines] == ["background", "astronaut", "cup"]

    few.workspace.rename("cup", "cat")
    few.workspace.predict(few.photos / "scene-01.jpg", few.out)
    assert classes_in(few.out) == ["background", "astronaut", "cat~2", "cat"]
    assert snapshot(few.workspace).vocabulary.values(["cat", "cup"]) == {3}
