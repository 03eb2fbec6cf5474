"""The embedded store: one Ladybug file a generation, never written again once readers can see it."""

import errno
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import ladybug
import pandas as pd
import psutil
import pyarrow as pa

from patchkin.cores import core_count
from patchkin.errors import QueryError, StoreError, first_line
from patchkin.files import replacing
from patchkin.graphstore.engines import ladybug_query
from patchkin.graphstore.engines.graph import Parameters, frame
from patchkin.graphstore.engines.ladybug_query import TOO_MUCH_MEMORY, fetch, open_database
from patchkin.graphstore.engines.user_cypher import MAX_QUERY_MEGABYTES, UserQuery, out_of_memory
from patchkin.graphstore.schema import TABLES, Edges, Nodes, Table, describe
from patchkin.queries import statement

_TYPES = {int: "INT64", float: "DOUBLE", str: "STRING", bool: "BOOLEAN"}
_SPARE_BYTES = 16 * 2**20
_ROOM_PER_TABLE_BYTE = 256
"""A trained graph is about 15 times the size of the tables that an ingest leaves in its folder."""
_WATCH_SECONDS = 0.02
_OPENSSL_COMMANDS = {"darwin": "brew install openssl@3", "win32": "choco install openssl.light"}
_OPENSSL_ON_LINUX = "apt install libssl3` or `dnf install openssl3-libs"


class EmbeddedGraph:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: ladybug.Database | None = None

    def check(self) -> None:
        try:
            ladybug.Database.get_version()  # only now does Ladybug load its library
        except (RuntimeError, OSError) as error:
            command = _OPENSSL_COMMANDS.get(sys.platform, _OPENSSL_ON_LINUX)
            raise StoreError(
                f"The embedded store cannot be loaded. It needs OpenSSL 3, which `{command}` installs."
                f" ({first_line(error).rpartition('failed to load: ')[2]})"
            ) from error

    def is_current(self) -> bool:
        try:
            self._opened()
            return self._path.stat().st_size > 0  # an empty file opens, as a graph without tables
        except StoreError, FileNotFoundError:
            return False

    def read(self, cypher: str, parameters: Parameters) -> pd.DataFrame:
        with _explained(QueryError), closing(ladybug.Connection(self._opened())) as connection:
            columns, rows = fetch(connection, cypher, parameters)
            return frame(columns, list(rows))

    def rows(self, table: Table) -> pa.Table:
        kind, names = describe(table)
        with _explained(StoreError), closing(ladybug.Connection(self._opened())) as connection:
            found = ladybug_query.run(connection, statement(f"embedded/read_{kind}", **names), {}).get_as_arrow()
        return found.rename_columns(list(table.columns))

    def ask(self, query: UserQuery, parameters: Parameters) -> pd.DataFrame:
        """In a process of its own, because some queries ignore Ladybug's limits and some crash it."""
        preamble = [statement("embedded/plain_plans")] if query.limits_midway else []
        request = str(self._path), core_count(), preamble, query.plain_numbers, dict(parameters), query.max_rows
        answer = pickle.loads(_watched(pickle.dumps((*request, query.seconds)), query))
        if isinstance(answer, QueryError):
            raise answer
        return frame(*answer)

    @contextmanager
    def edit(self) -> Iterator[_Builder]:
        self.check()
        self.close()
        with replacing(self._path) as scratch, _explained(StoreError):
            _require_space(scratch, 0)
            room = _ROOM_PER_TABLE_BYTE * sum(path.stat().st_size for path in self._path.parent.iterdir())
            with closing(open_database(str(scratch), core_count(), room=room)) as database:
                yield _Builder(database, scratch)

    def confirm(self) -> None:
        """No other copy of the workspace can reach this file."""

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _opened(self) -> ladybug.Database:
        if not self._database:
            with _explained(StoreError):
                self._database = open_database(str(self._path), core_count())
        return self._database


class _Builder:
    """Fills a new file. Copying a whole table is some thirty times quicker than changing one row by row."""

    def __init__(self, database: ladybug.Database, path: Path) -> None:
        self._database, self._path = database, path
        self._written: dict[Table, pa.Table | None] = {}
        for table in TABLES:
            self._run(_creation(table), {})

    def write(self, table: Table, rows: pa.Table) -> None:
        _require_space(self._path, 3 * rows.nbytes)
        if not len(rows):
            return
        rows = rows.combine_chunks()  # Ladybug silently stops reading at an empty chunk
        if isinstance(table, Nodes) and table in self._written:
            self._update(table, self._written[table], rows)
        else:
            if table in self._written:
                self._run(statement("embedded/drop", table=table.name), {})
                self._run(_creation(table), {})
            self._run(statement("embedded/copy", table=table.name), {"rows": rows})
        self._written[table] = rows if isinstance(table, Nodes) else None

    def _update(self, table: Nodes, before: pa.Table, rows: pa.Table) -> None:
        if changed := [name for name in table.columns if rows[name] != before[name]]:
            assignments = ", ".join(f"node.{name} = new_{name}" for name in changed)
            update = statement("embedded/update_nodes", table=table.name, key=table.key, assignments=assignments)
            self._run(update, {"rows": rows.rename_columns([f"new_{name}" for name in table.columns])})

    def read(self, cypher: str, parameters: Parameters) -> pd.DataFrame:
        with closing(ladybug.Connection(self._database)) as connection:
            return ladybug_query.run(connection, cypher, parameters).get_as_df()

    def _run(self, cypher: str, parameters: Parameters) -> None:
        with closing(ladybug.Connection(self._database)) as connection:  # a copy's memory lasts as long as this
            ladybug_query.run(connection, cypher, parameters)


def _watched(request: bytes, query: UserQuery) -> bytes:
    """The answering program's output, unless it passes the limit on time or on memory."""
    deadline, module = time.monotonic() + query.seconds, ladybug_query.__name__
    with tempfile.TemporaryFile() as given:
        given.write(request)
        given.seek(0)
        child = subprocess.Popen(
            [sys.executable, "-m", module],
            cwd=Path(ladybug_query.__file__).parents[module.count(".")],
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    with child:
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    output, _ = child.communicate(timeout=_WATCH_SECONDS)
                    if child.returncode:
                        raise QueryError("The query crashed the embedded store. The graph is unharmed.")
                    return output
                if _memory(child.pid) > MAX_QUERY_MEGABYTES * 10**6:
                    raise out_of_memory(TOO_MUCH_MEMORY)
            raise query.too_slow()
        finally:
            child.kill()


def _memory(pid: int) -> int:
    try:
        process = psutil.Process(pid)
        # On Windows, a virtual environment's python only starts the real one.
        return sum(each.memory_info().rss for each in [process, *(process.children() if os.name == "nt" else ())])
    except psutil.Error:  # it has just ended
        return 0


def _creation(table: Table) -> str:
    if isinstance(table, Edges):
        ends = f"FROM {table.source.name} TO {table.target.name}"
        columns = ", ".join([ends, *(f"{name} {_TYPES[kind]}" for name, kind in table.properties.items())])
        return statement("embedded/create_edges", table=table.name, columns=columns)
    columns = ", ".join(f"{name} {_TYPES[kind]}" for name, kind in table.columns.items())
    return statement("embedded/create_nodes", table=table.name, columns=columns, key=table.key)


def _require_space(path: Path, size: int) -> None:
    """Ladybug aborts the process on a full disk, so look first."""
    if shutil.disk_usage(path.parent).free < size + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path.parent))


@contextmanager
def _explained(kind: type[StoreError | QueryError]) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # Ladybug's only kind
        raise kind(f"The embedded store reports: {first_line(error)}") from error
