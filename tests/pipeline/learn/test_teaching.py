from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize

from patchkin.pipeline.learn.collection import Tags
from patchkin.pipeline.learn.communities.mapping import HALF_HELD, UNMARKED_FIDELITY, carry_marks
from patchkin.pipeline.learn.communities.review import review_priorities
from patchkin.pipeline.learn.taught import PresenceHead
from patchkin.pipeline.learn.teaching.checks import is_better
from patchkin.pipeline.learn.teaching.doubts import INDISTINCT, INSEPARABLE, RARE, UBIQUITOUS, doubts_from_masks
from patchkin.pipeline.learn.teaching.pixel_head import PixelSample
from patchkin.pipeline.learn.teaching.presence_head import fit_presence_head
from patchkin.pipeline.maths.arrays import softmax
from patchkin.pipeline.maths.local_features import local_features
from tests.helpers import regions_of

CHAINS = np.kron(np.eye(2), np.eye(3, k=1) + np.eye(3, k=-1))
"""Two chains of three communities, with no link between them."""


def test_carried_marks_minimise_equation_7():
    masses = np.array([[9.0, 1], [0, 0], [0, 2], [0, 0], [0, 0], [0, 0]])
    totals = masses.sum(axis=1, keepdims=True)

    def cost(flat):
        scores = flat.reshape(6, 2)
        roughness = (CHAINS * ((scores[:, None] - scores) ** 2).sum(axis=2)).sum() / 2
        marked = totals / (totals + HALF_HELD) * (scores - masses / totals.clip(1e-9)) ** 2
        return 3 * roughness + 30 * (marked.sum() + UNMARKED_FIDELITY * (scores**2).sum())

    best = minimize(cost, np.zeros(12), tol=1e-10).x.reshape(6, 2)
    np.testing.assert_allclose(carry_marks(CHAINS, masses[:3], smoothing=3, fidelity=30), best, atol=1e-4)


def test_a_mark_is_carried_along_links_and_only_by_the_mapping():
    on, off = (carry_marks(CHAINS, np.array([[20.0]]), smoothing, 30)[:, 0] for smoothing in (3, 0))
    assert on[0] > on[1] > on[2] > 0
    assert on[3:].max() == off[1:].max() == 0


def test_a_gain_must_hold_across_photos():
    def tallies(*intersections):
        return np.array([[[both], [100.0]] for both in intersections])

    clearly_better = partial(is_better, clearly=True)
    than, classes = tallies(50, 50, 50, 50), np.array([True])
    assert clearly_better(tallies(55, 54, 56, 53), than, classes)
    assert not clearly_better(tallies(95, 42, 44, 41), than, classes)  # a larger gain, from one photo
    assert not clearly_better(tallies(51, 51, 51, 51), than, classes)
    assert not clearly_better(tallies(99), than[:1], classes)


def test_tallies_count_each_pixel_by_its_weight_and_leave_out_the_unmarked():
    truth, predicted = np.array([0, 1, 1, -1, 1]), np.array([1, 1, 0, 1, 1])
    maps = np.zeros((2, 5))
    sample = PixelSample(maps, maps, maps, truth, truth, np.array([10.0, 3, 2, 99, 7]), np.array([0, 0, 0, 0, 1]))
    assert sample.tallies(predicted).tolist() == [[[0, 3], [12, 15]], [[0, 7], [0, 7]]]


def test_each_reason_why_tags_cannot_pin_a_label_down():
    photos = np.arange(40)
    present = np.column_stack(
        [photos < 38, photos < 3, photos % 4 == 0, photos % 4 == 0, photos % 2 == 1, photos >= 20]
    )
    # Each photo has two regions. The first looks the same everywhere, and the second shows whether the last tag is on.
    looks = np.column_stack([np.zeros(40, int), 1 + present[:, -1]]).ravel()
    regions = regions_of(np.eye(16)[looks] + np.random.default_rng(0).normal(0, 0.03, (80, 16)), per_photo=2)
    labelled = np.column_stack([np.where(present[:, 4], 4, -1), np.where(present[:, 5], 5, -1)]).ravel()
    doubts = doubts_from_masks(regions, Tags(present, np.ones(40, bool)), photos, labelled)
    assert doubts == [UBIQUITOUS, RARE, INSEPARABLE, INSEPARABLE, INDISTINCT, None]


def test_a_dark_line_is_a_ridge_and_a_step_is_an_edge():
    pixels = np.full((60, 90, 3), 200, np.uint8)
    pixels[:, 20], pixels[:, 60:] = 0, 0
    gradient, largest, smallest = np.reshape(local_features(pixels), (30, 60, 90))[12:15, 30]
    assert (largest.argmax(), smallest[20]) == (20, pytest.approx(0, abs=1e-3))
    assert gradient.argmax() in (59, 60)


def test_the_queue_puts_doubt_and_stake_first_and_does_not_ask_twice():
    centres = np.eye(4)[[0, 0, 1, 2, 3, 3]]
    doubt, stake = np.array([1, 0.9, 0.5, 0.5, 1, 1]), np.array([1, 1, 1, 0.5, 0.9, 1])
    priorities = review_priorities(doubt, stake, centres, answered=np.arange(6) == 5)
    assert np.argsort(-priorities).tolist() == [0, 2, 3, 1, 4, 5]
    assert priorities[5] == 0


def test_a_label_that_the_photo_seems_to_lack_gives_way_and_the_background_stays():
    def photo(disease, lesions):
        """Ten healthy patches and four lesions, which the patch head finds but cannot name."""
        patches = np.eye(3, dtype=np.float32)[[0] * 10 + [disease] * lesions + [3 - disease] * (4 - lesions)]
        return patches, np.float32([[9, 0, 0]] * 10 + [[0, 9, 9]] * 4)

    diseases = np.arange(40) % 2 + 1
    features = np.stack([PresenceHead.features(*photo(disease, 4)) for disease in diseases])
    head = fit_presence_head(features, diseases[:, None] == [1, 2])
    patches, logits = photo(2, 3)
    adjusted = softmax(head.applied(patches, logits))
    assert adjusted.argmax(axis=1).tolist() == [0] * 10 + [2] * 4
    np.testing.assert_allclose(adjusted[:, 0], softmax(logits)[:, 0], rtol=1e-4)
    assert fit_presence_head(features, np.ones((40, 2), bool)) is None
