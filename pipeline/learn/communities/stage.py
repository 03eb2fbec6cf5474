"""Training by communities, through the graph: pull the matrices out by Cypher, and write the results back."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from patchkin.graphstore.schema import CO_OCCURS_WITH, COMMUNITY, LABEL, LABELED_AS
from patchkin.graphstore.workspace.features import read_arrays, write_arrays
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND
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
from patchkin.pipeline.learn.communities.membership import Communities, centroids
from patchkin.pipeline.learn.communities.readout import CommunityReadout
from patchkin.pipeline.learn.communities.review import Labelled, summarise_communities
from patchkin.pipeline.learn.heads import fit_head, fit_kernel_head
from patchkin.pipeline.learn.model import Blank, Readout
from patchkin.pipeline.learn.training import Subset, Training, positions
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, relative_to_best

NEGLIGIBLE_SCORE = 0.1
LABELS_PER_COMMUNITY = 8
"""Lower scores, and further labels, get no LABELED_AS edge."""


def train_by_communities(training: Training, links: Ints) -> Readout:
    """Every region has its community, and `links` joins those."""
    ids, membership = training.generation[COMMUNITY].id.to_numpy(), training.membership()
    sample, recipe, labels = training.sample(membership), training.recipe, len(training.values)
    regions, tags = sample.regions, training.tags[sample.photos]
    communities = Communities(membership[sample.rows], links, training.adjacent(sample, sample.photos))
    with training.reporter.stage("Mapping labels to communities"):
        if not training.has_contrast:
            training.generation.clear([LABELED_AS])
            record_label_pairs(training)
            return Blank()
        centres = centroids(regions, communities.membership)
        presence, given = community_presence(regions, centres, tags.known), tags.present[tags.known]
        guesses = np.zeros_like(tags.present)
        if not recipe.hand_made:  # those features are too weak to guess with
            guesses[tags.known] = forgotten_tags(leave_one_out_scores(presence, given), given)
        scores = _map_labels(training, sample, communities, initial_labels(presence, given | guesses[tags.known]))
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


def save_mapping(training: Training) -> None:
    """Keep Y and X as the tags alone give them, as marks are blended into the recorded ones."""
    write_arrays(training.writer.mapping_file, dict(training.generation[LABELED_AS].items()))


def restore_mapping(training: Training) -> None:
    edges = pd.DataFrame(read_arrays(training.writer.mapping_file))
    training.generation[LABELED_AS] = edges[edges.source.isin(training.generation[COMMUNITY].id)]


def record_summaries(training: Training, membership: Ints, labelled: Labelled, doubted: Bools) -> None:
    """Once the regions are labelled, give each community its label and its place in the review queue."""
    generation = training.generation
    communities, names = generation[COMMUNITY], np.array([BACKGROUND, *generation[LABEL].name])
    sample, answered = training.sample(membership), communities.id.isin(training.answered).to_numpy()
    centres = centroids(sample.regions, membership[sample.rows])
    label, share, priority = summarise_communities(
        membership, centres, labelled, doubted, answered, background=training.background
    )
    generation[COMMUNITY] = communities.assign(label=names[label], confidence=share, priority=priority)


def _map_labels(training: Training, sample: Subset, communities: Communities, evidence: Floats) -> Floats:
    """Solve Eq. 9 on the community and label graphs, and record Y and X.

    Y is `evidence`, or Eq. 3 with a last column for the background. Returns X, (communities, Y's columns).
    """
    recipe, tags, values = training.recipe, training.tags, training.values
    ids = training.generation[COMMUNITY].id.to_numpy()
    affinity = community_affinity(training.pull("community_links", ids, ids).toarray())
    pairs = record_label_pairs(training)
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
                sample.regions, tags[sample.photos], training.photo_ids[sample.photos] % FOLDS, communities,
                lambda fold: np.stack([solve(initial) for initial in counted_without(fold)]),
            )  # fmt: skip
            training.reporter.say(f"Held-out tags choose beta = {beta:g}.")
        (initial,) = counted_without(-1, [beta])
        scores = solve(initial)
    record_scores(training, values, initial[:, : len(values)], scores[:, : len(values)])
    return scores
