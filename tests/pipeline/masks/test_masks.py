"""What users get for their photos."""

import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from patchkin import InputError, WorkspaceError
from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.pipeline.maths.arrays import resampled
from patchkin.pipeline.maths.refinement import Scores
from tests.helpers import iou, oriented, read_masks, read_tags, rows, snapshot, write_tags


@pytest.fixture(scope="module")
def cat(unseen):
    """A scene with only the cat, and its true mask."""
    return np.asarray(Image.open(unseen / "photos/scene-01.jpg")), np.asarray(Image.open(unseen / "masks/scene-01.png"))


def test_a_run_writes_good_masks_overlays_and_classes(trained, scenes):
    out = trained.folder.parent / "out"
    masks, truths = read_masks(out / "masks"), read_masks(scenes / "masks")
    assert all(set(masks[name].flat) == set(truth.flat) for name, truth in truths.items())
    assert min(iou(masks[n] == v, truths[n] == v) for n in truths for v in np.unique(truths[n])) > 0.6
    assert (out / "classes.txt").read_text() == "background\nastronaut\ncat\ncup\n"
    with Image.open(out / "masks/scene-00.png") as mask, Image.open(out / "overlays/scene-00.jpg") as overlay:
        assert (mask.mode, len(mask.getpalette())) == ("P", 3 * 256)
        assert overlay.width == mask.width
        assert overlay.height > mask.height  # the legend


def test_a_regions_label_is_its_masks_majority(trained):
    masks, names = read_masks(trained.folder.parent / "out/masks"), trained.classes()
    labels = dict(rows(trained, "MATCH (r:Region) RETURN r.id, r.label"))
    state, agreed = snapshot(trained), []
    for member in state.members:
        regions = state.cached(member.photo.digest).regions()
        mask = resampled(masks[f"{member.stem}.png"], *regions.shape)
        for region in range(regions.max() + 1):
            commonest = names[np.bincount(mask[regions == region]).argmax()]
            agreed.append(labels[member.photo.id * REGIONS_PER_PHOTO + region] == commonest)
    assert np.mean(agreed) > 0.995


def test_evaluate_agrees_with_counting_the_predicted_files(trained, unseen, tmp_path):
    trained.predict(unseen / "photos", tmp_path, overlays=False)
    masks, truths = read_masks(tmp_path / "masks"), read_masks(unseen / "masks")
    mask, truth = (np.stack([found[name] for name in sorted(truths)]) for found in (masks, truths))
    ious = [100 * ((mask == n) & (truth == n)).sum() / ((mask == n) | (truth == n)).sum() for n in range(4)]
    scores = trained.evaluate(unseen / "photos", unseen / "masks", unseen / "classes.txt")
    assert [row.iou for row in scores.classes] == pytest.approx(ious)
    assert scores.miou > 70
    assert not (tmp_path / "overlays").exists()


def test_scoring_joins_by_name(trained, unseen, tmp_path):
    (tmp_path / "masks").mkdir()
    for name, truth in read_masks(unseen / "masks").items():
        Image.fromarray(np.array([0, 4, 2, 1], np.uint8)[truth]).save(tmp_path / "masks" / name)
    (tmp_path / "classes.txt").write_text("__background__\nCup\ncat\nzebra\nastronaut\n")
    scores = trained.evaluate(unseen / "photos", tmp_path / "masks", tmp_path / "classes.txt")
    assert scores.miou == pytest.approx(
        trained.evaluate(unseen / "photos", unseen / "masks", unseen / "classes.txt").miou
    )
    assert [row.name for row in scores.classes if row.iou is None] == ["zebra"]


def test_an_array_gets_the_same_mask_as_its_file_and_tags_restrict_it(trained, unseen, tmp_path):
    path = unseen / "photos/scene-03.jpg"
    pixels = np.asarray(Image.open(path))
    assert (trained.predict(pixels) == np.asarray(Image.open(trained.predict(path, tmp_path).masks[path.name]))).all()
    assert set(trained.predict(pixels).flat) == {0, 1, 2}
    assert set(trained.predict(pixels, tags=["Cat"]).flat) == {0, 2}
    assert not trained.predict(pixels, tags=[]).any()


def test_masks_land_on_the_object_in_wide_turned_large_and_transparent_photos(trained, unseen, cat, tmp_path):
    pixels, truth = cat
    empty = np.asarray(Image.open(unseen / "photos/scene-06.jpg"))
    photos = tmp_path / "photos"
    photos.mkdir()
    Image.fromarray(np.hstack([empty, pixels])).save(photos / "wide.png")
    (photos / "turned.jpg").write_bytes(oriented(np.rot90(pixels), 6))
    Image.fromarray(pixels).resize((3200, 2400)).save(photos / "large.jpg")
    upper_half = np.repeat([255, 0], 120).astype(np.uint8)[:, None].repeat(320, axis=1)
    Image.fromarray(np.dstack([pixels, upper_half])).save(photos / "clear.png")

    trained.predict(photos, tmp_path / "out")
    masks = read_masks(tmp_path / "out/masks")
    wide = np.hstack([np.zeros_like(truth), truth])
    for mask, expected in [
        (masks["wide.png"], wide),
        (masks["turned.png"], truth),
        (masks["large.png"][::10, ::10], truth),
    ]:
        assert iou(mask == 2, expected == 2) > 0.6
    assert masks["large.png"].shape == (2400, 3200)
    assert masks["clear.png"][:120].any()
    assert not masks["clear.png"][120:].any()


