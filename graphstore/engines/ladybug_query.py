"""Running one statement on a Ladybug file. As a program, it answers one pickled request on standard input.

It imports no library but Ladybug, so that the program starts quickly.
"""

import faulthandler
import os
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any, cast

import ladybug

from patchkin.errors import QueryError, first_line
from patchkin.graphstore.engines.user_cypher import MAX_QUERY_MEGABYTES, out_of_memory, within_limit

MAX_BUFFER_BYTES = 2 * 2**30
TOO_MUCH_MEMORY = f"the memory limit of {MAX_QUERY_MEGABYTES:,} MB"
_SYNTAX_ERROR = re.compile(r"Parser exception: (.*) \(line: (\d+), offset: (\d+)\)\n\"(.*)\"\n[ ^]*", re.DOTALL)


def open_database(
    path: str, threads: int, *, room: int | None = None, buffer: int = MAX_BUFFER_BYTES
) -> ladybug.Database:
    """Read-only, unless given `room`: how many bytes the file may grow to."""
    # The defaults would take 80% of the memory, and map 8 TB, which fails under any limit on address space.
    size = 2 ** max(29, (4 * os.path.getsize(path) if room is None else room).bit_length())
    return ladybug.Database(
        path, read_only=room is None, buffer_pool_size=min(2 * size, buffer), max_db_size=size, max_num_threads=threads
    )


def run(connection: ladybug.Connection, cypher: str, parameters: Mapping[str, Any]) -> ladybug.QueryResult:
    return cast(ladybug.QueryResult, connection.execute(cypher, dict(parameters)))


def fetch(
    connection: ladybug.Connection, cypher: str, parameters: Mapping[str, Any]
) -> tuple[list[str], Iterator[list[Any]]]:
    """The column names and the rows."""
    # Given as text, a query has the values of some parameters pasted into it, even inside its strings.
    prepared = ladybug.PreparedStatement(connection, cypher, dict(parameters))
    if not prepared.is_success():
        raise RuntimeError(prepared.get_error_message())
    result = cast(ladybug.QueryResult, connection.execute(prepared, dict(parameters)))
    return result.get_column_names(), map(_plain, result)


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


def _explained(error: Exception, cypher: str) -> QueryError:
    if isinstance(error, MemoryError) or "Buffer manager exception" in str(error) or "bad_alloc" in str(error):
        return out_of_memory(TOO_MUCH_MEMORY)
    if not (match := _SYNTAX_ERROR.fullmatch(str(error))):
        return QueryError(first_line(error))
    cause, line, offset, text = match.groups()
    if cause.startswith("Invalid input <"):  # it goes on with the whole query, and a rule of the grammar
        rest = text[int(offset) :].strip()
        cause = f"invalid input {rest[:40]!r}" if rest else "invalid input: the query ends too soon"
    skipped = cypher.removesuffix(cypher.lstrip()).split("\n")  # Ladybug counts from the first word
    column = int(offset) + 1 + len(skipped[-1]) * (line == "1")
    return QueryError(
        f"Syntax error at line {int(line) + len(skipped) - 1}, column {column}: {' '.join(cause.split())}."
    )


def _answer_request() -> None:
    path, threads, preamble, cypher, parameters, max_rows, seconds = pickle.load(sys.stdin.buffer)
    faulthandler.dump_traceback_later(seconds + 1, exit=True)  # in case the parent is no longer there to stop us
    answer: object
    try:
        connection = ladybug.Connection(open_database(path, threads, buffer=MAX_QUERY_MEGABYTES * 10**6 // 2))
        for setting in preamble:
            run(connection, setting, {})
        columns, rows = fetch(connection, cypher, parameters)
        answer = columns, within_limit(islice(rows, max_rows))
    except QueryError as error:
        answer = error
    except (RuntimeError, FileNotFoundError, MemoryError) as error:
        answer = _explained(error, cypher)
    pickler = pickle.Pickler(sys.stdout.buffer)
    pickler.fast = True  # no memo, which would take as much memory again
    pickler.dump(answer)


if __name__ == "__main__":
    _answer_request()
