"""The train stage: from the ingested graph to a model, and labels on the graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from patchkin.errors import InputError, WorkspaceError
from patchkin.graphstore.schema import (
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
from patchkin.graphstore.workspace.catalogue import EMBEDDED, Catalogue, Settings
from patchkin.graphstore.workspace.generations import Generation
from patchkin.graphstore.workspace.ledger import FixRecord
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.inputs.folders import find_companions
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, class_names
from patchkin.pipeline.learn.communities.review import name_communities
from patchkin.pipeline.learn.communities.stage import record_label_pairs, train_by_communities
from patchkin.pipeline.learn.model import MODEL_FILE, Model, Readout
from patchkin.pipeline.learn.region_labels import label_regions
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.masks.snapshot import members_of
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.recipes import choose_recipe
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.results import Changes
from patchkin.pipeline.workers import within_core_count

METHODS = ("communities", "graphlet-cut")


@dataclass(frozen=True)
class TrainOptions:
    """Whatever is None stays as the workspace remembers it."""

    method: str | None = None
    background: bool | None = None
    store: str | None = None
    full: bool = False
    parts: Mapping[str, object] = field(default_factory=dict)
    surfaces: Path | None = None
    without_fix: int | None = None
    """The id of one that is being taken back."""

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise InputError(f"There is no method {self.method!r}; choose from {', '.join(METHODS)}.")


def train(storage: Storage, options: TrainOptions, reporter: Reporter) -> Changes:
    with storage.writing() as catalogue:
        settings = catalogue.settings
        _apply(options, settings)
        storage.choose_store(settings, options.store)
        fixes = [fix for fix in storage.ledger.fixes() if fix.id != options.without_fix]
        if settings.up_to_date and settings.applied_fixes == [fix.id for fix in fixes]:
            _check_files(storage, catalogue)
            storage.repair(settings)
            reporter.say("The model is up to date.")
            return Changes([], 0)

        changes = _train_generation(storage, catalogue, settings, fixes, reporter)
        settings.trained = settings.up_to_date = True
        settings.applied_fixes = [fix.id for fix in fixes]
    return changes


def preview(storage: Storage, fixes: Sequence[FixRecord], reporter: Reporter) -> Changes:
    """What training with these fixes would change. Its generation never becomes current, and no server sees it."""
    with storage.writing() as catalogue:
        return _train_generation(storage, catalogue, replace(catalogue.settings, store=EMBEDDED), fixes, reporter)


def _train_generation(
    storage: Storage, catalogue: Catalogue, settings: Settings, fixes: Sequence[FixRecord], reporter: Reporter
) -> Changes:
    _require_contrast(catalogue)
    cache = storage.features(settings.encoding)
    with (
        within_core_count(),
        storage.next_generation(settings) as generation,
        storage.editing(settings, generation) as graph,
    ):
        with reporter.stage("Reading the graph"):
            training = Training.load(settings, catalogue, fixes, cache, generation, graph, reporter)
        values = np.concatenate([[0], training.values])
        model = Model(_fit(training, catalogue), values, settings.background, _fixed_regions(training, values))
        model.save(generation.folder / MODEL_FILE)
        before = generation[REGION].label
        label_regions(training, model, class_names(catalogue.labels()))
        if generation.count(COMMUNITY):
            name_communities(training)
        with reporter.stage("Writing labels to the graph"):
            generation.fill(graph)
        changed = (before.notna() & (before != generation[REGION].label)).to_numpy()
        paths = generation[IMAGE].path.iloc[np.unique(training.regions.photo[changed])]
    return Changes(paths.tolist(), int(changed.sum()))


def _check_files(storage: Storage, catalogue: Catalogue) -> None:
    """Raise a DamagedError for what a training would have stumbled on or written anew."""
    folder, cache = storage.folder(catalogue.settings), storage.features(catalogue.settings.encoding)
    Model.load(folder / MODEL_FILE)
    for table in TABLES:
        Generation(folder).count(table)
    for photo in catalogue.photos():
        cache.read(photo.digest, "size")


def _fixed_regions(training: Training, values: Ints) -> dict[str, Ints]:
    rows, photo = np.flatnonzero(training.fixes.column >= 0), training.regions.photo
    fixed = np.column_stack([training.region_ids[rows] % REGIONS_PER_PHOTO, values[training.fixes.column[rows]]])
    return {training.digests[at]: fixed[photo[rows] == at] for at in np.unique(photo[rows])}


def _fit(training: Training, catalogue: Catalogue) -> Readout:
    if training.settings.method == "communities":
        return train_by_communities(training)
    from patchkin.pipeline.learn.graphlets.stage import (
        train_by_graphlets,  # the default method need not wait for scikit-learn
    )

    training.generation.clear([COMMUNITY, SIMILAR_TO, MEMBER_OF, LINKED_TO, LABELED_AS])
    record_label_pairs(training)
    return train_by_graphlets(training, _surface_maps(catalogue, training.reporter))


def _apply(options: TrainOptions, settings: Settings) -> None:
    recipe = choose_recipe(settings, None, options.parts)
    if settings.encoding and not settings.encoding.startswith(recipe.encoding):
        raise InputError("Other regions or features need the photos encoded again; give them to `ingest` or `run`.")
    before = settings.method, settings.background
    settings.method = options.method or settings.method
    settings.background = settings.background if options.background is None else options.background
    settings.up_to_date &= before == (settings.method, settings.background) and not options.full
    if options.surfaces:
        settings.surfaces = None if options.surfaces == Path("none") else str(options.surfaces.resolve())
        if settings.surfaces and settings.method != "graphlet-cut":
            raise InputError("Only --method graphlet-cut uses --surfaces.")
        settings.up_to_date = False  # the maps themselves may have changed
    if options.full:
        settings.photos_at_cut = 0


def _require_contrast(catalogue: Catalogue) -> None:
    if not catalogue.photos():
        raise WorkspaceError("The workspace has no photos yet; run `patchkin ingest` first.")
    labels = Vocabulary(catalogue.labels(), catalogue.settings).photo_labels(catalogue.files())
    kinds = {frozenset(values) for values in labels.values() if values or catalogue.settings.background}
    if not any(kinds):
        raise InputError("No photo has a label. Ingest with --tags FILE, or with each label's photos in a subfolder.")
    if len(kinds) == 1:
        names = ", ".join(repr(catalogue.labels()[value]) for value in sorted(*kinds)[:5])
        remedy = "with an empty tag cell or other tags" if catalogue.settings.background else "with other tags"
        raise InputError(
            f"Every tagged photo has the same tags ({names}), so there is nothing to contrast."
            f" Add photos without them, {remedy}."
        )


def _surface_maps(catalogue: Catalogue, reporter: Reporter) -> dict[str, Path]:
    """The user's own geometric context, by the photo's digest."""
    if not (folder := catalogue.settings.surfaces):
        return {}
    if not Path(folder).is_dir():
        raise InputError(f"There is no folder of surface maps at {folder}; give another, or --surfaces none.")
    members = members_of(catalogue, Vocabulary(catalogue.labels(), catalogue.settings))
    paths, stems = [member.path for member in members], [member.stem for member in members]
    found = find_companions(Path(folder), paths, stems, "surface map")
    if lacking := [path for path in paths if path not in found]:
        reporter.warn(f"Surfaces are estimated for {counted(len(lacking), 'photo')} without a map: {some_of(lacking)}.")
    return {member.photo.digest: found[member.path] for member in members if member.path in found}
