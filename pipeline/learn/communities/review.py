"""Summing up each community once its regions are labelled, and ranking them for a person's review."""

import numpy as np
from scipy import sparse

from patchkin.graphstore.schema import COMMUNITY, LABEL, LABELED_AS, MEMBER_OF, REGION
from patchkin.pipeline.learn.communities.evidence import centroids
from patchkin.pipeline.learn.communities.membership import indicator
from patchkin.pipeline.learn.matrices import positions
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints

FRAME_WEIGHT = 2

LEAST_DOUBT = 0.1
ALIKE_FROM = 0.5
"""The cosine above which one answer partly settles another community."""


def name_communities(training: Training) -> None:
    """Name each after most of its regions, and give it its place in the review queue."""
    generation = training.generation
    regions, communities = generation[REGION], generation[COMMUNITY]
    membership = positions(communities.id, generation[MEMBER_OF].target)
    votes = regions.groupby([membership, "label"]).confidence.agg(["size", "sum"])
    winners = votes.loc[votes.groupby(level=0)["size"].idxmax()]
    sizes = communities["size"].to_numpy()
    unsure = 1 - winners["sum"].to_numpy() / sizes
    answered = np.bincount(membership, regions.fixed) >= sizes / 2
    conflict, stake = _conflicts_and_stakes(training, membership)
    generation[COMMUNITY] = communities.assign(
        label=winners.index.get_level_values("label"),
        confidence=winners["size"].to_numpy() / sizes,
        priority=review_priorities(unsure + conflict, stake, centroids(training.regions, membership), answered),
    )


def _conflicts_and_stakes(training: Training, membership: Ints) -> tuple[Floats, Floats]:
    """For each community and its likeliest label: how far the cues disagree, and how much of the label is at stake.

    The worst errors are confident ones. Either the label is given where the frame suggests surroundings, as rails
    come with every train, or it is withheld although the tags speak for it.
    """
    generation, members, sizes = training.generation, indicator(membership).T, np.bincount(membership)
    regions, edges, names = generation[REGION], generation[LABELED_AS], generation[LABEL].name
    tagged = sparse.csr_array(training.tags.present, dtype=np.float32)[training.regions.photo]
    areas, counts = (members * regions.area.to_numpy() @ tagged).toarray(), (members @ tagged).toarray()
    scores = np.zeros_like(areas)
    scores[positions(generation[COMMUNITY].id, edges.source), positions(training.values, edges.target)] = edges.score
    label = (scores * areas).argmax(axis=1)
    area, count, score = (matrix[np.arange(len(label)), label] for matrix in (areas, counts, scores.clip(0)))

    given = (np.bincount(membership, positions(names, regions.label) == label[membership]) / count.clip(1)).clip(0, 1)
    at_frame = np.bincount(membership, training.regions.at_frame) / sizes * training.settings.background
    conflict = FRAME_WEIGHT * given * at_frame + (1 - given) * score**2
    label_areas = regions.groupby("label").area.sum().reindex(names, fill_value=0).to_numpy()
    # Where few members' photos have the tag, one answer would not suit them all.
    return conflict, area / np.maximum(label_areas[label], area + TINY) * score * count / sizes


def review_priorities(doubt: Floats, stake: Floats, centres: Floats, answered: Bools) -> Floats:
    """From 1 for the first to ask about down to 0. Communities like one that comes earlier, or is answered, move back.

    `stake` is how large a part of some label's area each community is or could be.
    """
    worth = np.where(answered, -1, (LEAST_DOUBT + doubt) * stake)
    apart = 1 - ((centres @ centres.T - ALIKE_FROM) / (1 - ALIKE_FROM)).clip(0, 0.99)
    worth[~answered] *= apart[np.ix_(~answered, answered)].prod(axis=1)
    priorities, waiting = np.zeros(len(worth)), ~answered
    for place in range(count := int(waiting.sum())):
        first = np.where(waiting, worth, -1).argmax()
        priorities[first], waiting[first] = 1 - place / count, False
        worth *= apart[first]
    return priorities
