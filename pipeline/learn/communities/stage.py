"""Training by communities, through the graph: fill it, pull the matrices out by Cypher, write the results back."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from patchkin.graphstore.schema import (
    ADJACENT_TO,
    CO_OCCURS_WITH,
    COMMUNITY,
    LABELED_AS,
    LINKED_TO,
    MEMBER_OF,
    REGION,
    SIMILAR_TO,
)
from patchkin.graphstore.workspace.generations import Generation
from patchkin.pipeline.learn.collection import Tags
from patchkin.pipeline.learn.communities.counting import THRESHOLDS, counted_labels, search_threshold, with_background
from patchkin.pipeline.learn.communities.evidence import centroids, initial_labels
from patchkin.pipeline.learn.communities.finding import Communities, find_communities, search_points
from patchkin.pipeline.learn.communities.labelling import BACKGROUND_SCORE, label_prototypes, soft_labels
from patchkin.pipeline.learn.communities.mapping import community_affinity, label_cosines, map_labels
from patchkin.pipeline.learn.communities.membership import associate, indicator, relation
from patchkin.pipeline.learn.communities.neighbours import similar_regions
from patchkin.pipeline.learn.communities.readout import VOTERS, CommunityReadout
from patchkin.pipeline.learn.fixes import constrain, spread
from patchkin.pipeline.learn.heads import fit_head, fit_kernel_head
from patchkin.pipeline.learn.matrices import community_links, community_tags, label_pairs
from patchkin.pipeline.learn.model import Readout
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Floats, Ints, relative_to_best
from patchkin.pipeline.maths.normalised_cut import adjacency, undirected

NEGLIGIBLE_SCORE = 0.1
LABELS_PER_COMMUNITY = 8
FOLDS = 4
MOST_HELD_OUT = 500
"""The search for β holds out one fold of the photos after another, until it has this many."""


@dataclass(frozen=True)
class Mapping:
    centres: Floats
    links: Ints
    scores: Floats
    """The paper's X, (communities, labels)."""
    background: Floats
    """Each community's score for the background."""


def train_by_communities(training: Training) -> Readout:
    communities = find_communities(training)
    with training.reporter.stage("Mapping labels to communities"):
        training.generation.fill(training.graph, [COMMUNITY, SIMILAR_TO, MEMBER_OF])
        mapping = map_communities(training, communities)
    with training.reporter.stage("Fitting the readout"):
        return _fit_readout(training, communities.membership, mapping)


def map_communities(training: Training, communities: Communities) -> Mapping:
    """Solve the convex mapping on the community and label graphs that the store holds, and record all three."""
    recipe, ids, values = training.recipe, communities.ids, training.values
    links, pairs = community_links(training.graph, ids), record_label_pairs(training)
    centres, cosines = centroids(training.regions, communities.membership), label_cosines(pairs)
    if recipe.initial_labels == "counts":
        initial, scores = _map_counts(training, communities, links, pairs)
    else:
        evidence = initial_labels(centres, training.regions, training.tags, guess=recipe.guesses_tags)
        initial, scores = _solve(training, communities.membership, links, cosines, evidence)
        scores = relative_to_best(scores)

    labels = len(values)
    _record(training.generation, ids, values, links, initial, scores[:, :labels])
    background = scores[:, labels] if scores.shape[1] > labels else np.full(len(ids), BACKGROUND_SCORE)
    return Mapping(centres, links, scores[:, :labels], background)


def record_label_pairs(training: Training) -> Ints:
    """Write the label graph. Returns how many photos carry each pair of labels."""
    values, pairs = training.values, label_pairs(training.graph, training.values)
    one, other = np.nonzero(np.triu(pairs, 1))
    cosines = label_cosines(pairs)[one, other]
    training.generation[CO_OCCURS_WITH] = {"source": values[one], "target": values[other], "cosine": cosines}
    return pairs


def _solve(
    training: Training, membership: Ints, links: Ints, cosines: Floats, initial: Floats
) -> tuple[Floats, Floats]:
    """Y once the fixes have had their say, and X."""
    initial, firmness = constrain(initial, membership, training.fixes, len(training.values))
    smoothing, fidelity = training.recipe.smoothing, training.recipe.fidelity * firmness
    return initial, map_labels(community_affinity(links), cosines, initial, smoothing, fidelity)


