"""From regions' soft labels to pixels."""

import numpy as np
from scipy import optimize, sparse, special

from patchkin.pipeline.encode.encoder import Encoder
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.learn import heads
from patchkin.pipeline.maths import refinement
from patchkin.pipeline.maths.arrays import stretched
from patchkin.pipeline.maths.refinement import refine
from patchkin.pipeline.recipes import PRESETS
from tests.helpers import regions_of


def test_the_head_nears_the_minimum_of_its_weighted_cross_entropy():
    rng, kind = np.random.default_rng(0), np.repeat([0, 1, 2], [1500, 400, 100])
    regions = regions_of(np.eye(4)[kind] + rng.normal(0, 0.6, (2000, 4)), per_photo=1)
    weights = np.bincount(kind)[kind] ** -0.5

    def cost(flat):
        logits = regions[:] @ flat[:12].reshape(4, 3) + flat[12:]
        losses = -special.log_softmax(logits, axis=1)[np.arange(2000), kind]
        return np.average(losses, weights=weights) + heads.WEIGHT_DECAY / 2 * np.square(flat[:12]).sum()

    fitted = heads.fit_head(regions, sparse.csr_array(np.eye(3, dtype=np.float32)[kind]))
    assert cost(np.append(fitted.weights, fitted.bias)) < 1.005 * optimize.minimize(cost, np.zeros(15)).fun


def test_in_the_crf_a_pixel_follows_only_those_near_it_that_share_its_colour():
    # Everything is surely class 0, but for three spots that lean to class 1.
    pixels, chance = np.zeros((30, 30, 3), np.uint8), np.full((30, 30), 0.05, np.float32)
    lost, other_colour, far = (5, 5), (5, 24), (27, 27)
    pixels[other_colour] = 255
    pixels[:3, :3] = pixels[far] = (255, 0, 0)
    for spot in (lost, other_colour, far):
        chance[spot] = 0.7
    beliefs = refinement.agree_by_colour(np.stack([1 - chance, chance]), pixels)
    assert sorted(zip(*np.nonzero(beliefs[1] > 0.5), strict=True)) == [other_colour, far]
    np.testing.assert_allclose(beliefs.sum(axis=0), 1, rtol=1e-5)


def test_a_things_halo_goes_back_to_the_sky():
    y, x = np.indices((240, 320))
    thing = np.hypot(y - 120, x - 160) < 30
    pixels = np.where(thing[..., None], [90, 40, 40], [150, 190, 250]).astype(np.uint8)
    chance = np.where(np.hypot(y - 120, x - 160) < 48, 0.8, 0.05)[8::16, 8::16].astype(np.float32)
    mask, _ = refine(np.dstack([1 - chance, chance]), np.arange(2), pixels).decide(240, 320)
    assert (thing & (mask == 1)).sum() / (thing | (mask == 1)).sum() > 0.85


def test_stretching_interpolates_between_cell_centres():
    grid = np.array([[[0, 10], [4, 10]]], np.float32)
    np.testing.assert_allclose(stretched(grid, 2, 4), [[[0, 10], [1, 10], [3, 10], [4, 10]]] * 2)


def test_the_mirrored_view_lands_on_the_same_places(unseen):
    photo = decode(unseen / "photos/scene-03.jpg")
    both, one = (Encoder(PRESETS[preset]).encode(photo) for preset in ("accurate", "fast"))
    expected = stretched(one.tokens.astype(np.float32), *both.tokens.shape[:2])
    straight, mirrored = (
        np.corrcoef(both.tokens.ravel(), view.ravel())[0, 1] for view in (expected, expected[:, ::-1])
    )
    assert straight > 0.75 > mirrored + 0.1
