"""Workspaces of format 2, written by the code of the release that had it. That comes from git's history."""

import errno
import io
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
from dataclasses import astuple
from pathlib import Path

import pandas as pd
import pytest

from patchkin import Workspace
from patchkin.graphstore.schema import SHOWS, TABLES
from patchkin.pipeline.maths.arrays import resampled
from tests.helpers import rows, snapshot

RELEASE = "e4fc7d8"
TESTS = Path(__file__).parents[1]
KILLED_AT = """
import os, sys
from patchkin import Workspace
from patchkin.graphstore.workspace import ledger
from tests.helpers import At
kill = lambda *_: os.kill(os.getpid(), 9)
if sys.argv[2] == "the second fix":
    insert = ledger.insert_fix
    ledger.insert_fix = lambda database, fix, marks: kill() if fix.id == 2 else insert(database, fix, marks)
Workspace(sys.argv[1], reporter=At(sys.argv[2], kill))
"""


@pytest.fixture
def released(scenes, store, tmp_path):
    """The workspace's folder, with its photos away, and what the release said of it."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=TESTS.parent, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"THE MIGRATION TESTS DID NOT RUN: they need a clone that has the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(code := tmp_path / "release")
    (code / "pillow_heif.py").write_text("from pi_heif import *")  # the same library, without its encoder
    shutil.copytree(scenes / "photos", tmp_path / "photos", ignore=shutil.ignore_patterns("scene-[12]?.jpg"))
    shutil.copy(scenes / "tags.csv", tmp_path)
    command = [sys.executable, TESTS / "released_run.py", tmp_path, store]
    environment = os.environ | {"PYTHONPATH": str(code), "NEO4J_DATABASE": "herd"}  # it knew no home database
    said = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    shutil.rmtree(tmp_path / "photos")
    return tmp_path / "workspace", json.loads(said.stdout)


def supplied(folder):
    with sqlite3.connect(folder / "catalogue.sqlite") as catalogue:
        return [catalogue.execute(f"SELECT * FROM {table}").fetchall() for table in ("photos", "files", "labels")]


def test_a_released_workspace_opens_whole_though_its_migration_is_killed(released, store, monkeypatch):
    folder, said = released
    (generation,) = (folder / "generations").iterdir()
    tables = {table: pd.read_parquet(generation / f"{table.name}.parquet") for table in TABLES if table is not SHOWS}
    given = supplied(folder)
    for moment in ("the second fix", "Updating the catalogue") if store == "embedded" else ():
        killed = subprocess.run([sys.executable, "-c", KILLED_AT, folder, moment], cwd=TESTS.parent, check=False)
        assert killed.returncode == -signal.SIGKILL

    def full_disk(path, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr("patchkin.graphstore.workspace.generations.write_whole", full_disk)
        with pytest.raises(OSError, match="No space"):
            Workspace(folder)

    workspace = Workspace(folder)
    assert (workspace.status().format, workspace.status().store, supplied(folder)) == (3, store, given)
    assert workspace.classes() == said["classes"]
    assert [list(astuple(fix)[:6]) for fix in workspace.fixes()] == said["fixes"]
    assert {label.iou for label in workspace.health().labels} == {None}
    assert workspace.query("label-health").label.tolist() == ["astronaut", "cup", "pet"]
    areas = dict(workspace.query("area-by-label")[["label", "area"]].to_numpy())
    assert areas == pytest.approx(tables[TABLES[2]].groupby("label").area.sum().to_dict(), abs=0.01)
    with workspace._storage.current().graph() as graph:
        for table, old in tables.items():
            new = graph.rows(table).to_pandas()[old.columns].sort_values(table.keys, ignore_index=True)
            old = old.sort_values(table.keys, ignore_index=True)
            assert new.astype(object).where(new.notna(), None).equals(old.astype(object).where(old.notna(), None))

    state, fixed = snapshot(workspace), tables[TABLES[2]].query("fixed")
    regions = resampled(state.cached(state.members[5].photo.digest).regions(), 240, 320)
    for step in (lambda: None, workspace.train):
        step()
        assert set(workspace.mask("scene-06.jpg")[regions == 3].tolist()) == {said["classes"].index("cup")}
    now = rows(workspace, "MATCH (r:Region) WHERE r.id IN $ids RETURN r.id, r.label", ids=fixed.id.tolist())
    assert sorted(now) == list(zip(fixed.id, fixed.label, strict=True))
