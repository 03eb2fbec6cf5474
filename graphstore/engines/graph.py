"""What the rest of patchkin asks of a graph store."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import pandas as pd
import pyarrow as pa

from patchkin.graphstore.engines.difference import Difference
from patchkin.graphstore.engines.user_cypher import UserQuery
from patchkin.graphstore.schema import Table

Parameters = Mapping[str, Any]


class Tables(Protocol):
    """What a graph is made from. Rows are in the order of their first column."""

    def differences(self, table: Table, earlier: Self) -> Iterator[Difference]: ...

    def rows(self, table: Table) -> pa.Table: ...

    def count(self, table: Table) -> int: ...


class Published(NamedTuple):
    """An earlier generation, which a store may still hold."""

    tables: Tables
    stamp: str
    graph_file: Path


class Graph(Protocol):
    """The graph of one generation."""

    def read(self, cypher: str, parameters: Parameters) -> pd.DataFrame:
        """Run one of patchkin's own statements."""

    def check(self) -> None:
        """Raise a StoreError now if an update would be refused later."""

    def is_current(self) -> bool:
        """Whether the store holds this generation, whole."""

    def update(self, tables: Tables, earlier: Published | None = None) -> None:
        """Make the store hold this generation. If it still holds the earlier one, only the difference is written."""

    def rows(self, table: Table) -> pa.Table:
        """What the store holds of a table, in any order."""

    def ask(self, query: UserQuery, parameters: Parameters) -> pd.DataFrame:
        """Run a user's statement within its limits."""

    def close(self) -> None: ...


def frame(columns: list[str], rows: list[list[Any]]) -> pd.DataFrame:
    """An answer as a table. pandas would turn whole numbers into floats beside a null."""
    answer = pd.DataFrame(rows, columns=columns)
    for at, kind in enumerate(answer.dtypes):
        if kind == "float64" and all(row[at] is None or isinstance(row[at], int) for row in rows):
            answer.isetitem(at, pd.array([row[at] for row in rows], "Int64"))
    return answer
