"""The test stage of the paper's Table 1: embed a photo's graphlets, cut it, and let them vote (Eq. 10 to 15)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import faiss
import numpy as np
from scipy.special import logsumexp

from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.graphlets.appearance import Describer
from patchkin.pipeline.learn.graphlets.propagation import Anchors
from patchkin.pipeline.learn.graphlets.subgraphs import GRAPHLETS_PER_SIZE, RegionGraph, graphlets, orthonormal_bases
from patchkin.pipeline.maths.arrays import TINY, Floats, Ints, Pixels, unit
from patchkin.pipeline.maths.normalised_cut import small_normalised_cut
from patchkin.pipeline.maths.refinement import Choice, Scores, paint

WEAKEST_BOND = 0.05
"""Keeps the graph in one piece, however unlikely a graphlet is."""
APPEARANCE_SHARPNESS = 5
OVERLAP_POWER = 4
"""At 1, the many graphlets that only reach into a small thing outvote the few that lie inside it.

Hand-made features stay at 1 all the same: their votes are so often wrong that it takes many to average that out.
"""


@dataclass(frozen=True)
class GraphletCut:
    needs_regions: ClassVar[bool] = True

    hand_made: bool
    feature_mean: Floats
    feature_axes: Floats
    largest: int
    angle_weight: float
    indexes: Pixels
    """For each size in turn, a serialised faiss index of its embedded graphlets."""
    index_ends: Ints
    coordinates: Floats
    """Of the embedded graphlets, size after size."""
    mixture_weights: Floats
    mixture_means: Floats
    mixture_precision_roots: Floats
    density_quantiles: Floats
    planes: Floats
    """The SVM, (width + 1, classes)."""
    segments: int

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        graph = Describer(self.hand_made, self.feature_mean, self.feature_axes).graph(photo, photo.arrays["adjacent"])
        incidence, points = self._embedded(graph)
        densities = log_density(points, self.mixture_weights, self.mixture_means, self.mixture_precision_roots)
        ranks = self.density_quantiles.searchsorted(densities) / len(self.density_quantiles)
        homogeneity = pair_homogeneity(incidence, ranks, graph.adjacent)
        segment = graphlet_cut(homogeneity, graph.adjacent, graph.features, int(self.segments))
        votes = segment_votes(incidence, points @ self.planes[:-1] + self.planes[-1], segment, hand_made=self.hand_made)
        scores = paint(photo.regions(), choice.probabilities(votes, boost=1)[segment], choice.values)
        return replace(scores, findings={"segment": segment, "homogeneity": homogeneity})

    def _embedded(self, graph: RegionGraph) -> tuple[Floats, Floats]:
        """Which regions each graphlet holds, (graphlets, regions), and its coordinates."""
        count = len(graph.features)
        found = graphlets(graph.adjacent, count, int(self.largest), GRAPHLETS_PER_SIZE, np.random.default_rng(0))
        incidence, points = [], []
        for members, (anchors, coordinates) in zip(found, self._sizes, strict=False):
            incidence.append(np.eye(count, dtype=np.float32)[members].sum(axis=1))
            points.append(anchors.blends(orthonormal_bases(graph.matrices(members, self.angle_weight))) @ coordinates)
        return np.concatenate(incidence), np.concatenate(points)

    @cached_property
    def _sizes(self) -> list[tuple[Anchors, Floats]]:
        anchors = [Anchors(faiss.deserialize_index(part)) for part in np.split(self.indexes, self.index_ends[:-1])]
        ends = np.cumsum([len(of_size) for of_size in anchors])
        return list(zip(anchors, np.split(self.coordinates, ends[:-1]), strict=True))


def log_density(points: Floats, weights: Floats, means: Floats, precision_roots: Floats) -> Floats:
    """The logarithm of Eq. 10. The density itself would underflow."""
    whitened = (points - means[:, None]) @ precision_roots
    heights = np.log(weights) + np.log(np.diagonal(precision_roots, axis1=1, axis2=2)).sum(axis=1)
    exponents = heights[:, None] - (np.vecdot(whitened, whitened) + points.shape[1] * np.log(2 * np.pi)) / 2
    return logsumexp(exponents, axis=0)


def pair_homogeneity(incidence: Floats, homogeneity: Floats, adjacent: Ints) -> Floats:
    """w(u, v) of Eq. 12: the mean over the graphlets that hold both regions. `incidence` is (graphlets, regions)."""
    parents = incidence[:, adjacent[:, 0]] * incidence[:, adjacent[:, 1]]
    return np.maximum(homogeneity @ parents / np.maximum(parents.sum(axis=0), 1), WEAKEST_BOND)


def graphlet_cut(homogeneity: Floats, adjacent: Ints, features: Floats, segments: int) -> Ints:
    """Eq. 11, multi-way: each region's segment, numbered from 0."""
    count = len(features)
    if segments >= count:
        return np.arange(count)
    one, other = adjacent.T
    directions = unit(features)
    bonds = homogeneity * np.exp(APPEARANCE_SHARPNESS * (np.vecdot(directions[one], directions[other]) - 1))
    weights = np.zeros((count, count))
    weights[one, other] = weights[other, one] = bonds
    return small_normalised_cut(weights, segments)


def segment_votes(incidence: Floats, log_odds: Floats, segment: Ints, *, hand_made: bool) -> Floats:
    """Eq. 15, (segments, classes). A graphlet's weight is a power of the share of it that lies in the segment."""
    shares = incidence @ np.eye(segment.max() + 1, dtype=np.float32)[segment] / incidence.sum(axis=1, keepdims=True)
    weights = shares if hand_made else shares**OVERLAP_POWER
    return weights.T @ log_odds / np.maximum(weights.sum(axis=0), TINY)[:, None]
