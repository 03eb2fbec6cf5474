"""What users supplied, and which generation is current, in one SQLite file."""

import json
import sqlite3
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from patchkin.errors import WorkspaceError

FORMAT_VERSION = 2
EMBEDDED = "embedded"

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


@dataclass
class Settings:
    """What the workspace remembers between commands."""

    workspace: str = field(default_factory=lambda: uuid.uuid4().hex)
    store: str = EMBEDDED
    preset: str = "balanced"
    parts: dict[str, str] = field(default_factory=dict)
    """Departures from the preset."""
    weights: str | None = None
    encoding: str = ""
    """The feature cache that the current generation was made from."""
    codebook_photos: int = 0
    method: str = "communities"
    background: bool = True
    surfaces: str | None = None
    """A folder of the user's own geometric-context maps, for the graphlet cut."""
    ignored_tags: list[str] = field(default_factory=list)
    merged_tags: dict[str, str] = field(default_factory=dict)
    tags_from_files: bool = False
    """Once true, no further subfolders become labels."""
    batch: int = 0
    next_community: int = 0
    photos_at_cut: int = 0
    """Zero asks for a fresh cut."""
    drift: int = 0
    """How many photos have come, gone or been retagged since the communities were last cut."""
    generation: int = 0
    stamp: str = ""
    """Tells this generation from one of the same number in an abandoned write or a copied workspace."""
    trained: bool = False
    up_to_date: bool = False
    """Whether the model has seen every photo and tag."""
    applied_fixes: list[int] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


class PhotoRecord(NamedTuple):
    id: int
    digest: str
    width: int
    height: int
    batch: int


class FileRecord(NamedTuple):
    source: str
    path: str
    """Relative to the source's folder, with forward slashes."""
    digest: str
    fingerprint: str
    """Size and times: while they stay the same, the file is not read again."""
    tags: tuple[str, ...] | None
    """As the user wrote them. None is untagged; empty says that the photo shows none of the labels."""


class Catalogue:
    """One transaction. Nothing, `settings` included, is kept until `commit`."""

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
            stored = self._database.execute("SELECT name, value FROM settings")
            self.settings = Settings(**{name: json.loads(value) for name, value in stored})
        except BaseException:
            self.close()
            raise

    @staticmethod
    def create(path: Path) -> None:
        database = sqlite3.connect(path)
        try:
            database.executescript(f"{_SCHEMA} PRAGMA user_version = {FORMAT_VERSION};")
            database.execute("INSERT INTO settings VALUES ('workspace', ?)", [json.dumps(Settings().workspace)])
            database.commit()
        finally:
            database.close()

    def commit(self) -> None:
        rows = [(name, json.dumps(value)) for name, value in asdict(self.settings).items()]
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

    def files(self) -> list[FileRecord]:
        return [
            FileRecord(source, path, digest, fingerprint, None if tags is None else tuple(json.loads(tags)))
            for source, path, digest, fingerprint, tags in self._database.execute(
                "SELECT * FROM files ORDER BY source, path"
            )
        ]

    def labels(self) -> dict[int, str]:
        """Every label that was ever in use, by mask value."""
        return dict(self._database.execute("SELECT value, name FROM labels ORDER BY value"))

    def add_photo(self, digest: str, width: int, height: int, batch: int) -> None:
        self._database.execute("INSERT INTO photos VALUES (NULL, ?, ?, ?, ?)", (digest, width, height, batch))

    def update_photo(self, photo: int, digest: str, width: int, height: int) -> None:
        self._database.execute(
            "UPDATE photos SET digest = ?, width = ?, height = ? WHERE id = ?", (digest, width, height, photo)
        )

    def add_label(self, value: int, name: str) -> None:
        self._database.execute("INSERT INTO labels VALUES (?, ?)", (value, name))

    def replace_files(self, sources: dict[str, Path], files: Iterable[FileRecord]) -> None:
        """Set the list of files. Photos and sources that are left without a file go."""
        self._database.execute("DELETE FROM files")
        self._database.executemany(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?)",
            ((*file[:-1], None if file.tags is None else json.dumps(file.tags)) for file in files),
        )
        self._database.executemany(
            "INSERT OR REPLACE INTO sources VALUES (?, ?)", [(name, str(folder)) for name, folder in sources.items()]
        )
        self._database.execute("DELETE FROM sources WHERE name NOT IN (SELECT source FROM files)")
        self._database.execute("DELETE FROM photos WHERE digest NOT IN (SELECT digest FROM files)")
