"""patchkin replaces and deletes only what it wrote, and a folder of masks keeps its meaning."""

import os
import shutil
import zlib
from pathlib import Path

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from patchkin import InputError, Workspace
from patchkin.demo import make_demo_set
from tests.helpers import Recorder, read_masks, write_tags


@pytest.fixture
def few(project):
    """Seven scenes, after a run."""
    project.hold_back([f"scene-{number:02}.jpg" for number in range(7, 28)])
    project.run()
    return project


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*.*")}


def edit(path, colour=3):
    with Image.open(path) as image:
        image.paste(colour, (0, 0, 20, 20))
        image.save(path)  # which keeps a JPEG's comment
    return path.read_bytes()


def test_another_workspace_is_refused_before_any_work(few, trained, tmp_path):
    before, other = contents(few.out), Workspace(tmp_path / "other")
    for attempt in (lambda: other.run(few.photos, few.tags, few.out), lambda: trained.predict(few.photos, few.out)):
        with pytest.raises(InputError, match="masks of another workspace"):
            attempt()
    assert (contents(few.out), other.exists) == (before, False)


def test_a_workspace_that_is_moved_or_made_again_keeps_its_folder_unless_its_classes_differ(few, tmp_path):
    moved = Workspace(few.workspace.folder.rename(tmp_path / "moved"))
    assert len(moved.run(few.photos, few.tags, few.out).masks) == 7
    shutil.rmtree(moved.folder)
    assert len(moved.run(few.photos, few.tags, few.out, preset="fast").masks) == 7

    shutil.rmtree(moved.folder)
    before = contents(few.out)
    with pytest.raises(InputError, match="would change their meaning"):
        moved.run(few.photos, few.tags, few.out, preset="fast", ignore_tags=["astronaut"])
    assert contents(few.out) == before


def test_masks_of_other_photos_with_the_same_names_are_refused_before_any_work(few, unseen, tmp_path):
    few.workspace.predict(few.photos, tmp_path / "predicted")
    for out in (few.out, tmp_path / "predicted"):
        before, recorder = contents(out), Recorder()
        with pytest.raises(InputError, match=r"scene-00\.png was written by .* for another photo"):
            Workspace(few.workspace.folder, reporter=recorder).predict(unseen / "photos", out)
        assert (contents(out), recorder.stages) == (before, {})
    with pytest.raises(InputError, match="was written by `run`"):
        few.workspace.export("png", few.out)


def test_run_leaves_predictions_for_other_photos_alone(few, unseen, tmp_path):
    mask = few.workspace.predict(shutil.copy(unseen / "photos/scene-01.jpg", tmp_path / "new.jpg"), few.out).masks[
        "new.jpg"
    ]
    before = mask.read_bytes()
    few.run()
    shutil.copy(unseen / "photos/scene-02.jpg", few.photos / "new.jpg")
    with pytest.raises(InputError, match="written by `predict` for another photo"):
        few.run()
    assert mask.read_bytes() == before


def test_run_leaves_exactly_the_workspaces_masks_and_edits_follow_their_photos(few, unseen):
    edits = {number: edit(few.out / f"masks/scene-0{number}.png") for number in (0, 1, 2, 3)}
    for old, new in [("00", "tmp"), ("01", "00"), ("tmp", "01"), ("02", "renamed"), ("04", "other")]:
        (few.photos / f"scene-{old}.jpg").rename(few.photos / f"scene-{new}.jpg")
    few.workspace.remove(few.photos / "scene-03.jpg", few.photos / "scene-05.jpg")
    for name in ("scene-03.jpg", "scene-05.jpg"):
        (few.photos / name).rename(few.folder / name)
    stems = [f"scene-{name}" for name in ("00", "01", "06", "other", "renamed")]

    def check(prefix, others=()):
        found = contents(few.out)
        assert [found[f"masks/{prefix}scene-{name}.png"] for name in ("01", "00", "renamed")] == [
            edits[n] for n in range(3)
        ]
        assert set(read_masks(few.out / "masks")) == {f"{prefix}{stem}.png" for stem in stems} | set(others)
        assert {name[9:-4] for name in found if name.startswith("overlays/")} <= {
            name[:-4] for name in read_masks(few.out / "masks")
        }

    few.workspace.run(few.photos, out=few.out)
    check("")
    assert list(contents(few.out / "set-aside").values()) == [edits[3]]
    assert "set-aside" in few.recorder.text

    (few.folder / "second").mkdir()
    (few.folder / "scene-03.jpg").rename(few.folder / "second/back.jpg")
    few.workspace.run(few.folder / "second", out=few.out)
    check("photos/", ["second/back.png"])
    assert (few.out / "masks/second/back.png").read_bytes() == edits[3]
    assert not (few.out / "set-aside").exists()


