"""Whatever patchkin derived is made again when it is lost or damaged."""

import shutil

import numpy as np
import pytest
from PIL import Image

from patchkin import InputError
from tests.helpers import patchkin, rows, same_masks, whole_graph


def truncate(*paths):
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_a_truncated_model_is_trained_again_by_whatever_needs_it(copied, trained, unseen, tmp_path):
    pixels = np.asarray(Image.open(unseen / "photos/scene-03.jpg"))
    for needs_it in (copied.train, lambda: copied.predict(pixels), lambda: copied.export("coco", tmp_path)):
        truncate(*copied.folder.glob("generations/*/model.safetensors"))
        needs_it()
        assert (
            next(copied.folder.glob("generations/*/model.*")).read_bytes()
            == next(trained.folder.glob("generations/*/model.*")).read_bytes()
        )
    assert whole_graph(copied) == whole_graph(trained)


def test_truncated_tables_come_back_from_the_graph(copied, trained, store, tmp_path):
    copied.train(store=store)
    truncate(*copied.folder.glob("generations/*/*.parquet"))
    graphs = [workspace.export("graphml", tmp_path / name) for workspace, name in ((copied, "a"), (trained, "b"))]
    assert sorted(graphs[0].read_text().splitlines()) == sorted(graphs[1].read_text().splitlines())
    assert copied.status().generation == trained.status().generation


def test_a_table_that_is_damaged_in_the_middle_is_noticed(copied, trained):
    path = next(copied.folder.glob("generations/*/SIMILAR_TO.*.parquet"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    copied.remove("scene-06.jpg")
    staying = [edge for edge in whole_graph(trained)["SIMILAR_TO"] if 7 not in (edge[0] // 1000, edge[1] // 1000)]
    assert whole_graph(copied)["SIMILAR_TO"] == staying


def test_without_generations_photos_tags_and_fixes_come_back(copied):
    copied.fix("cup", region=7003)
    before = whole_graph(copied)
    shutil.rmtree(copied.folder / "generations")
    result = patchkin("query", "area-by-label", "-w", copied.folder)
    assert (result.returncode, "lost or damaged" in result.stderr, "cup" in result.stdout) == (0, True, True)
    after = whole_graph(copied)
    assert all(after[table] == before[table] for table in ("Image", "Label", "TAGGED", "Region"))


def test_without_generations_a_server_keeps_its_communities_and_users_notes(copied, trained, bolt):
    copied.train(store=bolt.address)
    bolt("MATCH (c:Community) SET c.note = 'mine'")
    shutil.rmtree(copied.folder / "generations")
    assert copied.predict(np.zeros((9, 9), np.uint8)).shape == (9, 9)
    assert whole_graph(copied) == whole_graph(trained)
    assert rows(copied, "MATCH (c:Community) RETURN DISTINCT c.note") == [("mine",)]


def test_damaged_feature_files_are_all_made_again_at_once(project, trained):
    project.ingest()
    first, *others = sorted(project.workspace.folder.glob("features/*/*/*.safetensors"))[:4]
    first.unlink()
    truncate(*others)
    project.workspace.train()
    assert project.recorder.stages["Encoding photos"] == 4
    project.run()
    assert same_masks(project.out / "masks", trained.folder.parent / "out/masks")


def test_with_all_derived_files_and_a_photo_gone_that_photo_can_be_removed(project):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(4, 28)])
    project.run()
    for name in ("features", "generations"):
        shutil.rmtree(project.workspace.folder / name)
    (project.photos / "scene-03.jpg").unlink()
    with pytest.raises(InputError, match=r"must be encoded again, but are missing: .*scene-03\.jpg"):
        project.workspace.train()
    assert project.workspace.remove(missing=True) == ["scene-03.jpg"]
    assert len(project.run().masks) == 3


def test_a_damaged_codebook_is_learned_again(project):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(3, 28)])
    project.run(preset="classic")
    truncate(*project.workspace.folder.glob("features/*/co/codebook.safetensors"))
    project.workspace.predict(project.photos, project.folder / "again", tags=project.tags)
    assert same_masks(project.out / "masks", project.folder / "again/masks")


def test_a_photo_that_decodes_otherwise_now_gets_new_regions(project, monkeypatch):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(7, 28)])
    project.run()
    expected = whole_graph(project.workspace)["ADJACENT_TO"]
    shutil.rmtree(project.workspace.folder / "features")
    with monkeypatch.context() as patch:
        patch.setattr("patchkin.pipeline.encode.encoder.watershed_regions", lambda pixels, _: np.uint8([[0, 1, 2]]))
        assert project.workspace.train().regions == 7 * 3
    shutil.rmtree(project.workspace.folder / "features")
    project.run()
    assert whole_graph(project.workspace)["ADJACENT_TO"] == expected
