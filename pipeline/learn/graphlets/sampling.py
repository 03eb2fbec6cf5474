"""Choosing the graphlets to learn from, as all of them would be far too many."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from patchkin.pipeline.learn.collection import Tags
from patchkin.pipeline.learn.graphlets import embedding
from patchkin.pipeline.learn.graphlets.propagation import Anchors
from patchkin.pipeline.learn.graphlets.subgraphs import (
    ANGLE_WEIGHT,
    GRAPHLETS_PER_SIZE,
    RegionGraph,
    graphlets,
    orthonormal_bases,
)
from patchkin.pipeline.maths.arrays import Floats, Ints, weighted_order
from patchkin.pipeline.recipes import Recipe

SAMPLED_REGIONS = 32_000
"""For each size, the embedded graphlets hold about this many regions between them."""
MOST_PHOTOS = 4_000


@dataclass(frozen=True)
class Sample:
    """Training graphlets of one size, in order of photo."""

    bases: Floats
    photo: Ints
    context: Floats
    """φ."""

    @cached_property
    def layout(self) -> LinearOperator:
        return embedding.layout_term(self.bases, self.photo, self.context)

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors.of(self.bases)

    @cached_property
    def blends(self) -> sparse.csr_array:
        return self.anchors.blends_from_other_photos(self.bases, self.photo)


def photo_shares(tags: Tags) -> Floats:
    """Each photo's share of the sample. Those with a rare tag get more, and untagged ones none."""
    present = tags.present
    rarity = (present / np.sqrt(np.maximum(present.sum(axis=0), 1), dtype=np.float32)).max(axis=1)
    shares = np.maximum(rarity, len(present) ** -0.5) * tags.known
    shares[weighted_order(shares)[MOST_PHOTOS:]] = 0
    return shares / shares.sum()


def sample_graphlets(
    graph: RegionGraph, surfaces: Floats, share: float, recipe: Recipe, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """For each size, the bases and φ of some of a photo's graphlets. `surfaces` is (regions, kinds), as areas."""
    for found in graphlets(graph.adjacent, len(graph.features), recipe.graphlet_size, GRAPHLETS_PER_SIZE, rng):
        members = rng.permutation(found)[: max(2, round(share * SAMPLED_REGIONS / found.shape[1]))]
        context = embedding.context_weights(surfaces[members].sum(axis=1))
        bases = orthonormal_bases(graph.matrices(members, angle_weight(recipe)))
        yield bases, np.ones_like(context) if recipe.without == "context" else context


def angle_weight(recipe: Recipe) -> float:
    return 0.0 if recipe.without == "structure" else ANGLE_WEIGHT
