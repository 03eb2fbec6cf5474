"""A generation's tables, as one ingest or train left them. Either store's graph can be made from these alone.

A table is a list of pages: Parquet files that are named by their content, and that all generations share. So a change
writes only the pages that it touches, and two generations differ only where the names do.
"""

import errno
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from pyarrow import parquet

from patchkin.errors import DamagedError
from patchkin.files import digest_of, write_whole
from patchkin.graphstore.engines.difference import Difference
from patchkin.graphstore.schema import TABLES, Table

CONTENTS, PAGES = "contents.json", "pages"
PHOTOS_PER_PAGE = 500
"""By id. A table whose rows belong to no photo is one page."""

_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}
DECIMALS = 4
"""Rounded numbers read better, compress well, and change less from one generation to the next."""

type Columns = pd.DataFrame | Mapping[str, Any]


class Generation:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __getitem__(self, table: Table) -> pd.DataFrame:
        return self.read(table)

    def __setitem__(self, table: Table, columns: Columns) -> None:
        """Replace a table. Columns that are left out are null."""
        self._store(table, {}, _arrow(table, columns))

    def read(self, table: Table, *columns: str, photos: ArrayLike | None = None) -> pd.DataFrame:
        """All columns or those named, of all rows or those of the photos with these ids."""
        if photos is None:
            return self._joined(table, self._names(table).values(), columns).to_pandas()
        rows = self._joined(table, self._names_with(table, photos).values())
        rows = rows.filter(np.isin(_photo_ids(table, rows), photos))
        return rows.select(columns or rows.column_names).to_pandas()

    def replace(self, table: Table, photos: ArrayLike, columns: Columns) -> None:
        """Give the photos with these ids other rows, or none."""
        touched = self._names_with(table, photos)
        rows = self._joined(table, touched.values())
        rows = pa.concat_tables([rows.filter(~np.isin(_photo_ids(table, rows), photos)), _arrow(table, columns)])
        self._store(table, {page: name for page, name in self._names(table).items() if page not in touched}, rows)

    def clear(self, tables: Iterable[Table]) -> None:
        for table in tables:
            self[table] = {}

    def pages(self, table: Table, *columns: str) -> Iterator[pa.Table]:
        return (self._joined(table, [name], columns) for name in self._names(table).values())

    def rows(self, table: Table) -> pa.Table:
        return self._joined(table, self._names(table).values())

    def count(self, table: Table) -> int:
        total = 0
        for name in self._names(table).values():
            with self._opened(name) as file:
                total += file.metadata.num_rows
        return total

    def differences(self, table: Table, earlier: Self) -> Iterator[Difference]:
        """One for each page that is not as it was."""
        before, after = earlier._names(table), self._names(table)
        for page in sorted(before.keys() | after.keys()):
            if before.get(page) != after.get(page):
                held, wanted = (self._joined(table, filter(None, [names.get(page)])) for names in (before, after))
                yield Difference.between(table, held.to_pandas(), wanted)

    def damaged(self, *, thorough: bool = False) -> list[Table]:
        """The tables that cannot be opened or, if `thorough`, read."""
        found = []
        for table in TABLES:
            try:
                sum(map(len, self.pages(table))) if thorough else self.count(table)
            except DamagedError:
                found.append(table)
        return found

    def discard_other_pages(self, others: Sequence[Self]) -> None:
        """Delete the pages that neither this generation has, nor those."""
        used = {name for each in (self, *others) for pages in each._contents().values() for name in pages.values()}
        for path in (self.folder.parent / PAGES).glob("*"):
            if path.name not in used:
                with suppress(PermissionError):  # on Windows a reader may still hold it; next time, then
                    path.unlink()

    def _store(self, table: Table, others: Mapping[int, str], rows: pa.Table) -> None:
        """Make the table of these rows, and of other pages that hold none of their photos."""
        if (np.diff(rows[0].to_numpy()) < 0).any():
            rows = rows.sort_by(table.keys[0])
        names, (pages, starts) = dict(others), np.unique(_photo_ids(table, rows) // PHOTOS_PER_PAGE, return_index=True)
        for page, start, end in zip(pages.tolist(), starts, [*starts[1:], len(rows)], strict=False):
            content = _parquet(rows[start:end])
            names[page] = f"{table.name}.{digest_of(content)}.parquet"
            path = self.folder.parent / PAGES / names[page]
            if not path.is_file() or path.read_bytes() != content:
                write_whole(path, content)
        contents = self._contents() | {table.name: {str(page): names[page] for page in sorted(names)}}
        write_whole(self.folder / CONTENTS, json.dumps(contents).encode())

    def _contents(self) -> dict[str, dict[str, str]]:
        try:
            return json.loads((self.folder / CONTENTS).read_bytes())
        except FileNotFoundError, ValueError:
            return {}

    def _names(self, table: Table) -> dict[int, str]:
        if (pages := self._contents().get(table.name)) is None:
            raise DamagedError(self.folder / CONTENTS)
        return {int(page): name for page, name in pages.items()}

    def _names_with(self, table: Table, photos: ArrayLike) -> dict[int, str]:
        wanted = set((np.asarray(photos) // PHOTOS_PER_PAGE).tolist())
        return {page: name for page, name in self._names(table).items() if page in wanted}

    def _joined(self, table: Table, names: Iterable[str], columns: Collection[str] = ()) -> pa.Table:
        wanted, parts = list(columns or table.columns), []
        for name in names:
            with self._opened(name) as file:
                parts.append(file.read(wanted))
        return pa.concat_tables(parts or [_arrow(table, {}).select(wanted)])

    def _opened(self, name: str) -> AbstractContextManager[parquet.ParquetFile]:
        return open_parquet(self.folder.parent / PAGES / name)


@contextmanager
def open_parquet(path: Path) -> Iterator[parquet.ParquetFile]:
    """A file that is lost or damaged raises a DamagedError."""
    try:
        with parquet.ParquetFile(path, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None) not in (None, errno.ENOENT):  # the system's trouble, and not the file's
            raise
        raise DamagedError(path) from error


def _photo_ids(table: Table, rows: pa.Table) -> NDArray[np.int64]:
    """The photo that each row belongs to, or 0."""
    per_photo = table.leading.keys_per_photo
    return rows[0].to_numpy() // per_photo if per_photo else np.zeros(len(rows), np.int64)


def _arrow(table: Table, columns: Columns) -> pa.Table:
    count = len(columns[table.keys[0]]) if table.keys[0] in columns else 0
    arrays = [
        _column(columns[name], kind) if name in columns else pa.nulls(count, _TYPES[kind])
        for name, kind in table.columns.items()
    ]
    return pa.table(arrays, names=list(table.columns))


def _column(values: Any, kind: type) -> pa.Array:
    if kind is float:
        values = np.asarray(values, np.float64).round(DECIMALS)
    return pa.array(values, _TYPES[kind], from_pandas=True)


def _parquet(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    parquet.write_table(rows.combine_chunks(), sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
    return sink.getvalue().to_pybytes()
