"""What users supplied, and which generation is current, in one SQLite file."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from patchkin.errors import WorkspaceError
from patchkin.graphstore.workspace.settings import Settings, State

FORMAT_VERSION = 3

_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE sources (name TEXT PRIMARY KEY, folder TEXT NOT NULL);
CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE,
    width INTEGER NOT NULL, height INTEGER NOT NULL, batch INTEGER NOT NULL
);
CREATE TABLE files (
    source TEXT NOT NULL, path TEXT NOT NULL, digest TEXT NOT NULL, fingerprint TEXT NOT NULL, tags TEXT,
    PRIMARY KEY (source, path)
);
CREATE TABLE labels (value INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
"""
ADDED_IN_FORMAT_3 = (
    "CREATE TABLE tag_edits (digest TEXT NOT NULL, tag TEXT NOT NULL, added INTEGER NOT NULL)",
    "CREATE TABLE former_names (value INTEGER NOT NULL, name TEXT NOT NULL)",
)
"""Single statements, because `executescript` would end a migration's transaction."""


class PhotoRecord(NamedTuple):
    id: int
    digest: str
    width: int
    height: int
    batch: int


class TagEdit(NamedTuple):
    """A tag that the user gave to a photo, or took from it, beside what its tag file or folder says."""

    tag: str
    added: bool


class FileRecord(NamedTuple):
    source: str
    path: str
    """Relative to the source's folder, with forward slashes."""
    digest: str
    fingerprint: str
    """Size and times: while they stay the same, the file is not read again."""
    tags: tuple[str, ...] | None
    """As the user wrote them. None is untagged; empty says that the photo shows none of the labels."""
    edits: tuple[TagEdit, ...] = ()
    """Those of its photo, so the same for all files of one digest."""


class Catalogue:
    """One transaction. Nothing, `settings` and `state` included, is kept until `commit`."""

    def __init__(self, path: Path, *, writing: bool) -> None:
        self._database = sqlite3.connect(path, isolation_level=None, timeout=60)
        try:
            # A spill would lock readers out for as long as the transaction lasts.
            self._database.execute("PRAGMA cache_spill = OFF")
            self._database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version != FORMAT_VERSION:
                raise WorkspaceError(
                    f"{path.parent} has workspace format {version}, and this patchkin reads format {FORMAT_VERSION}."
                )
            stored = {name: json.loads(value) for name, value in self._database.execute("SELECT * FROM settings")}
            self.settings = Settings(**{name: stored.pop(name) for name in vars(Settings()) if name in stored})
            self.state = State(**stored)
        except BaseException:
            self.close()
            raise

    @staticmethod
    def create(path: Path) -> None:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"{_SCHEMA} {'; '.join(ADDED_IN_FORMAT_3)}; PRAGMA user_version = {FORMAT_VERSION};")
            database.execute("INSERT INTO settings VALUES ('workspace', ?)", [json.dumps(State().workspace)])
            database.commit()

    def commit(self) -> None:
        rows = [(name, json.dumps(value)) for name, value in (vars(self.settings) | vars(self.state)).items()]
        self._database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
        self._database.execute("COMMIT")

    def close(self) -> None:
        self._database.close()

    def sources(self) -> dict[str, Path]:
        """Each source folder by its name."""
        rows = self._database.execute("SELECT name, folder FROM sources ORDER BY name")
        return {name: Path(folder) for name, folder in rows}

    def photos(self) -> list[PhotoRecord]:
        return [PhotoRecord(*row) for row in self._database.execute("SELECT * FROM photos ORDER BY id")]

    def photo(self, digest: str) -> PhotoRecord:
        return PhotoRecord(*self._database.execute("SELECT * FROM photos WHERE digest = ?", [digest]).fetchone())

    def files(self, ending: str = "") -> list[FileRecord]:
        """All, or those of the photos that have a path with this ending."""
        some = "WHERE digest IN (SELECT digest FROM files WHERE substr(path, -length(?1)) = ?1)" if ending else ""
        edits: dict[str, tuple[TagEdit, ...]] = {}
        for digest, tag, added in self._database.execute("SELECT * FROM tag_edits ORDER BY rowid"):
            edits[digest] = (*edits.get(digest, ()), TagEdit(tag, bool(added)))
        return [
            FileRecord(
                source,
                path,
                digest,
                fingerprint,
                None if tags is None else tuple(json.loads(tags)),
                edits.get(digest, ()),
            )
            for source, path, digest, fingerprint, tags in self._database.execute(
                f"SELECT * FROM files {some} ORDER BY source, path", [ending] if ending else []
            )
        ]

    def labels(self) -> dict[int, str]:
        """Every label that was ever in use, by mask value."""
        return dict(self._database.execute("SELECT value, name FROM labels ORDER BY value"))

    def former_names(self) -> list[tuple[int, str]]:
        """The value and the old name of each renaming, oldest first."""
        return self._database.execute("SELECT value, name FROM former_names ORDER BY rowid").fetchall()

    def add_photo(self, digest: str, height: int, width: int) -> None:
        """It joins the latest batch."""
        self._database.execute(
            "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?)", (digest, width, height, self.state.batch)
        )

    def update_photo(self, photo: int, digest: str, height: int, width: int) -> None:
        self._database.execute(
            "UPDATE photos SET digest = ?, width = ?, height = ? WHERE id = ?", (digest, width, height, photo)
        )

    def add_label(self, value: int, name: str) -> None:
        self._database.execute("INSERT INTO labels VALUES (?, ?)", (value, name))

    def rename_label(self, value: int, name: str) -> None:
        self._database.execute("INSERT INTO former_names SELECT value, name FROM labels WHERE value = ?", [value])
        self._database.execute("UPDATE labels SET name = ? WHERE value = ?", (name, value))

    def replace_files(self, sources: dict[str, Path], files: Sequence[FileRecord]) -> None:
        """Set the list of files, with their tag edits. Photos and sources that are left without a file go."""
        self._database.execute("DELETE FROM files")
        self._database.executemany(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?)",
            ((*file[:4], None if file.tags is None else json.dumps(file.tags)) for file in files),
        )
        edits = {file.digest: file.edits for file in files if file.edits}
        self._database.execute("DELETE FROM tag_edits")
        self._database.executemany(
            "INSERT INTO tag_edits VALUES (?, ?, ?)", ((digest, *edit) for digest in edits for edit in edits[digest])
        )
        self._database.executemany(
            "INSERT OR REPLACE INTO sources VALUES (?, ?)", [(name, str(folder)) for name, folder in sources.items()]
        )
        self._database.execute("DELETE FROM sources WHERE name NOT IN (SELECT source FROM files)")
        self._database.execute("DELETE FROM photos WHERE digest NOT IN (SELECT digest FROM files)")
