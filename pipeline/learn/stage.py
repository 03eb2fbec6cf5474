"""The train stage: from the ingested graph to a model, and labels on the graph."""

from collections.abc import Sequence

import numpy as np

from patchkin.errors import InputError, WorkspaceError
from patchkin.graphstore.schema import (
    ADJACENT_TO,
    COMMUNITY,
    IMAGE,
    LABELED_AS,
    LINKED_TO,
    MEMBER_OF,
    REGION,
    REGIONS_PER_PHOTO,
    SIMILAR_TO,
    TABLES,
)
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.features import Arrays
from patchkin.graphstore.workspace.ledger import FixRecord
from patchkin.graphstore.workspace.repair import restore_graph
from patchkin.graphstore.workspace.settings import EMBEDDED
from patchkin.graphstore.workspace.storage import Reader, Storage
from patchkin.graphstore.workspace.writer import Writer, writing
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, photo_labels
from patchkin.pipeline.learn.communities.stage import record_label_pairs, record_summaries, train_by_communities
from patchkin.pipeline.learn.model import Model, Readout
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.options import Options, remember
from patchkin.pipeline.recipes import recipe_of
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.results import Changes
from patchkin.pipeline.workers import in_threads, within_core_count


def train(storage: Storage, reporter: Reporter, options: Options, *, without_fix: int | None = None) -> Changes:
    """`without_fix` is the id of one that is being taken back."""
    with writing(storage) as writer:
        remember(writer, options)
        if writer.state.encoding and not writer.state.encoding.startswith(recipe_of(writer.settings).encoding):
            raise InputError("Other regions or features need the photos encoded again; give them to `ingest` or `run`.")
        writer.check_store()
        fixes = [fix for fix in storage.ledger.fixes() if fix.id != without_fix]
        if not writer.state.has_learned([fix.id for fix in fixes]):
            return _train_generation(writer, fixes, reporter)
        _check_files(writer)
        restore_graph(writer)
        reporter.say("The model is up to date.")
        return Changes([], 0)


def preview(storage: Storage, reporter: Reporter, fixes: Sequence[FixRecord]) -> Changes:
    """What training with these fixes would change. Its generation never becomes current, and no server sees it."""
    with writing(storage, commit=False) as writer:
        remember(writer, {"store": EMBEDDED})
        return _train_generation(writer, fixes, reporter)


def _train_generation(writer: Writer, fixes: Sequence[FixRecord], reporter: Reporter) -> Changes:
    _require_contrast(writer)
    with within_core_count(), writer.next_generation() as generation, writer.editing(generation) as graph:
        with reporter.stage("Reading the graph"):
            training = Training(writer, generation, graph, fixes, reporter)
        values = np.concatenate([[0], training.values])
        model = Model(_fit(training), values, training.background, _fixed_regions(training, values))
        model.save(writer.model_file)
        before = generation[REGION].label
        _label_regions(training, model)
        if generation.count(COMMUNITY):
            record_summaries(training)
        with reporter.stage("Writing labels to the graph"):
            generation.fill(graph)
        changed = (before.notna() & (before != generation[REGION].label)).to_numpy()
        paths = generation[IMAGE].path.iloc[np.unique(training.regions.photo[changed])]
    writer.state.note_training([fix.id for fix in fixes])
    return Changes(paths.tolist(), int(changed.sum()))


def _fit(training: Training) -> Readout:
    if training.writer.settings.method == "communities":
        return train_by_communities(training)
    # The default method need not wait for scikit-learn.
    from patchkin.pipeline.learn.graphlets.stage import train_by_graphlets

    training.generation.clear([COMMUNITY, SIMILAR_TO, MEMBER_OF, LINKED_TO, LABELED_AS])
    record_label_pairs(training)
    return train_by_graphlets(training)


def _fixed_regions(training: Training, values: Ints) -> dict[str, Ints]:
    rows, photo = np.flatnonzero(training.fixes.column >= 0), training.regions.photo
    fixed = np.column_stack([training.region_ids[rows] % REGIONS_PER_PHOTO, values[training.fixes.column[rows]]])
    return {training.digests[at]: fixed[photo[rows] == at] for at in np.unique(photo[rows])}


def _label_regions(training: Training, model: Model) -> None:
    """Write what the masks show onto the regions, so that the two agree. What another method found is cleared."""
    count, generation, tags = len(training.digests), training.generation, training.given_tags

    def labelled(photo: int) -> Arrays:
        own = set(training.values[tags.present[photo]]) if tags.known[photo] else None
        return model.label_regions(training.encoded(photo), own)

    results = list(training.reporter.track("Labelling regions", in_threads(labelled, range(count)), count))
    # Coarse numbers, so that an update rewrites fewer of them.
    found = {name: np.concatenate([result[name] for result in results]).round(2) for name in results[0]}
    named, fixed = np.array([*Vocabulary.of(training.writer).classes, None], object), training.fixes.column >= 0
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


def _check_files(reader: Reader) -> None:
    """Raise a DamagedError for what a training would have stumbled on or written anew."""
    Model.load(reader.model_file)
    for table in TABLES:
        reader.generation.count(table)
    for photo in reader.photos():
        reader.cache.read(photo.digest, "size")


def _require_contrast(catalogue: Catalogue) -> None:
    if not catalogue.photos():
        raise WorkspaceError("The workspace has no photos yet; run `patchkin ingest` first.")
    kinds = {
        frozenset(values) for values in photo_labels(catalogue).values() if values or catalogue.settings.background
    }
    if not any(kinds):
        raise InputError("No photo has a label. Ingest with --tags FILE, or with each label's photos in a subfolder.")
    if len(kinds) == 1:
        names = ", ".join(repr(catalogue.labels()[value]) for value in sorted(*kinds)[:5])
        remedy = "with an empty tag cell or other tags" if catalogue.settings.background else "with other tags"
        raise InputError(
            f"Every tagged photo has the same tags ({names}), so there is nothing to contrast."
            f" Add photos without them, {remedy}."
        )
