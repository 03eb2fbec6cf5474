"""A generation: the graph's tables as Parquet files, and the model, as one ingest or train left them.

Either store's graph can be rebuilt from these files alone.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from graphstore.files import replacing
from graphstore.graph import GraphWriter
from graphstore.schema import TABLES, Table

_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}
DECIMALS = 4
"""Rounded numbers read better, compress well, and change less from one generation to the next."""


class Generation:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._in_graph: set[Table] = set()

    def __getitem__(self, table: Table) -> pd.DataFrame:
        return self._rows(table).to_pandas()

    def __setitem__(self, table: Table, columns: pd.DataFrame | Mapping[str, Any]) -> None:
        """Replace a table. Columns that are left out are null."""
        count = len(columns[table.keys[0]]) if table.keys[0] in columns else 0
        arrays = [
            _column(columns[name], kind) if name in columns else pa.nulls(count, _TYPES[kind])
            for name, kind in table.columns.items()
        ]
        rows = pa.table(arrays, names=list(table.columns))
        if (np.diff(rows[0].to_numpy()) < 0).any():
            rows = rows.sort_by(table.keys[0])
        with replacing(self._path(table)) as scratch:
            parquet.write_table(rows, scratch, compression="zstd", use_dictionary=False)
        self._in_graph.discard(table)

    def count(self, table: Table) -> int:
        return parquet.read_metadata(self._path(table)).num_rows if self._path(table).exists() else 0

    def fill(self, graph: GraphWriter, tables: Iterable[Table] = TABLES) -> None:
        """Write those of the tables that the graph has not yet been given in their present state."""
        for table in tables:
            if table not in self._in_graph:
                graph.write(table, self._rows(table))
                self._in_graph.add(table)

    def clear(self, tables: Iterable[Table]) -> None:
        for table in tables:
            self[table] = {}

    def _rows(self, table: Table) -> pa.Table:
        with parquet.ParquetFile(self._path(table)) as file:
            return file.read()

    def _path(self, table: Table) -> Path:
        return self.folder / f"{table.name}.parquet"


def _column(values: Any, kind: type) -> pa.Array:
    if kind is float:
        values = np.asarray(values, np.float64).round(DECIMALS)
    return pa.array(values, _TYPES[kind], from_pandas=True)
