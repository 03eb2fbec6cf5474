import numpy as np
import pytest
from scipy import optimize, sparse, stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from patchkin.pipeline.learn.collection import Tags
from patchkin.pipeline.learn.communities import completion, evidence, neighbours
from patchkin.pipeline.learn.communities.labelling import soft_labels
from patchkin.pipeline.learn.communities.mapping import label_cosines, map_labels
from patchkin.pipeline.learn.communities.membership import (
    associate,
    centroids,
    community_links,
    join,
    relation,
    split_off,
)
from patchkin.pipeline.maths.arrays import unit
from patchkin.pipeline.maths.normalised_cut import normalised_cut, undirected
from patchkin.pipeline.maths.search import EXACT_UP_TO
from tests.helpers import regions_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_mapping_minimises_equation_4(rng):
    links = np.triu(rng.random((5, 5)), 1)
    links += links.T
    tags = (rng.random((20, 3)) > 0.5).astype(int)
    cosines, initial = label_cosines(tags.T @ tags), rng.random((5, 3))
    np.testing.assert_allclose(cosines, unit(tags.T) @ unit(tags.T).T, rtol=1e-5)

    def cost(flat):
        x = flat.reshape(5, 3)
        scaled = x / np.sqrt(cosines.sum(axis=1))
        labels = sum(cosines[i, j] * np.sum((scaled[:, i] - scaled[:, j]) ** 2) for i, j in np.ndindex(3, 3)) / 2
        communities = sum(links[i, j] * np.sum((x[i] - x[j]) ** 2) for i, j in np.ndindex(5, 5) if i < j)
        return labels + 0.7 * communities + 2 * np.sum((x - initial) ** 2)

    best = optimize.minimize(cost, np.zeros(15)).x.reshape(5, 3)
    np.testing.assert_allclose(map_labels(links, cosines, initial, 0.7, 2), best, atol=1e-4)


def test_the_cut_finds_planted_groups_from_a_random_start(rng):
    group = np.arange(120) // 30
    edges = rng.random((120, 120)) < np.where(group[:, None] == group, 0.4, 0.005)
    parts = normalised_cut(undirected(sparse.csr_array(edges)), 4, rng.normal(size=(120, 4)).astype(np.float32), 40)
    assert len(set(zip(group, parts, strict=True))) == len(set(parts)) == 4


def nearest_by_brute_force(points, tags, photo, region):
    own = tags.present[photo[region]]
    shares = (tags.present & own).any(axis=1) if own.any() else tags.known
    allowed = np.flatnonzero(shares[photo] & (photo != photo[region]))
    return set(allowed[np.argsort(-points[allowed] @ points[region])[:10]])


@pytest.mark.parametrize(("photos", "recall"), [(30, 1), (500, 0.9)], ids=["exact", "approximate"])
def test_neighbours_are_the_nearest_in_other_photos_that_share_a_tag(rng, photos, recall):
    sizes = rng.integers(15, 25, photos)
    photo, starts = np.repeat(np.arange(photos), sizes), np.concatenate([[0], sizes.cumsum()])
    points = unit(rng.normal(size=(40, 16))[rng.integers(40, size=len(photo))] + rng.normal(0, 0.3, (len(photo), 16)))
    present = rng.random((photos, 3)) < 0.4
    tags = Tags(present, present.any(axis=1) | (np.arange(photos) % 2 == 0))
    assert (len(points) > EXACT_UP_TO) == (recall < 1)

    found = neighbours.similar_regions(points, starts, tags, np.arange(30), 10)
    hits = [
        len(set(found.target[found.source == region]) & nearest_by_brute_force(points, tags, photo, region))
        for region in range(starts[30])
    ]
    assert np.mean(hits) >= 10 * recall
    np.testing.assert_allclose(found.score, (points[found.source] * points[found.target]).sum(axis=1), atol=1e-5)


@pytest.fixture
def pasture(rng):
    """Cows only ever stand on grass, but grass also comes alone. Communities: 0 cow, 1 grass, 2 sky."""
    shown = [[0, 1], [0, 1], [1, 1], [1, 2], [2, 2]] * 30
    membership = np.ravel(shown)
    regions = regions_of(np.eye(8)[membership] + rng.normal(0, 0.05, (len(membership), 8)), per_photo=2)
    present = np.array([[label in photo for label in range(3)] for photo in shown])
    return regions, membership, Tags(present, np.ones(len(shown), bool))


def labelled(regions, membership, tags, *, background):
    centres = centroids(regions, membership)
    presence = evidence.community_presence(regions, centres, tags.known)
    guesses = completion.forgotten_tags(completion.leave_one_out_scores(presence, tags.present), tags.present)
    scores = evidence.initial_labels(presence, tags.present | guesses)
    return soft_labels(regions, membership, centres, scores, tags, guesses, background=background).toarray()


def test_evidence_is_a_ridge_regression_of_presence_on_the_tags(pasture):
    regions, membership, tags = pasture
    tags.known[::7] = False
    centres, present = centroids(regions, membership), tags.present[tags.known]
    best_cosines = (regions[:] @ centres.T).reshape(-1, 2, 3).max(axis=1)[tags.known]
    ridge = Ridge(alpha=len(present) * (1 / evidence.DECORRELATION - 1))
    expected = ridge.fit(stats.zscore(present * 1.0), stats.zscore(best_cosines)).coef_
    initial = evidence.initial_labels(evidence.community_presence(regions, centres, tags.known), present)
    np.testing.assert_allclose(initial, expected / expected.max(0), atol=1e-4)


