import numpy as np
import pytest
from skimage import data

from patchkin.pipeline.encode.jseg import j_image, jseg_regions, merge, peer_group_filter, quantise


def test_j_is_the_scatter_between_classes_over_that_within():
    classes = np.random.default_rng(0).integers(0, 3, (15, 15)).astype(np.uint8)
    classes[:, 8:] //= 2
    window = classes[3:12, 3:12].ravel()
    places = np.argwhere(np.ones((9, 9)))
    total = np.square(places - places.mean(axis=0)).sum()
    within = sum(np.square(places[window == c] - places[window == c].mean(axis=0)).sum() for c in range(3))
    assert j_image(classes, 9)[7, 7] == pytest.approx((total - within) / within, rel=1e-4)


def test_the_peer_group_filter_removes_noise_and_keeps_the_edge():
    clean = np.zeros((20, 20, 3), np.float32)
    clean[:, 10:] = 50
    noisy = clean + np.random.default_rng(0).normal(0, 1, clean.shape).astype(np.float32)
    smooth, _ = peer_group_filter(noisy)
    assert np.abs(smooth - clean).max() < 4
    assert (smooth - clean).std() < 0.8 * (noisy - clean).std()


def test_close_colours_share_a_class_and_far_ones_do_not():
    luv = np.repeat(np.float32([0, 5, 60, 90]), 300)[None, :, None].repeat(3, axis=2)
    a, b, c, d = quantise(luv, np.zeros(luv.shape[:2], np.float32))[0, ::300]
    assert a == b
    assert len({b, c, d}) == 3


def test_only_touching_regions_merge_and_the_most_alike_first():
    regions = np.repeat(np.arange(4), 4)[None]
    classes = np.uint8([[0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0]])
    assert merge(regions, classes, 3)[0, ::4].tolist() == [0, 1, 1, 2]


def test_a_texture_is_one_region():
    colours = np.uint8([(200, 30, 30), (240, 240, 240), (20, 60, 200), (10, 10, 10)])
    speckle = np.random.default_rng(0).integers(0, 2, (64, 128)).repeat(3, axis=0).repeat(3, axis=1)
    regions = jseg_regions(colours[speckle + 2 * (np.arange(384) >= 144)], 2)
    right = np.arange(regions.shape[1]) >= regions.shape[1] * 144 / 384
    assert ((regions == regions[0, -1]) == right).mean() > 0.97


@pytest.mark.parametrize("count", [20, 50, 70])
def test_each_level_has_its_number_of_regions(count):
    assert np.unique(jseg_regions(data.coffee(), count)).tolist() == list(range(count))


@pytest.mark.parametrize("shape", [(1, 1), (2, 900)])
def test_a_blank_photo_is_one_region(shape):
    assert not jseg_regions(np.full((*shape, 3), 99, np.uint8), 70).any()
