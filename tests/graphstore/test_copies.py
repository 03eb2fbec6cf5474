"""Copies of a workspace that share one Neo4j database."""

import shutil

import pytest

from patchkin import StoreError, Workspace
from tests.helpers import At

NOTES = "MATCH (i:Image) WHERE i.note = 'mine' RETURN count(*) AS notes"


@pytest.fixture
def grown(project, bolt):
    """Five photos on the server. `grow` adds two, and a user's note to each of the seven."""
    project.hold_back([f"scene-{number:02}.jpg" for number in range(5, 28)])
    project.ingest(store=bolt.address)

    def grow():
        for name in ("scene-05.jpg", "scene-06.jpg"):
            (project.folder / "held" / name).rename(project.photos / name)
        project.ingest()
        bolt("MATCH (i:Image) SET i.note = 'mine'")

    project.grow = grow
    return project


def copy_of(project):
    return Workspace(shutil.copytree(project.workspace.folder, project.folder / "backup"))


def test_an_older_copy_is_refused_by_name_and_destroys_nothing(grown, bolt):
    old = copy_of(grown)
    assert len(old.query("photos")) == 5
    grown.grow()
    for command in (lambda: old.query("photos"), lambda: old.query("RETURN 1"), old.train):
        with pytest.raises(StoreError, match="backup is an older copy"):
            command()
    assert bolt(NOTES) == [{"notes": 7}]
    old.train(store="embedded")
    assert len(old.query("photos")) == 5


def test_a_copy_that_went_its_own_way_is_refused(grown, bolt):
    other = copy_of(grown)
    grown.grow()
    other.train(store="embedded")
    other.train(full=True)
    with pytest.raises(StoreError, match="backup has diverged"):
        other.train(store=bolt.address)
    assert bolt(NOTES) == [{"notes": 7}]


def test_a_backup_made_in_the_middle_of_a_write_is_an_older_copy(grown, bolt):
    backups = []
    Workspace(grown.workspace.folder, reporter=At("Labelling regions", lambda: backups.append(copy_of(grown)))).train()
    with pytest.raises(StoreError, match="older copy"):
        backups[0].query("photos")
    assert bolt("MATCH (c:Community) RETURN count(*) > 0 AS kept") == [{"kept": True}]


@pytest.mark.parametrize("released", [False, True], ids=["now", "as release 0.1.0 left it"])
def test_a_server_that_fell_behind_is_brought_up_to_date(grown, bolt, released):
    old = copy_of(grown)
    grown.workspace.train(store="embedded")
    grown.grow()
    if released:
        bolt("MATCH (marker:Patchkin) REMOVE marker.writer")
        (grown.workspace.folder / "history.txt").unlink()
    grown.workspace.train(store=bolt.address)
    assert (len(grown.workspace.query("photos")), bolt(NOTES)) == (7, [{"notes": 5}])
    if released:
        bolt("MATCH (marker:Patchkin) REMOVE marker.writer")
    with pytest.raises(StoreError, match="older copy"):
        old.query("photos")
