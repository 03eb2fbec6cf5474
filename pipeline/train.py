"""The train stage: from the ingested graph to a model, and labels on the graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from graphstore.catalogue import Catalogue, Settings
from graphstore.errors import InputError, WorkspaceError
from graphstore.schema import REGION
from graphstore.storage import Storage
from pipeline.arrays import Floats, Ints
from pipeline.communities.stage import label_communities, train_by_communities
from pipeline.encoding import Encoded
from pipeline.model import MODEL_FILE, Model
from pipeline.recipes import choose_recipe
from pipeline.regions import majority
from pipeline.reporting import Reporter
from pipeline.tags.vocabulary import Vocabulary, class_names
from pipeline.training_set import Training
from pipeline.workers import in_threads

METHODS = ("communities",)


@dataclass(frozen=True)
class TrainOptions:
    """Whatever is None stays as the workspace remembers it."""

    method: str | None = None
    background: bool | None = None
    store: str | None = None
    full: bool = False
    parts: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise InputError(f"There is no method {self.method!r}; choose from {', '.join(METHODS)}.")


def train(storage: Storage, options: TrainOptions, reporter: Reporter) -> None:
    with storage.writing() as catalogue:
        settings = catalogue.settings
        _apply(options, settings)
        storage.choose_store(settings, options.store)
        if settings.up_to_date:
            storage.repair(settings)
            reporter.say("The model is up to date.")
            return

        labels = Vocabulary(catalogue.labels(), settings).photo_labels(catalogue.files())
        _require_contrast(catalogue, labels)
        with storage.next_generation(settings) as generation, storage.editing(settings, generation) as graph:
            with reporter.stage("Reading the graph"):
                training = Training.load(catalogue, storage.features(settings.encoding), generation, graph, reporter)
            model = Model(train_by_communities(training), np.concatenate([[0], training.values]), settings.background)
            model.save(generation.folder / MODEL_FILE)
            _label_regions(training, model, labels, class_names(catalogue.labels()))
            label_communities(generation)
            with reporter.stage("Writing labels to the graph"):
                generation.fill(graph)
        settings.trained = settings.up_to_date = True


def _apply(options: TrainOptions, settings: Settings) -> None:
    recipe = choose_recipe(settings, None, options.parts)
    if settings.encoding and not settings.encoding.startswith(recipe.encoding):
        raise InputError("Other regions or features need the photos encoded again; give them to `ingest` or `run`.")
    before = settings.method, settings.background
    settings.method = options.method or settings.method
    settings.background = settings.background if options.background is None else options.background
    settings.up_to_date &= before == (settings.method, settings.background) and not options.full
    if options.full:
        settings.photos_at_cut = 0


def _require_contrast(catalogue: Catalogue, labels: Mapping[str, set[int]]) -> None:
    if not catalogue.photos():
        raise WorkspaceError("The workspace has no photos yet; run `patchkin ingest` first.")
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


def _label_regions(training: Training, model: Model, labels: Mapping[str, set[int]], names: list[str]) -> None:
    """Give each region the label of most of its pixels in the mask."""

    def majorities(digest: str) -> tuple[Ints, Floats]:
        photo = Encoded(training.cache.read(digest))
        regions = photo.regions()
        return majority(regions, *model.segment(photo, labels.get(digest), regions.shape))

    results = training.reporter.track(
        "Labelling regions", in_threads(majorities, training.digests), len(training.digests)
    )
    values, confidences = map(np.concatenate, zip(*results, strict=True))
    training.generation[REGION] = training.generation[REGION].assign(
        label=np.array(names, object)[values],
        confidence=(confidences / 255).round(2),  # coarse, so that an update rewrites fewer regions
    )
