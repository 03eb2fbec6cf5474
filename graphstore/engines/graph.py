"""What the rest of patchkin asks of a graph store."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from patchkin.graphstore.engines.user_cypher import UserQuery
from patchkin.graphstore.schema import Table

Parameters = Mapping[str, Any]


class GraphReader(Protocol):
    def read(self, cypher: str, parameters: Parameters) -> pd.DataFrame:
        """Run one of patchkin's own statements."""


class GraphWriter(GraphReader, Protocol):
    def write(self, table: Table, rows: pa.Table) -> None:
        """Make the graph's table equal to `rows`, which are sorted by their first column.

        Nodes come before their edges. In one edit, a table may be written again with other properties.
        """


class Graph(GraphReader, Protocol):
    """The graph of one generation."""

    def check(self) -> None:
        """Raise a StoreError now if an edit would be refused later."""

    def is_current(self) -> bool:
        """Whether the store holds this generation, whole."""

    def edit(self) -> AbstractContextManager[GraphWriter]:
        """Write every table. The store holds this generation once the block ends without an error."""

    def confirm(self) -> None:
        """Note that the catalogue has committed the generation that an edit wrote."""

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
