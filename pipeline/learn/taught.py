"""What marks have taught: heads that score each patch, the photo as a whole, and each pixel."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from patchkin.pipeline.learn.heads import TAG_BOOST
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints, Pixels, blocks, centred, shrunk, softmax, unit
from patchkin.pipeline.maths.local_features import local_features
from patchkin.pipeline.maths.refinement import Choice, Scores, refine

LEAST_LOG = -10
"""A floor under the readout's log-probabilities, so that marks can overturn even its surest errors."""
UNKNOWN_LOG = -5
"""For a label that the readout does not have."""
RULED_OUT = np.float32(50)
"""Taken from the logit of a class that cannot be."""

SHARE_SCALE = 0.3
"""Of the labels' shares of a photo, beside a token of length 1."""
PRESENCE_POWER = 2

PIXEL_SIDE = 384
FAINTEST = 0.02
"""A class that is nowhere this likely is no candidate. It is low, as a thin thing has a small share of any patch."""


class PixelInputs(NamedTuple):
    """What the pixel head sees of a photo. Each map is flat. A class that is no candidate has zeros for both."""

    shape: tuple[int, ...]
    candidates: Ints
    local: list[Floats]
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

    def local_at(self, pixels: slice | Ints) -> Floats:
        """(features, those pixels). Stacking all at once would take a tenth of the head's time."""
        return np.array([each[pixels] for each in self.local])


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
            maps[:, some] = 255 * softmax(self.logits(self.hidden(seen.local_at(some), *own), *own), axis=0)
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

    def logits(self, patches: Floats, prior: Floats) -> Floats:
        """`patches` are tokens that have been centred on `centre`."""
        logits = patches @ self.weights + self.bias + self.reliance * prior
        if self.spared.any():
            rest = ~self.spared
            logits += _log_total(prior[:, rest]) - _log_total(logits[:, rest])
            logits[:, self.spared] = prior[:, self.spared]
        return logits


@dataclass(frozen=True)
class PresenceHead:
    """Guesses a photo's tags from all that is labelled in it. Many lesions tell a disease better than one does."""

    weights: Floats
    """(width + labels, labels)."""
    bias: Floats
    enough: Floats
    """For each label, the chance from which it is not held back at all."""

    @staticmethod
    def features(patches: Floats, logits: Floats) -> Floats:
        """The mean of a photo's labelled patches, and each label's share of them."""
        labels = softmax(logits)[:, 1:]
        return np.append(
            unit(labels.sum(axis=1) ** 2 @ patches), SHARE_SCALE * labels.sum(axis=0) / (labels.sum() + TINY)
        )

    def applied(self, patches: Floats, logits: Floats) -> Floats:
        """Labels that seem absent give way to the others. The background keeps its probability."""
        log_chances = -np.logaddexp(0, -(self.features(patches, logits) @ self.weights + self.bias))
        labels = logits[:, 1:] + PRESENCE_POWER * np.minimum(log_chances - np.log(self.enough), 0)
        return np.column_stack([logits[:, 0], labels + _log_total(logits[:, 1:]) - _log_total(labels)])


@dataclass(frozen=True)
class Taught:
    values: Ints
    """The mask value of each class: the readout's, and those that only marks have."""
    raised: Bools
    """Which classes are raised in a photo that has their tag. Where tags cannot find a label, that paints noise."""
    patches: PatchHead
    presence: PresenceHead | None
    pixels: PixelHead | None

    def probabilities(self, tokens: Ints, prior: Floats, choice: Choice) -> Floats:
        """(rows, columns, classes). `tokens` is (rows, columns, width), and `prior` is from `prior_of`."""
        patches = centred(tokens.reshape(len(prior), -1), self.patches.centre)
        logits = self.patches.logits(patches, prior)
        if self.presence and not choice.tagged:
            logits = self.presence.applied(patches, logits - RULED_OUT * ~choice.allowed)
        probabilities = np.zeros_like(prior)
        probabilities[:, choice.allowed] = choice.probabilities(logits, TAG_BOOST * self.raised[choice.allowed])
        return probabilities.reshape(*tokens.shape[:2], -1)

    def scores(self, tokens: Ints, prior: Floats, picture: Pixels, choice: Choice) -> Scores:
        upsample = self.pixels.scores if self.pixels else refine
        return upsample(self.probabilities(tokens, prior, choice), self.values, picture)


def prior_of(probabilities: Floats, values: Ints, classes: Ints) -> Floats:
    """(patches, classes): the logarithm of a readout's probabilities, which are for the mask values `values`."""
    prior = np.full((len(probabilities), len(classes)), UNKNOWN_LOG, np.float32)
    prior[:, classes.searchsorted(values)] = np.log(np.maximum(probabilities, np.exp(LEAST_LOG)))
    return prior


def _log_total(logits: Floats) -> Floats:
    peaks = logits.max(axis=1, keepdims=True)
    return peaks + np.log(np.exp(logits - peaks).sum(axis=1, keepdims=True))