def test_a_cow_is_told_from_its_grass(pasture):
    labels = labelled(*pasture, background=False)
    assert (labels.argmax(axis=1) - 1 == pasture[1]).all()
    assert not labels[:, 0].any()


def test_what_no_tag_names_is_background(pasture):
    regions, membership, tags = pasture
    labels = labelled(regions, membership, Tags(tags.present[:, :1], tags.known), background=True)
    assert (labels.argmax(axis=1) == (membership == 0)).all()


def test_a_tag_on_every_photo_takes_what_the_others_leave(pasture):
    regions, membership, tags = pasture
    presence = evidence.community_presence(regions, centroids(regions, membership), tags.known)
    scores = evidence.initial_labels(presence, np.column_stack([tags.present[:, 0], tags.known]))
    assert scores.argmax(axis=1).tolist() == [0, 1, 1]


def test_association_follows_equations_11_to_14():
    # Region 0's own votes favour community 0 by 6 to 4. Its one neighbour lies in community 2, which
    # has 1 link to community 0 and 3 to community 1. So the strengths are 0.6 x 1/8 and 0.4 x 3/8.
    asking, voters = np.repeat([0, 1, 2, 3], 10), np.repeat([0, 1, 2, 0, 1, 3], [6, 4, 10, 3, 7, 10])
    adjacent = undirected(sparse.csr_array(([1], ([0], [1])), shape=(4, 4)))
    links = np.array([[9, 0, 1], [0, 9, 3], [1, 3, 4]], float)
    assert associate((asking, voters), np.array([0, 1, 2, -1]), adjacent, relation(links)).tolist() == [1, 2, 1, -1]


def test_links_count_each_stored_edge():
    # Regions 0 and 2 are each other's nearest. 0 and 1 share a community, and 3 is in none.
    one, other = np.array([0, 0, 1, -1])[[[0, 2, 1, 0, 3], [2, 0, 2, 1, 2]]]
    assert community_links([(one[:2], other[:2]), (one[2:], other[2:])], 2).tolist() == [[2, 3], [3, 0]]


@pytest.mark.parametrize(
    ("strangers", "photos", "founded"),
    [
        ([2] * 8, [0, 1] * 4, True),
        ([2] * 8, [0] * 8, False),
        ([2, 2, 3, 3, 4, 4, 5, 5], [0, 0, 1, 1, 2, 2, 3, 3], False),
    ],
    ids=["alike in two photos", "in one photo", "unrelated"],
)
def test_new_regions_join_their_like_and_only_strangers_that_are_alike_form_a_community(
    rng, strangers, photos, founded
):
    kind, settled = np.array([0] * 20 + [1] * 20 + [0, 1, *strangers]), np.arange(50) < 40
    points = np.eye(6)[kind] + rng.normal(0, 0.05, (50, 6)) * settled[:, None]
    points[42:, 0] += 0.3  # so that they have a community to fall back on
    similarity = (points := unit(points)) @ points.T - 2 * np.eye(50)
    nearest = sparse.csr_array(similarity >= np.sort(similarity)[:, -5:-4], dtype=np.float32)
    membership = np.where(settled, kind, -1)
    joined = join(membership, nearest, sparse.csr_array((50, 50)), points, np.eye(2, dtype=int))
    assert joined.tolist() == [*kind[:42], *[0] * 8]
    split = split_off(membership, joined, nearest, points, np.array([9] * 42 + photos), steps=6)
    assert split.tolist() == [*kind[:42], *[2 * founded] * 8]


def test_each_photos_tags_are_predicted_from_the_other_photos(rng):
    features, present = rng.normal(size=(12, 20)).astype(np.float32), rng.random((12, 2)) < 0.5
    wanted, ridge = present - present.mean(axis=0), Ridge(alpha=12, fit_intercept=False)
    expected = cross_val_predict(ridge, features, wanted, cv=LeaveOneOut())
    np.testing.assert_allclose(completion.leave_one_out_scores(features, present), expected, atol=1e-5)


def test_forgotten_tags_are_guessed_and_complete_ones_left_alone(rng):
    shown = rng.random((3000, 4)) < 0.3
    presence = shown + rng.normal(0, 0.1, shown.shape)
    assert not completion.forgotten_tags(presence, shown).any()

    forgotten = shown & (rng.random(shown.shape) < 0.2)
    assert completion.missing_rate(presence, shown & ~forgotten) == pytest.approx(0.25, abs=0.1)
    guesses = completion.forgotten_tags(presence, shown & ~forgotten)
    assert not (guesses & ~forgotten).any()
    assert guesses.sum() > 0.8 * forgotten.sum()


def test_grass_that_nobody_tagged_is_not_taught_as_cow(pasture):
    regions, membership, tags = pasture
    tags.present[np.random.default_rng(1).random((150, 3)) < 0.25] = False
    assert (tags.present[:, 0] & ~tags.present[:, 1]).sum() > 5
    labels = labelled(regions, membership, tags, background=False)
    assert (labels.argmax(axis=1)[membership == 1] == 2).mean() > 0.95
