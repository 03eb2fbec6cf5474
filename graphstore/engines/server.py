"""The Neo4j store. It follows the catalogue's commit, by the difference from the generation that it holds.

If that is unknown, as after a crash, each table is compared with what the server has.

A marker node names the `workspace` that owns the database, and holds the highest key that patchkin ever gave each
kind of node. Nodes without such a key are the user's, and are left alone. Its `generation` and `writer` are the number
and stamp of the generation that began the last update, and `stamp` is the same once that update is complete.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from patchkin.errors import StoreError
from patchkin.graphstore.engines.bolt import Bolt
from patchkin.graphstore.engines.difference import Difference
from patchkin.graphstore.engines.graph import Parameters, Published, Tables
from patchkin.graphstore.engines.user_cypher import UserQuery
from patchkin.graphstore.schema import NODES, TABLES, Edges, Nodes, Table, describe
from patchkin.queries import statement

ROWS_PER_WRITE = 10_000
NODES_PER_DELETE = 200
"""Each takes its edges with it, and a community has thousands."""


class Lineage(NamedTuple):
    """Which generation of which copy of a workspace a graph is meant to be."""

    root: Path
    workspace: str
    generation: int
    stamp: str
    history: bytes
    """Every stamp that this copy has given out, with white space between."""


class Neo4jGraph:
    def __init__(self, address: str, lineage: Lineage) -> None:
        self._bolt, self._own = Bolt(address), lineage
        self._marker: dict[str, Any] = {}

    def check(self) -> None:
        if marker := self._read_marker():
            self._check_descent(marker)
            return
        for nodes in NODES:
            if self._bolt.run(statement("neo4j/any_nodes", table=nodes.name))[0]["found"]:
                raise StoreError(
                    f"Neo4j at {self._bolt.address} already holds {nodes.name} nodes that patchkin did not write;"
                    " use another database."
                )

    def is_current(self) -> bool:
        return self._read_marker().get("stamp") == self._own.stamp

    def rows(self, table: Table) -> pa.Table:
        self._marker = self._read_marker()
        found = [row for low, high in self._pages(table) for row in self._read_page(table, low, high)]
        return pa.table({name: [row[at] for row in found] for at, name in enumerate(table.columns)})

    def read(self, cypher: str, parameters: Parameters) -> pd.DataFrame:
        return self._bolt.read(cypher, parameters)

    def ask(self, query: UserQuery, parameters: Parameters) -> pd.DataFrame:
        return self._bolt.read(query.cypher, parameters, query)

    def update(self, tables: Tables, earlier: Published | None = None) -> None:
        self.check()
        for name, key in [("Patchkin", "id"), *((nodes.name, nodes.key) for nodes in NODES)]:
            self._bolt.run(statement("neo4j/constrain", table=name, key=key))
        self._marker = self._own_marker(self._bolt.run(statement("neo4j/claim"), {"workspace": self._own.workspace}))
        held = earlier.tables if earlier and earlier.stamp == self._marker.get("stamp") else None
        self._mark(stamp=None, writer=self._own.stamp, generation=self._own.generation)
        for table in TABLES:
            for difference in tables.differences(table, held) if held else self._compared(table, tables.rows(table)):
                self._write(table, difference)
        self._mark(stamp=self._own.stamp)

    def close(self) -> None:
        self._bolt.close()

    def _check_descent(self, marker: dict[str, Any]) -> None:
        """An update deletes the nodes that this copy of the workspace does not know, and what users put on them."""
        ours, theirs = self._own.generation, marker.get("generation", 0)
        writer = marker.get("writer") or marker.get("stamp")
        known = writer in (None, self._own.stamp) or str(writer).encode() in self._own.history.split()
        # A marker without a writer is from before workspaces kept a history, so only its number can tell.
        if theirs > ours or not (known or ("writer" not in marker and theirs < ours)):
            relation = "is an older copy of" if theirs > ours else "has diverged from"
            raise StoreError(
                f"{self._own.root} {relation} the workspace that last wrote to Neo4j at {self._bolt.address}."
                " Use that one, or give this one a store of its own with `patchkin train --store`."
            )

    def _pages(self, table: Table, highest: int = -1) -> Iterator[tuple[int, int]]:
        """Ranges of the first column, up to the highest key that was ever given, or is about to be."""
        end, page = max(self._highest(table.leading), highest) + 1, table.leading.page
        return ((low, min(low + page, end)) for low in range(0, end, page))

    def _read_page(self, table: Table, low: int, high: int) -> list[list[Any]]:
        bounds = {"low": low, "high": high}
        if isinstance(table, Edges):
            bounds["last_target"] = self._highest(table.target)
        return self._bolt.run(_statement("read", table), bounds)[0]["rows"]

    def _compared(self, table: Table, rows: pa.Table) -> Iterator[Difference]:
        leading = rows.column(0).to_numpy()
        for low, high in self._pages(table, int(leading.max(initial=-1))):
            first, last = np.searchsorted(leading, [low, high])
            held = pd.DataFrame(self._read_page(table, low, high), columns=list(table.columns), dtype=object)
            yield Difference.between(table, held, rows[first:last])

    def _write(self, table: Table, difference: Difference) -> None:
        highest = int(difference.new.column(0).to_numpy().max(initial=-1))
        if isinstance(table, Nodes) and highest > self._highest(table):
            self._mark(**{f"highest_{table.name}": highest})
        gone = difference.gone.tolist()
        self._send("delete", table, gone, NODES_PER_DELETE if isinstance(table, Nodes) else ROWS_PER_WRITE)
        for action, rows in (("update", difference.updated), ("create", difference.new)):
            self._send(action, table, list(zip(*rows.to_pydict().values(), strict=True)))

    def _send(self, action: str, table: Table, rows: Sequence[tuple[Any, ...]], batch: int = ROWS_PER_WRITE) -> None:
        for start in range(0, len(rows), batch):
            self._bolt.run(_statement(action, table), {"rows": rows[start : start + batch]})

    def _highest(self, nodes: Nodes) -> int:
        return int(self._marker.get(f"highest_{nodes.name}", -1))

    def _mark(self, **values: Any) -> None:
        self._bolt.run(statement("neo4j/mark"), {"workspace": self._own.workspace, "values": values})
        self._marker |= values

    def _read_marker(self) -> dict[str, Any]:
        return self._own_marker(self._bolt.run(statement("neo4j/read_marker")))

    def _own_marker(self, records: Sequence[Any]) -> dict[str, Any]:
        marker: dict[str, Any] = records[0]["marker"] if records else {}
        if marker and marker.get("workspace") != self._own.workspace:
            raise StoreError(
                f"Neo4j at {self._bolt.address} holds the graph of another workspace; use another database."
            )
        return marker


def _statement(action: str, table: Table) -> str:
    """The statement that reads, creates, updates or deletes rows of a table. A row is a list of its columns."""
    stored = table.properties if isinstance(table, Edges) else table.columns
    properties = ", ".join(f"{name}: row[{at}]" for at, name in enumerate(table.columns) if name in stored)
    kind, names = describe(table)
    return statement(f"neo4j/{action}_{kind}", properties=properties, **names)
