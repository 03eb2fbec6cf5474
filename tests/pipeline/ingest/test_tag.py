import shutil

import pytest
from PIL import Image
from typer.testing import CliRunner

from patchkin import InputError
from patchkin.cli.commands import app
from tests.helpers import read_tags, rows, tags_in_graph, write_tags

ASTRONAUT, CAT, CUP, CAT_AND_CUP = (f"scene-{number:02}.jpg" for number in (0, 1, 2, 4))


@pytest.fixture
def few(project):
    """Four photos that are not ingested yet. The cup's has no row."""
    tags = {name: read_tags(project.tags)[name] for name in (ASTRONAUT, CAT, CAT_AND_CUP)}
    project.hold_back([path.name for path in project.photos.glob("*.jpg") if path.name not in (*tags, CUP)])
    write_tags(project.tags, tags)
    return project


def test_tags_change_the_graph_and_outdate_the_model(copied, scenes):
    arguments = [scenes / "photos" / CAT, CUP, "--add", " Tabby ", "--add", "CUP", "--remove", "Cat"]
    said = CliRunner().invoke(app, ["tag", *map(str, arguments), "-w", str(copied.folder)]).stdout
    assert said.splitlines() == [
        "Added 'Tabby', a new label, to 2 photos.",
        "Added 'cup' to 1 photo.",
        "Removed 'cat' from 1 photo.",
        "`patchkin train` or `run` applies it.",
    ]
    tagged = "MATCH (:Image {path: $path})-[:TAGGED]->(l:Label) RETURN l.name ORDER BY l.value"
    assert rows(copied, tagged, path=CAT) == rows(copied, tagged, path=CUP) == [("cup",), ("Tabby",)]
    assert copied.classes() == ["background", "astronaut", "cat", "cup", "Tabby"]
    unlabelled = "MATCH (i:Image)-[:HAS_REGION]->(r:Region) WHERE r.label IS NULL RETURN DISTINCT i.path"
    assert sorted(rows(copied, unlabelled)) == [(CAT,), (CUP,)]
    assert not copied.status().up_to_date


def test_removing_leaves_a_negative_or_an_untagged_photo_with_the_photos_away(few):
    few.ingest()
    away = few.photos.rename(few.folder / "away")
    done = few.workspace.tag(few.photos, remove="cat")
    assert (done.changed, done.removed) == ([CAT, CAT_AND_CUP], {"cat": 2})
    assert done.tags == {ASTRONAUT: ["astronaut"], CAT: [], CAT_AND_CUP: ["cup"]}
    assert rows(few.workspace, "MATCH (i:Image) WHERE NOT i.tagged RETURN i.path") == [(CUP,)]
    away.rename(few.photos)
    # The tag that was removed does not take the one that it is merged into with it.
    assert few.ingest(merge_tags={"cat": "cup"}, dry_run=True).tags == done.tags


def test_edits_follow_the_picture_until_its_row_says_otherwise(few):
    few.ingest()
    few.workspace.tag(CAT_AND_CUP, add=["astronaut", "saucer"], remove=["cat", "cup"])
    edited = ["astronaut", "saucer"]
    for dry_run in (True, False):
        report = few.ingest(dry_run=dry_run)
        assert (report.tags[CAT_AND_CUP], report.retagged) == (edited, [])

    (few.photos / CAT_AND_CUP).rename(few.photos / "moved.jpg")
    shutil.copy(few.photos / "moved.jpg", few.photos / "twin.jpg")
    few.retag({"moved.jpg": ["kitten", "cup", "saucer"], "twin.jpg": ["Cup"]})
    report = few.ingest(merge_tags={"kitten": "cat"})
    assert report.tags["moved.jpg"] == report.tags["twin.jpg"] == edited

    Image.open(few.photos / "moved.jpg").save(few.photos / "moved.jpg", quality=80)
    few.retag({"moved.jpg": ["cup"]})
    assert few.ingest().changed == ["moved.jpg"]
    assert (tags_in_graph(few, "moved.jpg"), tags_in_graph(few, "twin.jpg")) == (["astronaut"], edited)

    few.retag({"moved.jpg": ["cup", "cat"]})
    assert few.ingest(dry_run=True).tags["moved.jpg"] == ["astronaut", "cat"]


def test_edits_and_new_names_outlast_class_folders(few):
    for name, folder in ((CAT, "cat"), (CAT_AND_CUP, "cat"), (CUP, "cup"), (ASTRONAUT, "cup")):
        (few.photos / folder).mkdir(exist_ok=True)
        (few.photos / name).rename(few.photos / folder / name)
    few.ingest(tags=None)
    few.workspace.tag(f"cup/{ASTRONAUT}", add="cat", remove="cup")
    few.workspace.rename("cat", "pet")
    report = few.ingest(tags=None)
    assert report.tags == {
        f"cat/{CAT}": ["pet"],
        f"cat/{CAT_AND_CUP}": ["pet"],
        f"cup/{ASTRONAUT}": ["pet"],
        f"cup/{CUP}": ["cup"],
    }
    assert not report.retagged


def test_refusals_change_nothing(few):
    few.ingest(ignore_tags=["blurry"], merge_tags={"kitten": "cat"})
    before = few.workspace.status(), few.workspace.classes()
    for paths, names, cause in [
        ([], {"add": "cat"}, "Name the photos"),
        (["nowhere.jpg"], {"add": "dog"}, "no photo at nowhere.jpg"),
        ([CAT], {}, "Give --add NAME or --remove NAME"),
        ([CAT], {"add": "Kitten", "remove": "cat"}, "both added and removed"),
        ([CAT], {"add": "dog", "remove": "cow"}, "no label 'cow'; choose from astronaut, cat, cup"),
        ([CAT], {"add": "Blurry"}, "is ignored"),
        ([CAT], {"add": "Background"}, "is no tag"),
        ([CAT], {"add": " "}, "needs a name"),
    ]:
        with pytest.raises(InputError, match=cause):
            few.workspace.tag(*paths, **names)
    assert (few.workspace.status(), few.workspace.classes()) == before
