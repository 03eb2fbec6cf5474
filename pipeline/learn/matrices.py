"""Pulling matrices out of the graph by Cypher. Rows and columns follow the sorted ids that the caller gives."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from patchkin.graphstore.engines.graph import GraphReader
from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.pipeline.maths.arrays import Bools, Ints
from patchkin.queries import statement


def positions(ids: Ints, wanted: ArrayLike) -> Ints:
    """Where each wanted id stands among `ids`, or -1."""
    return pd.Index(ids).get_indexer(pd.Index(np.asarray(wanted))).astype(np.int32)


def photo_tags(graph: GraphReader, photo_ids: Ints, values: Ints) -> Bools:
    matrix = np.zeros((len(photo_ids), len(values)), bool)
    _enter(matrix, graph.read(statement("training/photo_tags"), {}), photo_ids, values)
    return matrix


def label_pairs(graph: GraphReader, values: Ints) -> Ints:
    """How many photos carry each pair of labels."""
    matrix = np.zeros((len(values), len(values)), np.int64)
    _enter(matrix, graph.read(statement("training/label_pairs"), {}), values, values)
    return matrix


def community_links(graph: GraphReader, ids: Ints) -> Ints:
    """How many region edges run between each pair of communities, either way."""
    matrix = np.zeros((len(ids), len(ids)), np.int64)
    _enter(matrix, graph.read(statement("training/community_links"), {}), ids, ids)
    return matrix + matrix.T


def community_tags(graph: GraphReader, ids: Ints, values: Ints, folds: int = 1, held_out: int = -1) -> Ints:
    """How many photos with each tag have a region in each community, leaving out one fold of the photos."""
    matrix = np.zeros((len(ids), len(values)), np.int64)
    entries = graph.read(statement("training/community_tags"), {"folds": folds, "held_out": held_out})
    _enter(matrix, entries, ids, values)
    return matrix


def adjacent_regions(graph: GraphReader, photo_ids: Ints) -> list[Ints]:
    """For each photo, (pairs, 2): the numbers of its regions that touch."""
    edges = graph.read(statement("training/adjacent_regions"), {"photos": photo_ids.tolist()})
    photo, numbers = np.divmod(edges.sort_values(["source", "target"]).to_numpy(np.int64), REGIONS_PER_PHOTO)
    within = photo[:, 0] == photo[:, 1]  # users may have added edges of their own to a server
    return np.split(numbers[within], photo[within, 0].searchsorted(photo_ids[1:]))


def _enter(matrix: Ints | Bools, entries: pd.DataFrame, row_ids: Ints, column_ids: Ints) -> None:
    rows, columns = positions(row_ids, entries.row_key), positions(column_ids, entries.column_key)
    known = (rows >= 0) & (columns >= 0)  # users may have added nodes of their own to a server
    matrix[rows[known], columns[known]] = entries.entry.to_numpy()[known]
