"""The user's fixes. They have a file of their own, so that one can be taken while a writer holds the catalogue."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from patchkin.errors import WorkspaceError

_SCHEMA = """
CREATE TABLE IF NOT EXISTS fixes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, made TEXT NOT NULL,
    kind TEXT NOT NULL, target INTEGER NOT NULL, label TEXT NOT NULL, points TEXT NOT NULL
)
"""


class Point(NamedTuple):
    """A place well inside a fixed region. Unlike the region's id, it outlasts a change of preset."""

    photo: int
    x: float
    y: float


class FixRecord(NamedTuple):
    id: int
    made: str
    kind: str
    target: int
    """The id that the region or community had."""
    label: str
    points: Sequence[Point]


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path

    def ids(self) -> list[int]:
        return [number for (number,) in self._rows("SELECT id FROM fixes ORDER BY id")]

    def fixes(self) -> list[FixRecord]:
        return [_record(row) for row in self._rows("SELECT * FROM fixes ORDER BY id")]

    def add(self, fix: FixRecord) -> FixRecord:
        """Returns the fix with its id and time. One that is already in force is not stored again."""
        row = datetime.now(UTC).isoformat(timespec="seconds"), fix.kind, fix.target, fix.label, json.dumps(fix.points)
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            for earlier in map(_record, database.execute("SELECT * FROM fixes ORDER BY id DESC").fetchall()):
                if earlier._replace(id=fix.id, made=fix.made) == fix:
                    return earlier
                if _may_overlap(earlier, fix):  # then the repeat overrides it
                    break
            number = database.execute("INSERT INTO fixes VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        return _record((number, *row))

    def discard(self, number: int) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM fixes WHERE id = ?", [number])

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        if not self._path.exists():
            return []
        with self._transaction() as database:
            return database.execute(query).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise WorkspaceError(f"Cannot use {self._path}: {error}.") from error


def _may_overlap(one: FixRecord, other: FixRecord) -> bool:
    return one.label != other.label and not {at.photo for at in one.points}.isdisjoint(at.photo for at in other.points)


def _record(row: tuple[Any, ...]) -> FixRecord:
    number, made, kind, target, label, points = row
    return FixRecord(number, made, kind, target, label, [Point(*point) for point in json.loads(points)])