def test_overlays_never_show_an_older_mask(few):
    few.run(overlays=False)
    assert len(contents(few.out / "overlays")) == 7
    few.run(overlays=False, background=False)
    assert not contents(few.out / "overlays")


def test_an_edited_overlay_and_a_users_own_files_outlast_a_run(few):
    overlay = edit(few.out / "overlays/scene-01.jpg", (255, 0, 0))
    (few.out / "masks/notes.png").write_bytes(b"mine")
    (few.out / "masks/scene-02.png").write_bytes(b"not even a picture")
    old_mask = (few.out / "masks/scene-01.png").read_bytes()
    assert list(few.run(background=False).skipped) == ["scene-02.jpg"]
    found = contents(few.out)
    assert (found["overlays/scene-01.jpg"], found["masks/notes.png"]) == (overlay, b"mine")
    assert found["masks/scene-02.png"] == b"not even a picture"
    assert found["masks/scene-01.png"] != old_mask


def test_an_edited_classes_file_is_refused_before_any_work(few):
    (few.out / "classes.txt").write_text("Hintergrund\nAstronautin\nKatze\nTasse\n")
    few.recorder.stages.clear()
    with pytest.raises(InputError, match=r"classes\.txt has been changed"):
        few.run()
    assert ("Katze" in (few.out / "classes.txt").read_text(), few.recorder.stages) == (True, {})


@pytest.mark.parametrize("kind", ["coco", "cvat", "graphml"])
def test_an_export_replaces_itself_but_not_what_took_its_name(trained, tmp_path, kind):
    for _ in range(2):
        path = trained.export(kind, tmp_path / "export")
    path.write_bytes(mine := path.read_bytes() + b" ")
    with pytest.raises(InputError, match="has been changed"):
        trained.export(kind, path)
    assert path.read_bytes() == mine


def test_a_png_export_keeps_a_users_photo_and_gives_it_no_mask(trained, unseen, tmp_path):
    trained.export("png", tmp_path)
    (tmp_path / "masks/scene-00.png").unlink()
    mine = shutil.copy(unseen / "photos/scene-00.jpg", tmp_path / "images")
    trained.export("png", tmp_path)
    assert contents(tmp_path / "images")[os.path.basename(mine)] == (unseen / "photos/scene-00.jpg").read_bytes()
    assert len(read_masks(tmp_path / "masks")) == 27


def test_the_demo_keeps_tags_that_were_edited(tmp_path):
    make_demo_set(tmp_path, count=1)
    write_tags(tmp_path / "tags.csv", {"scene-00.jpg": ["pilot"]})
    make_demo_set(tmp_path, count=1)
    assert "pilot" in (tmp_path / "tags.csv").read_text()


def test_a_write_that_is_cut_short_is_not_taken_for_an_edit(few, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "patchkin.pipeline.masks.own_files.write_whole", lambda *_, **__: os.close(-1)
        )  # after the record, before the file
        with pytest.raises(OSError, match="Bad file descriptor"):
            few.run(background=False)
    (few.out / "masks/scene-03.png").write_bytes(b"")  # as after a power cut
    assert not few.run().skipped
    assert all(mask.all() for mask in read_masks(few.out / "masks").values())


def test_a_folder_that_release_0_1_0_wrote_is_taken_over_with_its_edits(few):
    (few.out / ".patchkin.sqlite").unlink()
    for number in range(7):
        mask, notes = Image.new("L", (320, 240), 1), PngInfo()
        notes.add_text("patchkin checksum", str(zlib.crc32(mask.tobytes())))
        mask.save(few.out / f"masks/scene-0{number}.png", pnginfo=notes)
        Image.new("RGB", (9, 9)).save(few.out / f"overlays/scene-0{number}.jpg", quality=85, comment="0" * 32)
    edits = edit(few.out / "masks/scene-00.png"), edit(few.out / "overlays/scene-01.jpg", (255, 0, 0))
    few.run()
    assert [Path(fix.source).name for fix in few.workspace.fixes()] == ["scene-00.png"]
    found = contents(few.out)
    assert (found["masks/scene-00.png"], found["overlays/scene-01.jpg"]) == edits
    assert not read_masks(few.out / "masks")["scene-06.png"].any()
    assert Image.open(few.out / "overlays/scene-06.jpg").width == 320
