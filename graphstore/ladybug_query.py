"""Running one statement on a Ladybug file. As a script, it answers one pickled request on standard input.

It imports nothing of patchkin's, so that the script starts quickly.
"""

import faulthandler
import os
import pickle
import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, cast

import ladybug

MAX_BUFFER_BYTES = 2 * 2**30


def open_database(path: str, *, room: int | None = None) -> ladybug.Database:
    """Read-only, unless given `room`: how many bytes the file may grow to."""
    # The defaults would take 80% of the memory, and map 8 TB, which fails under any limit on address space.
    size = 2 ** max(29, (room or 4 * os.path.getsize(path)).bit_length())
    return ladybug.Database(
        path, read_only=not room, buffer_pool_size=min(2 * size, MAX_BUFFER_BYTES), max_db_size=size
    )


def run(connection: ladybug.Connection, cypher: str, parameters: Mapping[str, Any]) -> ladybug.QueryResult:
    return cast(ladybug.QueryResult, connection.execute(cypher, dict(parameters)))


def fetch(
    connection: ladybug.Connection, cypher: str, parameters: Mapping[str, Any], max_rows: int | None = None
) -> tuple[list[str], list[Any]]:
    """The column names and the rows."""
    result = run(connection, cypher, parameters)
    return result.get_column_names(), _plain(result.get_all() if max_rows is None else result.get_n(max_rows))


def _plain(value: Any) -> Any:
    """The value as the Neo4j store would give it."""
    match value:
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case list():
            return [_plain(item) for item in value]
        case {"_NODES": nodes, "_RELS": edges}:
            return {"nodes": _plain(nodes), "relationships": _plain(edges)}
        case {"_LABEL": label}:
            properties = {key: item for key, item in value.items() if item is not None and not key.startswith("_")}
            return {"_label": label, **properties}
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return value


def _answer_request() -> None:
    path, preamble, cypher, parameters, max_rows, seconds = pickle.load(sys.stdin.buffer)
    faulthandler.dump_traceback_later(seconds + 1, exit=True)  # in case the parent is no longer there to stop us
    answer: object
    try:
        connection = ladybug.Connection(open_database(path))
        for setting in preamble:
            run(connection, setting, {})
        answer = fetch(connection, cypher, parameters, max_rows)
    except (RuntimeError, FileNotFoundError) as error:
        answer = str(error)
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _answer_request()
