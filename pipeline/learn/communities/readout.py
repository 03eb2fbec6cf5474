"""The paper's way to label a new photo: each of its regions joins a community (Eq. 11 to 14) and takes its label."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import faiss
import numpy as np

from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.learn.communities.membership import VOTERS, Communities, associate, relation
from patchkin.pipeline.maths.arrays import Floats, Ints, Pixels, centred, softmax
from patchkin.pipeline.maths.normalised_cut import adjacency, undirected
from patchkin.pipeline.maths.refinement import Choice, Scores, paint
from patchkin.pipeline.maths.search import among, inverted_index, padded

SHARPNESS = 20


@dataclass(frozen=True)
class CommunityReadout:
    needs_regions: ClassVar[bool] = True

    centre: Floats
    index: Pixels
    """A serialised faiss index of the collection's regions."""
    membership: Ints
    relation: Floats
    label_scores: Floats
    """(communities, classes), with the background first."""

    @classmethod
    def of(cls, regions: Regions, communities: Communities, label_scores: Floats) -> Self:
        index = faiss.serialize_index(inverted_index(padded(regions[:]), np.arange(len(regions)), storage="SQ8"))
        return cls(regions.centre, index, communities.membership, relation(communities.links), label_scores)

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        descriptors = padded(centred(photo.arrays["descriptors"], self.centre))
        _, nearest = self._index.search(descriptors, VOTERS, params=among())
        pairs, adjacent = (np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]), photo.arrays["adjacent"]
        touching = undirected(adjacency(adjacent[:, 0], adjacent[:, 1], len(descriptors)))
        chosen = self.label_scores[associate(pairs, self.membership, touching, self.relation)][:, choice.allowed]
        return paint(photo.regions(), softmax(SHARPNESS * chosen), choice.values)  # Eq. 10

    @cached_property
    def _index(self) -> faiss.Index:
        return faiss.deserialize_index(self.index)
