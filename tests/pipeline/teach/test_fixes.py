import json
import shutil

import numpy as np
import pytest
from patchkin.pipeline.learn.fixes import FixedRegions, clamp_communities, spread_fixes
from PIL import Image
from scipy import ndimage, sparse

from patchkin import InputError, StoreError, Workspace, WorkspaceError
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.learn.communities.mapping import map_labels
from patchkin.pipeline.learn.communities.review import review_priorities
from patchkin.pipeline.maths.arrays import resampled, unit
from patchkin.pipeline.teach.fixes import points_inside
from tests.helpers import At, patchkin, read_masks, regions_of, rows, same_masks, snapshot, whole_graph


def largest_community(workspace, label):
    return int(workspace.query("communities", {"label": label}).community[0])


def labels_of(workspace, regions):
    return {label for (label,) in rows(workspace, "MATCH (r:Region) WHERE r.id IN $ids RETURN r.label", ids=regions)}


def test_a_fix_previews_applies_outranks_tags_and_is_undone(copied, store):
    copied.train(store=store)
    before, community = whole_graph(copied), largest_community(copied, "cat")
    members = copied.query("community-regions", {"community": community}).region.tolist()

    preview = copied.fix("CUP", community=community, dry_run=True)
    assert (whole_graph(copied), copied.fixes()) == (before, [])
    changes = copied.fix("CUP", community=community)
    after, paths = whole_graph(copied), {row[0]: row[1] for row in before["Image"]}
    relabelled = [old[0] for old, new in zip(before["Region"], after["Region"], strict=True) if old[8] != new[8]]
    assert changes.photos == preview.photos == sorted({paths[region // 1000] for region in relabelled})
    assert changes.regions == len(relabelled)
    assert labels_of(copied, members) == {"cup"}
    assert copied.query("community-scores", {"community": community}).label[0] == "cup"
    assert len(copied.query("region-without-tag", {"label": "cup"}))
    assert community not in set(copied.query("review-queue", {"limit": 10_000}).community)
    assert [(fix.label, fix.regions) for fix in copied.fixes()] == [("cup", len(members))]

    assert copied.undo_fix().photos == changes.photos
    assert whole_graph(copied) == before


def test_fixes_reach_new_photos(copied, unseen):
    def cup_area():
        return sum(
            (copied.predict(np.asarray(Image.open(unseen / f"photos/scene-0{n}.jpg"))) == 3).sum() for n in (2, 4, 5)
        )

    before, cups = cup_area(), copied.query("communities", {"label": "cup"})
    half = cups["size"].cumsum() - cups["size"] / 2 < 0.47 * cups["size"].sum()  # by regions, however the cut fell
    for communities, least, most in ((cups.community[half], 0.3, 0.9), (cups.community[~half], 0, 0.2)):
        for community in communities:
            copied.fix("background", community=community, apply=False)
        assert not copied.status().up_to_date
        copied.apply_fixes()
        assert least <= cup_area() / before < most


def test_a_fix_outlasts_new_photos_a_full_cut_other_regions_and_a_merge(project):
    def regions():
        state = snapshot(project.workspace)
        return state.cached(state.members[6].photo.digest).regions()

    project.hold_back([f"scene-{number}.jpg" for number in range(14, 27)])
    project.run()
    inside, first = regions() == 35, 1000 * project.ids()["scene-06.jpg"]
    project.workspace.fix("cat", region=first + 35)

    (project.folder / "held/scene-20.jpg").rename(project.photos / "scene-20.jpg")
    project.run(full=True)
    assert (resampled(read_masks(project.out / "masks")["scene-06.png"], *inside.shape)[inside] == 2).mean() > 0.8

    # Among other regions, it does just what a new fix of the region at its deepest point does.
    project.run(parts={"regions": "jseg-coarse"}, merge_tags={"cat": "pet"})
    depth = ndimage.distance_transform_cdt(np.pad(inside, 1), "taxicab")[1:-1, 1:-1]
    place = (np.add(np.unravel_index(depth.argmax(), depth.shape), 0.5) / depth.shape * regions().shape).astype(int)
    region = first + int(regions()[*place])
    assert rows(project.workspace, "MATCH (r:Region) WHERE r.fixed RETURN r.id, r.label") == [(region, "pet")]
    carried = shutil.copytree(project.out / "masks", project.folder / "carried")
    project.workspace.undo_fix(apply=False)
    project.workspace.fix("pet", region=region, apply=False)
    project.run()
    assert same_masks(carried, project.out / "masks")

    project.workspace.remove(project.photos / "scene-06.jpg")
    project.workspace.train()
    assert rows(project.workspace, "MATCH (r:Region) WHERE r.fixed RETURN count(*)") == [(0,)]


def test_a_fix_made_during_an_ingest_is_kept_for_the_next_train(copied):
    with writing(copied._storage), pytest.raises(WorkspaceError, match="change is recorded"):
        copied.fix("cup", region=7003)
    copied.train()
    assert labels_of(copied, [7003]) == {"cup"}


def interrupted(workspace):
    def press_ctrl_c():
        raise KeyboardInterrupt

    return Workspace(workspace.folder, reporter=At("Labelling regions", press_ctrl_c))


def test_an_undo_that_fails_takes_nothing_back(copied, bolt, monkeypatch):
    for region in (7003, 7004):
        copied.fix("cup", region=region, apply=False)
    copied.train(store=bolt.address)
    with pytest.raises(KeyboardInterrupt):
        interrupted(copied).undo_fix()
    with writing(copied._storage), pytest.raises(WorkspaceError, match="Another patchkin"):
        copied.undo_fix()
    with monkeypatch.context() as patch:
        patch.delenv("NEO4J_PASSWORD")
        with pytest.raises(StoreError, match="password"):
            copied.undo_fix()
    assert copied.undo_fix().fix.target == 7004
    assert [fix.target for fix in copied.fixes()] == [7003]
    assert rows(copied, "MATCH (r:Region) WHERE r.fixed RETURN r.id") == [(7003,)]
    assert copied.status().up_to_date


def test_repeating_a_fix_stores_it_once_unless_another_has_overridden_it(copied):
    with pytest.raises(KeyboardInterrupt):
        interrupted(copied).fix("cup", region=7003)
    for label, region in [("cat", 2003), ("cup", 7003), ("cat", 7003), ("cup", 7003)]:
        copied.fix(label, region=region, apply=False)
    assert [(fix.label, fix.target) for fix in copied.fixes()] == [
        ("cup", 7003),
        ("cat", 2003),
        ("cat", 7003),
        ("cup", 7003),
    ]


@pytest.mark.parametrize(
    ("label", "target", "cause"),
    [
        ("zebra", {"region": 1000}, "no label 'zebra'; choose from astronaut, cat, cup"),
        ("cat", {"region": 1999}, "no Region with the id 1999"),
        ("cat", {"community": 10**30}, "no Community"),
        ("cat", {}, "either one region or one community"),
    ],
)
def test_a_wrong_fix_is_refused_and_not_kept(trained, label, target, cause):
    with pytest.raises(InputError, match=cause):
        trained.fix(label, **target)
    assert trained.fixes() == []


def test_the_command(copied):
    def fix(*arguments):
        return patchkin("fix", *arguments, "-w", copied.folder)

    assert "With region 7003 as cup, " in fix("--region", 7003, "--label", "cup").stdout
    assert [(row["target"], row["label"]) for row in json.loads(fix("--list", "--json").stdout)] == [(7003, "cup")]
    assert "scene-06.jpg" in json.loads(fix("--undo", "--json").stdout)["photos"]
    assert "Give one of" in fix("--region", 7003).stderr


def test_a_fixs_point_lies_inside_a_ring():
    ring = np.ones((30, 30), np.uint8)
    ring[8:22, 8:22] = 0
    ((photo, x, y),) = points_inside([5001], lambda photo: ring)
    assert (photo, ring[int(30 * y), int(30 * x)]) == (5, 1)


def test_a_fixed_community_keeps_its_label_however_hard_its_neighbours_pull():
    # Three linked communities of cats. All of the first is fixed as the second label, and a fifth of the next.
    column = np.array([2] * 5 + [2, -1, -1, -1, -1] + [-1] * 5)
    cats, membership = np.array([[1, 0.1]] * 3), np.arange(15) // 5
    initial, factor = clamp_communities(cats, membership, FixedRegions(column, column), labels=2)
    assert map_labels(1 - np.eye(3), np.eye(2), initial, 30, 30 * factor).argmax(axis=1).tolist() == [1, 0, 0]
    assert map_labels(1 - np.eye(3), np.eye(2), initial, 30, 30).argmax(axis=1).tolist() == [0, 0, 0]


def test_a_fix_spreads_to_its_like_and_spares_the_labels_core():
    kind = np.repeat([0, 1, 2], 40)  # trains, rails and sky
    regions = regions_of(np.eye(8)[kind] + np.random.default_rng(0).normal(0, 0.05, (120, 8)), per_photo=1)
    targets = sparse.csr_array(np.array([[0.01, 0.99], [0.05, 0.95], [0.99, 0.01]], np.float32)[kind])
    some_rails = np.where((kind == 1) & (np.arange(120) % 2 == 0), 0, -1)
    corrected = spread_fixes(
        targets, regions, unit(regions[:40].mean(axis=0))[None], FixedRegions(some_rails, some_rails)
    ).toarray()
    assert (corrected.argmax(axis=1) == (kind == 0)).all()
    np.testing.assert_allclose(corrected.sum(axis=1), 1, rtol=1e-5)


def test_the_queue_puts_doubt_and_stake_first_and_does_not_ask_twice():
    centres = np.eye(4)[[0, 0, 1, 2, 3, 3]]
    doubt, stake = np.array([1, 0.9, 0.5, 0.5, 1, 1]), np.array([1, 1, 1, 0.5, 0.9, 1])
    priorities = review_priorities(doubt, stake, centres, answered=np.arange(6) == 5)
    assert np.argsort(-priorities).tolist() == [0, 2, 3, 1, 4, 5]
    assert priorities[5] == 0
