"""Keeping every region in a community: a cut of a sample of the photos, which all others then join."""

import numpy as np
import pandas as pd
from scipy import sparse

from patchkin.graphstore.schema import ADJACENT_TO, COMMUNITY, LINKED_TO, MEMBER_OF, REGIONS_PER_PHOTO, SIMILAR_TO
from patchkin.pipeline.learn.collection import Tags
from patchkin.pipeline.learn.communities.membership import community_count, community_links, cut, join, split_off
from patchkin.pipeline.learn.communities.neighbours import hellinger_similarity, search_points, similar_regions
from patchkin.pipeline.learn.training import Subset, Training
from patchkin.pipeline.maths.arrays import Floats, Ints, blocks
from patchkin.pipeline.maths.normalised_cut import adjacency

PHOTOS_AT_ONCE = 2_000


def cut_afresh(training: Training) -> None:
    """Make the region graph and its communities anew, for the sample."""
    recipe, sample = training.recipe, training.sample(membership := np.full(len(training.region_ids), -1))
    training.generation.clear([SIMILAR_TO, MEMBER_OF, COMMUNITY])
    training.writer.state.note_cut(len(training.digests))
    with training.reporter.stage("Linking similar regions"):
        nearest = _link(training, sample, points := search_points(sample.regions), training.tags, sample.photos)
    with training.reporter.stage("Cutting communities"):
        count = recipe.communities or community_count(len(points))
        edges = nearest + training.adjacent(sample, sample.photos)
        membership[sample.rows] = cut(edges, points, count, recipe.cut_steps)
        _record(training, membership, sample.photos)


def grow(training: Training, *, may_split: bool) -> Ints:
    """Link the regions that are in no community to the sample and to each other, and let them join.

    Only a mapping can label a new community, so `may_split` says that one follows. Returns the communities' links.
    """
    membership = training.membership()
    links, loose = _count_links(training, membership), np.unique(training.photo_of[membership < 0])
    if len(loose):
        with training.reporter.stage("Joining communities"):
            for some in blocks(len(loose), PHOTOS_AT_ONCE):
                links = _join(training, membership, links, loose[some], may_split=may_split)
            _record(training, membership, loose)
    ids, (one, other) = training.generation[COMMUNITY].id.to_numpy(), np.nonzero(np.triu(links, 1))
    training.generation[LINKED_TO] = {"source": ids[one], "target": ids[other], "links": links[one, other]}
    return links


def _join(training: Training, membership: Ints, links: Ints, photos: Ints, *, may_split: bool) -> Ints:
    """Fill in these photos' part of `membership`. Returns the links with theirs added."""
    subset, steps = training.sample(membership, also=photos), training.recipe.cut_steps
    nearest = _link(training, subset, points := search_points(subset.regions), training.given_tags, photos)
    adjacent, before = training.adjacent(subset, photos), membership[subset.rows]
    joined = join(before, nearest, adjacent, points, links)
    if may_split:
        joined = split_off(before, joined, nearest + adjacent, points, subset.regions.photo, steps)
    membership[subset.rows], count = joined, max(int(joined.max()) + 1, len(links))
    source, target = np.hstack([nearest.nonzero(), adjacent.nonzero()])
    return np.pad(links, (0, count - len(links))) + community_links([(joined[source], joined[target])], count)


def _link(training: Training, subset: Subset, points: Floats, tags: Tags, photos: Ints) -> sparse.csr_array:
    """Record these photos' SIMILAR_TO edges, and return them, (the subset's regions, the same)."""
    recipe, ids, tags = training.recipe, training.region_ids[subset.rows], tags[subset.photos]
    if not training.has_contrast:  # then any photos may be linked
        tags = Tags(tags.present[:, :0], np.ones_like(tags.known))
    asking = subset.photos.searchsorted(photos)
    source, target, cosines = similar_regions(points, subset.regions.starts, tags, asking, recipe.neighbours)
    scores = hellinger_similarity(cosines) if recipe.histograms else cosines
    close = scores > recipe.alpha
    source, target, scores = source[close], target[close], scores[close]
    edges = {"source": ids[source], "target": ids[target], "score": scores}
    training.generation.replace(SIMILAR_TO, training.photo_ids[photos], edges)
    return adjacency(source, target, len(ids))


def _count_links(training: Training, membership: Ints) -> Ints:
    first_rows = np.zeros(training.photo_ids.max() + 1, int)
    first_rows[training.photo_ids] = training.starts[:-1]

    def communities(ids: Ints) -> Ints:
        photos = ids // REGIONS_PER_PHOTO
        return membership[first_rows[photos] + ids - REGIONS_PER_PHOTO * photos]

    pages = (page for table in (SIMILAR_TO, ADJACENT_TO) for page in training.generation.pages(table, *table.keys))
    ends = ((communities(page[0].to_numpy()), communities(page[1].to_numpy())) for page in pages)
    return community_links(ends, int(membership.max()) + 1)


def _record(training: Training, membership: Ints, photos: Ints) -> None:
    """Write these photos' memberships, and all communities' sizes. New ones get their ids."""
    generation, sizes = training.generation, np.bincount(membership[membership >= 0])
    communities, rows = generation[COMMUNITY], np.isin(training.photo_of, photos)
    ids = np.array([*communities.id, *training.writer.state.new_communities(len(sizes) - len(communities))])
    generation[COMMUNITY] = pd.DataFrame({"id": ids, "size": sizes}).merge(communities.drop(columns="size"), "left")
    members = {"source": training.region_ids[rows], "target": ids[membership[rows]]}
    generation.replace(MEMBER_OF, training.photo_ids[photos], members)
