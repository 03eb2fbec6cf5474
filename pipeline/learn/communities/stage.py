"""Training by communities, through the graph: fill it, pull the matrices out by Cypher, write the results back."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from patchkin.graphstore.schema import (
    ADJACENT_TO,
    CO_OCCURS_WITH,
    COMMUNITY,
    LABEL,
    LABELED_AS,
    LINKED_TO,
    MEMBER_OF,
    SIMILAR_TO,
)
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND
from patchkin.pipeline.learn.collection import Tags
from patchkin.pipeline.learn.communities.completion import forgotten_tags, leave_one_out_scores
from patchkin.pipeline.learn.communities.counting import (
    FOLDS,
    THRESHOLDS,
    counted_labels,
    search_threshold,
    with_background,
)
from patchkin.pipeline.learn.communities.evidence import community_presence, initial_labels
from patchkin.pipeline.learn.communities.labelling import BACKGROUND_SCORE, soft_labels
from patchkin.pipeline.learn.communities.mapping import community_affinity, label_cosines, map_labels
from patchkin.pipeline.learn.communities.membership import (
    Communities,
    centroids,
    community_count,
    community_links,
    cut,
    join,
)
from patchkin.pipeline.learn.communities.neighbours import hellinger_similarity, search_points, similar_regions
from patchkin.pipeline.learn.communities.readout import CommunityReadout
from patchkin.pipeline.learn.communities.review import Labelled, summarise_communities
from patchkin.pipeline.learn.heads import fit_head, fit_kernel_head
from patchkin.pipeline.learn.model import Blank, Readout
from patchkin.pipeline.learn.training import Training, positions
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, relative_to_best

DRIFT_LIMIT = 0.5
"""Cut afresh once this share of the photos has come, gone or been retagged since the last cut."""
NEGLIGIBLE_SCORE = 0.1
LABELS_PER_COMMUNITY = 8
"""Lower scores, and further labels, get no LABELED_AS edge."""


def train_by_communities(training: Training) -> Readout:
    regions, tags, recipe, labels = training.regions, training.tags, training.recipe, len(training.values)
    ids, communities = _find_communities(training)
    with training.reporter.stage("Mapping labels to communities"):
        training.generation.fill(training.graph, [COMMUNITY, MEMBER_OF, LINKED_TO])
        if not training.has_contrast:
            training.generation.clear([LABELED_AS])
            record_label_pairs(training)
            return Blank()
        centres = centroids(regions, communities.membership)
        presence, given = community_presence(regions, centres, tags.known), tags.present[tags.known]
        guesses = np.zeros_like(tags.present)
        if not recipe.hand_made:  # those features are too weak to guess with
            guesses[tags.known] = forgotten_tags(leave_one_out_scores(presence, given), given)
        scores = _map_labels(training, ids, communities, initial_labels(presence, given | guesses[tags.known]))
    with training.reporter.stage("Fitting the readout"):
        if recipe.readout == "regions":
            background = scores[:, labels] if scores.shape[1] > labels else np.full(len(ids), BACKGROUND_SCORE)
            return CommunityReadout.of(regions, communities, np.column_stack([background, scores[:, :labels]]))
        scores = relative_to_best(scores[:, :labels])
        targets = soft_labels(
            regions, communities.membership, centres, scores, tags, guesses, background=training.background
        )
        return fit_kernel_head(regions, targets, centres) if recipe.readout == "kernel" else fit_head(regions, targets)


def record_label_pairs(training: Training) -> Ints:
    """Write the label graph. Returns how many photos carry each pair of labels."""
    values = training.values
    pairs = training.pull("label_pairs", values, values).toarray()
    one, other = np.nonzero(np.triu(pairs, 1))
    cosines = label_cosines(pairs)[one, other]
    training.generation[CO_OCCURS_WITH] = {"source": values[one], "target": values[other], "cosine": cosines}
    return pairs


def record_scores(training: Training, values: Ints, initial: Floats, scores: Floats) -> None:
    """Write Y and X, both (communities, values), for each community's best labels."""
    ids, ranks = training.generation[COMMUNITY].id.to_numpy(), (-scores).argsort(axis=1).argsort(axis=1)
    kept = np.nonzero((ranks == 0) | ((ranks < LABELS_PER_COMMUNITY) & (scores >= NEGLIGIBLE_SCORE)))
    edges = {"source": ids[kept[0]], "target": values[kept[1]], "initial": initial[kept], "score": scores[kept]}
    training.generation[LABELED_AS] = edges


def read_scores(training: Training) -> tuple[Floats, Floats]:
    """Y and X as they are recorded, with a column for each label."""
    ids, edges, values = training.generation[COMMUNITY].id, training.generation[LABELED_AS], training.classes[1:]
    matrices = np.zeros((2, len(ids), len(values)))
    matrices[:, positions(ids, edges.source), positions(values, edges.target)] = edges.initial, edges.score
    return matrices[0], matrices[1]


