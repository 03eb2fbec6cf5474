"""The parts that only the `paper` and `classic` presets use. test_communities has the equations that all share."""

import shutil
from collections import Counter

import cv2
import numpy as np
import pytest

from patchkin import InputError, Workspace
from patchkin.pipeline.encode import encoder
from patchkin.pipeline.encode.hand_made.dense import dense_sift
from patchkin.pipeline.learn.communities.counting import THRESHOLDS, best_threshold, counted_labels, with_background
from patchkin.pipeline.learn.communities.membership import Communities
from patchkin.pipeline.learn.communities.neighbours import hellinger_similarity
from patchkin.pipeline.learn.communities.readout import CommunityReadout
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.maths.arrays import pack_directions, unit
from patchkin.pipeline.maths.normalised_cut import adjacency, undirected
from patchkin.queries import statement
from tests.helpers import Project, read_masks, regions_of, rows, same_masks, whole_graph


def test_sift_puts_a_vertical_edge_in_the_middle_bins_and_one_orientation():
    grey = np.zeros((40, 40), np.uint8)
    grey[:, 20:] = 200
    bins = np.square(dense_sift(grey, bin_size=4, step=8)[2, 2]).reshape(4, 4, 8)
    assert bins.sum() == pytest.approx(1, abs=1e-4)
    assert bins[:, 1:3, 0].sum() > 0.9
    turned = np.square(dense_sift(grey.T.copy(), bin_size=4, step=8)[2, 2]).reshape(4, 4, 8)
    assert turned[1:3, :, 2].sum() > 0.9


def test_equation_1_links_regions_that_touch_or_are_similar_either_way():
    similar, touching = (
        adjacency(np.array([0, 2, 3]), np.array([2, 0, 0]), 4),
        adjacency(np.array([0]), np.array([1]), 4),
    )
    assert undirected(similar + touching).toarray().tolist() == [[0, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]]


def test_equation_10_gives_a_region_its_communitys_best_allowed_label():
    membership = np.repeat([0, 1], 12)
    scores = np.array([[0.1, 0.9, 0.3], [0.2, 0.1, 0.6]])
    readout = CommunityReadout.of(
        regions_of(np.eye(4)[membership], 6), Communities(membership, np.array([[5, 1], [1, 5]]), None), scores
    )
    regions = cv2.imencode(".png", np.uint8([[0, 1]]))[1]
    arrays = {"descriptors": pack_directions(np.eye(4)[[1, 0]]), "adjacent": np.array([[0, 1]]), "regions": regions}
    photo, model = encoder.Encoded(arrays), Model(readout, np.array([0, 7, 9]), background=True)
    assert model.segment(photo, size=(1, 2))[0].tolist() == [[9, 7]]
    assert model.segment(photo, tags={7}, size=(1, 2))[0].tolist() == [[0, 7]]


def test_equation_2_is_the_exponential_of_the_hellinger_distance():
    one, other = np.array([0.5, 0.5, 0]), np.array([0.1, 0.3, 0.6])
    distance = np.linalg.norm(np.sqrt(one) - np.sqrt(other)) / np.sqrt(2)
    first, second = unit(pack_directions(np.sqrt([40 * one, 900 * other])))
    assert hellinger_similarity(first @ second) == pytest.approx(np.exp(-distance), abs=0.005)


def test_equation_3_and_its_background_column():
    counts = np.array([[8, 2, 0], [3, 3, 4], [0, 5, 5], [0, 0, 0]])
    expected = [[1, 0, 0, 0], [0, 0, 0, 1], [0, 1, 1, 0], [0, 0, 0, 1]]
    assert counted_labels(counts, 0.4, background=True).tolist() == expected
    assert counted_labels(counts, 0.4, background=False).tolist() == [row[:3] for row in expected]


def test_the_background_co_occurs_with_every_label():
    tags = np.array([[1, 0], [1, 1], [0, 0]])
    everywhere = np.column_stack([tags, [1, 1, 1]])
    assert (with_background(tags.T @ tags, photos=3) == everywhere.T @ everywhere).all()


def test_the_search_takes_the_threshold_that_predicts_held_out_tags():
    tags = np.array([[1, 1], [0, 1], [1, 0]], bool)
    assert best_threshold(np.stack([tags if beta == 0.3 else ~tags for beta in THRESHOLDS]) / 2, tags) == pytest.approx(
        0.3, abs=0.002
    )


