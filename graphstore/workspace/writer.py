"""Changing a workspace: the lock, the next generation, and the commit that makes it current."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from patchkin.errors import BusyError, StoreError, WorkspaceError
from patchkin.files import PARTIAL_SUFFIX, flush, foreign_names, own, replacing
from patchkin.graphstore.engines.graph import GraphWriter
from patchkin.graphstore.schema import NODES, TABLES
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.generations import Generation
from patchkin.graphstore.workspace.storage import (
    CATALOGUE,
    FEATURES,
    FIXES,
    GENERATIONS,
    HISTORY,
    LOCK,
    Reader,
    Storage,
)


class Writer(Reader):
    def __init__(self, root: Path) -> None:
        super().__init__(root, writing=True)
        self.after_commit: list[Callable[[], None]] = []
        """Deleting waits here until nothing can need the files back."""

    def check_store(self) -> None:
        """Make sure of the store before any long work."""
        with self.graph() as graph:
            graph.check()

    @contextmanager
    def next_generation(self) -> Iterator[Generation]:
        """A copy of the current generation, to change. It counts once the catalogue is committed."""
        current, stamp = self.folder, self.state.stamp
        self.state.new_generation()
        # A server names the stamp that last wrote to it. If that is not here, another copy of the workspace did.
        with (self.root / HISTORY).open("a", encoding="ascii") as history:
            history.write(f"\n{stamp} {self.state.stamp}")
        flush(self.root / HISTORY)
        generation = self.generation
        try:
            generation.folder.mkdir(parents=True)
            if self.state.generation == 1:
                generation.clear(TABLES)
            for path in [*current.glob("*.parquet"), *current.glob("*.safetensors")]:
                flush(Path(shutil.copyfile(path, generation.folder / path.name)))
            yield generation
            self.state.counts.update({nodes.name: generation.count(nodes) for nodes in NODES})
            flush(generation.folder)
            flush(generation.folder.parent)
        except BaseException:
            shutil.rmtree(generation.folder, ignore_errors=True)  # a full disk wants its space back
            raise

    @contextmanager
    def editing(self, generation: Generation) -> Iterator[GraphWriter]:
        """Bring the graph to a generation. Whatever the block has not filled in is filled in at its end."""
        with self.graph() as graph, graph.edit() as edit:
            yield edit
            generation.fill(edit)
        self.after_commit.append(self._confirm)

    def _confirm(self) -> None:
        with suppress(StoreError), self.graph() as graph:  # the work is done, even if the server has gone
            graph.confirm()


@contextmanager
def writing(storage: Storage, *, create: bool = False, commit: bool = True) -> Iterator[Writer]:
    """Be the one writer. Everything done in the block is committed at its end, or not at all."""
    root = storage.root
    if create and not storage.exists:
        names = [CATALOGUE, FEATURES, FIXES, GENERATIONS, HISTORY, LOCK]
        if taken := foreign_names(root, names):
            raise WorkspaceError(f"{root} is not a workspace, and its {taken[0]!r} would be overwritten.")
        own(root, names)
    else:
        storage.require()
    try:
        lock = FileLock(root / LOCK, timeout=0).acquire()
    except Timeout:
        raise BusyError(f"Another patchkin is writing to {root}; try again when it has finished.") from None
    with lock:
        if not storage.exists:
            with replacing(root / CATALOGUE) as scratch:
                Catalogue.create(scratch)
        with storage.transaction(Writer) as writer:
            _sweep(current := writer.folder)
            yield writer
            if commit:
                writer.commit()
                for chore in writer.after_commit:
                    chore()
            _sweep(writer.folder if commit else current)


def _sweep(current: Path) -> None:
    """Delete other generations, and what an interrupted writer left."""
    for folder in current.parent.glob("*/"):
        if folder != current:
            shutil.rmtree(folder, ignore_errors=True)  # on Windows a reader may still hold it; next time, then
    for path in current.glob(f".*{PARTIAL_SUFFIX}*"):
        path.unlink()
