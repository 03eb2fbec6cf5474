"""What an update or a fix changes, and what it leaves alone."""

import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from patchkin import Workspace
from patchkin.graphstore.engines import embedded, server
from patchkin.graphstore.workspace import generations
from patchkin.pipeline.learn import training
from patchkin.pipeline.learn.communities import growth
from patchkin.pipeline.learn.relabelling import reach
from patchkin.pipeline.learn.relabelling.findings import Findings, Shown
from tests.helpers import At, assert_consistent, iou, read_masks, rows, snapshot, whole_graph, whole_tables


def two_photos_late(project):
    """Leave 14 photos. Returns a function that brings two more, too few for a refit."""
    for number in range(16, 28):
        (project.photos / f"scene-{number}.jpg").unlink()
    return project.hold_back(["scene-14.jpg", "scene-15.jpg"])


def file_times(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


def assert_shows_the_masks(project):
    expected, names = {}, project.workspace.classes()
    for name, mask in read_masks(project.out / "masks").items():
        for value in set(mask.ravel().tolist()) - {0}:
            pieces = ndimage.label(mask == value, [[1, 1, 1]] * 3)[1]
            expected[name[:-4], names[value]] = pytest.approx(((mask == value).mean(), pieces), abs=1e-4)
    found = rows(project.workspace, "MATCH (i:Image)-[s:SHOWS]->(l:Label) RETURN i.path, l.name, s.area, s.pieces")
    assert {(path[:-4], label): (area, pieces) for path, label, area, pieces in found} == expected


def test_a_small_update_leaves_old_masks_and_gives_the_store_only_the_difference(project, store, scenes, monkeypatch):
    put_back = two_photos_late(project)
    project.run(store=store)
    times, health = file_times(project.out / "masks"), project.workspace.query("label-health")
    put_back()
    with monkeypatch.context() as patch:
        patch.delattr(embedded, "build")
        patch.delattr(server.Neo4jGraph, "_compared")
        project.ingest()
        assert project.workspace.query("label-health").equals(health)  # photos count only once they are trained
        assert project.workspace.query("tag-without-region", {"label": "cup"}).empty
        project.run()

    assert "Fitting the model again" not in project.recorder.text
    assert file_times(project.out / "masks").items() > times.items()
    assert iou(*(read_masks(folder / "masks")["scene-15.png"] > 0 for folder in (project.out, scenes))) > 0.6
    graph = whole_graph(project.workspace)
    assert graph == whole_tables(project.workspace)
    assert_consistent(graph)
    assert_shows_the_masks(project)


def test_changes_add_up_to_a_refit_which_says_why_and_rewrites_only_masks_that_differ(project):
    project.run()
    masks, times = read_masks(project.out / "masks"), file_times(project.out / "masks")
    for number in range(23, 28):  # 15% of 28 is 4.2
        assert "Fitting the model again" not in project.recorder.text
        (project.photos / f"scene-{number}.jpg").unlink()
        project.workspace.remove(missing=True)
        if number > 25:
            project.run()
    assert "Fitting the model again, as 5 photos came, went or got other tags" in project.recorder.text
    same = {name for name, mask in read_masks(project.out / "masks").items() if (mask == masks[name]).all()}
    assert {name for name, time in file_times(project.out / "masks").items() if time == times[name]} == same != set()

    project.retag({"scene-01.jpg": ["cat", "whiskers"]})
    project.run()
    assert "Fitting the model again, as there are new labels: whiskers." in project.recorder.text


def test_a_fix_relabels_the_photos_that_it_reaches_and_the_others_keep_their_masks(project, monkeypatch):
    monkeypatch.setattr(reach, "ALWAYS_ALL", 0)
    monkeypatch.setattr(reach, "PHOTOS_AT_ONCE", 3)
    project.run()
    graph, times = whole_graph(project.workspace), file_times(project.out / "overlays")
    for community in project.workspace.query("communities", {"label": "cup"}).community[:3]:
        project.workspace.fix("cat", community=community, apply=False)
    project.run()

    state = snapshot(project.workspace)
    kept = {f"{member.stem}.jpg" for member in state.members if member.photo.digest in state.earlier}
    assert len(kept) >= 6
    assert all(file_times(project.out / "overlays")[name] == times[name] for name in kept)
    assert not any({2, 3} <= member.labels for member in state.members if member.path in kept)
    assert_shows_the_masks(project)

    for _ in range(3):
        project.workspace.undo_fix(apply=False)
    project.workspace.train()
    assert (whole_graph(project.workspace), snapshot(project.workspace).earlier) == (graph, {})


def test_beyond_the_sample_photos_join_in_runs_and_get_good_masks(project, scenes, monkeypatch):
    monkeypatch.setattr(training, "MOST_SAMPLED", 16)
    monkeypatch.setattr(growth, "PHOTOS_AT_ONCE", 5)
    monkeypatch.setattr(generations, "PHOTOS_PER_PAGE", 8)
    project.run()
    assert "Joining communities" in project.recorder.stages
    project.workspace.remove("scene-09.jpg")
    project.workspace.fix("cup", region=7003)
    assert_consistent(whole_graph(project.workspace))
    masks, truths = read_masks(project.out / "masks"), read_masks(scenes / "masks")
    assert min(iou(masks[name] > 0, truth > 0) for name, truth in truths.items() if truth.any()) > 0.5


def test_a_server_is_untouched_and_answers_until_the_commit(copied, bolt):
    def ask_and_interrupt():
        assert copied.query("MATCH (c:Community) RETURN DISTINCT c.note AS note").note.tolist() == ["mine"]
        raise KeyboardInterrupt

    copied.train(store=bolt.address)
    bolt("MATCH (c:Community) SET c.note = 'mine'")
    with pytest.raises(KeyboardInterrupt):
        Workspace(copied.folder, reporter=At("Checking the labels' health", ask_and_interrupt)).train(full=True)
    assert bolt("MATCH (c:Community {note: 'mine'}) RETURN count(*) AS n") == [{"n": copied.status().communities}]


def test_a_kill_while_new_photos_and_a_fix_go_to_the_store(project, store):
    put_back = two_photos_late(project)
    project.run(store=store)
    put_back()
    project.workspace.fix("cup", region=7003, apply=False)
    arguments = [project.folder, store, "SIGKILL", "Writing labels to the graph", "3"]
    killed = subprocess.run([sys.executable, "-m", "tests.interrupted_run", *arguments], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert whole_graph(project.workspace) == whole_tables(project.workspace)
    project.run()
    assert_consistent(whole_graph(project.workspace))
    assert_shows_the_masks(project)


def test_a_small_label_that_a_fix_is_about_counts_by_its_own_area():
    before = pd.DataFrame([(0, 1, 0.99), (0, 2, 0.01), (1, 1, 1.0)], columns=["source", "target", "area"])
    found = [Findings(photo, {}, [Shown(1, 1.0, 1, 1.0)], 0) for photo in (0, 1)]
    assert reach._change(before, found, np.array([1])) < reach.TOLERANCE < reach._change(before, found, np.array([2]))
