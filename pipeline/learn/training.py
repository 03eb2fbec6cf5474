"""What a method learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from patchkin.errors import DamagedError
from patchkin.graphstore import schema
from patchkin.graphstore.engines.graph import GraphWriter
from patchkin.graphstore.workspace.catalogue import Catalogue, Settings
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.generations import Generation
from patchkin.graphstore.workspace.ledger import FixRecord
from patchkin.pipeline.encode.encoder import HAND_MADE, Encoded
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.learn.featureless import is_featureless, sitting_out
from patchkin.pipeline.learn.fixes import Fixes, place_fixes
from patchkin.pipeline.learn.matrices import photo_tags, positions
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.maths.normalised_cut import adjacency
from patchkin.pipeline.recipes import Recipe, recipe_of
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.workers import in_threads

INPUT_TABLES = (schema.IMAGE, schema.LABEL, schema.REGION, schema.HAS_REGION, schema.TAGGED, schema.ADJACENT_TO)


@dataclass(frozen=True)
class Training:
    """One training run: where it reads and writes, and the collection as arrays in order of id."""

    settings: Settings
    recipe: Recipe
    cache: FeatureCache
    generation: Generation
    graph: GraphWriter
    reporter: Reporter
    digests: list[str]
    photo_ids: Ints
    region_ids: Ints
    values: Ints
    regions: Regions
    tags: Tags
    """As they teach."""
    given_tags: Tags
    """As they restrict each photo's mask."""
    fixes: Fixes

    @classmethod
    def load(
        cls,
        settings: Settings,
        catalogue: Catalogue,
        records: Sequence[FixRecord],
        cache: FeatureCache,
        generation: Generation,
        graph: GraphWriter,
        reporter: Reporter,
    ) -> Self:
        recipe = recipe_of(settings)
        generation.fill(graph, INPUT_TABLES)
        images, table = generation[schema.IMAGE], generation[schema.REGION]
        photo_ids, values = images.id.to_numpy(), generation[schema.LABEL].value.to_numpy()
        present = photo_tags(graph, photo_ids, values)
        digests = [photo.digest for photo in catalogue.photos()]
        wanted = ["descriptors"] if recipe.features in HAND_MADE else ["descriptors", "attention"]
        read = [cache.read(digest, *wanted) for digest in digests]
        cached = {name: np.concatenate([arrays.pop(name) for arrays in read]) for name in wanted}
        if len(cached["descriptors"]) != len(table):  # photos were encoded again by a command that was cut short
            raise DamagedError(generation.folder.parent)
        regions = Regions(
            packed=cached["descriptors"],
            photo=positions(photo_ids, table.id // schema.REGIONS_PER_PHOTO),
            at_frame=((table.left == 0) | (table.top == 0) | (table.right == 1) | (table.bottom == 1)).to_numpy(),
            attention=cached.get("attention"),
            centring=not recipe.histograms,
        )
        given = Tags(present, images.tagged.to_numpy() & (settings.background | present.any(axis=1)))
        tags = _without_featureless(given, digests, images.path, cache, reporter)
        fixes = place_fixes(
            records,
            partial(_column, Vocabulary(catalogue.labels(), settings), values.tolist(), settings.background),
            lambda photo: Encoded(cache.read(digests[photo_ids.searchsorted(photo)], "regions")).regions(),
            region_ids := table.id.to_numpy(),
        )
        return cls(
            settings, recipe, cache, generation, graph, reporter,
            digests, photo_ids, region_ids, values, regions, tags, given, fixes,
        )  # fmt: skip

    def encoded(self, photo: int) -> Encoded:
        return Encoded(self.cache.read(self.digests[photo]), self.digests[photo])

    def matrix(self, edges: pd.DataFrame) -> sparse.csr_array:
        """Edges between regions, as a directed adjacency matrix."""
        return adjacency(
            positions(self.region_ids, edges.source), positions(self.region_ids, edges.target), len(self.regions)
        )


def _without_featureless(
    tags: Tags, digests: list[str], paths: "pd.Series[str]", cache: FeatureCache, reporter: Reporter
) -> Tags:
    featureless = in_threads(lambda digest: is_featureless(Encoded(cache.read(digest, "size", "preview"))), digests)
    out = sitting_out(np.fromiter(featureless, bool), tags.present)
    if out.any():
        reporter.warn(f"Too small, thin or blank to learn from, though they get masks: {some_of(paths[out].tolist())}.")
    return Tags(tags.present & ~out[:, None], tags.known & ~out)


def _column(vocabulary: Vocabulary, values: list[int], background: bool, label: str) -> int | None:
    """The class that a fix's label stands for today, after any merging or ignoring of tags."""
    if vocabulary.spelling(label) is None:
        return 0 if background else None
    return next((1 + values.index(value) for value in vocabulary.values([label]) if value in values), None)
