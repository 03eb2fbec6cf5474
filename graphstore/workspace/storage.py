"""Where a workspace keeps what, and reading it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from patchkin.errors import WorkspaceError
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.ledger import Ledger
from patchkin.graphstore.workspace.settings import EMBEDDED

if TYPE_CHECKING:  # they bring in NumPy or pandas, which `status` has no need to wait for
    from patchkin.graphstore.engines.graph import Graph
    from patchkin.graphstore.workspace.features import FeatureCache
    from patchkin.graphstore.workspace.generations import Generation

CATALOGUE, FEATURES, GENERATIONS, LOCK = "catalogue.sqlite", "features", "generations", "writer.lock"
FIXES, HISTORY, GRAPH = "fixes.sqlite", "history.txt", "graph.lbug"


def generation_folder(root: Path, number: int) -> Path:
    return root / GENERATIONS / f"{number:06}"


class Reader(Catalogue):
    """The catalogue in one transaction, with the generation, cache and graph that it names."""

    def __init__(self, root: Path, *, writing: bool = False) -> None:
        super().__init__(root / CATALOGUE, writing=writing)
        self.root = root

    @property
    def folder(self) -> Path:
        return generation_folder(self.root, self.state.generation)

    @property
    def model_file(self) -> Path:
        return self.folder / "model.safetensors"

    def earlier_model_file(self, digest: str) -> Path:
        return self.folder / f"model-{digest}.safetensors"

    @property
    def mapping_file(self) -> Path:
        return self.folder / "mapping.safetensors"

    @property
    def generation(self) -> Generation:
        from patchkin.graphstore.workspace.generations import Generation

        return Generation(self.folder)

    @property
    def cache(self) -> FeatureCache:
        from patchkin.graphstore.workspace.features import FeatureCache

        return FeatureCache(self.root / FEATURES / self.state.encoding)

    def graph(self, store: str | None = None) -> closing[Graph]:
        """This generation's graph, in the workspace's store unless another is given."""
        if (store := store or self.settings.store) == EMBEDDED:
            from patchkin.graphstore.engines.embedded import EmbeddedGraph

            return closing(EmbeddedGraph(self.folder / GRAPH))
        from patchkin.graphstore.engines.server import Lineage, Neo4jGraph

        history = (self.root / HISTORY).read_bytes() if (self.root / HISTORY).is_file() else b""
        lineage = Lineage(self.root, self.state.workspace, self.state.generation, self.state.stamp, history)
        return closing(Neo4jGraph(store, lineage))

    def require_model(self) -> None:
        if not self.state.trained:
            raise WorkspaceError(f"The workspace {self.root} is not trained yet; run `patchkin train` first.")


class Storage:
    def __init__(self, root: Path) -> None:
        self.root, self.ledger = root, Ledger(root / FIXES)

    @property
    def exists(self) -> bool:
        return (self.root / CATALOGUE).is_file()

    @property
    def format(self) -> int | None:
        """None if there is no catalogue that can be read. Whatever needs one then says why."""
        if self.exists:
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.root / CATALOGUE, timeout=60)) as database:
                return database.execute("PRAGMA user_version").fetchone()[0]
        return None

    def require(self) -> None:
        if not self.exists:
            raise WorkspaceError(
                f"There is no workspace at {self.root}; make one with `patchkin run` or `patchkin ingest`."
            )

    def reading(self) -> AbstractContextManager[Reader]:
        """Keep the block short: a writer's commit waits for it, and so the generation's files stay."""
        return self.transaction(Reader)

    def current(self) -> Reader:
        """The settings, state and graph of a workspace that has photos. Its transaction has ended."""
        with self.reading() as reader:
            if not reader.state.generation:
                raise WorkspaceError(f"The workspace {self.root} has no photos yet; run `patchkin ingest` first.")
            return reader

    @contextmanager
    def transaction[R: Reader](self, kind: type[R]) -> Iterator[R]:
        self.require()
        try:
            with closing(kind(self.root)) as opened:
                yield opened
        except sqlite3.Error as error:
            raise WorkspaceError(f"Cannot use {self.root / CATALOGUE}: {error}.") from error
