"""Training by communities, through the graph: fill it, pull the matrices out by Cypher, write the results back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from graphstore.catalogue import Settings
from graphstore.generations import Generation
from graphstore.graph import GraphReader
from graphstore.schema import (
    ADJACENT_TO,
    CO_OCCURS_WITH,
    COMMUNITY,
    LABELED_AS,
    LINKED_TO,
    MEMBER_OF,
    REGION,
    SIMILAR_TO,
)
from pipeline.arrays import Floats, Ints, relative_to_best
from pipeline.collection import Regions, Tags
from pipeline.communities.evidence import centroids, initial_labels
from pipeline.communities.joining import community_count, cut, join
from pipeline.communities.mapping import community_affinity, label_cosines, map_labels
from pipeline.communities.neighbours import similar_regions
from pipeline.matrices import community_links, label_pairs, positions
from pipeline.normalised_cut import undirected
from pipeline.reporting import Reporter

REDUCED_WIDTH = 128
DRIFT_LIMIT = 0.5
"""Cut afresh once this share of the photos has come, gone or been retagged since the last cut."""
SMOOTHING, FIDELITY = 3, 10
"""The paper's λ and μ."""
NEGLIGIBLE_SCORE = 0.1
LABELS_PER_COMMUNITY = 8


@dataclass(frozen=True)
class Communities:
    ids: Ints
    membership: Ints
    """Each region's position in `ids`."""


@dataclass(frozen=True)
class Mapping:
    centres: Floats
    scores: Floats
    """The paper's X, (communities, labels)."""


def find_communities(
    generation: Generation, settings: Settings, regions: Regions, tags: Tags, reporter: Reporter, *, full: bool
) -> Communities:
    """Extend the region graph and its communities to the loose regions, or make both anew."""
    if full or not generation.count(MEMBER_OF) or settings.drift > DRIFT_LIMIT * settings.photos_at_cut:
        generation.clear([SIMILAR_TO, MEMBER_OF, COMMUNITY])
        settings.drift, settings.photos_at_cut = 0, regions.photo_count
    region_ids, community_ids = generation[REGION].id.to_numpy(), generation[COMMUNITY].id.to_numpy()
    members = generation[MEMBER_OF]
    membership = np.full(len(regions), -1)
    membership[positions(region_ids, members.source)] = positions(community_ids, members.target)
    if (membership >= 0).all():
        return Communities(community_ids, membership)

    with reporter.stage("Linking similar regions"):
        points = regions.reduced(REDUCED_WIDTH, np.random.default_rng(0))
        found = similar_regions(points, regions.starts, tags, np.unique(regions.photo[membership < 0]))
        edges = {"source": region_ids[found.source], "target": region_ids[found.target], "score": found.score}
        generation[SIMILAR_TO] = pd.concat([generation[SIMILAR_TO], pd.DataFrame(edges, copy=False)])
        del found, edges

    with reporter.stage("Joining communities" if len(community_ids) else "Cutting communities"):
        nearest, adjacent = (_matrix(generation[table], region_ids) for table in (SIMILAR_TO, ADJACENT_TO))
        graph = undirected(nearest + adjacent)  # Eq. 1
        if len(community_ids):
            membership = join(membership, graph, undirected(adjacent), nearest, points)
        else:
            membership = cut(graph, points, community_count(len(regions)))

    sizes = np.bincount(membership)
    new_ids = settings.next_community + np.arange(len(sizes) - len(community_ids))
    settings.next_community += len(new_ids)
    community_ids = np.concatenate([community_ids, new_ids])
    generation[COMMUNITY] = {"id": community_ids, "size": sizes}
    generation[MEMBER_OF] = {"source": region_ids, "target": community_ids[membership]}
    return Communities(community_ids, membership)


def map_communities(
    graph: GraphReader, generation: Generation, communities: Communities, values: Ints, regions: Regions, tags: Tags
) -> Mapping:
    """Solve the convex mapping on the community and label graphs that the store holds, and record all three."""
    links, cosines = community_links(graph, communities.ids), label_cosines(label_pairs(graph, values))
    centres = centroids(regions, communities.membership)
    initial = initial_labels(centres, regions, tags)
    scores = relative_to_best(map_labels(community_affinity(links), cosines, initial, SMOOTHING, FIDELITY))

    one, other = np.nonzero(np.triu(links, 1))
    generation[LINKED_TO] = {
        "source": communities.ids[one],
        "target": communities.ids[other],
        "links": links[one, other],
    }
    one, other = np.nonzero(np.triu(cosines, 1))
    generation[CO_OCCURS_WITH] = {"source": values[one], "target": values[other], "cosine": cosines[one, other]}
    ranks = (-scores).argsort(axis=1).argsort(axis=1)
    pairs = np.nonzero((ranks == 0) | ((ranks < LABELS_PER_COMMUNITY) & (scores >= NEGLIGIBLE_SCORE)))
    generation[LABELED_AS] = {
        "source": communities.ids[pairs[0]],
        "target": values[pairs[1]],
        "initial": initial[pairs],
        "score": scores[pairs],
    }
    return Mapping(centres, scores)


def label_communities(generation: Generation) -> None:
    """Name each community after most of its regions, so that the graph agrees with the masks."""
    members = generation[MEMBER_OF].merge(generation[REGION], left_on="source", right_on="id")
    votes = members.groupby(["target", "label"]).size().rename("votes").reset_index()
    winners = votes.loc[votes.groupby("target").votes.idxmax()]
    communities = generation[COMMUNITY][["id", "size"]].merge(winners, left_on="id", right_on="target")
    generation[COMMUNITY] = communities.assign(confidence=communities.votes / communities["size"])


def _matrix(edges: pd.DataFrame, region_ids: Ints) -> sparse.csr_array:
    ends = positions(region_ids, edges.source), positions(region_ids, edges.target)
    return sparse.csr_array((np.ones(len(edges), np.float32), ends), shape=(len(region_ids),) * 2)
