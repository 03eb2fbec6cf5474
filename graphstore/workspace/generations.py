"""A generation: the graph's tables as Parquet files, and the model, as one ingest or train left them.

Either store's graph can be rebuilt from these files alone.
"""

import errno
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from patchkin.errors import DamagedError
from patchkin.files import replacing
from patchkin.graphstore.engines.graph import GraphWriter
from patchkin.graphstore.schema import TABLES, Table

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
            parquet.write_table(rows, scratch, compression="zstd", use_dictionary=False, write_page_checksum=True)
        self._in_graph.discard(table)

    def count(self, table: Table) -> int:
        with self._opened(table) as file:
            return file.metadata.num_rows

    def damaged(self, *, thorough: bool = False) -> list[Table]:
        """The tables that cannot be opened or, if `thorough`, read."""
        found = []
        for table in TABLES:
            try:
                (self._rows if thorough else self.count)(table)
            except DamagedError:
                found.append(table)
        return found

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
        with self._opened(table) as file:
            return file.read()

    @contextmanager
    def _opened(self, table: Table) -> Iterator[parquet.ParquetFile]:
        try:
            with parquet.ParquetFile(self._path(table), page_checksum_verification=True) as file:
                yield file
        except (pa.ArrowInvalid, OSError) as error:
            if getattr(error, "errno", None) not in (None, errno.ENOENT):  # the system's trouble, and not the file's
                raise
            raise DamagedError(self._path(table)) from error

    def _path(self, table: Table) -> Path:
        return self.folder / f"{table.name}.parquet"


def _column(values: Any, kind: type) -> pa.Array:
    if kind is float:
        values = np.asarray(values, np.float64).round(DECIMALS)
    return pa.array(values, _TYPES[kind], from_pandas=True)
