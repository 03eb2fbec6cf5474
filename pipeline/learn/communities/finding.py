"""The first half of training by communities: the region graph and its cut, kept up to date as photos arrive."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from patchkin.graphstore.schema import ADJACENT_TO, COMMUNITY, MEMBER_OF, SIMILAR_TO
from patchkin.pipeline.learn.communities.membership import community_count, cut, join
from patchkin.pipeline.learn.communities.neighbours import hellinger_similarity, similar_regions
from patchkin.pipeline.learn.matrices import positions
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Floats, Ints
from patchkin.pipeline.maths.normalised_cut import undirected

SEARCH_WIDTH = 128
DRIFT_LIMIT = 0.5
"""Cut afresh once this share of the photos has come, gone or been retagged since the last cut."""


@dataclass(frozen=True)
class Communities:
    ids: Ints
    membership: Ints
    """Each region's position in `ids`."""


def find_communities(training: Training) -> Communities:
    """Extend the region graph and its communities to the loose regions, or make both anew."""
    settings, recipe, generation, regions = training.settings, training.recipe, training.generation, training.regions
    if not generation.count(MEMBER_OF) or settings.drift >= DRIFT_LIMIT * settings.photos_at_cut:
        generation.clear([SIMILAR_TO, MEMBER_OF, COMMUNITY])
        settings.drift, settings.photos_at_cut = 0, regions.photo_count
    ids, members = generation[COMMUNITY].id.to_numpy(), generation[MEMBER_OF]
    membership = np.full(len(regions), -1)
    membership[positions(training.region_ids, members.source)] = positions(ids, members.target)
    if (membership >= 0).all():
        return Communities(ids, membership)

    with training.reporter.stage("Linking similar regions"):
        points = search_points(training)
        _link(training, points, np.unique(regions.photo[membership < 0]))
    with training.reporter.stage("Joining communities" if len(ids) else "Cutting communities"):
        nearest, adjacent = training.matrix(generation[SIMILAR_TO]), training.matrix(generation[ADJACENT_TO])
        graph = undirected(nearest + adjacent)  # Eq. 1
        if len(ids):
            membership = join(membership, graph, undirected(adjacent), nearest, points, recipe.cut_steps)
        else:
            membership = cut(graph, points, recipe.communities or community_count(len(regions)), recipe.cut_steps)

    sizes = np.bincount(membership)
    new_ids = settings.next_community + np.arange(len(sizes) - len(ids))
    settings.next_community += len(new_ids)
    ids = np.concatenate([ids, new_ids])
    generation[COMMUNITY] = {"id": ids, "size": sizes}
    generation[MEMBER_OF] = {"source": training.region_ids, "target": ids[membership]}
    return Communities(ids, membership)


def search_points(training: Training) -> Floats:
    """The descriptors as the neighbour search sees them. Histograms keep every axis, and so their distances."""
    width = training.regions.packed.shape[1] if training.recipe.histograms else SEARCH_WIDTH
    return training.regions.reduced(width)


def _link(training: Training, points: Floats, photos: Ints) -> None:
    source, target, cosines = similar_regions(
        points, training.regions.starts, training.tags, photos, training.recipe.neighbours
    )
    scores = hellinger_similarity(cosines) if training.recipe.histograms else cosines
    close = scores > training.recipe.alpha
    edges = {
        "source": training.region_ids[source[close]],
        "target": training.region_ids[target[close]],
        "score": scores[close],
    }
    training.generation[SIMILAR_TO] = pd.concat([training.generation[SIMILAR_TO], pd.DataFrame(edges, copy=False)])
