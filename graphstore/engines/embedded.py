"""The embedded store: one Ladybug file a generation, never written again once readers can see it."""

import os
import pickle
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
from patchkin.graphstore.engines.graph import Parameters, Published, Tables, frame
from patchkin.graphstore.engines.ladybug_loading import amend, build, draft
from patchkin.graphstore.engines.ladybug_query import TOO_MUCH_MEMORY, fetch, open_database
from patchkin.graphstore.engines.user_cypher import MAX_QUERY_MEGABYTES, UserQuery, out_of_memory
from patchkin.graphstore.schema import Table, describe
from patchkin.queries import statement

_WATCH_SECONDS = 0.02
_OPENSSL_COMMANDS = {"darwin": "brew install openssl@3", "win32": "choco install openssl.light"}
_OPENSSL_ON_LINUX = "apt install libssl3` or `dnf install openssl3-libs"


class EmbeddedGraph:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: ladybug.Database | None = None

    def check(self) -> None:
        require_library()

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

    def update(self, tables: Tables, earlier: Published | None = None) -> None:
        self.check()
        self.close()
        with replacing(self._path) as scratch, _explained(StoreError):
            if not (earlier and amend(scratch, tables, earlier)):
                build(scratch, tables)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _opened(self) -> ladybug.Database:
        if not self._database:
            with _explained(StoreError):
                self._database = open_database(str(self._path), core_count())
        return self._database


def read_draft(tables: Tables, cypher: str, parameters: Parameters) -> pd.DataFrame:
    """Ask a generation that no store may see yet, through a graph in memory of the tables that the statement names."""
    require_library()
    with _explained(StoreError), draft(tables, cypher) as connection:
        return ladybug_query.run(connection, cypher, parameters).get_as_df()


def require_library() -> None:
    try:
        ladybug.Database.get_version()  # only now does Ladybug load its library
    except (RuntimeError, OSError) as error:
        command = _OPENSSL_COMMANDS.get(sys.platform, _OPENSSL_ON_LINUX)
        raise StoreError(
            f"The embedded store cannot be loaded. It needs OpenSSL 3, which `{command}` installs."
            f" ({first_line(error).rpartition('failed to load: ')[2]})"
        ) from error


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


@contextmanager
def _explained(kind: type[StoreError | QueryError]) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # Ladybug's only kind
        raise kind(f"The embedded store reports: {first_line(error)}") from error
