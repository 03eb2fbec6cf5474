"""The visual edges of the region graph (Eq. 1 and 2)."""

from typing import NamedTuple

import faiss
import numpy as np

from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints
from patchkin.pipeline.maths.search import among, inverted_index

SEARCH_WIDTH = 128


class Similar(NamedTuple):
    source: Ints
    target: Ints
    score: Floats


def search_points(regions: Regions) -> Floats:
    """The descriptors as the search sees them. Histograms keep every axis, and so their distances."""
    return regions.reduced(regions.packed.shape[1] if regions.histograms else SEARCH_WIDTH)


def similar_regions(points: Floats, starts: Ints, tags: Tags, asking: Ints, count: int) -> Similar:
    """For each region of the `asking` photos, its nearest regions in other photos that share a tag.

    `points` have length 1, and photo i has those from starts[i] up to starts[i + 1].
    """
    # Giving every photo the same whole number of bytes in the index's id space makes the gate a quick bitmap.
    sizes = np.diff(starts)
    stride = -(-int(sizes.max()) // 8) * 8
    numbers = np.arange(len(points)) + np.repeat(np.arange(len(sizes)) * stride - starts[:-1], sizes)
    index = inverted_index(points, numbers, queries=max(int(sizes[asking].sum()), 1))

    found = [Similar(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
    for photo in asking:
        gate = np.repeat(_may_link(tags, photo).view(np.uint8) * 255, stride // 8)
        search = among(faiss.IDSelectorBitmap(gate))
        scores, ids = index.search(points[starts[photo] : starts[photo + 1]], count, params=search)
        rows, hits = np.nonzero(ids >= 0)[0], ids[ids >= 0]
        target = starts[hits // stride] + hits % stride
        found.append(Similar((starts[photo] + rows).astype(np.int32), target.astype(np.int32), scores[ids >= 0]))
    return Similar(*map(np.concatenate, zip(*found, strict=True)))


def hellinger_similarity(cosines: Floats) -> Floats:
    """Eq. 2's regional similarity, from the cosine between the square roots of two histograms."""
    return np.exp(-np.sqrt(np.maximum(1 - cosines, 0)))


def _may_link(tags: Tags, photo: int) -> Bools:
    """Eq. 2's label similarity. Negatives share the background; an untagged photo may show anything."""
    own = np.flatnonzero(tags.present[photo])
    allowed = np.array(tags.present[:, own].any(axis=1) if len(own) else tags.known)
    allowed[photo] = False
    return allowed
