"""The memory limits of users' queries."""

from collections.abc import Iterable
from sys import getsizeof
from typing import Any

from graphstore.errors import QueryError

MAX_QUERY_MEGABYTES = 2_000
"""For the process in which the embedded store answers."""
MAX_ANSWER_MEGABYTES = 500


def out_of_memory(limit: str) -> QueryError:
    return QueryError(f"The query was stopped at {limit}; narrow it, return fewer properties, or add a LIMIT.")


def within_limit(rows: Iterable[list[Any]]) -> list[list[Any]]:
    """Collect an answer's rows, unless they outgrow the limit."""
    kept, size = [], 0
    for row in rows:
        size += _size(row)
        if size > MAX_ANSWER_MEGABYTES * 10**6:
            raise out_of_memory(f"the memory limit of {MAX_ANSWER_MEGABYTES} MB for an answer")
        kept.append(row)
    return kept


def _size(value: Any) -> int:
    if isinstance(value, dict):
        return getsizeof(value) + sum(map(getsizeof, value)) + sum(map(_size, value.values()))
    return getsizeof(value) + (sum(map(_size, value)) if isinstance(value, list) else 0)
