import json
import shutil

import numpy as np
import pytest

from patchkin import InputError, StoreError, Workspace, WorkspaceError
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.maths.arrays import resampled
from tests.helpers import At, iou, patchkin, photo_of, read_masks, rows, snapshot, truth_of, whole_graph

CAT, CUP = 2, 3


def members_of(workspace, community):
    return workspace.query("community-regions", {"community": community}).set_index("region").label


def labels_of(workspace, regions):
    return {label for (label,) in rows(workspace, "MATCH (r:Region) WHERE r.id IN $ids RETURN r.label", ids=regions)}


def test_an_answer_previews_applies_enters_the_mapping_and_is_undone(copied, store):
    copied.train(store=store)
    before, community = whole_graph(copied), int(copied.query("communities", {"label": "cat"}).community[0])
    members = members_of(copied, community)

    preview = copied.fix("Pet", community=community, dry_run=True)
    assert (whole_graph(copied), copied.fixes(), "Pet" in copied.classes()) == (before, [], False)
    changes = copied.fix("Pet", community=community)
    after, paths = whole_graph(copied), {row[0]: row[1] for row in before["Image"]}
    relabelled = [old[0] for old, new in zip(before["Region"], after["Region"], strict=True) if old[8] != new[8]]
    assert changes.photos == preview.photos == sorted({paths[region // 1000] for region in relabelled})
    assert changes.regions == len(relabelled)
    assert labels_of(copied, members.index[members == "cat"].tolist()) == {"Pet"}
    assert copied.query("community-scores", {"community": community}).label[0] == "Pet"
    assert community not in set(copied.query("review-queue", {"limit": 10_000}).community)
    assert [(fix.label, fix.regions) for fix in copied.fixes()] == [("Pet", (members == "cat").sum())]

    assert copied.undo_fix().photos == changes.photos
    assert whole_graph(copied) == before


def test_agreeing_with_a_mixed_community_moves_no_other_member_and_no_mark(copied):
    mixed = copied.query("mixed-communities").iloc[0]
    members = members_of(copied, mixed.community)
    marked = int(members.index[members == mixed.label][0])
    names = sorted({f"scene-{region // 1000 - 1:02}.jpg" for region in members.index})
    copied.fix("astronaut" if mixed.label != "astronaut" else "cat", region=marked, apply=False)
    before = [copied.mask(name) for name in names]
    assert copied.fix(mixed.label, community=int(mixed.community), apply=False).fix.regions < len(members)
    assert all((copied.mask(name) == mask).all() for name, mask in zip(names, before, strict=True))
    copied.apply_fixes()
    assert labels_of(copied, [marked]) != {mixed.label}


def test_answers_reach_new_photos(copied, unseen):
    def cup_area():
        return sum((copied.predict(photo_of(unseen, f"scene-0{number}")) == CUP).sum() for number in (2, 4, 5))

    before = cup_area()
    for community in copied.query("communities", {"label": "cup"}).community:
        copied.fix("background", community=community, apply=False)
    assert not copied.status().up_to_date
    copied.apply_fixes()
    assert cup_area() < 0.2 * before


def test_every_pixel_of_a_fixed_region_has_its_label_whatever_happens_to_the_workspace(project):
    def fixed_pixels():
        return set(read_masks(project.out / "masks")["scene-06.png"][inside].tolist())

    project.hold_back([f"scene-{number:02}.jpg" for number in (0, 1, 2, *range(14, 28))])
    project.run()
    state, truth = snapshot(project.workspace), project.workspace.mask("scene-06.jpg")
    regions = resampled(state.cached(state.members[3].photo.digest).regions(), *truth.shape)
    # One that is mostly cat already, but not wholly.
    number = max(range(regions.max()), key=lambda n: (share := (truth[regions == n] == CAT).mean()) * (share < 0.9))
    inside, photo = regions == number, project.ids()["scene-06.jpg"]
    project.workspace.fix("cat", region=1000 * photo + number, apply=False)
    project.run(parts={"regions": "jseg-coarse"}, merge_tags={"cat": "pet"})
    assert (project.workspace.classes()[CAT], fixed_pixels()) == ("pet", {CAT})

    # With the catalogue lost, the photos get other ids.
    (project.workspace.folder / "catalogue.sqlite").unlink()
    shutil.rmtree(project.out)
    shutil.move(project.folder / "held/scene-00.jpg", project.photos)
    project.run()
    assert project.ids()["scene-06.jpg"] != photo
    assert fixed_pixels() == {CAT}
    assert rows(project.workspace, "MATCH (i:Image) WHERE i.marked_area > 0 RETURN i.path") == [("scene-06.jpg",)]


def test_a_click_and_a_box_stand_for_the_thing_and_a_new_label_reaches_new_photos(copied, scenes, unseen):
    cups = {name: truth_of(scenes, name) == CUP for name in ("scene-02", "scene-04", "scene-05")}
    for name, cup in cups.items():
        (top, left), (bottom, right) = np.argwhere(cup).min(axis=0), np.argwhere(cup).max(axis=0) + 1
        copied.fix("mug", photo=f"{name}.jpg", box=(left, top, right, bottom), apply=False)
    copied.fix("cat", photo=scenes / "photos" / "scene-02.jpg", at=(7, 11))
    mug, mask = copied.classes().index("mug"), copied.mask("scene-02.jpg")
    assert iou(mask == mug, cups["scene-02"]) > 0.7
    assert mask[11, 7] == CAT
    assert (mask == CAT).sum() > 20
    assert (mask == CAT)[cups["scene-02"]].sum() == 0
    assert (copied.predict(photo_of(unseen, "scene-02")) == mug)[truth_of(unseen, "scene-02") == CUP].mean() > 0.25
    assert {label.name: label.checked_on for label in copied.health().labels} == {
        "astronaut": None, "cat": None, "cup": None, "mug": "spots",
    }  # fmt: skip

    copied.tag("scene-09.jpg", add="cup")  # which writes the graph's labels anew
    assert "mug" in set(copied.query("labels").label)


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
        ("void", {"region": 1000}, "cannot be the name"),
        ("cat", {"photo": "scene-00.jpg"}, "one point or box"),
        ("cat", {"at": (1, 1)}, "one point or box"),
        ("cat", {"photo": "none.jpg", "at": (1, 1)}, "no photo at"),
        ("cat", {"photo": "scene-00.jpg", "at": (320, 1)}, "outside the photo, which is 320 x 240"),
        ("cat", {"photo": "scene-00.jpg", "at": (float("nan"), 1)}, "outside the photo"),
        ("cat", {"photo": "scene-00.jpg", "at": (1, 2, 3)}, "Expected X,Y"),
        ("cat", {"photo": "scene-00.jpg", "box": (50, 50, 20, 80)}, "holds none"),
        ("cat", {"photo": "scene-00.jpg", "box": (0.1, 0.1, 0.5, 0.5)}, "in pixels"),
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

    copied.fix("cup", region=7003, apply=False)
    copied.fix("cup", photo="scene-01.jpg", box=(5, 5, 50, 50), apply=False)
    assert (
        "With a click on scene-00.jpg as cat, "
        in fix("--photo", "scene-00.jpg", "--at", "9, 12", "--label", "cat").stdout
    )
    assert "scene-06.jpg" in json.loads(fix("--remove", 1, "--json").stdout)["photos"]
    listed = [(row["id"], row["kind"], row["label"]) for row in json.loads(fix("--list", "--json").stdout)]
    assert listed == [(2, "box", "cup"), (3, "click", "cat")]
    assert "no fix 1" in fix("--remove", 1).stderr
    assert "Give one of" in fix("--region", 7003).stderr
