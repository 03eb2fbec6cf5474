"""A record of the files that patchkin wrote in a folder, so that it replaces and deletes no others."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

from patchkin.errors import InputError
from patchkin.files import replacing, write_whole

RECORD = ".patchkin.sqlite"

_SCHEMA = """
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, command, photo, origin, stamp, checksum, previous);
CREATE TABLE IF NOT EXISTS owner (workspace, place);
"""


class Entry(NamedTuple):
    name: str
    """Relative to the folder, with forward slashes."""
    command: str = ""
    photo: str = ""
    """The digest of the photo that the file belongs to."""
    origin: str = ""
    """Tells the photo again after its content has changed."""
    stamp: str = ""
    """A digest of all that the file was made from."""
    checksum: str = ""
    previous: str = ""
    """An entry is recorded before its file is replaced. After a crash, the file may still have this checksum."""


class OwnFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._database: sqlite3.Connection | None = None
        exists = (folder / RECORD).is_file()
        self.entries = {row[0]: Entry(*row) for row in (self._execute("SELECT * FROM files") if exists else ())}
        self.owner: tuple[str, ...] = next(iter(self._execute("SELECT * FROM owner") if exists else ()), ())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._database:
            self._database.close()

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)

    def is_foreign(self, name: str, unless: bytes = b"") -> bool:
        """Whether something is there that patchkin did not write, byte for byte, and that is not `unless`."""
        found = self.checksum(name)
        return self._is_foreign(name, found) and found != hashlib.sha256(unless).hexdigest()

    def confirm(self, wanted: Entry) -> bool:
        """Whether the file is there, unedited and with this stamp. If so, its entry is brought up to date."""
        entry = self.entries.get(wanted.name)
        if not entry or entry.stamp != wanted.stamp or entry.checksum != self.checksum(wanted.name):
            return False
        self.record(wanted._replace(checksum=entry.checksum, previous=entry.previous))
        return True

    def checksum(self, name: str) -> str | None:
        """None if there is nothing to lose. A power cut can leave a file empty."""
        path = os.path.join(self.folder, name)  # a Path takes longer than a mask's checksum
        if not os.path.isfile(path):
            return "not a file" if self.exists(name) else None
        with open(path, "rb", buffering=0) as file:
            if not file.read(1):
                return None
            with mmap(file.fileno(), 0, access=ACCESS_READ) as content:
                return hashlib.sha256(content).hexdigest()

    def write(self, entry: Entry, content: bytes) -> bool:
        """False if a foreign file is in the way."""
        checksum, found = hashlib.sha256(content).hexdigest(), self.checksum(entry.name)
        if found != checksum and self._is_foreign(entry.name, found):
            return False
        self.record(entry._replace(checksum=checksum, previous=found or ""))
        if found != checksum:
            write_whole(self.folder / entry.name, content, durable=False)
        return True

    @contextmanager
    def replacing(self, entry: Entry) -> Iterator[Path]:
        """Yield a scratch path that takes the file's place. A foreign one is refused, before the block and after."""
        self.require(entry.name)
        with replacing(self.folder / entry.name) as scratch:
            yield scratch
            self.require(entry.name)
            checksum = self.checksum(str(scratch.relative_to(self.folder)))
            self.record(entry._replace(checksum=checksum or "", previous=self.checksum(entry.name) or ""))

    def require(self, name: str) -> None:
        if self.is_foreign(name):
            cause = (
                "has been changed since patchkin wrote it" if name in self.entries else "was not written by patchkin"
            )
            raise InputError(
                f"{self.folder / name} {cause} and would be overwritten; move it, or choose another --out."
            )

    def move(self, old: str, entry: Entry) -> None:
        self.record(entry)
        (self.folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / old).replace(self.folder / entry.name)
        self.delete(old)

    def delete(self, name: str) -> None:
        """Delete a file, its entry, and the folders that this leaves empty."""
        (self.folder / name).unlink(missing_ok=True)
        del self.entries[name]
        self._execute("DELETE FROM files WHERE name = ?", name)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (self.folder / folder).rmdir()

    def record(self, entry: Entry) -> None:
        if self.entries.get(entry.name) != entry:
            self._execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", *entry)
            self.entries[entry.name] = entry

    def set_owner(self, owner: tuple[str, str]) -> None:
        if owner != self.owner:
            self._execute("INSERT OR REPLACE INTO owner (rowid, workspace, place) VALUES (1, ?, ?)", *owner)
            self.owner = owner

    def _is_foreign(self, name: str, found: str | None) -> bool:
        entry = self.entries.get(name, Entry(name))
        return found not in (None, entry.checksum, entry.previous)

    def _execute(self, statement: str, *values: str) -> list[Any]:
        try:
            if not self._database:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(self.folder / RECORD, isolation_level=None, timeout=60)
                self._database.executescript(_SCHEMA)
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(f"Cannot use {self.folder / RECORD}: {error}.") from error
