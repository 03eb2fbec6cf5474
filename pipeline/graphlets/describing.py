"""From an encoded photo to the 137 numbers that describe each of its regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.arrays import TINY, Floats, Ints, unit
from pipeline.encoding import Encoded
from pipeline.graphlets.appearance import HOG_WIDTH, WIDTH, hog_and_colour
from pipeline.graphlets.grassmann import RegionGraph

COLOUR_WEIGHT = 0.2
WHITENING = 0.25
"""Each principal component is divided by this power of its variance; 0.5 would whiten fully."""


@dataclass(frozen=True)
class Describer:
    """The paper's HOG and colour moments if `hand_made`, and otherwise the backbone's descriptors, reduced."""

    hand_made: bool
    mean: Floats
    axes: Floats

    @classmethod
    def fitted(cls, photos: Sequence[Floats], *, hand_made: bool) -> Self:
        """From the `raw_features` of some photos."""
        sample = np.concatenate(photos)
        mean = sample.mean(axis=0)
        if hand_made:
            scales = COLOUR_WEIGHT / np.maximum(sample.std(axis=0), 1)
            scales[:HOG_WIDTH] = 1
            return cls(hand_made, mean, np.diag(scales))
        directions = unit(sample - mean)
        variances, axes = np.linalg.eigh(directions.T @ directions)
        floor = max(variances[-1] / 1000, TINY)  # a tiny collection has fewer than 137 directions
        return cls(hand_made, mean, axes[:, -WIDTH:] / np.maximum(variances[-WIDTH:], floor) ** WHITENING)

    def graph(self, photo: Encoded, adjacent: Ints) -> RegionGraph:
        features = (raw_features(photo, hand_made=self.hand_made) - self.mean) @ self.axes
        centres = photo.arrays["centres"] * photo.size[::-1]
        return RegionGraph(features if self.hand_made else unit(features), centres, adjacent)


def raw_features(photo: Encoded, *, hand_made: bool) -> Floats:
    if hand_made:
        return hog_and_colour(photo.rgb(), photo.regions(), photo.arrays["centres"])
    return unit(photo.arrays["descriptors"])
