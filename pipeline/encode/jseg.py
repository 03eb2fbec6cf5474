"""JSEG colour-texture segmentation, after Deng and Manjunath (2001)."""

import cv2
import numpy as np
from scipy.cluster import hierarchy, vq
from skimage.segmentation import watershed

from patchkin.pipeline.encode.regions import CANVAS_PIXELS, fill_gaps, measure, overlap
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, Pixels, grid_shape, resized
from patchkin.pipeline.maths.search import cluster_centres

PEER_WINDOW = 5
COLOURS = 17
CLOSEST_COLOURS = 250**0.5
SCALES = ((33, 512), (17, 128), (9, 32))
"""Window width and smallest seed. The paper adds a window of 65 for pictures larger than our canvas."""
SEED_THRESHOLDS = (-0.6, -0.4, -0.2, 0, 0.2, 0.4)
"""In standard deviations of J from its mean over a region."""


def jseg_regions(pixels: Pixels, count: int) -> Pixels:
    """A map of at most `count` regions, numbered from 0."""
    canvas = resized(pixels, *grid_shape(CANVAS_PIXELS, *pixels.shape[:2]))
    classes = quantise(*peer_group_filter(cv2.cvtColor(canvas.astype(np.float32) / 255, cv2.COLOR_RGB2Luv)))
    regions: Ints = np.zeros(classes.shape, np.intp)
    for window, smallest_seed in SCALES:
        regions = _split(regions, j := j_image(classes, window), smallest_seed)
    if regions.max() + 1 < count:  # each region sets its own thresholds, so the smaller ones may split again
        regions = _split(regions, j, smallest_seed // 2)
    return merge(regions, classes, count).astype(np.uint8)


def peer_group_filter(luv: Floats) -> tuple[Floats, Floats]:
    """Average each pixel with the neighbours that resemble it. Also returns how far off the farthest of them is."""
    height, width, _ = luv.shape
    padded = np.pad(np.moveaxis(luv, 2, 0), [(0, 0), *[(PEER_WINDOW // 2,) * 2] * 2], mode="edge")
    shifted = [padded[:, y : y + height, x : x + width] for y, x in np.ndindex(PEER_WINDOW, PEER_WINDOW)]
    differences = (neighbour - shifted[len(shifted) // 2] for neighbour in shifted)
    distances = np.sqrt([np.einsum("cyx,cyx->yx", step, step) for step in differences])
    reach = _fisher_split(np.sort(distances.reshape(len(shifted), -1).T, axis=1).T.copy()).reshape(height, width)

    peers = distances <= reach
    total = np.zeros((3, height, width), np.float32)
    for neighbour, is_peer in zip(shifted, peers, strict=True):
        total += neighbour * is_peer.astype(np.float32)
    return np.moveaxis(total / peers.sum(axis=0, dtype=np.uint8), 0, 2), reach


def quantise(luv: Floats, roughness: Floats) -> Pixels:
    """Each pixel's colour class. Smooth areas count for more, as the eye is keener there."""
    colours = np.ascontiguousarray(luv.reshape(-1, 3))
    weights = np.exp((roughness.min() - roughness.ravel()) / max(float(roughness.mean()), 1), dtype=np.float64).cumsum()
    centres = cluster_centres(colours[weights.searchsorted(np.linspace(0, weights[-1], 2000))], COLOURS)
    merged = hierarchy.fcluster(hierarchy.average(centres), CLOSEST_COLOURS, "distance") - 1
    return merged.astype(np.uint8)[vq.vq(colours, centres, check_finite=False)[0]].reshape(luv.shape[:2])


def j_image(classes: Pixels, window: int) -> Floats:
    """J = (S_T - S_W) / S_W in each window: high where the colour classes lie apart, low where they are mixed.

    As in the paper, a wider window is 9 samples across too.
    """
    step = window // 8
    samples = np.ascontiguousarray(classes[::step, ::step])
    ones, offsets = np.ones(9, np.float32), np.arange(-4, 5, dtype=np.float32)
    total = 2 * 9 * np.square(offsets).sum()
    between = np.zeros(samples.shape, np.float32)
    for value in range(int(samples.max()) + 1):
        members = (samples == value).astype(np.float32)
        count, x, y = (
            cv2.sepFilter2D(members, -1, *kernels) for kernels in [(ones, ones), (offsets, ones), (ones, offsets)]
        )
        between += (x * x + y * y) / np.maximum(count, 1)
    return cv2.resize(between / np.maximum(total - between, 1), classes.shape[::-1])


def merge(regions: Ints, classes: Pixels, count: int) -> Ints:
    """Join the touching pair with the most alike class histograms, until `count` regions are left."""
    sizes = overlap(regions, classes, int(classes.max()) + 1).astype(np.float32)
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    cost = np.full((len(sizes),) * 2, np.inf, np.float32)
    first, second = measure(regions).adjacent.T
    cost[first, second] = cost[second, first] = np.square(shares[first] - shares[second]).sum(axis=1)

    owner = np.arange(len(sizes))
    for _ in range(len(sizes) - count):
        kept, gone = divmod(int(cost.argmin()), len(sizes))
        touching = np.minimum(cost[kept], cost[gone]) < np.inf
        touching[[kept, gone]] = False
        sizes[kept] += sizes[gone]
        shares[kept] = sizes[kept] / sizes[kept].sum()
        cost[kept] = cost[:, kept] = np.where(touching, np.square(shares - shares[kept]).sum(axis=1), np.inf)
        cost[gone] = cost[:, gone] = np.inf
        owner[owner == gone] = kept
    return np.unique(owner, return_inverse=True)[1][regions]


def _fisher_split(ordered: Floats) -> Floats:
    """The last value of the near group, where each sorted column splits best into near and far."""
    count = len(ordered)
    total, near, best, reach = (
        ordered.sum(axis=0),
        np.zeros_like(ordered[0]),
        np.zeros_like(ordered[0]),
        ordered[-1].copy(),
    )
    squares = np.einsum("ij,ij->j", ordered, ordered) + np.float32(1e-3)
    for size, value in enumerate(ordered[:-1], 1):
        near += value
        far = total - near
        near_mean, far_mean = near / size, far / (count - size)
        scatter = np.maximum(squares - near * near_mean - far * far_mean, np.float32(1e-3))
        criterion = np.square(far_mean - near_mean) / scatter
        cv2.copyTo(value, (criterion > best).view(np.uint8), reach)
        np.maximum(best, criterion, out=best)
    return reach


def _split(regions: Ints, j: Floats, smallest_seed: int) -> Ints:
    """Seed each region where J is low, and grow the seeds in order of rising J, within the region."""
    inside = np.ones(regions.shape, bool)
    inside[:, :-1] &= regions[:, :-1] == regions[:, 1:]
    inside[:-1] &= regions[:-1] == regions[1:]
    seeds = _seeds(regions, j, inside, smallest_seed)
    # Flooding costs by the pixel, and only a seed's rim has anywhere to go.
    near_unseeded = cv2.dilate((seeds == 0).view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    grown = fill_gaps(np.maximum(seeds, watershed(j, seeds, mask=inside & near_unseeded)).astype(np.uint16))
    return (np.bincount(grown.ravel()) > 0).cumsum()[grown] - 1


def _seeds(regions: Ints, j: Floats, inside: Bools, smallest: int) -> Ints:
    """Numbered from 1. Each region takes the threshold that gives it most; with fewer than two it stays whole."""
    flat = regions.ravel()
    sizes = np.bincount(flat)
    centred = j - (np.bincount(flat, j.ravel()) / sizes).astype(np.float32)[regions]
    deviation = np.sqrt(np.bincount(flat, np.square(centred).ravel()) / sizes).astype(np.float32)[regions]

    seeds, most = (regions.astype(np.int32) + 1) * inside, np.ones(len(sizes), np.intp)
    for threshold in SEED_THRESHOLDS:
        low = ((centred < threshold * deviation) & inside).view(np.uint8)
        count, patches = cv2.connectedComponents(low, connectivity=4)
        large = np.bincount(patches.ravel()) >= smallest
        large[0] = False
        parents = np.zeros(count, np.intp)
        parents[patches] = regions
        found = np.bincount(parents[large], minlength=len(sizes))
        if (better := found > most).any():
            numbers = ((seeds.max() + large.cumsum()) * large).astype(np.int32)
            seeds, most = np.where(better[regions], numbers[patches], seeds), np.maximum(most, found)
    return seeds
