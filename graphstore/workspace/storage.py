"""A workspace's folder: one writer at a time, and readers that only ever see a whole generation."""

from __future__ import annotations

import shutil
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from patchkin.errors import DamagedError, PatchkinError, StoreError, WorkspaceError
from patchkin.files import PARTIAL_SUFFIX, flush, foreign_names, own, replacing
from patchkin.graphstore.schema import NODES, TABLES
from patchkin.graphstore.workspace.catalogue import EMBEDDED, Catalogue, Settings
from patchkin.graphstore.workspace.history import History
from patchkin.graphstore.workspace.ledger import Ledger

if TYPE_CHECKING:  # they bring in pandas, which `status` and `predict` have no need to wait for
    from patchkin.graphstore.engines.graph import Graph, GraphWriter
    from patchkin.graphstore.workspace.features import FeatureCache
    from patchkin.graphstore.workspace.generations import Generation

T = TypeVar("T")

CATALOGUE, FEATURES, GENERATIONS, LOCK = "catalogue.sqlite", "features", "generations", "writer.lock"
FIXES, HISTORY = "fixes.sqlite", "history.txt"
READER_PATIENCE_SECONDS = 120


class BusyError(WorkspaceError):
    """Another writer has the workspace."""


class Storage:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.ledger = Ledger(root / FIXES)
        self._history = History(root / HISTORY)
        self._chores: list[Callable[[], None]] = []
        self._copying = threading.Lock()

    @property
    def exists(self) -> bool:
        return (self.root / CATALOGUE).is_file()

    def is_up_to_date(self, settings: Settings) -> bool:
        """Whether the model has seen every photo, tag and fix."""
        return settings.up_to_date and settings.applied_fixes == self.ledger.ids()

    def features(self, key: str) -> FeatureCache:
        from patchkin.graphstore.workspace.features import FeatureCache

        return FeatureCache(self.root / FEATURES / key)

    def folder(self, settings: Settings) -> Path:
        """The folder of the generation that the settings name."""
        return self.root / GENERATIONS / f"{settings.generation:06}"

    def graph(self, settings: Settings) -> closing[Graph]:
        from patchkin.graphstore.engines.graph import open_graph

        return closing(open_graph(settings, self.folder(settings), self._history))

    @contextmanager
    def reading(self) -> Iterator[Catalogue]:
        """Keep the block short: a writer's commit waits for it, and so the generation's files stay."""
        with self._catalogue(writing=False) as catalogue:
            yield catalogue

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[Catalogue]:
        """Be the one writer. Everything done in the block is committed at its end, or not at all."""
        from filelock import FileLock, Timeout

        if create and not self.exists:
            names = [CATALOGUE, FEATURES, FIXES, GENERATIONS, HISTORY, LOCK]
            if taken := foreign_names(self.root, names):
                raise WorkspaceError(f"{self.root} is not a workspace, and its {taken[0]!r} would be overwritten.")
            own(self.root, names)
        elif not self.exists:
            raise self._absent()
        try:
            lock = FileLock(self.root / LOCK, timeout=0).acquire()
        except Timeout:
            raise BusyError(f"Another patchkin is writing to {self.root}; try again when it has finished.") from None
        with lock:
            if not self.exists:
                with replacing(self.root / CATALOGUE) as scratch:
                    Catalogue.create(scratch)
            with self._catalogue(writing=True) as catalogue:
                self._sweep(catalogue.settings)
                self._chores = []
                yield catalogue
                catalogue.commit()
                self._sweep(catalogue.settings)
                for chore in self._chores:
                    chore()

    def after_commit(self, *chores: Callable[[], None]) -> None:
        """Put off deleting until nothing can need the files back."""
        self._chores += chores

    def choose_store(self, settings: Settings, store: str | None) -> None:
        """Switch stores if one is given, and make sure of the store before any long work."""
        settings.store = store or settings.store
        with self.graph(settings) as graph:
            graph.check()

    @contextmanager
    def next_generation(self, settings: Settings) -> Iterator[Generation]:
        """A copy of the current generation for the writer to change. It counts once the catalogue is committed."""
        from patchkin.graphstore.workspace.generations import Generation

        current, stamp = self.folder(settings), uuid.uuid4().hex
        self._history.add(settings.stamp, stamp)
        settings.generation, settings.stamp = settings.generation + 1, stamp
        generation = Generation(self.folder(settings))
        try:
            generation.folder.mkdir(parents=True)
            if settings.generation == 1:
                generation.clear(TABLES)
            for path in [*current.glob("*.parquet"), *current.glob("*.safetensors")]:
                flush(Path(shutil.copyfile(path, generation.folder / path.name)))
            yield generation
            settings.counts = {nodes.name: generation.count(nodes) for nodes in NODES}
            flush(generation.folder)
            flush(generation.folder.parent)
        except BaseException:
            shutil.rmtree(generation.folder, ignore_errors=True)  # a full disk wants its space back
            raise

    @contextmanager
    def editing(self, settings: Settings, generation: Generation) -> Iterator[GraphWriter]:
        """Bring the graph to a generation. Whatever the block has not filled in is filled in at its end."""
        with self.graph(settings) as graph, graph.edit() as writer:
            yield writer
            generation.fill(writer)
        self.after_commit(partial(self._confirm, settings))

    def repair(self, settings: Settings) -> None:
        """As the writer, rebuild the graph if it is lost, half written or of another generation."""
        from patchkin.graphstore.workspace.generations import Generation

        with self.graph(settings) as graph:
            if settings.generation and not graph.is_current():
                with graph.edit() as writer:
                    Generation(self.folder(settings)).fill(writer)
                graph.confirm()

    def restore_tables(self, settings: Settings, *, thorough: bool = False) -> bool:
        """As the writer, take lost or damaged tables back from the graph. False if that has lost them too."""
        from patchkin.graphstore.workspace.generations import Generation

        generation = Generation(self.folder(settings))
        if not settings.generation or not (damaged := generation.damaged(thorough=thorough)):
            return True
        with self.graph(settings) as graph:
            if not graph.is_current():
                return False
            for table in damaged:
                generation[table] = graph.rows(table).to_pandas().sort_values(table.keys)
        return True

    def consult(self, question: Callable[[Graph], T], *, either_store: bool = False) -> T:
        """Ask the current generation's graph, and ask again if a writer changed it meanwhile.

        While a writer has yet to finish the graph, a question that suits the embedded store goes to a copy there.
        """
        deadline = time.monotonic() + READER_PATIENCE_SECONDS
        while time.monotonic() < deadline:
            settings = self.settings()
            with self.graph(settings) as graph:
                if graph.is_current():
                    try:
                        answer = question(graph)
                    except PatchkinError:
                        if self.settings().stamp == settings.stamp and graph.is_current():
                            raise
                    else:
                        if graph.is_current():
                            return answer
                    continue
            try:
                with self.writing() as catalogue:
                    self.repair(catalogue.settings)
            except BusyError:
                if either_store or settings.store == EMBEDDED:
                    with suppress(OSError, StoreError, DamagedError):  # the writer may take the old generation away
                        return self._consult_copy(settings, question)
                time.sleep(0.2)
        raise BusyError(f"Another patchkin is still updating the graph of {self.root}; try again when it has finished.")

    def settings(self) -> Settings:
        """The settings of a workspace that has photos."""
        with self.reading() as catalogue:
            if not catalogue.settings.generation:
                raise WorkspaceError(f"The workspace {self.root} has no photos yet; run `patchkin ingest` first.")
            return catalogue.settings

    def _confirm(self, settings: Settings) -> None:
        with suppress(StoreError), self.graph(settings) as graph:  # the work is done, even if the server has gone
            graph.confirm()

    def _consult_copy(self, settings: Settings, question: Callable[[Graph], T]) -> T:
        copy = replace(settings, store=EMBEDDED)
        with self._copying:
            self.repair(copy)
        with self.graph(copy) as graph:
            return question(graph)

    @contextmanager
    def _catalogue(self, *, writing: bool) -> Iterator[Catalogue]:
        if not self.exists:
            raise self._absent()
        try:
            with closing(Catalogue(self.root / CATALOGUE, writing=writing)) as catalogue:
                yield catalogue
        except sqlite3.Error as error:
            raise WorkspaceError(f"Cannot use {self.root / CATALOGUE}: {error}.") from error

    def _absent(self) -> WorkspaceError:
        return WorkspaceError(
            f"There is no workspace at {self.root}; make one with `patchkin run` or `patchkin ingest`."
        )

    def _sweep(self, settings: Settings) -> None:
        """Delete outdated generations, and what an interrupted writer left."""
        current = self.folder(settings)
        for folder in current.parent.glob("*/"):
            if folder != current:
                shutil.rmtree(folder, ignore_errors=True)  # on Windows a reader may still hold it; next time, then
        for path in current.glob(f".*{PARTIAL_SUFFIX}*"):
            path.unlink()
