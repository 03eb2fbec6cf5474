"""Bringing a workspace of format 2 to format 3. It needs neither the photos nor a server.

Each step can be repeated, and the format's number changes last, so the next command finishes one that was cut short.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from patchkin.errors import BusyError, DamagedError, WorkspaceError
from patchkin.files import flush, write_whole
from patchkin.graphstore.schema import IMAGE, LABEL, REGION, REGIONS_PER_PHOTO, SHOWS, TABLES
from patchkin.graphstore.workspace import ledger
from patchkin.graphstore.workspace.catalogue import ADDED_IN_FORMAT_3
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.generations import Generation, open_parquet
from patchkin.graphstore.workspace.ledger import ANSWER, PIXELS, POINT, FixRecord, Mark
from patchkin.graphstore.workspace.settings import State
from patchkin.graphstore.workspace.storage import CATALOGUE, FEATURES, FIXES, LOCK, Storage, generation_folder
from patchkin.graphstore.workspace.writer import begin_generation
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND
from patchkin.pipeline.learn.extents import cell_at
from patchkin.pipeline.learn.marks import run_lengths
from patchkin.pipeline.reporting import Reporter

LOCK_SECONDS = 10


def migrate(storage: Storage, reporter: Reporter) -> None:
    root = storage.root
    try:
        with FileLock(root / LOCK, timeout=LOCK_SECONDS), _transaction(root / CATALOGUE) as catalogue:
            if catalogue.execute("PRAGMA user_version").fetchone() != (2,):  # another process was quicker
                return
            stored = {name: json.loads(value) for name, value in catalogue.execute("SELECT * FROM settings")}
            state = State(**{name: stored[name] for name in vars(State()) if name in stored})
            if state.generation:
                with reporter.stage("Rewriting the tables"):
                    _page_tables(root, state)
            with reporter.stage("Turning fixes into marks"):
                digests = dict(catalogue.execute("SELECT id, digest FROM photos"))
                _convert_fixes(root / FIXES, digests, FeatureCache(root / FEATURES / state.encoding))
            with reporter.stage("Updating the catalogue"):
                for statement in ADDED_IN_FORMAT_3:
                    catalogue.execute(statement)
                # The model stays in use. The next training learns the marks, and finds each label's health.
                state.outdate("it comes from an earlier release")
                rows = [(name, json.dumps(value)) for name, value in vars(state).items()]
                catalogue.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
                catalogue.execute("PRAGMA user_version = 3")
    except Timeout:
        raise BusyError(f"Another patchkin is writing to {root}; try again when it has finished.") from None
    except (sqlite3.Error, PermissionError) as error:
        raise WorkspaceError(f"{root} has workspace format 2, and cannot be brought to format 3: {error}.") from error
    reporter.say(f"Brought {root} from workspace format 2 to 3.")


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield database
        database.execute("COMMIT")


def _page_tables(root: Path, state: State) -> None:
    """Make the next generation of the last, which has one file a table. Either store follows when it is next used."""
    old = generation_folder(root, state.generation)
    begin_generation(root, state)
    new = Generation(generation_folder(root, state.generation))
    for path in old.glob("*.safetensors"):
        write_whole(new.folder / path.name, path.read_bytes())
    for table in TABLES:
        # A damaged table is rebuilt like any other.
        with suppress(DamagedError), open_parquet(old / f"{table.name}.parquet") as file:
            new[table] = file.read().to_pandas()
    with suppress(DamagedError):
        _sum_regions(new)
    for folder in (*new.folder.parent.glob("*/"), new.folder.parent):
        flush(folder)


def _sum_regions(generation: Generation) -> None:
    """Until training measures the masks, a photo shows what its regions do."""
    regions, images, labels = generation[REGION].dropna(subset="label"), generation[IMAGE], generation[LABEL]
    regions = regions.assign(source=regions.id // REGIONS_PER_PHOTO)
    shown = regions.merge(labels.assign(target=labels.value), left_on="label", right_on="name").groupby(SHOWS.keys)
    sums = shown.agg(area=("area", "sum"), confidence=("confidence", "mean"), regions=("id", "size"))
    generation[SHOWS] = sums.reset_index()
    backgrounds = (regions.area * (regions.label == BACKGROUND)).groupby(regions.source).sum()
    generation[IMAGE] = images.assign(background=images.id.map(backgrounds))


def _convert_fixes(path: Path, digests: Mapping[int, str], cache: FeatureCache) -> None:
    """Format 2 has a photo's id and a point for each region of a fix."""
    with _transaction(path) as database:
        if not database.execute("SELECT 1 FROM pragma_table_info('fixes') WHERE name = 'points'").fetchone():
            return
        fixes = database.execute("SELECT id, made, kind, target, label, points FROM fixes ORDER BY id").fetchall()
        database.execute("DROP TABLE fixes")
        for statement in ledger.SCHEMA:
            database.execute(statement)
        for number, made, kind, target, label, stored in fixes:
            points = json.loads(stored)
            marks = [
                mark
                for photo, own in groupby(points, lambda point: point[0])
                if photo in digests  # format 2 never gave a removed photo's id out again
                for mark in _marks(cache, digests[photo], kind, label, [point[1:] for point in own])
            ]
            photos = len({mark.photo for mark in marks})
            ledger.insert_fix(database, FixRecord(number, made, kind, target, label, len(points), photos), marks)


def _marks(cache: FeatureCache, digest: str, kind: str, label: str, points: Sequence[list[float]]) -> list[Mark]:
    """The regions under the points or, if those are lost, the points themselves."""
    try:
        regions = Encoded.read(cache, digest, "regions").regions()
    except DamagedError:
        return [Mark(digest, POINT, label, point) for point in points]
    pixels = np.isin(regions, [regions[cell_at(x, y, regions.shape)] for x, y in points])
    return [Mark(digest, PIXELS if kind == "region" else ANSWER, label, run_lengths(pixels))]
