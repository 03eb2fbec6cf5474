"""Real signals, real write failures and a real server restart, in the middle of a second batch."""

import resource
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from patchkin import StoreError, Workspace, WorkspaceError
from tests.helpers import At, Project, patchkin, same_masks, whole_graph


def add_batch(project, unseen):
    for number in range(7):
        shutil.copy(unseen / f"photos/scene-{number:02}.jpg", project.photos / f"late-{number}.jpg")
    project.retag({"late-0.jpg": ["astronaut"], "late-1.jpg": ["cat"], "late-2.jpg": ["cup"], "late-6.jpg": []})


@pytest.fixture(scope="module")
def undisturbed(scenes, unseen, trained, tmp_path_factory):
    """The graph after each step of a quiet second run, and that run's masks."""
    project = Project(shutil.copytree(scenes, tmp_path_factory.mktemp("quiet"), dirs_exist_ok=True), trained.folder)
    project.run()
    graphs = [whole_graph(project.workspace)]
    add_batch(project, unseen)
    for step in (project.ingest, project.run):
        step()
        graphs.append(whole_graph(project.workspace))
    return graphs, project.out / "masks"


def assert_resumes(project, undisturbed):
    graphs, masks = undisturbed
    assert whole_graph(project.workspace) in graphs
    project.run()
    assert whole_graph(project.workspace) == graphs[-1]
    assert same_masks(project.out / "masks", masks)


def test_kills_at_every_stage(project, store, unseen, undisturbed):
    project.run(store=store)
    add_batch(project, unseen)
    encoding = [("SIGKILL", "Encoding photos", 3), ("SIGINT", "Encoding photos", 1)]  # no store takes part in it
    for name, stage, steps in [
        *(encoding if store == "embedded" else ()),
        ("SIGKILL", "Writing the graph", 4),
        ("SIGKILL", "Mapping labels to communities", 2),
        ("SIGKILL", "Writing labels to the graph", 1),
        ("SIGKILL", "Writing masks", 10),
    ]:
        command = [sys.executable, "-m", "tests.interrupted_run", project.folder, store, name, stage, str(steps)]
        assert subprocess.run(command, capture_output=True, check=False).returncode == -signal.Signals[name]
        assert whole_graph(project.workspace) in undisturbed[0], stage
        if (name, stage) == ("SIGKILL", "Encoding photos"):
            assert len(list(project.workspace.folder.glob("features/*/*/*.safetensors"))) == 28 + 3
    assert_resumes(project, undisturbed)
    assert "Joining communities" not in project.recorder.stages


def test_writes_that_fail_give_one_line_and_lose_nothing(project, unseen, undisturbed):
    project.run()
    add_batch(project, unseen)
    # The first limit stops the feature cache; the second lets that through, and stops the embedded graph.
    for size in (20_000, 400_000):
        failed = patchkin(
            "run", "photos", "--tags", "tags.csv", "--out", "out", "-w", "workspace", cwd=project.folder,
            preexec_fn=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )  # fmt: skip
        assert failed.returncode == 1
        assert failed.stderr.splitlines()[-1].startswith("Error: ")
        assert "Traceback" not in failed.stderr
    assert_resumes(project, undisturbed)


def test_a_server_restart_in_the_middle_of_training(project, bolt, server, unseen, undisturbed):
    project.run(store=bolt.address)
    add_batch(project, unseen)
    project.ingest()
    try:
        with pytest.raises(StoreError, match="Cannot reach Neo4j"):
            Workspace(project.workspace.folder, reporter=At("Writing labels to the graph", server.kill)).train()
    finally:
        server.kill()
        server.start()
    assert_resumes(project, undisturbed)


def test_a_second_writer_is_refused_and_a_reader_sees_only_whole_graphs(project, store, unseen, undisturbed):
    project.run(store=store)
    add_batch(project, unseen)
    project.ingest()
    seen = []
    members = "MATCH (:Region)-[:MEMBER_OF]->(c:Community) RETURN count(*) AS members, count(c.label) AS labelled"
    reader = threading.Thread(target=lambda: seen.extend(project.workspace.query(members).to_numpy().tolist()))

    def intrude():
        with pytest.raises(WorkspaceError, match="Another patchkin is writing"):
            project.ingest()
        reader.start()
        reader.join(1)

    Workspace(project.workspace.folder, reporter=At("Labelling regions", intrude)).train()
    reader.join()
    assert seen[0] in [[len(graph["MEMBER_OF"])] * 2 for graph in undisturbed[0]]
