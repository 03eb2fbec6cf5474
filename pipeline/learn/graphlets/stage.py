"""Training by graphlet cut, through the graph: the region adjacency graphs come from the store by Cypher."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import faiss
import numpy as np

from patchkin.pipeline.encode.encoder import HAND_MADE, Encoded
from patchkin.pipeline.learn.graphlets.appearance import Describer, raw_features
from patchkin.pipeline.learn.graphlets.embedding import context_weights
from patchkin.pipeline.learn.graphlets.fitting import Sample, fit, fit_mixture
from patchkin.pipeline.learn.graphlets.readout import GRAPHLETS_PER_SIZE, GraphletCut, log_density
from patchkin.pipeline.learn.graphlets.subgraphs import ANGLE_WEIGHT, graphlet_sizes, graphlets, orthonormal_bases
from patchkin.pipeline.learn.graphlets.surfaces import estimated_surfaces, supplied_surfaces
from patchkin.pipeline.learn.matrices import adjacent_regions
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Floats, Ints
from patchkin.pipeline.workers import in_threads

SAMPLED_REGIONS = 32_000
"""For each size, the embedded graphlets hold about this many regions between them."""
MOST_PHOTOS = 4_000
DESCRIBED_PHOTOS = 300
"""The features' scales are taken from this many."""
QUANTILES = 256


def train_by_graphlets(training: Training, surface_maps: Mapping[str, Path]) -> GraphletCut:
    recipe, hand_made = training.recipe, training.recipe.features in HAND_MADE
    angle_weight = 0.0 if recipe.without == "structure" else ANGLE_WEIGHT
    shares = _photo_shares(training)

    def described(photo: int) -> Floats:
        return raw_features(training.encoded(photo), hand_made=hand_made)

    some = np.random.default_rng(0).permutation(np.flatnonzero(shares))[:DESCRIBED_PHOTOS]
    describer = Describer.fitted(list(in_threads(described, some)), hand_made=hand_made)
    samples = list(_samples(training, shares, describer, angle_weight, surface_maps))

    with training.reporter.stage("Embedding graphlets"):
        fitted = fit(samples, training.tags.present, background=training.settings.background, without=recipe.without)
        mixture = fit_mixture(fitted.propagated)
        quantiles = np.quantile(log_density(fitted.propagated, *mixture), (np.arange(QUANTILES) + 0.5) / QUANTILES)
    indexes = [faiss.serialize_index(sample.anchors.index) for sample in samples]
    return GraphletCut(
        hand_made, describer.mean, describer.axes, recipe.graphlet_size, angle_weight,
        np.concatenate(indexes), np.cumsum([len(index) for index in indexes]), fitted.exact,
        *mixture, quantiles, fitted.planes, recipe.segments,
    )  # fmt: skip


def _photo_shares(training: Training) -> Floats:
    """Each photo's share of the sample. Those with a rare tag get more, and untagged ones none."""
    present = training.tags.present
    rarity = (present / np.sqrt(np.maximum(present.sum(axis=0), 1), dtype=np.float32)).max(axis=1)
    shares = np.maximum(rarity, len(present) ** -0.5) * training.tags.known
    # Weighted sampling without replacement: each photo waits a random time, shorter for a larger share.
    waits = np.random.default_rng(0).exponential(size=len(shares)) / np.maximum(shares, 1e-9)
    shares[waits.argsort()[MOST_PHOTOS:]] = 0
    return shares / shares.sum()


def _samples(
    training: Training, shares: Floats, describer: Describer, angle_weight: float, surface_maps: Mapping[str, Path]
) -> Iterator[Sample]:
    photos, sizes = np.flatnonzero(shares), graphlet_sizes(training.recipe.graphlet_size)
    pairs = adjacent_regions(training.graph, training.photo_ids[photos])

    def sampled(task: tuple[int, Ints]) -> list[tuple[Floats, Ints, Floats, Ints]]:
        photo, adjacent = task
        encoded, rng = training.encoded(photo), np.random.default_rng(training.photo_ids[photo])
        graph = describer.graph(encoded, adjacent)
        surfaces = _surface_areas(encoded, surface_maps.get(training.digests[photo]))
        fixed_regions, rows = training.fixes.column[slice(*training.regions.starts[photo : photo + 2])], []
        for found in graphlets(adjacent, len(graph.features), sizes[-1], GRAPHLETS_PER_SIZE, rng):
            members = rng.permutation(found)
            fixed = _fixed_classes(fixed_regions[members])
            quota = max(2, round(shares[photo] * SAMPLED_REGIONS / found.shape[1]))
            kept = (np.arange(len(members)) < quota) | (fixed >= 0)
            members = members[kept]
            bases = orthonormal_bases(graph.matrices(members, angle_weight))
            context = context_weights(surfaces[members].sum(axis=1))
            if training.recipe.without == "context":
                context = np.ones_like(context)
            rows.append((bases, np.full(len(members), photo), context, fixed[kept]))
        return rows

    results = in_threads(sampled, zip(photos.tolist(), pairs, strict=True))
    for of_size in zip(*training.reporter.track("Sampling graphlets", results, len(photos)), strict=True):
        sample = Sample(*map(np.concatenate, zip(*of_size, strict=True)))
        if len(sample.photo):
            yield sample


def _fixed_classes(classes: Ints) -> Ints:
    """From the fixed class of each region of each graphlet, or -1: the class of at least half of them, or -1."""
    highest = classes.max(axis=1)
    return np.where((classes == highest[:, None]).mean(axis=1) >= 0.5, highest, -1)


def _surface_areas(photo: Encoded, supplied: Path | None) -> Floats:
    regions = photo.regions()
    shares = supplied_surfaces(supplied, regions) if supplied else estimated_surfaces(photo.rgb(), regions)
    return shares * photo.arrays["areas"][:, None]