def test_the_search_does_not_jump_between_thresholds_that_do_equally_well():
    rng = np.random.default_rng(0)
    tags = rng.random((200, 5)) < 0.3
    good = (THRESHOLDS >= 0.1) & (THRESHOLDS <= 0.2)
    found = [
        best_threshold(good[:, None, None] * tags + rng.uniform(0, 0.3, (len(good), 200, 5)), tags) for _ in range(10)
    ]
    assert found == pytest.approx([0.2] * 10, abs=0.005)


def test_cypher_counts_each_photo_once_for_equation_3(project, store):
    project.run(store=store)
    graph = whole_graph(project.workspace)
    for folds, held in [(1, -1), (4, 3)]:
        shown = {(region // 1000, community) for region, community in graph["MEMBER_OF"]}
        expected = Counter(
            (community, value)
            for photo, community in shown
            for tagged, value in graph["TAGGED"]
            if photo == tagged and photo % folds != held
        )
        found = rows(project.workspace, statement("training/community_tags"), folds=folds, held_out=held)
        assert {(community, value): count for community, value, count in found} == expected


def test_the_papers_rules_run_on_dinov2_features_without_encoding_again(project, unseen):
    project.run()
    project.recorder.stages.clear()
    parts = {"initial-labels": "counts", "readout": "regions", "communities": 40, "lambda": 0.1, "mu": 1, "beta": 0.55}
    status = project.workspace.train(parts=parts)
    assert (status.communities, status.parts["beta"]) == (40, "0.55")
    assert {row[2] for row in whole_graph(project.workspace)["LABELED_AS"]} == {0, 1}
    assert project.workspace.evaluate(unseen / "photos", unseen / "masks", unseen / "classes.txt").per_class > 50
    assert "beta" not in project.workspace.train(parts={"beta": "preset"}).parts
    assert "Held-out tags choose beta" in project.recorder.text


@pytest.mark.parametrize(
    ("parts", "cause"),
    [({"gamma": 1}, "no part 'gamma'"), ({"mu": "nan"}, "takes a number"), ({"features": "sift"}, "encoded again")],
)
def test_wrong_parts_are_refused(trained, parts, cause):
    with pytest.raises(InputError, match=cause):
        trained.train(parts=parts)
    assert trained.status().parts == {}


@pytest.fixture(scope="module", params=["classic", "paper"])
def hand_made(request, scenes, trained, tmp_path_factory):
    """A first batch under a preset, made with no backbone to be had."""
    project = Project(shutil.copytree(scenes, tmp_path_factory.mktemp("hand"), dirs_exist_ok=True), trained.folder)
    project.put_back = project.hold_back([f"scene-{number}.jpg" for number in range(21, 28)])
    project.preset = request.param
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "load_backbone", None)
        project.run(preset=project.preset)
    return project


def test_hand_made_presets_learn_grow_and_agree_on_both_stores(hand_made, bolt, scenes, tmp_path):
    on_server = Workspace(shutil.copytree(hand_made.workspace.folder, tmp_path / "on-server"))
    on_server.train(store=bolt.address)
    before = whole_graph(on_server)
    hand_made.put_back()
    assert hand_made.ingest(preset=None).encoded == 7
    hand_made.run(preset=None)
    on_server.run(hand_made.photos, hand_made.tags, tmp_path / "out")
    after = whole_graph(on_server)
    assert after == whole_graph(hand_made.workspace)
    assert set(before["MEMBER_OF"]) < set(after["MEMBER_OF"])
    assert same_masks(tmp_path / "out/masks", hand_made.out / "masks")


def test_hand_made_presets_segment_new_photos(hand_made, unseen, tmp_path):
    hand_made.workspace.predict(unseen / "photos", tmp_path)
    masks, truths = read_masks(tmp_path / "masks"), read_masks(unseen / "masks")
    mask, truth = (np.stack([found[name] for name in sorted(truths)]) for found in (masks, truths))
    per_class = np.mean([(mask[truth == value] == value).mean() for value in range(4)])
    assert per_class > {"classic": 0.75, "paper": 0.4}[hand_made.preset]  # chance is 0.25


def test_a_codebook_from_few_photos_is_learned_again_as_they_double(project):
    put_back = project.hold_back(["scene-01.jpg"])
    for number in range(2, 28):
        (project.photos / f"scene-{number:02}.jpg").unlink()
    project.ingest(preset="classic")
    put_back()
    assert project.ingest(preset=None).encoded == 2
    assert project.workspace.train().trained
