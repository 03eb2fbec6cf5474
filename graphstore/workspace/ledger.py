"""The user's fixes and their marks.

They have a file of their own, so that one can be taken while a writer holds the catalogue.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from patchkin.errors import WorkspaceError
from patchkin.files import digest_of

PIXELS, POINT, BOX, ANSWER = "pixels", "point", "box", "answer"
"""The kinds of mark."""

SCHEMA = (
    """CREATE TABLE IF NOT EXISTS fixes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, made TEXT NOT NULL, kind TEXT NOT NULL, target INTEGER, label TEXT,
        regions INTEGER NOT NULL, photos INTEGER NOT NULL, source TEXT, content TEXT NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS marks (
        fix INTEGER NOT NULL, photo TEXT NOT NULL, kind TEXT NOT NULL, label TEXT NOT NULL,
        shape TEXT NOT NULL, was TEXT
    )""",
    "CREATE INDEX IF NOT EXISTS marks_by_photo ON marks (photo)",
)
_RECORD = "id, made, kind, target, label, regions, photos, source"


class Mark(NamedTuple):
    """Some pixels of one photo have a label. It names no id, region or cut, so that nothing can move it."""

    photo: str
    """The digest of its content."""
    kind: str
    label: str
    shape: Any
    """In the upright frame. Pixels and answers have a COCO run-length code, of any size, that covers the frame.

    A point has x and y, and a box has left, top, right and bottom, as fractions.
    """
    was: str | None = None
    """An answer moves only the pixels that have this label, or all of them if it names none."""


class FixRecord(NamedTuple):
    """One act of the user. See `Fix` for the fields."""

    id: int = 0
    made: str = ""
    kind: str = ""
    target: int | None = None
    label: str | None = None
    regions: int = 0
    photos: int = 0
    source: str | None = None


class Fixes(NamedTuple):
    """Fixes in force, oldest first, with their marks by id."""

    records: list[FixRecord]
    marks: dict[int, list[Mark]]

    @property
    def ids(self) -> list[int]:
        return [fix.id for fix in self.records]

    def adding(self, fix: FixRecord, marks: list[Mark]) -> Fixes:
        return Fixes([*self.records, fix], self.marks | {fix.id: marks})

    def without(self, number: int | None) -> Fixes:
        records = [fix for fix in self.records if fix.id != number]
        return Fixes(records, {fix.id: self.marks[fix.id] for fix in records})


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path

    def ids(self) -> list[int]:
        return [number for (number,) in self._rows("SELECT id FROM fixes ORDER BY id")]

    def fixes(self) -> list[FixRecord]:
        return [FixRecord(*row) for row in self._rows(f"SELECT {_RECORD} FROM fixes ORDER BY id")]

    def in_force(self) -> Fixes:
        records, marks = self.fixes(), defaultdict(list)
        for number, photo, kind, label, shape, was in self._rows("SELECT * FROM marks ORDER BY rowid"):
            marks[number].append(Mark(photo, kind, label, json.loads(shape), was))
        return Fixes(records, {fix.id: marks[fix.id] for fix in records})

    def add(self, fix: FixRecord, marks: Sequence[Mark]) -> FixRecord:
        """Returns the fix with its id and time. One that is in force, and not overridden, is not stored again."""
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            query = f"SELECT {_RECORD} FROM fixes WHERE content = ? ORDER BY id DESC"
            same = database.execute(query, [_content(marks)]).fetchone()
            if same and not _may_be_overridden(database, same[0]):
                return FixRecord(*same)
            return insert_fix(database, fix._replace(made=datetime.now(UTC).isoformat(timespec="seconds")), marks)

    def discard(self, number: int) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM fixes WHERE id = ?", [number])
            database.execute("DELETE FROM marks WHERE fix = ?", [number])

    def pass_on(self, resaved: Mapping[str, str]) -> None:
        """Give pictures that were saved again the marks that they had. `resaved` has the old digest by the new."""
        for new, old in resaved.items():
            self._rows(
                "INSERT INTO marks SELECT fix, ?1, kind, label, shape, was FROM marks"
                " WHERE photo = ?2 AND fix NOT IN (SELECT fix FROM marks WHERE photo = ?1) ORDER BY rowid",
                new,
                old,
            )

    def _rows(self, query: str, *values: str) -> list[tuple[Any, ...]]:
        if not self._path.exists():
            return []
        with self._transaction() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                for statement in SCHEMA:
                    database.execute(statement)
                yield database
        except sqlite3.Error as error:
            raise WorkspaceError(f"Cannot use {self._path}: {error}.") from error


def insert_fix(database: sqlite3.Connection, fix: FixRecord, marks: Sequence[Mark]) -> FixRecord:
    """A fix whose id is 0 gets the next."""
    number = database.execute(
        f"INSERT INTO fixes ({_RECORD}, content) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (fix.id or None, *fix[1:], _content(marks)),
    ).lastrowid
    rows = ((number, *mark._replace(shape=json.dumps(mark.shape))) for mark in marks)
    database.executemany("INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?)", rows)
    return fix._replace(id=number or 0)


def _content(marks: Sequence[Mark]) -> str:
    return digest_of(json.dumps(marks).encode())


def _may_be_overridden(database: sqlite3.Connection, fix: int) -> bool:
    query = """SELECT 1 FROM marks AS own JOIN marks AS later USING (photo)
               WHERE own.fix = ? AND later.fix > own.fix AND later.label <> own.label"""
    return database.execute(query, [fix]).fetchone() is not None
