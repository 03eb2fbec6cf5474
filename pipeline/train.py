"""The train stage: from the ingested graph to a model, and labels on the graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from graphstore import schema
from graphstore.catalogue import Catalogue, PhotoRecord
from graphstore.errors import InputError, WorkspaceError
from graphstore.features import FeatureCache
from graphstore.generations import Generation
from graphstore.graph import GraphWriter
from graphstore.storage import Storage
from pipeline.arrays import Floats, Ints
from pipeline.collection import Regions, Tags
from pipeline.communities.labelling import soft_labels
from pipeline.communities.stage import find_communities, label_communities, map_communities
from pipeline.encoding import Appearance, region_map
from pipeline.head import fit_head
from pipeline.matrices import photo_tags, positions
from pipeline.model import MODEL_FILE, Model
from pipeline.presets import preset_named
from pipeline.regions import majority
from pipeline.reporting import Reporter
from pipeline.tags.vocabulary import Vocabulary, class_names
from pipeline.workers import in_threads

METHODS = ("communities",)
INPUT_TABLES = (schema.IMAGE, schema.LABEL, schema.REGION, schema.HAS_REGION, schema.TAGGED, schema.ADJACENT_TO)


@dataclass(frozen=True)
class TrainOptions:
    """Whatever is None stays as the workspace remembers it."""

    method: str | None = None
    background: bool | None = None
    store: str | None = None
    full: bool = False

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise InputError(f"There is no method {self.method!r}; choose from {', '.join(METHODS)}.")


def train(storage: Storage, options: TrainOptions, reporter: Reporter) -> None:
    with storage.writing() as catalogue:
        settings = catalogue.settings
        before = settings.method, settings.background
        settings.method = options.method or settings.method
        settings.background = settings.background if options.background is None else options.background
        storage.choose_store(settings, options.store)
        if settings.up_to_date and not options.full and before == (settings.method, settings.background):
            storage.repair(settings)
            reporter.say("The model is up to date.")
            return

        labels = Vocabulary(catalogue.labels(), settings).photo_labels(catalogue.files())
        _require_contrast(catalogue, labels)
        cache = storage.features(preset_named(settings.preset).cache_key)
        with storage.next_generation(settings) as generation, storage.editing(settings, generation) as graph:
            model = _fit(catalogue, cache, generation, graph, reporter, full=options.full)
            model.save(generation.folder / MODEL_FILE)
            _label_regions(catalogue, cache, generation, model, labels, reporter)
            label_communities(generation)
            with reporter.stage("Writing labels to the graph"):
                generation.fill(graph)
        settings.trained = settings.up_to_date = True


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


def _fit(
    catalogue: Catalogue,
    cache: FeatureCache,
    generation: Generation,
    graph: GraphWriter,
    reporter: Reporter,
    *,
    full: bool,
) -> Model:
    settings = catalogue.settings
    with reporter.stage("Reading the graph"):
        generation.fill(graph, INPUT_TABLES)
        images, values = generation[schema.IMAGE], generation[schema.LABEL].value.to_numpy()
        present = photo_tags(graph, images.id.to_numpy(), values)
        tags = Tags(present, images.tagged.to_numpy() if settings.background else present.any(axis=1))
        regions = _load_regions(catalogue.photos(), cache, generation)

    communities = find_communities(generation, settings, regions, tags, reporter, full=full)
    with reporter.stage("Mapping labels to communities"):
        generation.fill(graph, [schema.COMMUNITY, schema.SIMILAR_TO, schema.MEMBER_OF])
        mapping = map_communities(graph, generation, communities, values, regions, tags)
    with reporter.stage("Fitting the pixel head"):
        targets = soft_labels(
            regions, communities.membership, mapping.centres, mapping.scores, tags, background=settings.background
        )
        return Model(
            fit_head(regions, targets, np.random.default_rng(0)), np.concatenate([[0], values]), settings.background
        )


def _load_regions(photos: Sequence[PhotoRecord], cache: FeatureCache, generation: Generation) -> Regions:
    table = generation[schema.REGION]
    photo = positions(np.array([photo.id for photo in photos]), table.id // schema.REGIONS_PER_PHOTO)
    at_frame = (table.left == 0) | (table.top == 0) | (table.right == 1) | (table.bottom == 1)
    descriptors = [cache.read(photo.digest, "descriptors")["descriptors"] for photo in photos]
    return Regions(np.concatenate(descriptors), photo, at_frame.to_numpy())


def _label_regions(
    catalogue: Catalogue,
    cache: FeatureCache,
    generation: Generation,
    model: Model,
    labels: Mapping[str, set[int]],
    reporter: Reporter,
) -> None:
    """Give each region the label of most of its pixels in the mask."""

    def majorities(photo: PhotoRecord) -> tuple[Ints, Floats]:
        arrays = cache.read(photo.digest)
        regions = region_map(arrays)
        mask, confidence = model.segment(Appearance.from_arrays(arrays), labels.get(photo.digest), regions.shape)
        return majority(regions, mask, confidence)

    photos = catalogue.photos()
    values, confidences = zip(
        *reporter.track("Labelling regions", in_threads(majorities, photos), len(photos)), strict=True
    )
    names = np.array(class_names(catalogue.labels()), object)
    generation[schema.REGION] = generation[schema.REGION].assign(
        label=names[np.concatenate(values)],
        confidence=(np.concatenate(confidences) / 255).round(2),  # coarse, so that an update rewrites fewer regions
    )
