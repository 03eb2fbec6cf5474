"""Making the graph's photos, regions and labels agree with the catalogue."""

from collections.abc import Collection, Mapping, Sequence
from itertools import batched

import numpy as np
import pandas as pd

from patchkin.graphstore import schema
from patchkin.graphstore.schema import (
    ADJACENT_TO,
    COMMUNITY,
    HAS_REGION,
    IMAGE,
    LABEL,
    MEMBER_OF,
    REGION,
    REGIONS_PER_PHOTO,
    SHOWS,
    SIMILAR_TO,
    TAGGED,
)
from patchkin.graphstore.workspace.catalogue import PhotoRecord
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.generations import DECIMALS, PHOTOS_PER_PAGE, Generation
from patchkin.graphstore.workspace.repair import restore_graph, restore_tables
from patchkin.graphstore.workspace.storage import Reader
from patchkin.graphstore.workspace.writer import Writer
from patchkin.pipeline.encode.cache import restore_features
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.reporting import Reporter


def publish_photos(
    writer: Writer,
    earlier_labels: Mapping[str, set[int]],
    reporter: Reporter,
    *,
    afresh: bool,
    redrawn: Collection[int] = (),
    renamed: Mapping[str, str] | None = None,
    fill_graph: bool = True,
) -> None:
    """Write the next generation, if anything changed.

    `afresh` starts from empty tables, and `redrawn` has the ids of single photos that have other regions now.
    `renamed` has the new name of each label that has one, by its old name.
    Without `fill_graph`, the store is left for the next command that needs it.
    """
    photos, files, vocabulary = writer.photos(), writer.files(), Vocabulary.of(writer)
    labels = vocabulary.photo_labels(files)
    paths = {file.digest: file.path for file in reversed(files)}  # the first of several

    images = pd.DataFrame(photos, columns=PhotoRecord._fields)
    images["path"], images["tagged"] = images.digest.map(paths), images.digest.isin(labels)
    if writer.state.generation and not (afresh or redrawn or renamed) and labels == earlier_labels:
        earlier = writer.generation[IMAGE]
        if earlier.id.tolist() == images.id.tolist() and earlier.path.tolist() == images.path.tolist():
            restore_graph(writer)
            return

    with reporter.stage("Writing the graph"), writer.next_generation() as generation:
        if afresh or not photos:
            generation.clear(schema.TABLES)
            writer.model_file.unlink(missing_ok=True)
            writer.state.outdate("the tables were made anew", model=True)
        earlier = generation[IMAGE][["id", *schema.IMAGE_FINDINGS]]
        staying = set(earlier.id).intersection(images.id).difference(redrawn)
        departed, arrived = sorted(set(earlier.id) - staying), [p for p in photos if p.id not in staying]
        retagged = [p.id for p in photos if p.id in staying and labels.get(p.digest) != earlier_labels.get(p.digest)]
        if disturbed := {*departed, *retagged, *(photo.id for photo in arrived)}:
            writer.state.note_drift(len(disturbed))

        generation[IMAGE] = images.merge(earlier[~earlier.id.isin(disturbed)], "left")
        _update_labels(generation, vocabulary, {photo.id: labels.get(photo.digest, set()) for photo in photos})
        if departed or retagged:
            _take_away(generation, departed, retagged)
        _add_regions(generation, writer.cache, arrived)
        if renamed:
            _rename_labels(generation, renamed)
    if fill_graph:
        writer.publish(reporter.stage("Loading the graph"))


def publish_edit(
    writer: Writer, earlier_labels: Mapping[str, set[int]], reporter: Reporter, renamed: Mapping[str, str] | None = None
) -> None:
    """Publish a change to the catalogue that brings no photos. Lost tables are made again first."""
    if lost := not restore_tables(writer):
        restore_features(writer, reporter)
    publish_photos(writer, earlier_labels, reporter, afresh=lost, renamed=renamed)


