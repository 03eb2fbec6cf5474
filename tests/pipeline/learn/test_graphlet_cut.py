"""The second method, as users meet it."""

import shutil

import numpy as np
import pytest
from PIL import Image

from patchkin import InputError
from patchkin.pipeline.learn.graphlets import sampling
from tests.helpers import read_masks, rows, same_masks, whole_graph


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLED_REGIONS", 3_000)


def test_switching_methods_leaves_nothing_stale(project, store, trained):
    project.ingest(store=store)
    project.workspace.train()
    assert project.workspace.train(method="graphlet-cut").communities == 0
    graph = whole_graph(project.workspace)
    assert not any(graph[table] for table in ("Community", "MEMBER_OF", "SIMILAR_TO", "LINKED_TO", "LABELED_AS"))
    assert all(0 < homogeneity <= 1 for *_, homogeneity in graph["ADJACENT_TO"])
    segments = "MATCH (i:Image)-[:HAS_REGION]->(r:Region) RETURN i.id, r.segment, count(DISTINCT r.label)"
    assert {(segment in range(30), labels) for _, segment, labels in rows(project.workspace, segments)} == {(True, 1)}

    project.workspace.train(method="communities")
    again, first = whole_graph(project.workspace), whole_graph(trained)
    assert (again["Region"], again["ADJACENT_TO"]) == (first["Region"], first["ADJACENT_TO"])


def test_it_segments_grows_and_takes_region_fixes(project, unseen, tmp_path):
    restore, workspace = project.hold_back(["scene-26.jpg", "scene-27.jpg"]), project.workspace
    project.run(method="graphlet-cut")
    restore()
    project.run()
    assert rows(workspace, "MATCH (r:Region) WHERE r.segment IS NULL RETURN count(*)") == [(0,)]
    assert same_masks(workspace.export("png", tmp_path / "export") / "masks", project.out / "masks")

    truth = unseen / "photos", unseen / "masks", unseen / "classes.txt"
    scores = workspace.evaluate(*truth)
    assert scores.miou > 55
    assert scores.classes[0].accuracy > 80
    pixels = np.asarray(Image.open(unseen / "photos/scene-03.jpg"))
    assert set(workspace.predict(pixels, tags=["cat"]).flat) == {0, 2}
    assert len(set(workspace.predict(pixels, segments=1).flat)) == 1

    region = 1000 * project.ids()["scene-06.jpg"] + 40
    assert "scene-06.jpg" in workspace.fix("cup", region=region).photos
    assert rows(workspace, "MATCH (r:Region {id: $id}) RETURN r.label", id=region) == [("cup",)]
    with pytest.raises(InputError, match="has no communities"):
        workspace.fix("cup", community=0)


@pytest.mark.parametrize("parts", [{"graphlet-size": 1}, {"graphlet-size": 10}, {"without": "embedding"}], ids=str)
def test_every_size_and_the_ablation_find_the_cat(project, scenes, parts, monkeypatch):
    monkeypatch.setattr("patchkin.pipeline.learn.graphlets.readout.GRAPHLETS_PER_SIZE", 80)
    project.hold_back([f"scene-{number}.jpg" for number in range(14, 28)])
    project.run(method="graphlet-cut", parts=parts, overlays=False)
    mask, truth = read_masks(project.out / "masks")["scene-01.png"], read_masks(scenes / "masks")["scene-01.png"]
    assert (mask[truth == 2] == 2).mean() > 0.5
    assert (truth[mask == 2] == 2).mean() > 0.5  # it covers a seventh of the photo
    assert (mask[truth == 0] == 0).mean() > 0.5


def test_the_papers_features_cope_with_a_photo_of_one_region(project):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(7, 28)])
    Image.new("RGB", (64, 48), "grey").save(project.photos / "plain.png")
    project.retag({"plain.png": []})
    project.run(method="graphlet-cut", preset="paper")
    masks = read_masks(project.out / "masks")
    assert not masks["plain.png"].any()
    assert set(masks["scene-01.png"].flat) == {0, 2}


def test_users_surface_maps_are_used_and_remembered(project, scenes):
    def homogeneities():
        return sorted(rows(project.workspace, "MATCH (a:Region)-[e:ADJACENT_TO]->(b) RETURN a.id, b.id, e.homogeneity"))

    project.hold_back([f"scene-{number:02}.jpg" for number in range(7, 28)])
    maps = shutil.copytree(scenes / "masks", project.folder / "maps")
    (maps / "scene-00.png").unlink()
    project.run(method="graphlet-cut")
    estimated = homogeneities()
    project.workspace.train(surfaces=maps)
    assert "without a map: scene-00.jpg" in project.recorder.text
    assert homogeneities() != estimated

    shutil.rmtree(maps)
    with pytest.raises(InputError, match="no folder of surface maps"):
        project.workspace.train(full=True)
    project.workspace.train(surfaces="none")
    assert homogeneities() == estimated


def test_its_options_are_refused_for_the_other_method(trained, unseen):
    with pytest.raises(InputError, match="graphlet-cut has a number of segments"):
        trained.predict(np.zeros((9, 9), np.uint8), segments=5)
    with pytest.raises(InputError, match="uses --surfaces"):
        trained.train(surfaces=unseen / "masks")
