"""Summing up each community once its regions are labelled, so that the graph agrees with the masks."""

import numpy as np
from scipy import sparse

from graphstore.schema import COMMUNITY, LABEL, LABELED_AS, MEMBER_OF, REGION
from pipeline.arrays import TINY, Floats, Ints
from pipeline.communities.evidence import centroids
from pipeline.communities.joining import indicator
from pipeline.fixes.review import review_priorities
from pipeline.matrices import positions
from pipeline.training_set import Training


def name_communities(training: Training) -> None:
    """Name each after most of its regions, and give it its place in the review queue."""
    generation = training.generation
    regions, communities = generation[REGION], generation[COMMUNITY]
    membership = positions(communities.id, generation[MEMBER_OF].target)
    votes = regions.groupby([membership, "label"]).confidence.agg(["size", "sum"])
    winners = votes.loc[votes.groupby(level=0)["size"].idxmax()]
    sizes = communities["size"].to_numpy()
    doubt = 1 - winners["sum"].to_numpy() / sizes
    answered = np.bincount(membership, regions.fixed) >= sizes / 2
    centres = centroids(training.regions, membership)
    generation[COMMUNITY] = communities.assign(
        label=winners.index.get_level_values("label"),
        confidence=winners["size"].to_numpy() / sizes,
        priority=review_priorities(doubt, _stakes(training, membership), centres, answered),
    )


def _stakes(training: Training, membership: Ints) -> Floats:
    """The area that each community could give to or take from its likeliest label, as a share of that label's.

    It counts for less where few members' photos have that tag, since one answer would not suit them all.
    """
    generation, members = training.generation, indicator(membership).T
    regions, edges = generation[REGION], generation[LABELED_AS]
    tagged = sparse.csr_array(training.tags.present, dtype=np.float32)[training.regions.photo]
    areas, counts = (members * regions.area.to_numpy() @ tagged).toarray(), (members @ tagged).toarray()
    scores = np.zeros_like(areas)
    scores[positions(generation[COMMUNITY].id, edges.source), positions(training.values, edges.target)] = edges.score
    likeliest = np.arange(len(areas)), (scores * areas).argmax(axis=1)
    label_areas = regions.groupby("label").area.sum().reindex(generation[LABEL].name, fill_value=0).to_numpy()
    shares = areas[likeliest] / np.maximum(label_areas[likeliest[1]], areas[likeliest] + TINY)
    return shares * counts[likeliest] / np.bincount(membership)