def with_other_regions(reader: Reader, photos: Sequence[PhotoRecord]) -> set[int]:
    """The ids of those whose cached regions are not the graph's. Encoded again, a photo may be cut otherwise."""
    if not photos:
        return set()
    regions, cache = reader.generation.read(REGION, photos=[photo.id for photo in photos]), reader.cache
    areas, other = regions.area.groupby(regions.id // REGIONS_PER_PHOTO), set()
    for photo in photos:
        before, after = areas.get_group(photo.id), cache.read(photo.digest, "areas")["areas"]
        if len(before) != len(after) or not np.allclose(before, after, atol=10**-DECIMALS):
            other.add(photo.id)
    return other


def _update_labels(generation: Generation, vocabulary: Vocabulary, tags: Mapping[int, set[int]]) -> None:
    """Until the next training, labels keep the health that the last one found, and those that only marks have stay."""
    health = generation[LABEL][["value", *schema.LABEL_HEALTH]]
    in_use = sorted(set(health.value[~health.value.isin(generation[TAGGED].target)]).union(*tags.values()))
    in_use = [value for value in in_use if vocabulary.values([vocabulary.names[value]]) == {value}]
    named = pd.DataFrame({"value": np.array(in_use, int), "name": [vocabulary.names[value] for value in in_use]})
    generation[LABEL] = named.merge(health, "left")
    tagged = [(photo, value) for photo, values in tags.items() for value in sorted(values)]
    generation[TAGGED] = pd.DataFrame(tagged, columns=TAGGED.keys)
    if not health.value.isin(in_use).all():
        for table in (SHOWS, schema.LABELED_AS, schema.CO_OCCURS_WITH):
            _keep_between_nodes(generation, table)


def _take_away(generation: Generation, departed: list[int], retagged: list[int]) -> None:
    """Forget the departed photos, and what was learned of the retagged ones. Training joins those up again."""
    both, loose = departed + retagged, generation.read(REGION, photos=retagged)
    generation.replace(REGION, both, loose.drop(columns=schema.LEARNED_COLUMNS))
    for table, photos in ((HAS_REGION, departed), (ADJACENT_TO, departed), (SHOWS, both), (MEMBER_OF, both)):
        generation.replace(table, photos, {})
    for page in generation.pages(SIMILAR_TO):
        ends = [page[end].to_numpy() // REGIONS_PER_PHOTO for end in SIMILAR_TO.keys]
        if (gone := np.isin(ends, both).any(axis=0)).any():
            generation.replace(SIMILAR_TO, np.unique(ends[0]), page.filter(~gone).to_pandas())

    communities, sizes = generation[COMMUNITY], generation.read(MEMBER_OF, "target").target.value_counts()
    communities = communities[communities.id.isin(sizes.index)]
    generation[COMMUNITY] = communities.assign(size=communities.id.map(sizes))
    for table in (schema.LINKED_TO, schema.LABELED_AS):
        _keep_between_nodes(generation, table)


def _add_regions(generation: Generation, cache: FeatureCache, arrived: Sequence[PhotoRecord]) -> None:
    for photos in batched(arrived, PHOTOS_PER_PAGE, strict=False):
        ids, (regions, adjacent) = [photo.id for photo in photos], _measured(cache, photos)
        generation.replace(REGION, ids, regions)
        generation.replace(HAS_REGION, ids, {"source": regions.id // REGIONS_PER_PHOTO, "target": regions.id})
        generation.replace(ADJACENT_TO, ids, adjacent)


def _rename_labels(generation: Generation, renamed: Mapping[str, str]) -> None:
    """Regions and communities hold their labels by name."""
    for table, columns in ((REGION, ["label", "runner_up"]), (COMMUNITY, ["label"])):
        rows = generation[table]
        generation[table] = rows.assign(**{column: rows[column].replace(renamed) for column in columns})


def _keep_between_nodes(generation: Generation, table: schema.Edges) -> None:
    """Drop the edges that have lost an end."""
    edges = generation[table]
    sources, targets = (generation[nodes][nodes.key] for nodes in (table.source, table.target))
    generation[table] = edges[edges.source.isin(sources) & edges.target.isin(targets)]


def _measured(cache: FeatureCache, photos: Sequence[PhotoRecord]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows for Region and ADJACENT_TO."""
    ids, places, pairs = [], [], []
    for photo in photos:
        geometry = cache.read(photo.digest, "areas", "centres", "boxes", "adjacent")
        first = photo.id * REGIONS_PER_PHOTO
        ids.append(first + np.arange(len(geometry["areas"])))
        places.append(np.column_stack([geometry["areas"], geometry["centres"], geometry["boxes"]]))
        pairs.append(first + geometry["adjacent"])
    regions = pd.DataFrame(np.concatenate(places), columns=["area", "x", "y", "left", "top", "right", "bottom"])
    return regions.assign(id=np.concatenate(ids)), pd.DataFrame(np.concatenate(pairs), columns=ADJACENT_TO.keys)
