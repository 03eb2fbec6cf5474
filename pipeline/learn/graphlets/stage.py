"""Training by graphlet cut, through the graph: the region adjacency graphs come out by Cypher."""

from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np

from patchkin.errors import InputError
from patchkin.graphstore.engines.embedded import read_draft
from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.generations import Generation
from patchkin.pipeline.ingest.sources import members_of
from patchkin.pipeline.inputs.folders import find_companions
from patchkin.pipeline.learn.graphlets.appearance import Describer, raw_features
from patchkin.pipeline.learn.graphlets.fitting import fit, fit_mixture
from patchkin.pipeline.learn.graphlets.readout import GraphletCut, log_density
from patchkin.pipeline.learn.graphlets.sampling import Sample, angle_weight, photo_shares, sample_graphlets
from patchkin.pipeline.learn.graphlets.surfaces import estimated_surfaces, supplied_surfaces
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Floats, Ints
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.workers import in_threads
from patchkin.queries import statement

DESCRIBED_PHOTOS = 300
"""The features' scales are taken from this many."""
QUANTILES = 256


def train_by_graphlets(training: Training) -> GraphletCut:
    recipe, hand_made = training.recipe, training.recipe.hand_made
    shares = photo_shares(training.tags)

    def described(photo: int) -> Floats:
        return raw_features(training.encoded(photo), hand_made=hand_made)

    some = np.random.default_rng(0).permutation(np.flatnonzero(shares))[:DESCRIBED_PHOTOS]
    describer = Describer.fitted(list(in_threads(described, some.tolist())), hand_made=hand_made)
    samples = list(_samples(training, shares, describer))

    with training.reporter.stage("Embedding graphlets"):
        fitted = fit(samples, training.tags.present, background=training.background, without=recipe.without)
        mixture = fit_mixture(fitted.propagated)
        quantiles = np.quantile(log_density(fitted.propagated, *mixture), (np.arange(QUANTILES) + 0.5) / QUANTILES)
    indexes = [faiss.serialize_index(sample.anchors.index) for sample in samples]
    return GraphletCut(
        hand_made, describer.mean, describer.axes, recipe.graphlet_size, angle_weight(recipe),
        np.concatenate(indexes), np.cumsum([len(index) for index in indexes]), fitted.exact,
        *mixture, quantiles, fitted.planes, recipe.segments,
    )  # fmt: skip


def _samples(training: Training, shares: Floats, describer: Describer) -> Iterator[Sample]:
    photos, maps = np.flatnonzero(shares), _surface_maps(training.writer, training.reporter)

    def sampled(task: tuple[int, Ints]) -> list[tuple[Floats, Ints, Floats]]:
        photo, adjacent = task
        encoded, rng = training.encoded(photo), np.random.default_rng(training.photo_ids[photo])
        regions, supplied = encoded.regions(), maps.get(encoded.digest)
        surfaces = supplied_surfaces(supplied, regions) if supplied else estimated_surfaces(encoded.rgb(), regions)
        areas, graph = surfaces * encoded.arrays["areas"][:, None], describer.graph(encoded, adjacent)
        sizes = sample_graphlets(graph, areas, shares[photo], training.recipe, rng)
        return [(bases, np.full(len(bases), photo), context) for bases, context in sizes]

    pairs = _adjacent_regions(training.generation, training.photo_ids[photos])
    results = in_threads(sampled, zip(photos.tolist(), pairs, strict=True))
    for of_size in zip(*training.reporter.track("Sampling graphlets", results, len(photos)), strict=True):
        sample = Sample(*map(np.concatenate, zip(*of_size, strict=True)))
        if len(sample.photo):
            yield sample


def _adjacent_regions(generation: Generation, photo_ids: Ints) -> list[Ints]:
    """For each photo, (pairs, 2): the numbers of its regions that touch."""
    edges = read_draft(generation, statement("training/adjacent_regions"), {"photos": photo_ids.tolist()})
    photo, numbers = np.divmod(edges.sort_values(["source", "target"]).to_numpy(np.int64), REGIONS_PER_PHOTO)
    return np.split(numbers, photo[:, 0].searchsorted(photo_ids[1:]))


def _surface_maps(catalogue: Catalogue, reporter: Reporter) -> dict[str, Path]:
    """The user's own geometric context, by the photo's digest."""
    if not (folder := catalogue.settings.surfaces):
        return {}
    if not Path(folder).is_dir():
        raise InputError(f"There is no folder of surface maps at {folder}; give another, or --surfaces none.")
    members = members_of(catalogue)
    paths, stems = [member.path for member in members], [member.stem for member in members]
    found = find_companions(Path(folder), paths, stems, "surface map")
    if lacking := [path for path in paths if path not in found]:
        reporter.warn(f"Surfaces are estimated for {counted(len(lacking), 'photo')} without a map: {some_of(lacking)}.")
    return {member.photo.digest: found[member.path] for member in members if member.path in found}
