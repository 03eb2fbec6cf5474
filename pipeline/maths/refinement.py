"""From scores on a coarse grid to a mask whose borders follow the photo's edges."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, Pixels, grid_shape, resized, shrunk, softmax

CANDIDATE_PROBABILITY = 0.15
"""A class that is nowhere this likely would hardly win a pixel, and is dropped to save time."""
FAINTEST_TAG = 0.05
"""A tag that is nowhere this likely is raised no further. It may be a mistake."""
WINDOW, EPSILON = 1 / 32, 0.001
"""The guided filter's window, as a share of the long side: under a patch. Below that variance it sees no edge."""
FILTER_SIDE = 128
"""The filter's coefficients are smooth, so they are found at this size (He and Sun, 2015)."""

CELLS_PER_PATCH, MOST_CELLS = 3, 1_800
"""The CRF's grid. Its kernel is dense, so its cost grows with their square."""
COLOUR_REACH = np.array([10, 4, 4], np.float32)
"""In OpenCV's 8-bit Lab. Lightness counts least, as shading changes it within one thing."""
SPATIAL_REACH = 0.1
"""Of the photo's side: about two patches, which is how far a thing's halo reaches."""
PAIRWISE_WEIGHT, LEAST_PROBABILITY = 8, 1e-3
"""The weight is just above -log of the floor, so neighbours overturn a sure patch only if nearly all agree."""
ROUNDS = 4


class Choice(NamedTuple):
    """The classes that a photo may show."""

    allowed: Bools
    """For each of the model's classes."""
    values: Ints
    """The mask values of the allowed ones."""
    tagged: bool
    """Whether the photo's tags made the choice."""

    def probabilities(self, logits: Floats, boost: float | Floats) -> Floats:
        """Of the allowed classes, from a column for each of the model's.

        A tag is known to be there, so a faint one is raised until it shows: it is divided by a power of its peak.
        """
        shares = softmax(logits[:, self.allowed])
        if self.tagged:
            shares /= np.where(self.values > 0, shares.max(axis=0).clip(FAINTEST_TAG), 1) ** boost
            shares /= shares.sum(axis=1, keepdims=True)
        return shares


@dataclass(frozen=True)
class Scores:
    """The few classes that a photo may show, with their probabilities at the size of its preview."""

    classes: Ints
    """Mask values, rising."""
    maps: list[Pixels]
    """One (height, width) map a class; 255 is certainty."""
    findings: Mapping[str, Floats | Ints] = field(default_factory=dict)
    """What was found on the way, by the name of its property on Region or ADJACENT_TO."""

    def decide(self, height: int, width: int) -> tuple[Ints, Pixels]:
        """At any size, each pixel's likeliest class and its probability. One class is in memory at a time."""
        winner = np.full((height, width), self.classes[0], np.uint8 if self.classes.max() < 256 else np.uint16)
        maps = (cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR) for small in self.maps)
        best = next(maps)
        for value, probability in zip(self.classes[1:], maps, strict=True):
            # The classes rise, so a maximum overwrites, and is quicker than a masked copy.
            np.maximum(winner, (probability > best) * winner.dtype.type(value), out=winner)
            np.maximum(best, probability, out=best)
        return winner, best


def refine(probabilities: Floats, classes: Ints, pixels: Pixels) -> Scores:
    """Upsample (rows, columns, classes) to the size of a picture, following first its colours and then its edges."""
    peaks = probabilities.max(axis=(0, 1))
    candidates = np.flatnonzero(peaks >= min(CANDIDATE_PROBABILITY, float(peaks.max())))
    maps, small = np.moveaxis(probabilities, -1, 0)[candidates], shrunk(pixels, FILTER_SIDE)
    if len(maps) > 1:
        rows, columns = grid_shape(min(CELLS_PER_PATCH * maps[0].size, MOST_CELLS), *pixels.shape[:2])
        finer = np.stack([cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_LINEAR) for coarse in maps])
        maps = agree_by_colour(finer, resized(small, rows, columns))
    greys = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (pixels, small))
    return Scores(classes[candidates], list(_guided_filter(maps, *greys)))


def paint(regions: Ints, probabilities: Floats, classes: Ints) -> Scores:
    """Fill each region of a map with its likeliest class. `probabilities` is (regions, classes)."""
    winners = probabilities.argmax(axis=1)
    shown = np.union1d(winners, np.flatnonzero(probabilities.max(axis=0) >= CANDIDATE_PROBABILITY))
    levels = np.floor(254 * probabilities).astype(np.uint8)
    levels[np.arange(len(winners)), winners] += 1  # so that rounding makes no ties
    return Scores(classes[shown], [levels[:, column][regions] for column in shown])


def _guided_filter(coarse_maps: Floats, grey: Pixels, small_grey: Pixels) -> Iterator[Pixels]:
    """He, Sun and Tang (2010): within each window, the output is a linear function of the guide."""
    guide = small_grey.astype(np.float32) / 255
    window = int(max(guide.shape) * WINDOW) | 1

    def mean(values: Floats) -> Floats:
        return cv2.blur(values, (window, window), borderType=cv2.BORDER_REFLECT)

    def like(values: Floats, model: Floats | Pixels) -> Floats:
        return cv2.resize(values, model.shape[::-1], interpolation=cv2.INTER_LINEAR)

    guide_mean = mean(guide)
    guide_variance = mean(guide * guide) - guide_mean**2 + EPSILON
    levels = grey.astype(np.float32)
    for coarse in coarse_maps:
        source = like(coarse, guide)
        source_mean = mean(source)
        slope = (mean(guide * source) - guide_mean * source_mean) / guide_variance
        offset = 255 * (source_mean - slope * guide_mean)
        yield cv2.add(like(mean(slope), grey) * levels, like(mean(offset), grey), dtype=cv2.CV_8U)


def agree_by_colour(probabilities: Floats, pixels: Pixels) -> Floats:
    """Let nearby pixels of one colour settle on one class. Both maps are (classes, height, width).

    A patch beside a thing has seen the thing, and scores as if it were part of it. Its colour says otherwise.
    """
    kernel = _kernel(pixels)
    weights = PAIRWISE_WEIGHT / (np.ones(len(kernel), np.float32) @ kernel)
    beliefs = probabilities.reshape(len(probabilities), -1)
    unary = np.log(beliefs + LEAST_PROBABILITY)
    for _ in range(ROUNDS):  # mean field
        beliefs = softmax(unary + np.stack([kernel @ belief for belief in beliefs]) * weights, axis=0)
    return beliefs.reshape(probabilities.shape)


def _kernel(pixels: Pixels) -> Floats:
    """A Gaussian of the distance in colour and position, between every two pixels."""
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).reshape(-1, 3) / COLOUR_REACH
    places = np.indices(pixels.shape[:2]).reshape(2, -1).T / (SPATIAL_REACH * len(colours) ** 0.5)
    points = np.column_stack([colours, places]).astype(np.float32)
    points -= points.mean(axis=0)
    # With two more columns, one product gives minus half the squared distances.
    halves, ones = -np.vecdot(points, points) / 2, np.ones(len(points), np.float32)
    exponents = np.column_stack([points, halves, ones]) @ np.column_stack([points, ones, halves]).T
    # Smaller ones would make slow subnormal numbers. OpenCV does both steps four times as quickly as NumPy.
    return cv2.exp(cv2.max(exponents, -30.0, exponents), exponents)
