"""Making the graph's photos, regions and labels agree with the catalogue."""

from collections.abc import Collection, Mapping, Sequence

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
    SIMILAR_TO,
    TAGGED,
)
from patchkin.graphstore.workspace.catalogue import PhotoRecord
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.generations import DECIMALS, Generation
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
            writer.state.outdate(model=True)
        earlier_ids = set(generation[IMAGE].id).difference(redrawn)
        arrived = [photo for photo in photos if photo.id not in earlier_ids]
        retagged = [
            photo.id
            for photo in photos
            if photo.id in earlier_ids and labels.get(photo.digest) != earlier_labels.get(photo.digest)
        ]
        if disturbed := len(arrived) + len(retagged) + len(earlier_ids - set(images.id)):
            writer.state.outdate(photos=disturbed)

        # Until the next training, photos and labels keep the health that the last one found, and marked labels stay.
        health = generation[LABEL][["value", *schema.LABEL_HEALTH]]
        in_use = sorted(set(health.value[~health.value.isin(generation[TAGGED].target)]).union(*labels.values()))
        in_use = [value for value in in_use if vocabulary.values([vocabulary.names[value]]) == {value}]
        tagged = [(photo.id, value) for photo in photos for value in sorted(labels.get(photo.digest, ()))]
        generation[IMAGE] = images.merge(generation[IMAGE][["id", *schema.IMAGE_HEALTH]], "left")
        named = pd.DataFrame({"value": np.array(in_use, int), "name": [vocabulary.names[value] for value in in_use]})
        generation[LABEL] = named.merge(health, "left")
        generation[TAGGED] = pd.DataFrame(tagged, columns=TAGGED.keys)
        _update_regions(generation, writer.cache, arrived, retagged)
        if renamed:
            _rename_labels(generation, renamed)
        if fill_graph:
            with writer.editing(generation):
                pass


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
    regions, cache = reader.generation[REGION], reader.cache
    areas, other = regions.area.groupby(regions.id // REGIONS_PER_PHOTO), set()
    for photo in photos:
        before, after = areas.get_group(photo.id), cache.read(photo.digest, "areas")["areas"]
        if len(before) != len(after) or not np.allclose(before, after, atol=10**-DECIMALS):
            other.add(photo.id)
    return other


def _update_regions(
    generation: Generation, cache: FeatureCache, arrived: Sequence[PhotoRecord], retagged: Sequence[int]
) -> None:
    """Add the new photos' regions, and take away what no longer holds. Training joins loose regions up again."""
    regions, adjacent = generation[REGION], generation[ADJACENT_TO]
    settled_photos = set(generation[IMAGE].id).difference(photo.id for photo in arrived)
    staying = (regions.id // REGIONS_PER_PHOTO).isin(settled_photos)
    regions, departed = regions[staying].astype({"fixed": "boolean"}), not staying.all()
    adjacent = adjacent[adjacent.source.isin(regions.id)]
    loose = (regions.id // REGIONS_PER_PHOTO).isin(retagged)
    regions.loc[loose, schema.LEARNED_COLUMNS] = None
    settled = regions.id[~loose]
    if arrived:
        new_regions, new_pairs = _measured(cache, arrived)
        regions, adjacent = pd.concat([regions, new_regions]), pd.concat([adjacent, new_pairs])
    generation[REGION] = regions
    generation[HAS_REGION] = {"source": regions.id // REGIONS_PER_PHOTO, "target": regions.id}
    generation[ADJACENT_TO] = adjacent

    if not (loose.any() or departed):
        return
    _keep_between(generation, SIMILAR_TO, settled, settled)
    communities = generation[COMMUNITY]
    sizes = _keep_between(generation, MEMBER_OF, settled, communities.id).target.value_counts()
    communities = communities[communities.id.isin(sizes.index)]
    generation[COMMUNITY] = communities.assign(size=communities.id.map(sizes))
    values = generation[LABEL].value
    _keep_between(generation, schema.LINKED_TO, communities.id, communities.id)
    _keep_between(generation, schema.LABELED_AS, communities.id, values)
    _keep_between(generation, schema.CO_OCCURS_WITH, values, values)


def _rename_labels(generation: Generation, renamed: Mapping[str, str]) -> None:
    """Regions and communities hold their labels by name."""
    for table, columns in ((REGION, ["label", "runner_up"]), (COMMUNITY, ["label"])):
        rows = generation[table]
        generation[table] = rows.assign(**{column: rows[column].replace(renamed) for column in columns})


def _keep_between(
    generation: Generation, table: schema.Edges, sources: pd.Series[int], targets: pd.Series[int]
) -> pd.DataFrame:
    edges = generation[table]
    kept = edges[edges.source.isin(sources) & edges.target.isin(targets)]
    if len(kept) < len(edges):
        generation[table] = kept
    return kept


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
