"""What marks have taught: a correction to the readout's score for each patch, and a head that scores each pixel."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from patchkin.pipeline.learn.heads import TAG_BOOST
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, Pixels, blocks, centred, shrunk, softmax
from patchkin.pipeline.maths.local_features import local_features
from patchkin.pipeline.maths.refinement import Choice, Scores, refine

LEAST_LOG = -10
"""A floor under the readout's log-probabilities, so that marks can overturn even its surest errors."""
UNKNOWN_LOG = -5
"""For a label that the readout does not have."""

PIXEL_SIDE = 384
FAINTEST = 0.02
"""A class that is nowhere this likely is no candidate. It is low, as a thin thing has a small share of any patch."""


class PixelInputs(NamedTuple):
    """What the pixel head sees of a photo. Each map is flat. A class that is no candidate has zeros for both."""

    shape: tuple[int, ...]
    candidates: Ints
    local: Floats
    """(features, pixels)."""
    coarse: Floats
    refined: Floats
    """(candidates, pixels): the patches' probabilities, interpolated or refined by colour, on a logarithmic scale."""

    @classmethod
    def of(cls, probabilities: Floats, pixels: Pixels) -> Self:
        """`probabilities` is (rows, columns, classes)."""
        pixels, peaks = shrunk(pixels, PIXEL_SIDE), probabilities.max(axis=(0, 1))
        candidates, size = np.flatnonzero(peaks >= min(FAINTEST, float(peaks.max()))), pixels.shape[1::-1]
        grids = np.log1p(1000 * np.moveaxis(probabilities, -1, 0)[candidates]) / 4
        coarse = np.stack([cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC).ravel() for grid in grids])
        scores, refined = refine(probabilities, np.arange(len(peaks)), pixels), np.zeros_like(coarse)
        levels = np.log1p(np.arange(256, dtype=np.float32) / 2.55) / 4
        refined[candidates.searchsorted(scores.classes)] = [cv2.LUT(each, levels).ravel() for each in scores.maps]
        return cls(pixels.shape[:2], candidates, local_features(pixels), coarse, refined)


@dataclass(frozen=True)
class PixelHead:
    """One hidden layer, whose output is added to a blend of the coarse and the refined scores."""

    from_local: Floats
    """(hidden, features)."""
    from_coarse: Floats
    from_refined: Floats
    """(hidden, classes)."""
    hidden_bias: Floats
    weights: Floats
    """(classes, hidden)."""
    bias: Floats
    blend: Floats

    def hidden(self, local: Floats, coarse: Floats, refined: Floats, classes: Ints | slice) -> Floats:
        """(hidden, pixels), from maps of these classes."""
        units = self.from_local @ local
        units += np.hstack([self.from_coarse[:, classes], self.from_refined[:, classes]]) @ np.vstack([coarse, refined])
        units += self.hidden_bias[:, None]
        return np.maximum(units, 0, out=units)

    def logits(self, hidden: Floats, coarse: Floats, refined: Floats, classes: Ints | slice) -> Floats:
        """(classes, pixels)."""
        return self.weights[classes] @ hidden + (
            self.bias[classes, None] + self.blend[0] * coarse + self.blend[1] * refined
        )

    def scores(self, probabilities: Floats, values: Ints, pixels: Pixels) -> Scores:
        seen = PixelInputs.of(probabilities, pixels)
        maps = np.empty(seen.coarse.shape, np.uint8)
        for some in blocks(len(maps[0]), 4096):  # which stay in the processor's cache
            own = seen.coarse[:, some], seen.refined[:, some], seen.candidates
            maps[:, some] = 255 * softmax(self.logits(self.hidden(seen.local[:, some], *own), *own), axis=0)
        return Scores(values[seen.candidates], list(maps.reshape(-1, *seen.shape)))


@dataclass(frozen=True)
class PatchHead:
    """Its output is added to the readout's log-probabilities."""

    centre: Floats
    weights: Floats
    """(width, classes)."""
    bias: Floats
    reliance: Floats
    """The factor on those, up to 1."""
    spared: Bools
    """The classes that keep the readout's probabilities. The others share what those leave."""

    def logits(self, tokens: Ints, prior: Floats) -> Floats:
        logits = centred(tokens, self.centre) @ self.weights + self.bias + self.reliance * prior
        if self.spared.any():
            rest = ~self.spared
            logits += _log_total(prior[:, rest]) - _log_total(logits[:, rest])
            logits[:, self.spared] = prior[:, self.spared]
        return logits


@dataclass(frozen=True)
class Taught:
    values: Ints
    """The mask value of each class: the readout's, and those that only marks have."""
    raised: Bools
    """Which classes are raised in a photo that has their tag. Where tags cannot find a label, that paints noise."""
    patches: PatchHead
    pixels: PixelHead | None

    def scores(self, tokens: Ints, prior: Floats, picture: Pixels, choice: Choice) -> Scores:
        """`tokens` is (rows, columns, width), and `prior` is (patches, classes), from `prior_of`."""
        logits = self.patches.logits(tokens.reshape(len(prior), -1), prior)
        probabilities = np.zeros_like(logits)
        probabilities[:, choice.allowed] = choice.probabilities(logits, TAG_BOOST * self.raised[choice.allowed])
        probabilities = probabilities.reshape(*tokens.shape[:2], -1)
        return (self.pixels.scores if self.pixels else refine)(probabilities, self.values, picture)


def prior_of(probabilities: Floats, values: Ints, classes: Ints) -> Floats:
    """(patches, classes): the logarithm of a readout's probabilities, which are for the mask values `values`."""
    prior = np.full((len(probabilities), len(classes)), UNKNOWN_LOG, np.float32)
    prior[:, classes.searchsorted(values)] = np.log(np.maximum(probabilities, np.exp(LEAST_LOG)))
    return prior


def _log_total(logits: Floats) -> Floats:
    peaks = logits.max(axis=1, keepdims=True)
    return peaks + np.log(np.exp(logits - peaks).sum(axis=1, keepdims=True))
