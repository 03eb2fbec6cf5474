"""The Neo4j store. An edit compares each table with what the server holds, and writes the difference.

A marker node names the workspace that owns the database, the generation it holds, and the highest
key that patchkin ever gave each kind of node. Nodes without such a key are the user's, and are left alone.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphstore.bolt import Bolt
from graphstore.catalogue import Settings
from graphstore.errors import StoreError
from graphstore.graph import Parameters
from graphstore.schema import NODES, Edges, Nodes, Table
from graphstore.user_cypher import UserQuery
from queries import statement

ROWS_PER_WRITE = 10_000
NODES_PER_DELETE = 200
"""Each takes its edges with it, and a community has thousands."""


class Neo4jGraph:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bolt = Bolt(settings.store)
        self._marker: dict[str, Any] = {}

    def check(self) -> None:
        if self._own_marker(self._bolt.run(statement("neo4j/read_marker"))):
            return
        for nodes in NODES:
            if self._bolt.run(statement("neo4j/any_nodes", table=nodes.name))[0]["found"]:
                raise StoreError(
                    f"Neo4j at {self._bolt.address} already holds {nodes.name} nodes that patchkin did not write;"
                    " use another database."
                )

    def is_current(self) -> bool:
        marker = self._own_marker(self._bolt.run(statement("neo4j/read_marker")))
        return marker.get("stamp") == self._settings.stamp

    def read(self, cypher: str, parameters: Parameters) -> pd.DataFrame:
        return self._bolt.read(cypher, parameters)

    def ask(self, query: UserQuery, parameters: Parameters) -> pd.DataFrame:
        return self._bolt.read(query.cypher, parameters, query)

    @contextmanager
    def edit(self) -> Iterator["Neo4jGraph"]:
        self.check()
        for name, key in [("Patchkin", "id"), *((nodes.name, nodes.key) for nodes in NODES)]:
            self._bolt.run(statement("neo4j/constrain", table=name, key=key))
        self._marker = self._own_marker(
            self._bolt.run(statement("neo4j/claim"), {"workspace": self._settings.workspace})
        )
        self._mark(stamp=None)
        yield self
        self._mark(stamp=self._settings.stamp, generation=self._settings.generation)

    def write(self, table: Table, rows: pa.Table) -> None:
        leading = rows.column(0).to_numpy()
        if isinstance(table, Nodes) and len(rows) and leading[-1] > self._highest(table):
            self._mark(**{f"highest_{table.name}": int(leading[-1])})
        paged = table.source if isinstance(table, Edges) else table
        end = self._highest(paged) + 1
        for low in range(0, end, paged.page):
            high = min(low + paged.page, end)
            first, last = np.searchsorted(leading, [low, high])
            self._write_page(table, rows[first:last], low, high)

    def close(self) -> None:
        self._bolt.close()

    def _write_page(self, table: Table, rows: pa.Table, low: int, high: int) -> None:
        bounds = {"low": low, "high": high}
        if isinstance(table, Edges):
            bounds["last_target"] = self._highest(table.target)
        width = len(table.keys)
        held = {tuple(row[:width]): tuple(row) for row in self._bolt.run(_statement("read", table), bounds)[0]["rows"]}
        wanted = {row[:width]: row for row in zip(*rows.to_pydict().values(), strict=True)}

        gone = [key for key in held if key not in wanted]
        self._send("delete", table, gone, NODES_PER_DELETE if isinstance(table, Nodes) else ROWS_PER_WRITE)
        self._send("update", table, [row for key, row in wanted.items() if held.get(key, row) != row])
        self._send("create", table, [row for key, row in wanted.items() if key not in held])

    def _send(self, action: str, table: Table, rows: Sequence[tuple[Any, ...]], batch: int = ROWS_PER_WRITE) -> None:
        for start in range(0, len(rows), batch):
            self._bolt.run(_statement(action, table), {"rows": rows[start : start + batch]})

    def _highest(self, nodes: Nodes) -> int:
        return int(self._marker.get(f"highest_{nodes.name}", -1))

    def _mark(self, **values: Any) -> None:
        self._bolt.run(statement("neo4j/mark"), {"workspace": self._settings.workspace, "values": values})
        self._marker |= values

    def _own_marker(self, records: Sequence[Any]) -> dict[str, Any]:
        marker: dict[str, Any] = records[0]["marker"] if records else {}
        if marker and marker.get("workspace") != self._settings.workspace:
            raise StoreError(
                f"Neo4j at {self._bolt.address} holds the graph of another workspace; use another database."
            )
        return marker


def _statement(action: str, table: Table) -> str:
    """The statement that reads, creates, updates or deletes rows of a table. A row is a list of its columns."""
    stored = table.properties if isinstance(table, Edges) else table.columns
    values = [f"item.{name}" for name in stored]
    if isinstance(table, Edges):
        kind = "edges"
        names = {"source": table.source.name, "source_key": table.source.key}
        names |= {"target": table.target.name, "target_key": table.target.key}
        values = [f"source.{table.source.key}", f"target.{table.target.key}", *values]
    else:
        kind, names = "nodes", {"key": table.key}
    properties = ", ".join(f"{name}: row[{at}]" for at, name in enumerate(table.columns) if name in stored)
    return statement(
        f"neo4j/{action}_{kind}", table=table.name, values=", ".join(values), properties=properties, **names
    )