def test_a_48_megapixel_mask_of_80_labels_needs_no_array_a_label():
    maps = [np.where(np.arange(80) == label, 255, 0).astype(np.uint8)[None] for label in range(80)]
    tracemalloc.start()
    mask, _ = Scores(np.arange(80), maps).decide(6000, 8000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mask[3000, 50::100].tolist() == list(range(80))
    assert peak < 6 * mask.size


def test_namesakes_and_strange_names_each_get_a_mask(project):
    names = {"a/1.jpg": "a/1.jpg.png", "b/1.jpg": "b/1.png", "a/1.png": "a/1.png.png", "牛 #1.v2.jpg": "牛 #1.v2.png"}
    originals = dict(zip(names, ["scene-00", "scene-01", "scene-02", "scene-03"], strict=True))
    tags = read_tags(project.tags)
    for name, original in originals.items():
        (project.photos / name).parent.mkdir(exist_ok=True)
        (project.photos / f"{original}.jpg").rename(project.photos / name)
        tags[name] = tags.pop(f"{original}.jpg")
    write_tags(project.tags, tags)
    project.run()
    masks = read_masks(project.out / "masks")
    assert [sorted(set(masks[mask].flat)) for mask in names.values()] == [[0, 1], [0, 2], [0, 3], [0, 1, 2]]


def test_bad_files_are_listed_and_the_rest_goes_on(project):
    whole = (project.photos / "scene-00.jpg").read_bytes()
    for name, content in {"half.jpg": whole[: len(whole) // 2], "empty.jpg": b"", "text.png": b"hello"}.items():
        (project.photos / name).write_bytes(content)
    assert project.ingest(dry_run=True).skipped.keys() == {"half.jpg", "empty.jpg", "text.png"}
    assert not project.workspace.exists
    for written in (project.run(), project.workspace.predict(project.photos, project.folder / "again")):
        assert len(written.masks) == 28
        assert "truncated" in written.skipped["half.jpg"]
        assert written.skipped["empty.jpg"] == "it is empty"


def test_an_empty_cell_is_a_negative_and_a_missing_row_is_predicted(project, scenes):
    tags = read_tags(project.tags) | {"scene-01.jpg": []}
    del tags["scene-08.jpg"]
    write_tags(project.tags, tags)
    project.run()
    masks = read_masks(project.out / "masks")
    assert not masks["scene-01.png"].any()
    assert iou(masks["scene-08.png"] == 2, read_masks(scenes / "masks")["scene-08.png"] == 2) > 0.6

    project.run(background=False)
    assert all(mask.all() for mask in read_masks(project.out / "masks").values())


def test_one_label_works_given_negatives(project, scenes):
    write_tags(project.tags, {name: ["cat"] for name in read_tags(project.tags)})
    with pytest.raises(InputError, match=r"nothing to contrast\. Add photos without"):
        project.run()
    with pytest.raises(WorkspaceError, match="not trained"):
        project.workspace.predict(project.photos, project.out)

    shutil.copy(scenes / "tags.csv", project.tags)
    project.run(ignore_tags=["astronaut", "cup"])
    masks, truths = read_masks(project.out / "masks"), read_masks(scenes / "masks")
    assert all(masks[name].any() == (truth == 2).any() for name, truth in truths.items())
    assert min(iou(masks[name] == 1, truth == 2) for name, truth in truths.items() if (truth == 2).any()) > 0.6


def test_300_labels_get_16_bit_masks(project):
    tags = read_tags(project.tags)
    write_tags(
        project.tags,
        {name: [f"a{n:03}" for n in range(297)] if name == "scene-06.jpg" else tags[name] for name in tags},
    )
    project.run()
    names = (project.out / "classes.txt").read_text().splitlines()
    assert (len(names), names[255], names[300]) == (302, "void", "cat")
    with Image.open(project.out / "masks/scene-01.png") as mask:
        assert (mask.mode, set(np.asarray(mask).flat)) == ("I;16", {0, 300})


def test_output_never_replaces_a_users_files_and_is_never_ingested(project):
    (project.out / "masks").mkdir(parents=True)
    (project.out / "masks/scene-00.png").write_bytes(b"drawn with care")
    with pytest.raises(InputError, match="not written by patchkin"):
        project.run()
    assert (project.out / "masks/scene-00.png").read_bytes() == b"drawn with care"

    originals = {path: path.read_bytes() for path in project.photos.iterdir()}
    project.out = project.photos
    project.run()
    assert len(project.run().masks) == 28
    assert all(path.read_bytes() == content for path, content in originals.items())


def test_predict_redoes_only_what_is_missing_or_outdated(trained, unseen, tmp_path):
    photos = shutil.copytree(unseen / "photos", tmp_path / "photos")
    masks = trained.predict(photos, tmp_path / "out").masks
    written = {name: path.stat().st_mtime_ns for name, path in masks.items()}
    (tmp_path / "out/overlays/scene-00.jpg").unlink()
    shutil.copy(photos / "scene-02.jpg", photos / "scene-01.jpg")
    trained.predict(photos, tmp_path / "out")
    assert [name for name, path in masks.items() if path.stat().st_mtime_ns != written[name]] == ["scene-01.jpg"]
    assert (tmp_path / "out/overlays/scene-00.jpg").is_file()


def test_an_edited_mask_outlives_a_new_prediction(trained, unseen, tmp_path):
    path = trained.predict(unseen / "photos", tmp_path).masks["scene-01.jpg"]
    Image.new("L", (320, 240), 3).save(path)
    again = trained.predict(unseen / "photos", tmp_path, tags=unseen / "tags.csv")
    assert list(again.skipped) == ["scene-01.jpg"]
    assert (np.asarray(Image.open(path)) == 3).all()
