"""Putting tables into a Ladybug graph that nobody reads yet: a new file, a copy of the last one, or memory."""

import errno
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import ladybug
import pyarrow as pa

from patchkin.cores import core_count
from patchkin.errors import DamagedError
from patchkin.graphstore.engines.difference import Difference
from patchkin.graphstore.engines.graph import Published, Tables
from patchkin.graphstore.engines.ladybug_query import open_database, run
from patchkin.graphstore.schema import EDGES, NODES, REGION, TABLES, Edges, Nodes, Table
from patchkin.queries import statement

_TYPES = {int: "INT64", float: "DOUBLE", str: "STRING", bool: "BOOLEAN"}
BYTES_PER_ROW = 64
"""At most, in the file."""
SPARE_BYTES, BUFFER_BYTES = 16 * 2**20, 2**30
FEWEST_VALUES, VALUES_PER_REGION = 3_000, 0.5
"""Changing this many takes as long as building the whole graph."""


def build(path: Path, tables: Tables) -> None:
    with _writable(path, tables) as database:
        _load(database, tables, TABLES)


def amend(path: Path, tables: Tables, earlier: Published) -> bool:
    """Write the difference into a copy of the earlier graph. False, with no file, if it is lost or too unlike."""
    try:
        if (nodes := _small_differences(tables, earlier.tables)) is None:
            return False
        shutil.copyfile(earlier.graph_file, path)
        with _writable(path, tables) as database:
            for table, differences in nodes.items():
                _amend_nodes(database, table, differences)
            for edges in EDGES:
                _amend_edges(database, edges, tables, earlier.tables)
    except FileNotFoundError, DamagedError, RuntimeError:  # a fault of the new tables shows again in `build`
        for file in path.parent.glob(f"{path.name}*"):  # with its log
            file.unlink()
        return False
    return True


@contextmanager
def draft(tables: Tables, cypher: str) -> Iterator[ladybug.Connection]:
    named = [table for table in TABLES if re.search(rf":{table.name}\b", cypher)]
    with closing(open_database(":memory:", core_count(), room=_room(tables, named))) as database:
        _load(database, tables, named)
        with closing(ladybug.Connection(database)) as connection:
            yield connection


def _small_differences(tables: Tables, earlier: Tables) -> dict[Nodes, list[Difference]] | None:
    """None if a node has gone, as Ladybug takes its edges out slowly, or if too many values have changed."""
    found: dict[Nodes, list[Difference]] = {nodes: [] for nodes in NODES}
    allowance = FEWEST_VALUES + VALUES_PER_REGION * tables.count(REGION)
    for nodes, differences in found.items():
        for difference in tables.differences(nodes, earlier):
            allowance -= sum(rows.sum() for rows in difference.changed.values())
            if allowance < 0 or len(difference.gone):
                return None
            differences.append(difference)
    return found


def _amend_nodes(database: ladybug.Database, nodes: Nodes, differences: list[Difference]) -> None:
    _copy(database, nodes, [difference.new for difference in differences])
    for name in list(nodes.columns)[1:] if differences else ():
        rows = pa.concat_tables(each.kept.select([nodes.key, name]).filter(each.changed[name]) for each in differences)
        if len(rows):
            update = statement("embedded/update_nodes", table=nodes.name, key=nodes.key, property=name)
            _run(database, update, rows=rows.rename_columns(["wanted", "new_value"]).combine_chunks())


def _amend_edges(database: ladybug.Database, edges: Edges, tables: Tables, earlier: Tables) -> None:
    """Edges are appended. Where any other has changed, copying the whole table is quicker than finding it."""
    new = []
    for difference in tables.differences(edges, earlier):
        if len(difference.gone) or len(difference.updated):
            _run(database, statement("embedded/drop", table=edges.name))
            _load(database, tables, [edges])
            return
        new.append(difference.new)
    _copy(database, edges, new)


def _load(database: ladybug.Database, tables: Tables, which: Iterable[Table]) -> None:
    for table in which:
        _run(database, _creation(table))
        _copy(database, table, [tables.rows(table)])


def _copy(database: ladybug.Database, table: Table, parts: list[pa.Table]) -> None:
    # Ladybug silently stops reading at an empty chunk.
    if chunks := [chunk for part in parts for chunk in part.to_batches() if len(chunk)]:
        _run(database, statement("embedded/copy", table=table.name), rows=pa.Table.from_batches(chunks))


def _run(database: ladybug.Database, cypher: str, **parameters: pa.Table) -> None:
    with closing(ladybug.Connection(database)) as connection:  # a copy's memory lasts as long as this
        run(connection, cypher, parameters)


def _writable(path: Path, tables: Tables) -> closing[ladybug.Database]:
    """Ladybug aborts the process on a full disk, so look first."""
    if shutil.disk_usage(path.parent).free < (size := _room(tables, TABLES)) + SPARE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path.parent))
    return closing(open_database(str(path), core_count(), room=4 * size, buffer=BUFFER_BYTES))


def _room(tables: Tables, which: Iterable[Table]) -> int:
    return BYTES_PER_ROW * sum(map(tables.count, which))


def _creation(table: Table) -> str:
    if isinstance(table, Edges):
        ends = f"FROM {table.source.name} TO {table.target.name}"
        columns = ", ".join([ends, *(f"{name} {_TYPES[kind]}" for name, kind in table.properties.items())])
        return statement("embedded/create_edges", table=table.name, columns=columns)
    columns = ", ".join(f"{name} {_TYPES[kind]}" for name, kind in table.columns.items())
    return statement("embedded/create_nodes", table=table.name, columns=columns, key=table.key)
