"""The train stage: from the ingested graph to a model, and labels on the graph."""

from dataclasses import replace

import numpy as np

from patchkin.errors import InputError, NothingToLearnError, WorkspaceError
from patchkin.files import digest_of
from patchkin.graphstore.schema import (
    COMMUNITY,
    LABELED_AS,
    LINKED_TO,
    MEMBER_OF,
    REGIONS_PER_PHOTO,
    SIMILAR_TO,
    TABLES,
)
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.ledger import Fixes
from patchkin.graphstore.workspace.repair import restore_graph
from patchkin.graphstore.workspace.storage import Reader, Storage
from patchkin.graphstore.workspace.writer import Writer, writing
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, photo_labels
from patchkin.pipeline.learn.communities.growth import cut_afresh, grow
from patchkin.pipeline.learn.communities.stage import (
    record_label_pairs,
    restore_mapping,
    save_mapping,
    train_by_communities,
)
from patchkin.pipeline.learn.drift import needs_cut, readout_values, reason_to_refit, tag_counts
from patchkin.pipeline.learn.marks import Marked
from patchkin.pipeline.learn.model import Blank, Model
from patchkin.pipeline.learn.relabelling.health import record_checks, record_priorities
from patchkin.pipeline.learn.relabelling.stage import Standing, relabel, set_aside
from patchkin.pipeline.learn.teaching.stage import teach
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.options import Options, remember
from patchkin.pipeline.recipes import recipe_of
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.results import Changes
from patchkin.pipeline.workers import within_core_count


def train(storage: Storage, reporter: Reporter, options: Options, *, without_fix: int | None = None) -> Changes:
    """`without_fix` is the id of one that is being taken back."""
    with writing(storage) as writer:
        remember(writer, options)
        if writer.state.encoding and not writer.state.encoding.startswith(recipe_of(writer.settings).encoding):
            raise InputError("Other regions or features need the photos encoded again; give them to `ingest` or `run`.")
        writer.check_store()
        fixes = storage.ledger.in_force().without(without_fix)
        if not writer.state.has_learned(fixes.ids):
            changes = _train_generation(writer, fixes, reporter)
            writer.publish(reporter.stage("Writing labels to the graph"), afresh=options.get("full", False))
            return changes
        _check_files(writer)
        restore_graph(writer)
        reporter.say("The model is up to date.")
        return Changes([], 0)


def preview(storage: Storage, reporter: Reporter, fixes: Fixes) -> Changes:
    """What training with these fixes would change. Its generation never becomes current, and no store sees it."""
    with writing(storage, commit=False) as writer:
        return _train_generation(writer, fixes, reporter)


def _train_generation(writer: Writer, fixes: Fixes, reporter: Reporter) -> Changes:
    """Each step is taken only if what it rests on has changed."""
    _require_something_to_learn(writer, fixes)
    state = writer.state
    with within_core_count(), writer.next_generation() as generation:
        with reporter.stage("Reading the tables"):
            training = Training(writer, generation, fixes, reporter)
        marks = {str(training.photo_ids[photo]): _digest(own) for photo, own in training.marks.items()}
        cut = writer.settings.method == "communities" and needs_cut(state, generation)
        if reason := reason_to_refit(training, cut=cut):
            if state.trained:
                reporter.say(f"Fitting the model again, as {reason}. Any mask may change.")
            model, standing = _fit(training, cut=cut), Standing("", {}, training.classes)
        else:
            model = Model.load(writer.model_file)
            standing = set_aside(training, marks)
            if not state.up_to_date:
                _take_in_photos(training)
        if reason or marks != state.learned_marks:
            restore_mapping(training)
            model, lesson = teach(training, replace(model, taught=None))
            model.save(writer.model_file)
            record_checks(training, lesson)
        relabelled, earlier_models = relabel(
            training, model, standing, undoing=not set(state.applied_fixes) <= set(fixes.ids)
        )
        with reporter.stage("Checking the labels' health"):
            record_priorities(training)
    state.note_training(fixes.ids, marks, earlier_models)
    paths = training.paths[np.isin(training.photo_ids, relabelled // REGIONS_PER_PHOTO)]
    return Changes(paths.tolist(), len(relabelled))


def _fit(training: Training, *, cut: bool) -> Model:
    """From the tags alone."""
    if training.writer.settings.method == "communities":
        if cut:
            cut_afresh(training)
        readout = train_by_communities(training, grow(training, may_split=not cut))
    else:
        # The default method need not wait for scikit-learn.
        from patchkin.pipeline.learn.graphlets.stage import train_by_graphlets

        training.generation.clear([COMMUNITY, SIMILAR_TO, MEMBER_OF, LINKED_TO, LABELED_AS])
        record_label_pairs(training)
        readout = train_by_graphlets(training) if training.has_contrast else Blank()
    save_mapping(training)
    training.writer.state.note_fit(len(training.digests), tag_counts(training))
    return Model(readout, readout_values(training), training.background)


def _take_in_photos(training: Training) -> None:
    """Bring the graph up to date with the photos and their tags, under the standing model."""
    if training.generation.count(COMMUNITY):
        grow(training, may_split=False)
    record_label_pairs(training)


def _digest(marks: list[Marked]) -> str:
    return digest_of(repr([(mark.fix, mark.value, mark.was) for mark in marks]).encode())[:12]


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
