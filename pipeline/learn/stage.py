"""The train stage: from the ingested graph to a model, and labels on the graph."""

import numpy as np

from patchkin.errors import InputError, NothingToLearnError, WorkspaceError
from patchkin.graphstore.schema import (
    ADJACENT_TO,
    COMMUNITY,
    IMAGE,
    LABELED_AS,
    LINKED_TO,
    MEMBER_OF,
    REGION,
    SIMILAR_TO,
    TABLES,
)
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.features import Arrays
from patchkin.graphstore.workspace.ledger import Fixes
from patchkin.graphstore.workspace.repair import restore_graph
from patchkin.graphstore.workspace.settings import EMBEDDED
from patchkin.graphstore.workspace.storage import Reader, Storage
from patchkin.graphstore.workspace.writer import Writer, writing
from patchkin.pipeline.encode.regions import region_means
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, photo_labels
from patchkin.pipeline.learn.communities.review import Labelled
from patchkin.pipeline.learn.communities.stage import record_label_pairs, record_summaries, train_by_communities
from patchkin.pipeline.learn.marks import owners
from patchkin.pipeline.learn.model import Blank, Model, Readout
from patchkin.pipeline.learn.teaching.stage import record_health, teach
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Floats
from patchkin.pipeline.options import Options, remember
from patchkin.pipeline.recipes import recipe_of
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.results import Changes
from patchkin.pipeline.workers import in_threads, within_core_count

FIXED_SHARE = 0.5
"""A region is `fixed` once this much of it is marked exactly."""


def train(storage: Storage, reporter: Reporter, options: Options, *, without_fix: int | None = None) -> Changes:
    """`without_fix` is the id of one that is being taken back."""
    with writing(storage) as writer:
        remember(writer, options)
        if writer.state.encoding and not writer.state.encoding.startswith(recipe_of(writer.settings).encoding):
            raise InputError("Other regions or features need the photos encoded again; give them to `ingest` or `run`.")
        writer.check_store()
        fixes = storage.ledger.in_force().without(without_fix)
        if not writer.state.has_learned(fixes.ids):
            return _train_generation(writer, fixes, reporter)
        _check_files(writer)
        restore_graph(writer)
        reporter.say("The model is up to date.")
        return Changes([], 0)


def preview(storage: Storage, reporter: Reporter, fixes: Fixes) -> Changes:
    """What training with these fixes would change. Its generation never becomes current, and no server sees it."""
    with writing(storage, commit=False) as writer:
        remember(writer, {"store": EMBEDDED})
        return _train_generation(writer, fixes, reporter)


def _train_generation(writer: Writer, fixes: Fixes, reporter: Reporter) -> Changes:
    _require_something_to_learn(writer, fixes)
    with within_core_count(), writer.next_generation() as generation, writer.editing(generation) as graph:
        with reporter.stage("Reading the graph"):
            training = Training(writer, generation, graph, fixes, reporter)
        values = np.append(0, training.values if training.has_contrast else training.values[:0])
        model, lesson = teach(training, Model(_fit(training), values, training.background))
        model.save(writer.model_file)
        before = generation[REGION].label
        labelled, exact = _label_regions(training, model)
        doubted = record_health(training, lesson, labelled.column, exact)
        if generation.count(COMMUNITY):
            record_summaries(training, labelled, doubted)
        with reporter.stage("Writing labels to the graph"):
            generation.fill(graph)
        changed = (before.notna() & (before != generation[REGION].label)).to_numpy()
        paths = generation[IMAGE].path.iloc[np.unique(training.regions.photo[changed])]
    writer.state.note_training(fixes.ids)
    return Changes(paths.tolist(), int(changed.sum()))


def _fit(training: Training) -> Readout:
    if training.writer.settings.method == "communities":
        return train_by_communities(training)
    # The default method need not wait for scikit-learn.
    from patchkin.pipeline.learn.graphlets.stage import train_by_graphlets

    training.generation.clear([COMMUNITY, SIMILAR_TO, MEMBER_OF, LINKED_TO, LABELED_AS])
    record_label_pairs(training)
    return train_by_graphlets(training) if training.has_contrast else Blank()


def _label_regions(training: Training, model: Model) -> tuple[Labelled, Floats]:
    """Write what the masks show onto the regions, so that the two agree. What another method found is cleared.

    Also returns the share of each region that is marked exactly.
    """
    count, generation, tags = len(training.digests), training.generation, training.given_tags

    def labelled(photo: int) -> Arrays:
        encoded, marks = training.encoded(photo), training.marks.get(photo, [])
        found = model.label_regions(
            encoded, set(training.values[tags.present[photo]]) if tags.known[photo] else None, marks
        )
        if not marks:
            return found | dict.fromkeys(["marked", "exact"], np.zeros(len(found["label"])))
        regions = encoded.regions()
        owner, exact = owners(encoded, marks, regions.shape)
        return found | {"marked": region_means(regions, owner >= 0), "exact": region_means(regions, exact)}

    results = list(training.reporter.track("Labelling regions", in_threads(labelled, range(count)), count))
    # Coarse numbers, so that an update rewrites fewer of them.
    found = {name: np.concatenate([result[name] for result in results]).round(2) for name in results[0]}
    named, fixed = np.array([*Vocabulary.of(training.writer).classes, None], object), found["exact"] >= FIXED_SHARE
    generation[REGION] = generation[REGION].assign(
        label=named[found["label"]],
        confidence=np.where(fixed, 1, found["confidence"]),
        fixed=fixed,
        runner_up=named[found["runner_up"]],
        segment=found.get("segment"),
    )
    pairs = generation[ADJACENT_TO]  # in the order in which each photo's were measured
    if "homogeneity" in found or pairs.homogeneity.notna().any():
        generation[ADJACENT_TO] = pairs.assign(homogeneity=found.get("homogeneity", np.nan))
    return Labelled(training.classes.searchsorted(found["label"]), found["marked"]), found["exact"]


def _check_files(reader: Reader) -> None:
    """Raise a DamagedError for what a training would have stumbled on or written anew."""
    Model.load(reader.model_file)
    for table in TABLES:
        reader.generation.count(table)
    for photo in reader.photos():
        reader.cache.read(photo.digest, "size")


def _require_something_to_learn(catalogue: Catalogue, fixes: Fixes) -> None:
    """Marks of a label will do, and so will tags that differ between photos."""
    if not (digests := {photo.digest for photo in catalogue.photos()}):
        raise WorkspaceError("The workspace has no photos yet; run `patchkin ingest` first.")
    vocabulary, marks = Vocabulary.of(catalogue), (mark for marks in fixes.marks.values() for mark in marks)
    if any(mark.photo in digests and vocabulary.spelling(mark.label) for mark in marks):
        return
    kinds = {
        frozenset(values) for values in photo_labels(catalogue).values() if values or catalogue.settings.background
    }
    if not any(kinds):
        raise NothingToLearnError(
            "No photo has a label. Ingest with --tags FILE, or with each label's photos in a subfolder; or mark some"
            " with `patchkin teach` or `patchkin fix`."
        )
    if len(kinds) == 1:
        names = ", ".join(repr(catalogue.labels()[value]) for value in sorted(*kinds)[:5])
        remedy = "with an empty tag cell or other tags" if catalogue.settings.background else "with other tags"
        raise NothingToLearnError(
            f"Every tagged photo has the same tags ({names}), so there is nothing to contrast."
            f" Add photos without them, {remedy}; or mark some with `patchkin teach` or `patchkin fix`."
        )
