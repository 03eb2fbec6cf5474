"""The test stage of the paper's Table 1: embed a photo's graphlets, cut it, and let them vote."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import faiss
import numpy as np

from pipeline.arrays import Floats, Ints, Pixels
from pipeline.encoding import Encoded
from pipeline.graphlets.cutting import graphlet_cut, log_density, pair_homogeneity, segment_votes
from pipeline.graphlets.describing import Describer
from pipeline.graphlets.enumeration import graphlets
from pipeline.graphlets.grassmann import RegionGraph, orthonormal_bases
from pipeline.graphlets.propagation import Anchors
from pipeline.masks import Choice, Scores, paint

GRAPHLETS_PER_SIZE = 300
"""In one photo. It covers every touching pair of about a hundred regions."""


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
        scores = paint(photo.regions(), choice.probabilities(votes, insistence=1)[segment], choice.values)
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