def _map_counts(training: Training, communities: Communities, links: Ints, pairs: Ints) -> tuple[Floats, Floats]:
    """Y and X as the paper has them, with a last column for the background if there is one."""
    recipe, background = training.recipe, training.settings.background
    cosines = label_cosines(with_background(pairs, int(training.tags.known.sum())) if background else pairs)

    def solved(counts: Ints, threshold: float) -> tuple[Floats, Floats]:
        initial = counted_labels(counts, threshold, background=background)
        return _solve(training, communities.membership, links, cosines, initial)

    def held_out_areas(fold: int, held: Ints) -> Floats:
        """(thresholds, photos, labels): each label's area in a fold's photos, from the other folds' tags."""
        counts = community_tags(training.graph, communities.ids, training.values, FOLDS, int(fold))
        shares = _shares_as_strangers(training, communities.membership, links, fold, held)
        winners = np.stack([solved(counts, beta)[1].argmax(axis=1) for beta in THRESHOLDS])
        return shares @ (winners[..., None] == np.arange(len(training.values)))

    threshold = recipe.beta
    if threshold is None:
        tagged = np.flatnonzero(training.tags.known)
        held = tagged[np.argsort(training.photo_ids[tagged] % FOLDS, kind="stable")][:MOST_HELD_OUT]
        folds = training.photo_ids[held] % FOLDS
        areas = np.concatenate([held_out_areas(fold, held[folds == fold]) for fold in np.unique(folds)], axis=1)
        threshold = search_threshold(areas, training.tags.present[held])
        training.reporter.say(f"Held-out tags choose beta = {threshold:g}.")
    return solved(community_tags(training.graph, communities.ids, training.values), threshold)


def _shares_as_strangers(training: Training, membership: Ints, links: Ints, fold: int, held: Ints) -> Floats:
    """How much of each held-out photo falls in each community, when it joins them as an untagged photo would."""
    regions, tags = training.regions, training.tags
    untagged = Tags(np.zeros_like(tags.present), tags.known & (training.photo_ids % FOLDS != fold))
    source, target, _ = similar_regions(search_points(training), regions.starts, untagged, held, VOTERS)
    rows = np.flatnonzero(np.isin(regions.photo, held))
    votes = adjacency(source, target, len(regions))[rows] @ indicator(membership)
    touching = undirected(training.matrix(training.generation[ADJACENT_TO]))[rows][:, rows]
    chosen = associate(votes, touching, relation(links))
    areas = training.generation[REGION].area.to_numpy()[rows] * (chosen >= 0)
    places = held.searchsorted(regions.photo[rows]), chosen.clip(0)
    return sparse.coo_array((areas, places), shape=(len(held), len(links))).toarray()


def _fit_readout(training: Training, membership: Ints, mapping: Mapping) -> Readout:
    regions, tags = training.regions, training.tags
    if training.recipe.readout == "regions":
        return CommunityReadout.of(
            regions, membership, mapping.links, np.column_stack([mapping.background, mapping.scores])
        )
    scores = relative_to_best(mapping.scores)
    background, guess = training.settings.background, training.recipe.guesses_tags
    targets = soft_labels(regions, membership, mapping.centres, scores, tags, background=background, guess=guess)
    targets = spread(targets, regions, label_prototypes(mapping.centres, scores), training.fixes)
    if training.recipe.readout == "kernel":
        return fit_kernel_head(regions, targets, mapping.centres)
    return fit_head(regions, targets)


def _record(generation: Generation, ids: Ints, values: Ints, links: Ints, initial: Floats, scores: Floats) -> None:
    one, other = np.nonzero(np.triu(links, 1))
    generation[LINKED_TO] = {"source": ids[one], "target": ids[other], "links": links[one, other]}
    ranks = (-scores).argsort(axis=1).argsort(axis=1)
    pairs = np.nonzero((ranks == 0) | ((ranks < LABELS_PER_COMMUNITY) & (scores >= NEGLIGIBLE_SCORE)))
    generation[LABELED_AS] = {
        "source": ids[pairs[0]],
        "target": values[pairs[1]],
        "initial": initial[pairs],
        "score": scores[pairs],
    }
