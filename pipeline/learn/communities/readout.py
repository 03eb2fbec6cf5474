"""The paper's way to label a new photo: each of its regions joins a community (Eq. 11 to 14) and takes its label."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import faiss
import numpy as np
from scipy import sparse

from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.learn.communities.membership import associate, relation
from patchkin.pipeline.maths.arrays import Floats, Ints, Pixels, centred, softmax
from patchkin.pipeline.maths.normalised_cut import adjacency, undirected
from patchkin.pipeline.maths.refinement import Choice, Scores, paint
from patchkin.pipeline.maths.search import among, inverted_index, padded

VOTERS = 10
"""The paper's T′."""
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
    def of(cls, regions: Regions, membership: Ints, links: Ints, label_scores: Floats) -> Self:
        index = inverted_index(padded(regions[:]), np.arange(len(regions)), storage="SQ8")
        return cls(regions.centre, faiss.serialize_index(index), membership, relation(links), label_scores)

    def scores(self, photo: Encoded, choice: Choice) -> Scores:
        descriptors = padded(centred(photo.arrays["descriptors"], self.centre))
        count = len(descriptors)
        _, nearest = self._index.search(descriptors, VOTERS, params=among())
        asked = np.nonzero(nearest >= 0)[0]
        ballots = np.ones(len(asked), np.float32), (asked, self.membership[nearest[nearest >= 0]])
        votes = sparse.csr_array(ballots, shape=(count, len(self.relation)))
        touching = undirected(adjacency(photo.arrays["adjacent"][:, 0], photo.arrays["adjacent"][:, 1], count))
        chosen = self.label_scores[associate(votes, touching, self.relation)][:, choice.allowed]
        return paint(photo.regions(), softmax(SHARPNESS * chosen), choice.values)  # Eq. 10

    @cached_property
    def _index(self) -> faiss.Index:
        return faiss.deserialize_index(self.index)
