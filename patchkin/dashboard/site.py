"""What all requests share: the workspace, its current generation, and the fixes that wait to be applied."""

import threading
from functools import lru_cache
from typing import Any

from flask import current_app, g

from patchkin.dashboard.applier import Applier
from patchkin.pipeline.explore.viewer import Viewer
from patchkin.values import plain_rows
from patchkin.workspace import Workspace

Row = dict[str, Any]
ANSWERS_KEPT = 256


class Snapshot:
    """One generation. It never changes, so an answer once given holds."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.viewer = Viewer.load(workspace._storage)
        self.values = {name: value for value, name in enumerate(self.viewer.names)}
        self.ask = lru_cache(ANSWERS_KEPT)(self._ask)

    def choices(self) -> list[str]:
        """The labels that a fix can give."""
        return [*self.viewer.names[: self.viewer.settings.background], *(row["label"] for row in self.ask("labels"))]

    def _ask(self, name: str, **parameters: object) -> list[Row]:
        answer = self._workspace.query(name, parameters)
        return [dict(zip(answer.columns, row, strict=True)) for row in plain_rows(answer)]


class Site:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.applier = workspace, Applier(workspace)
        self._loading = threading.Lock()
        workspace._storage.settings()  # refuses a workspace without photos
        self._snapshot = workspace._mending(Snapshot, workspace)

    def snapshot(self) -> Snapshot:
        with self._loading:
            if self._snapshot.viewer.settings.stamp != self.workspace._storage.settings().stamp:
                self._snapshot = Snapshot(self.workspace)
            return self._snapshot


def site() -> Site:
    return current_app.extensions["site"]


def now() -> Snapshot:
    """The generation that this request sees."""
    if "snapshot" not in g:
        g.snapshot = site().snapshot()
    return g.snapshot