def record_summaries(training: Training, labelled: Labelled, doubted: Bools) -> None:
    """Once the regions are labelled, give each community its label and its place in the review queue."""
    generation = training.generation
    communities, names = generation[COMMUNITY], np.array([BACKGROUND, *generation[LABEL].name])
    membership, answered = (
        positions(communities.id, generation[MEMBER_OF].target),
        communities.id.isin(training.answered).to_numpy(),
    )
    label, share, priority = summarise_communities(
        training.regions, membership, labelled, doubted, answered, background=training.background
    )
    generation[COMMUNITY] = communities.assign(label=names[label], confidence=share, priority=priority)


def _find_communities(training: Training) -> tuple[Ints, Communities]:
    """Extend the region graph and its communities to the regions in none, or make both anew. Returns their ids too."""
    state, recipe, generation, regions = training.writer.state, training.recipe, training.generation, training.regions
    if not generation.count(MEMBER_OF) or state.drift >= DRIFT_LIMIT * state.photos_at_cut:
        generation.clear([SIMILAR_TO, MEMBER_OF, COMMUNITY])
        state.note_cut(regions.photo_count)
    ids, members = generation[COMMUNITY].id.to_numpy(), generation[MEMBER_OF]
    membership = np.full(len(regions), -1)
    membership[positions(training.region_ids, members.source)] = positions(ids, members.target)

    if loose := (membership < 0).any():
        with training.reporter.stage("Linking similar regions"):
            _link(training, points := search_points(regions), np.unique(regions.photo[membership < 0]))
    nearest, adjacent = training.region_edges(SIMILAR_TO), training.region_edges(ADJACENT_TO)
    if loose:
        with training.reporter.stage("Joining communities" if len(ids) else "Cutting communities"):
            if len(ids):
                membership = join(membership, nearest, adjacent, points, recipe.cut_steps)
            else:
                count = recipe.communities or community_count(len(regions))
                membership = cut(nearest + adjacent, points, count, recipe.cut_steps)
        ids = np.array([*ids, *state.new_communities(int(membership.max()) + 1 - len(ids))])
        generation[COMMUNITY] = {"id": ids, "size": np.bincount(membership)}
        generation[MEMBER_OF] = {"source": training.region_ids, "target": ids[membership]}

    links = community_links(nearest + adjacent, membership)
    one, other = np.nonzero(np.triu(links, 1))
    generation[LINKED_TO] = {"source": ids[one], "target": ids[other], "links": links[one, other]}
    return ids, Communities(membership, links, adjacent)


def _link(training: Training, points: Floats, photos: Ints) -> None:
    recipe, ids, tags = training.recipe, training.region_ids, training.tags
    if not training.has_contrast:  # then any photos may be linked
        tags = Tags(tags.present[:, :0], np.ones_like(tags.known))
    source, target, cosines = similar_regions(points, training.regions.starts, tags, photos, recipe.neighbours)
    scores = hellinger_similarity(cosines) if recipe.histograms else cosines
    close = scores > recipe.alpha
    edges = pd.DataFrame(
        {"source": ids[source[close]], "target": ids[target[close]], "score": scores[close]}, copy=False
    )
    training.generation[SIMILAR_TO] = pd.concat([training.generation[SIMILAR_TO], edges])


def _map_labels(training: Training, ids: Ints, communities: Communities, evidence: Floats) -> Floats:
    """Solve Eq. 9 on the community and label graphs that the store holds, and record Y and X.

    Y is `evidence`, or Eq. 3 with a last column for the background. Returns X, (communities, Y's columns).
    """
    recipe, regions, tags, values = training.recipe, training.regions, training.tags, training.values
    affinity, pairs = (
        community_affinity(training.pull("community_links", ids, ids).toarray()),
        record_label_pairs(training),
    )
    if recipe.initial_labels == "counts" and training.background:
        pairs = with_background(pairs, int(tags.known.sum()))

    def solve(initial: Floats) -> Floats:
        return map_labels(affinity, label_cosines(pairs), initial, recipe.smoothing, recipe.fidelity)

    def counted_without(fold: int, thresholds: Iterable[float] = THRESHOLDS) -> list[Floats]:
        counts = training.pull("community_tags", ids, values, folds=FOLDS, held_out=fold).toarray()
        return [counted_labels(counts, beta, background=training.background) for beta in thresholds]

    if recipe.initial_labels == "evidence":
        initial, scores = evidence, relative_to_best(solve(evidence))
    else:
        if (beta := recipe.beta) is None:
            beta = search_threshold(
                regions, tags, training.photo_ids % FOLDS, communities,
                lambda fold: np.stack([solve(initial) for initial in counted_without(fold)]),
            )  # fmt: skip
            training.reporter.say(f"Held-out tags choose beta = {beta:g}.")
        (initial,) = counted_without(-1, [beta])
        scores = solve(initial)
    record_scores(training, values, initial[:, : len(values)], scores[:, : len(values)])
    return scores
