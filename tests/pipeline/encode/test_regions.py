import numpy as np
import pytest

from patchkin.pipeline.encode.regions import majority, measure, pool, watershed_regions
from patchkin.pipeline.maths.refinement import refine

MAP = np.array([[0, 0, 1, 1], [0, 2, 2, 1], [3, 3, 3, 3]])


def test_geometry_of_a_small_map():
    geometry = measure(MAP)
    np.testing.assert_allclose(geometry.areas, np.array([3, 3, 2, 4]) / 12)
    np.testing.assert_allclose(geometry.centres[2], [0.5, 0.5])
    np.testing.assert_allclose(geometry.boxes[1], [0.5, 0, 1, 2 / 3])
    assert geometry.adjacent.tolist() == [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]


def test_regions_that_meet_only_at_a_corner_are_not_adjacent():
    assert measure(np.array([[0, 1], [2, 3]])).adjacent.tolist() == [[0, 1], [0, 2], [1, 3], [2, 3]]


def test_features_are_pooled_by_coverage():
    left_and_right = np.eye(2, dtype=np.float32)[None]
    assert pool(MAP, left_and_right).tolist() == [[3, 0], [0, 3], [1, 1], [2, 2]]


def test_majority_and_its_confidence():
    mask = np.array([[7, 7, 0, 0], [300, 300, 300, 0], [0, 7, 7, 7]])
    values, confidence = majority(MAP, mask, np.full(MAP.shape, 0.9))
    assert values.tolist() == [7, 0, 300, 7]
    np.testing.assert_allclose(confidence, [0.6, 0.9, 0.9, 0.675])


def test_regions_do_not_cross_a_sharp_edge():
    photo = np.zeros((200, 400, 3), np.uint8)
    photo[:, 130:] = (200, 40, 40)
    regions = watershed_regions(photo, 80)
    edge = round(regions.shape[1] * 130 / 400)
    assert 70 <= regions.max() < 90
    assert not set(regions[:, : edge - 3].flat) & set(regions[:, edge + 3 :].flat)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (37, 61)])
def test_every_region_has_pixels_whatever_the_shape(shape):
    regions = watershed_regions(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), 80)
    assert np.bincount(regions.ravel()).all()


def test_a_mask_border_moves_to_the_edge_in_the_photo():
    grey = np.zeros((128, 512), np.uint8)
    grey[:, 262:] = 255
    right = np.tile([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1], (4, 1)).astype(np.float32)  # a border at 256
    mask, _ = refine(np.dstack([1 - right, right]), np.array([0, 300]), np.dstack([grey] * 3)).decide(128, 512)
    assert (mask == np.where(grey, 300, 0)).all()
