"""The Python interface. Each method imports its own stage, so that a command loads only what it uses."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from patchkin.errors import DamagedError, InputError
from patchkin.graphstore.workspace.catalogue import FORMAT_VERSION
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.ingest.sources import is_loose, locations
from patchkin.pipeline.inputs.tags.columns import Layout
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.results import Changes, Evaluation, Fix, Ingested, Status, Written

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from numpy.typing import NDArray

    from patchkin.pipeline.masks.snapshot import Trained

PathLike = str | os.PathLike[str]
P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_WORKSPACE = Path("patchkin-workspace")
DEFAULT_OUT = Path("patchkin-out")
DEFAULT_PORT = 8414
QUERY_SECONDS = 60.0


class Workspace:
    """A collection of photos, with its graph and its model, in one folder that the first ingest creates.

    Options left as None stay as the workspace remembers them. Messages go to the `patchkin`
    logger unless another `reporter` is given; `progress=True` shows them, with bars, on standard error.
    """

    def __init__(
        self, folder: PathLike = DEFAULT_WORKSPACE, *, progress: bool = False, reporter: Reporter | None = None
    ) -> None:
        if progress and not reporter:
            from patchkin.terminal import TerminalReporter

            reporter = TerminalReporter()
        self.folder = _path(folder).absolute()
        self._storage = Storage(self.folder)
        self._reporter = reporter or Reporter()

    @property
    def exists(self) -> bool:
        return self._storage.exists

    def run(
        self,
        photos: PathLike,
        tags: PathLike | None = None,
        out: PathLike = DEFAULT_OUT,
        *,
        method: str | None = None,
        background: bool | None = None,
        full: bool = False,
        surfaces: PathLike | None = None,
        overlays: bool = True,
        tag_column: str | None = None,
        tag_separator: str | None = None,
        ignore_tags: Iterable[str] = (),
        merge_tags: Mapping[str, str] | None = None,
        store: str | None = None,
        preset: str | None = None,
        parts: Mapping[str, object] | None = None,
        weights: PathLike | None = None,
        scheduler: str | None = None,
    ) -> Written:
        """Ingest, train, and write a mask for every photo in the workspace."""
        from patchkin.pipeline.ingest.stage import IngestOptions, ingest
        from patchkin.pipeline.learn.stage import TrainOptions, train
        from patchkin.pipeline.masks.outputs import check_output, owner_of
        from patchkin.pipeline.masks.predict import write_own_masks

        training = TrainOptions(method, background, full=full, surfaces=_optional(surfaces))
        check_output(_path(out), owner_of(self._identity(), self.folder))
        options = IngestOptions(
            _optional(tags), Layout(tag_column, tag_separator), _several(ignore_tags), merge_tags or {},
            store, preset, parts or {}, _optional(weights), scheduler, training_follows=True,
        )  # fmt: skip
        ingested = self._mending(ingest, self._storage, _path(photos), options, self._reporter)
        self._mending(train, self._storage, training, self._reporter)
        written = self._mending(
            lambda: write_own_masks(self._trained(members=True), _path(out), self._reporter, overlays=overlays)
        )
        return Written(written.folder, written.masks, ingested.skipped | written.skipped)

    def ingest(
        self,
        photos: PathLike,
        tags: PathLike | None = None,
        *,
        tag_column: str | None = None,
        tag_separator: str | None = None,
        ignore_tags: Iterable[str] = (),
        merge_tags: Mapping[str, str] | None = None,
        store: str | None = None,
        preset: str | None = None,
        parts: Mapping[str, object] | None = None,
        weights: PathLike | None = None,
        scheduler: str | None = None,
        dry_run: bool = False,
    ) -> Ingested:
        """Add a folder or one photo, or bring the workspace up to date with it. Only new content is encoded."""
        from patchkin.pipeline.ingest import stage as ingest

        options = ingest.IngestOptions(
            _optional(tags), Layout(tag_column, tag_separator), _several(ignore_tags), merge_tags or {},
            store, preset, parts or {}, _optional(weights), scheduler,
        )  # fmt: skip
        stage = ingest.dry_run if dry_run else ingest.ingest
        return self._mending(stage, self._storage, _path(photos), options, self._reporter)

    def train(
        self,
        *,
        method: str | None = None,
        background: bool | None = None,
        full: bool = False,
        surfaces: PathLike | None = None,
        store: str | None = None,
        parts: Mapping[str, object] | None = None,
    ) -> Status:
        """Train the model, or update it with what has changed. `full` cuts the communities afresh."""
        from patchkin.pipeline.learn.stage import TrainOptions, train

        options = TrainOptions(method, background, store, full, parts or {}, _optional(surfaces))
        self._mending(train, self._storage, options, self._reporter)
        return self.status()

    @overload
    def predict(
        self,
        photos: PathLike,
        out: PathLike = ...,
        *,
        tags: PathLike | None = ...,
        tag_column: str | None = ...,
        tag_separator: str | None = ...,
        overlays: bool = ...,
        segments: int | None = ...,
        weights: PathLike | None = ...,
        scheduler: str | None = ...,
    ) -> Written: ...

    @overload
    def predict(
        self,
        photos: NDArray[Any],
        *,
        tags: Iterable[str] | None = ...,
        segments: int | None = ...,
        weights: PathLike | None = ...,
    ) -> NDArray[Any]: ...

    def predict(
        self,
        photos: PathLike | NDArray[Any],
        out: PathLike = DEFAULT_OUT,
        *,
        tags: Any = None,
        tag_column: str | None = None,
        tag_separator: str | None = None,
        overlays: bool = True,
        segments: int | None = None,
        weights: PathLike | None = None,
        scheduler: str | None = None,
    ) -> Written | NDArray[Any]:
        """Write masks for a folder or one photo, or return the mask of an array. Tags restrict the labels.

        An array is (height, width) or (height, width, 3 or 4) in RGB order, and its `tags` are names.
        Its mask is (height, width), and `classes()[value]` names each value.
        """
        import numpy as np

        from patchkin.pipeline.masks import predict

        trained = self._mending(self._trained, weights).with_segments(segments)
        if not isinstance(photos, str | os.PathLike):
            return predict.predict_array(
                trained, np.asarray(photos), None if tags is None else _several(tags), self._reporter
            )
        found = predict.requests_for(
            trained, _path(photos), _optional(tags), Layout(tag_column, tag_separator), self._reporter
        )
        return self._mending(
            predict.write_masks, trained, *found, _path(out), self._reporter, overlays=overlays, scheduler=scheduler
        )

    def evaluate(
        self,
        photos: PathLike,
        masks: PathLike,
        classes: PathLike,
        *,
        tags: PathLike | None = None,
        segments: int | None = None,
        weights: PathLike | None = None,
    ) -> Evaluation:
        """Score predictions against true masks, whose values or colours the `classes` file names."""
        from patchkin.pipeline.evaluate.stage import evaluate
        from patchkin.pipeline.masks.predict import requests_for

        trained = self._mending(self._trained, weights).with_segments(segments)
        requests, _ = requests_for(trained, _path(photos), _optional(tags), Layout(), self._reporter)
        return self._mending(evaluate, trained, requests, _path(masks), _path(classes), self._reporter)

    def fix(
        self,
        label: str,
        *,
        region: int | None = None,
        community: int | None = None,
        dry_run: bool = False,
        apply: bool = True,
    ) -> Changes:
        """Give a region or a whole community a label, or "background", and let that spread to what is like it.

        With `apply=False` the fix is only recorded, which is quick. `apply_fixes` or `train` then applies all at once.
        """
        from patchkin.pipeline.teach import fixes as stage

        return self._mending(
            stage.fix, self._storage, label, region, community, self._reporter, dry_run=dry_run, apply=apply
        )

    def undo_fix(self, *, dry_run: bool = False, apply: bool = True) -> Changes:
        """Take back the last fix."""
        from patchkin.pipeline.teach import fixes as stage

        return self._mending(stage.undo, self._storage, self._reporter, dry_run=dry_run, apply=apply)

    def apply_fixes(self) -> Changes:
        """Bring the model up to date, and say which photos that changed."""
        from patchkin.pipeline.learn.stage import TrainOptions, train

        return self._mending(train, self._storage, TrainOptions(), self._reporter)

    def fixes(self) -> list[Fix]:
        """The fixes in force, oldest first."""
        self._storage.settings()
        return [Fix.of(record) for record in self._storage.ledger.fixes()]

    def serve(self, port: int = DEFAULT_PORT) -> None:
        """Serve the dashboard on this machine's loopback address, until interrupted. Port 0 takes any free one.

        Its link, which carries a secret, is reported as a warning, so that it shows without any set-up of logging.
        """
        from patchkin.dashboard.server import serve

        serve(self, port, self._reporter)

    def remove(self, *paths: PathLike, missing: bool = False) -> list[str]:
        """Take out photos or folders and, with `missing`, all whose files are gone. Returns their paths."""
        from patchkin.pipeline.ingest.remove import remove

        return self._mending(
            remove, self._storage, [_path(path) for path in paths], missing=missing, reporter=self._reporter
        )

    def export(self, kind: str, out: PathLike, *, batch: int | None = None, unsure: float | None = None) -> Path:
        """Write "png", "coco", "cvat" or "graphml". In "png", pixels less confident than `unsure` become 255."""
        from patchkin.pipeline.exports.stage import export

        return self._mending(export, self._storage, kind, _path(out), batch, unsure, self._reporter)

    def query(
        self,
        cypher: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        seconds: float = QUERY_SECONDS,
        max_rows: int | None = None,
    ) -> pd.DataFrame:
        """Run Cypher that only reads, or a named query. Nodes and relationships come back as dicts."""
        from patchkin.pipeline.explore.questions import ask

        return self._mending(ask, self._storage, cypher, parameters or {}, seconds, max_rows)

    def region_graph(self, image: int) -> nx.Graph[int]:
        """One photo's regions, by id and with their properties, joined where they touch."""
        from patchkin.pipeline.explore.questions import region_graph

        return self._mending(region_graph, self._storage, image)

    def community_graph(self) -> nx.Graph[int]:
        """The communities, by id and with their properties. Each edge has its number of `links`."""
        from patchkin.pipeline.explore.questions import community_graph

        return self._mending(community_graph, self._storage)

    def classes(self) -> list[str]:
        """The name of each mask value in turn, from the background's 0."""
        from patchkin.pipeline.inputs.tags.vocabulary import class_names

        with self._storage.reading() as catalogue:
            return class_names(catalogue.labels())

    def status(self) -> Status:
        """Counts and settings. It needs no database server."""
        with self._storage.reading() as catalogue:
            settings, sources = catalogue.settings, catalogue.sources()
            named = locations(sources, catalogue.files() if any(map(is_loose, sources)) else [])
        counts = [settings.counts.get(nodes, 0) for nodes in ("Image", "Region", "Community", "Label")]
        return Status(
            photos=counts[0], regions=counts[1], communities=counts[2], labels=counts[3], batches=settings.batch,
            fixes=len(self._storage.ledger.ids()), trained=settings.trained,
            up_to_date=self._storage.is_up_to_date(settings), store=settings.store, preset=settings.preset,
            method=settings.method, background=settings.background, sources=list(map(str, named)),
            parts=settings.parts, generation=settings.generation, format=FORMAT_VERSION,
        )  # fmt: skip

    def _identity(self) -> str:
        if not self.exists:
            return ""
        with self._storage.reading() as catalogue:
            return catalogue.settings.workspace

    def _mending(self, stage: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        """Run a stage. If it meets a damaged file, rebuild all that are, and run it once more."""
        try:
            return stage(*arguments, **options)
        except DamagedError as error:
            self._rebuild(error)
        return stage(*arguments, **options)

    def _rebuild(self, cause: DamagedError) -> None:
        from patchkin.pipeline.rebuild import rebuild

        self._reporter.warn(f"{cause.path} is lost or damaged. Checking the workspace, and rebuilding what it lacks.")
        rebuild(self._storage, self._reporter)

    def _trained(self, weights: PathLike | None = None, *, members: bool = False) -> Trained:
        from patchkin.pipeline.masks.snapshot import Trained

        return Trained.load(self._storage, self._reporter, _optional(weights), members=members)


def _path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file or folder, not {path!r}.")
    return Path(os.path.expanduser(path))


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else _path(path)


def _several(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
