"""Changing a workspace: the lock, the next generation, and the commit that makes it current."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from patchkin.errors import BusyError, WorkspaceError
from patchkin.files import PARTIAL_SUFFIX, flush, foreign_names, own, replacing
from patchkin.graphstore.engines.graph import Published
from patchkin.graphstore.schema import NODES, TABLES
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.generations import CONTENTS, PAGES, Generation
from patchkin.graphstore.workspace.settings import EMBEDDED, State
from patchkin.graphstore.workspace.storage import (
    CATALOGUE,
    FEATURES,
    FIXES,
    GENERATIONS,
    GRAPH,
    HISTORY,
    LOCK,
    Reader,
    Storage,
    generation_folder,
)


class Writer(Reader):
    def __init__(self, root: Path) -> None:
        super().__init__(root, writing=True)
        self.after_commit: list[Callable[[], None]] = []
        """Deleting waits here until nothing can need the files back."""
        self.server_update: Callable[[], None] | None = None
        """It comes after that, as it may fail."""

    def check_store(self) -> None:
        """Make sure of the store before any long work."""
        for store in dict.fromkeys([self.settings.store, EMBEDDED]):  # training's drafts are embedded
            with self.graph(store) as graph:
                graph.check()

    @contextmanager
    def next_generation(self) -> Iterator[Generation]:
        """A copy of the current generation, to change. It counts once the catalogue is committed."""
        current = self.folder
        begin_generation(self.root, self.state)
        generation = self.generation
        generation.folder.mkdir(parents=True)
        if self.state.generation == 1:
            generation.clear(TABLES)
        for path in [*current.glob(CONTENTS), *current.glob("*.safetensors")]:
            flush(Path(shutil.copyfile(path, generation.folder / path.name)))
        yield generation
        self.state.counts.update({nodes.name: generation.count(nodes) for nodes in NODES})
        for folder in (*generation.folder.parent.glob(PAGES), generation.folder, generation.folder.parent):
            flush(folder)

    def publish(self, stage: AbstractContextManager[object] | None = None, *, afresh: bool = False) -> None:
        """Bring the store to this generation. With `afresh`, nothing is taken on trust from an earlier one.

        Nobody sees a new embedded graph before the commit. A server is shared, and so it waits until after that.
        `stage` encloses the work, whenever that is done.
        """
        tables, earlier = self.generation, None
        if not afresh and self.state.published not in (0, self.state.generation):
            folder = generation_folder(self.root, self.state.published)
            if not (held := Generation(folder)).damaged():
                earlier = Published(held, self.state.published_stamp, folder / GRAPH)
        self.state.note_published()

        def update() -> None:
            with stage or nullcontext(), self.graph() as graph:
                graph.update(tables, earlier)

        if self.settings.store == EMBEDDED:
            update()
        else:
            self.server_update = update


def begin_generation(root: Path, state: State) -> None:
    """A server names the stamp that last wrote to it. If that is not in the history, another copy did."""
    stamp = state.stamp
    state.new_generation()
    with (root / HISTORY).open("a", encoding="ascii") as history:
        history.write(f"\n{stamp} {state.stamp}")
    flush(root / HISTORY)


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
            _sweep(root, *(kept := (writer.state.generation, writer.state.published)))
            try:
                yield writer
                if commit:
                    writer.commit()
                    kept = writer.state.generation, writer.state.published
                    for chore in filter(None, [*writer.after_commit, writer.server_update]):
                        chore()
            finally:
                _sweep(root, *kept)  # also after a failure, as a full disk wants its space back


def _sweep(root: Path, *kept: int) -> None:
    """Delete other generations, and what an interrupted writer left."""
    current, *others = (Generation(generation_folder(root, number)) for number in kept)
    for folder in (root / GENERATIONS).glob("*/"):
        if folder.name != PAGES and folder not in (each.folder for each in (current, *others)):
            shutil.rmtree(folder, ignore_errors=True)  # on Windows a reader may still hold it; next time, then
    current.discard_other_pages(others)
    for path in current.folder.glob(f".*{PARTIAL_SUFFIX}*"):
        path.unlink()
