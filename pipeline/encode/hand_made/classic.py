"""The best features that need no pretrained weights: Fisher vectors of SIFT and of colour statistics.

A token describes its cell's close and wider surroundings, the whole photo, and its place in the photo.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np
from scipy import sparse

from patchkin.graphstore.workspace.features import Arrays
from patchkin.pipeline.encode.hand_made import Description
from patchkin.pipeline.encode.hand_made.dense import colour_statistics, dense_sift
from patchkin.pipeline.maths.arrays import TINY, Floats, Pixels, grid_shape, principal_axes, resized, unit
from patchkin.pipeline.maths.search import cluster_centres, nearest_centre
from patchkin.pipeline.workers import in_threads

CELL, STEP = 16, 4
CHANNELS = {"sift": 48, "colour": 24}
"""How many principal components each kind of descriptor keeps."""
WORDS = 32
VIEWS = {"close": (0.7, 80, 1.0), "wide": (2.5, 56, 1.0), "whole": (1000, 40, 0.7)}
"""How far each view reaches, in cells, how many components it keeps of each channel, and its weight."""
WHITENING = 0.25
"""Each component is divided by this power of its variance; 0.5 would whiten fully."""
SAMPLE = 4_000


def learn(photos: Sequence[Pixels], patches: int) -> Arrays:
    """Two passes over the photos: for each channel's words, then for each view's principal axes."""
    each = -(-SAMPLE // len(photos))
    codebook: Arrays = {}

    def descriptors(pixels: Pixels) -> dict[str, Floats]:
        rng = np.random.default_rng(int(pixels.sum()))
        return {
            name: rng.choice(values.reshape(-1, values.shape[-1]), 4 * each)
            for name, values in _descriptors(pixels, patches).items()
        }

    for channel, points in _gathered(in_threads(descriptors, photos)).items():
        mean = points.mean(axis=0)
        axes, _ = principal_axes(points - mean, CHANNELS[channel])
        points = (points - mean) @ axes
        words = cluster_centres(points, WORDS)
        nearest = nearest_centre(points, words)
        squares = np.square(points - words[nearest])
        members = np.eye(WORDS, dtype=np.float32)[nearest]
        counts = members.sum(axis=0)[:, None] + 1
        deviations = np.sqrt((members.T @ squares + squares.mean(axis=0) + 1e-6) / counts)
        parts = {"mean": mean, "axes": axes, "words": words, "deviations": deviations, "shares": counts / counts.sum()}
        codebook |= {f"{channel}.{name}": part for name, part in parts.items()}

    def views(pixels: Pixels) -> dict[str, Floats]:
        rng = np.random.default_rng(int(pixels.sum()))
        return {
            name: rng.choice(view, min(each, len(view)), replace=False)
            for name, view in _views(pixels, patches, codebook)
        }

    for name, vectors in _gathered(in_threads(views, photos)).items():
        mean = vectors.mean(axis=0)
        axes, variances = principal_axes(vectors - mean, VIEWS[name.partition(".")[2]][1])
        codebook |= {
            f"{name}.mean": mean,
            f"{name}.axes": axes / (variances + variances.mean() / 10 + TINY) ** WHITENING,
        }
    return codebook


def describe(pixels: Pixels, patches: int, codebook: Arrays) -> Description:
    rows, columns = grid_shape(patches, *pixels.shape[:2])
    y, x = (np.indices((rows, columns)).reshape(2, -1) + 0.5) / [[rows], [columns]]
    parts = [np.column_stack([np.cos(np.pi * y), np.sin(np.pi * y), np.sin(np.pi * x)])]
    for name, vectors in _views(pixels, patches, codebook):
        view = name.partition(".")[2]
        reduced = VIEWS[view][2] * unit((vectors - codebook[f"{name}.mean"]) @ codebook[f"{name}.axes"])
        parts.append(np.broadcast_to(reduced, (rows * columns, reduced.shape[1])))
    return Description(np.hstack(parts).reshape(rows, columns, -1))


def _descriptors(pixels: Pixels, patches: int) -> dict[str, Floats]:
    """For each channel, (scales, rows of points, columns of points, width)."""
    rows, columns = grid_shape(patches, *pixels.shape[:2])
    canvas = resized(pixels, rows * CELL, columns * CELL)
    grey, lab = (
        cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY),
        cv2.cvtColor(canvas.astype(np.float32) / 255, cv2.COLOR_RGB2Lab),
    )
    return {
        "sift": np.stack([dense_sift(grey, bin_size, STEP) for bin_size in (3, 5, 8)]),
        "colour": np.stack([colour_statistics(lab * np.array([0.5, 1, 1], np.float32), 4, STEP)]),
    }


def _views(pixels: Pixels, patches: int, codebook: Arrays) -> Iterator[tuple[str, Floats]]:
    """Power-normalised Fisher vectors (Perronnin et al., 2010), one row a cell, or one row for the whole photo."""
    shape = grid_shape(patches, *pixels.shape[:2])
    for channel, descriptors in _descriptors(pixels, patches).items():
        sums = _fisher_sums(
            descriptors,
            {name: codebook[f"{channel}.{name}"] for name in ("mean", "axes", "words", "deviations", "shares")},
        )
        for view, (reach, _, _) in VIEWS.items():
            pooled = sums.sum(axis=0, keepdims=True) if view == "whole" else _blur(*shape, reach) @ sums
            yield f"{channel}.{view}", unit(np.copysign(np.sqrt(np.abs(pooled)), pooled))


def _fisher_sums(descriptors: Floats, model: Arrays) -> Floats:
    """In each cell, how the descriptors nearest each word depart from its mean and from its spread."""
    scales, height, width, _ = descriptors.shape
    points = descriptors.reshape(scales * height * width, -1) @ model["axes"] - model["mean"] @ model["axes"]
    nearest = nearest_centre(points, model["words"])
    first = (points - model["words"][nearest]) / model["deviations"][nearest]
    across = CELL // STEP
    cells = np.tile(
        (np.arange(height)[:, None] // across * (width // across) + np.arange(width) // across).ravel(), scales
    )
    count = height * width // across**2
    entries = model["shares"][nearest, 0] ** -0.5, (cells * WORDS + nearest, np.arange(len(points)))
    adding = sparse.csr_array(entries, shape=(count * WORDS, len(points)))
    return (adding @ np.hstack([first, (first * first - 1) * 0.5**0.5])).reshape(count, -1)


@cache
def _blur(rows: int, columns: int, reach: float) -> Floats:
    down, across = (np.exp(-0.5 * np.square(np.subtract.outer(*[np.arange(n)] * 2) / reach)) for n in (rows, columns))
    weights = np.kron(down, across)
    return np.where(weights > 1e-4, weights, 0).astype(np.float32)  # smaller ones would be slow subnormal numbers


def _gathered(samples: Iterator[dict[str, Floats]]) -> dict[str, Floats]:
    found = list(samples)
    return {name: np.concatenate([sample[name] for sample in found]) for name in found[0]}
