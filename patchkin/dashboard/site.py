"""What all requests share: the workspace, its current generation, and the fixes that wait to be applied."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from flask import current_app, g
from pandas import DataFrame

from patchkin.dashboard.applier import Applier
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.explore.viewer import Viewer
from patchkin.pipeline.masks.snapshot import Snapshot
from patchkin.pipeline.results import Changes, Fix, Status
from patchkin.values import plain_rows

Row = dict[str, Any]
ANSWERS_KEPT = 256


class Served(Protocol):
    """What the dashboard calls of a Workspace. That serves the dashboard, and so cannot be imported here."""

    folder: Path

    def status(self) -> Status: ...
    def query(self, cypher: str, parameters: Row, *, seconds: float = ..., max_rows: int = ...) -> DataFrame: ...
    def fixes(self) -> list[Fix]: ...
    def fix(self, label: str, *, region: int = ..., community: int = ..., apply: bool) -> Changes: ...
    def undo_fix(self, *, apply: bool) -> Changes: ...
    def apply_fixes(self) -> Changes: ...


class View(Viewer):
    """One generation. It never changes, so an answer once given holds."""

    def __init__(self, workspace: Served, storage: Storage) -> None:
        with storage.reading() as reader:
            super().__init__(Snapshot.load(reader))
        self._workspace, self.values = workspace, {name: value for value, name in enumerate(self.names)}
        self.ask = lru_cache(ANSWERS_KEPT)(self._ask)

    def choices(self) -> list[str]:
        """The labels that a fix can give."""
        return [*self.names[: self.snapshot.settings.background], *(row["label"] for row in self.ask("labels"))]

    def _ask(self, name: str, **parameters: object) -> list[Row]:
        answer = self._workspace.query(name, parameters)
        return [dict(zip(answer.columns, row, strict=True)) for row in plain_rows(answer)]


class Site:
    def __init__(self, workspace: Served) -> None:
        self.workspace, self.storage, self.applier = (
            workspace,
            Storage(workspace.folder),
            Applier(workspace.apply_fixes),
        )
        self.storage.current()  # refuses a workspace without photos
        self._view, self._loading = View(workspace, self.storage), threading.Lock()

    def latest_view(self) -> View:
        with self._loading:
            if self._view.snapshot.state.stamp != self.storage.current().state.stamp:
                self._view = View(self.workspace, self.storage)
            return self._view


def site() -> Site:
    return current_app.extensions["site"]


def view() -> View:
    """The generation that this request sees."""
    if "view" not in g:
        g.view = site().latest_view()
    return g.view
