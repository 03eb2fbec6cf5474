"""The Python interface. Each method imports its own stage, so that a command loads only what it uses."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Unpack, overload

from patchkin.errors import DamagedError
from patchkin.graphstore.workspace.catalogue import FORMAT_VERSION
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.ingest.sources import locations
from patchkin.pipeline.options import (
    IngestOptions,
    ModelOptions,
    PathLike,
    PredictOptions,
    RunOptions,
    TrainOptions,
    as_list,
    as_path,
    checked,
    only,
)
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.results import Changes, Evaluation, Fix, Health, Ingested, Renamed, Status, Tagged, Written

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from numpy.typing import ArrayLike, NDArray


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
        self.folder = as_path(folder).absolute()
        self._storage = Storage(self.folder)
        self._reporter = reporter or Reporter()
        if self._storage.format == 2:
            from patchkin.pipeline.migration import migrate

            migrate(self._storage, self._reporter)

    @property
    def exists(self) -> bool:
        return self._storage.exists

    def run(
        self, photos: PathLike, tags: PathLike | None = None, out: PathLike = DEFAULT_OUT, **options: Unpack[RunOptions]
    ) -> Written:
        """Ingest, train, and write a mask for every photo in the workspace. Masks edited in `out` are taught."""
        from patchkin.pipeline.ingest.stage import ingest
        from patchkin.pipeline.learn.stage import train
        from patchkin.pipeline.masks.outputs import check_output, follow_renames, owner_of
        from patchkin.pipeline.masks.predict import write_own_masks
        from patchkin.pipeline.teach.edits import teach_edits

        given = checked(options, RunOptions)
        check_output(as_path(out), owner_of(self._identity(), self.folder))
        ingested = self._run(ingest, as_path(photos), _optional(tags), only(given, IngestOptions), fill_graph=False)
        follow_renames(self._storage, as_path(out))
        self._run(teach_edits, as_path(out))
        self._run(train, only(given, TrainOptions))
        written = self._run(write_own_masks, as_path(out), given)
        return Written(written.folder, written.masks, ingested.skipped | written.skipped)

    def ingest(
        self, photos: PathLike, tags: PathLike | None = None, *, dry_run: bool = False, **options: Unpack[IngestOptions]
    ) -> Ingested:
        """Add a folder or one photo, or bring the workspace up to date with it. Only new content is encoded."""
        from patchkin.pipeline.ingest import stage

        given = checked(options, IngestOptions)
        return self._run(stage.dry_run if dry_run else stage.ingest, as_path(photos), _optional(tags), given)

    def train(self, **options: Unpack[TrainOptions]) -> Status:
        """Train the model, or update it with what has changed. `full` cuts the communities afresh."""
        from patchkin.pipeline.learn.stage import train

        self._run(train, checked(options, TrainOptions))
        return self.status()

    @overload
    def predict(
        self, photos: PathLike, out: PathLike = ..., *, tags: PathLike | None = ..., **options: Unpack[PredictOptions]
    ) -> Written: ...

    @overload
    def predict(
        self, photos: NDArray[Any], *, tags: Iterable[str] | None = ..., **options: Unpack[PredictOptions]
    ) -> NDArray[Any]: ...

    def predict(self, photos: Any, out: PathLike = DEFAULT_OUT, *, tags: Any = None, **options: Any) -> Any:
        """Write masks for a folder or one photo, or return the mask of an array. Tags restrict the labels.

        An array is (height, width) or (height, width, 3 or 4) in RGB order, and its `tags` are names.
        Its mask is (height, width), and `classes()[value]` names each value.
        """
        from patchkin.pipeline.masks.outputs import follow_renames
        from patchkin.pipeline.masks.predict import predict_array, write_masks

        given = checked(options, PredictOptions)
        if isinstance(photos, str | os.PathLike):
            follow_renames(self._storage, as_path(out))
            return self._run(write_masks, as_path(photos), _optional(tags), as_path(out), given)
        return self._run(predict_array, photos, None if tags is None else as_list(tags), given)

    def mask(self, photo: PathLike) -> NDArray[Any]:
        """The mask of one of the workspace's photos, as `run` would write it. It has every mark, applied or not."""
        from patchkin.pipeline.masks.predict import own_mask

        return self._repairing(lambda: own_mask(self._storage, as_path(photo)))

    def evaluate(
        self,
        photos: PathLike,
        masks: PathLike,
        classes: PathLike,
        *,
        tags: PathLike | None = None,
        **options: Unpack[ModelOptions],
    ) -> Evaluation:
        """Score predictions against true masks, whose values or colours the `classes` file names."""
        from patchkin.pipeline.evaluate.stage import evaluate

        paths = as_path(photos), _optional(tags), as_path(masks), as_path(classes)
        return self._run(evaluate, *paths, checked(options, ModelOptions))

    def teach(
        self,
        masks: PathLike | Mapping[Any, ArrayLike],
        classes: PathLike | Sequence[str] | None = None,
        *,
        partial: bool = False,
        dry_run: bool = False,
        apply: bool = True,
    ) -> Changes:
        """Learn from masks, polygons or boxes: a file or folder of them, or arrays by the path of their photo.

        `classes` names the masks' values: a file for files, and for arrays a list, by default `classes()`.
        Negative values and 255 are unmarked. With `partial`, so is all that lies outside the shapes.
        """
        from patchkin.pipeline.teach.drawings import teach

        given = {as_path(path): mask for path, mask in masks.items()} if isinstance(masks, Mapping) else as_path(masks)
        names = as_path(classes) if isinstance(classes, str | os.PathLike) else classes
        return self._run(teach, given, names, partial=partial, dry_run=dry_run, apply=apply)

    def fix(
        self,
        label: str,
        *,
        region: int | None = None,
        community: int | None = None,
        photo: PathLike | None = None,
        at: Sequence[float] | None = None,
        box: Sequence[float] | None = None,
        dry_run: bool = False,
        apply: bool = True,
    ) -> Changes:
        """Give a label, or "background", to a region, a community, or a place in a photo, and learn from that.

        The place is in upright pixels: `at` is (x, y), and `box` is (left, top, right, bottom).
        With `apply=False` the fix is only recorded, which is quick. `apply_fixes` or `train` then applies all at once.
        """
        from patchkin.pipeline.teach.fixes import make
        from patchkin.pipeline.teach.places import proposed

        record, marks = self._repairing(
            lambda: proposed(
                self._storage, label, region=region, community=community, photo=_optional(photo), at=at, box=box
            )
        )
        return self._run(make, record, marks, dry_run=dry_run, apply=apply)

    def undo_fix(self, *, dry_run: bool = False, apply: bool = True) -> Changes:
        """Take back the last fix."""
        from patchkin.pipeline.teach.fixes import take_back

        return self._run(take_back, None, dry_run=dry_run, apply=apply)

    def remove_fix(self, number: int, *, dry_run: bool = False, apply: bool = True) -> Changes:
        """Take back the fix with this id."""
        from patchkin.pipeline.teach.fixes import take_back

        return self._run(take_back, number, dry_run=dry_run, apply=apply)

    def health(self) -> Health:
        """Each label's estimated IoU, which labels tags cannot pin down, and the photo most worth marking."""
        from patchkin.pipeline.explore.health import health

        return self._repairing(lambda: health(self._storage))

    def apply_fixes(self) -> Changes:
        """Bring the model up to date, and say which photos that changed."""
        from patchkin.pipeline.learn.stage import train

        return self._run(train, {})

    def fixes(self) -> list[Fix]:
        """The fixes in force, oldest first."""
        self._storage.current()
        return [Fix(*record) for record in self._storage.ledger.fixes()]

    def serve(self, port: int = DEFAULT_PORT) -> None:
        """Serve the dashboard on this machine's loopback address, until interrupted. Port 0 takes any free one.

        Its link, which carries a secret, is reported as a warning, so that it shows without any set-up of logging.
        """
        from patchkin.dashboard.server import create_app, serve

        quiet = Workspace(self.folder)  # its fixes are applied in the background
        serve(self._repairing(lambda: create_app(quiet)), port, self._reporter)

    def remove(self, *paths: PathLike, missing: bool = False) -> list[str]:
        """Take out photos or folders and, with `missing`, all whose files are gone. Returns their paths."""
        from patchkin.pipeline.ingest.remove import remove

        return self._run(remove, [as_path(path) for path in paths], missing=missing)

    def tag(self, *paths: PathLike, add: Iterable[str] = (), remove: Iterable[str] = ()) -> Tagged:
        """Give tags to photos or folders, or take them away. It outlasts an ingest of the same tag file."""
        from patchkin.pipeline.ingest.tag import tag

        return self._run(tag, [as_path(path) for path in paths], as_list(add), as_list(remove))

    def rename(self, old: str, new: str) -> Renamed:
        """Give a label another name. It keeps its value and colour, and the old name still means it."""
        from patchkin.pipeline.ingest.rename import rename

        return self._run(rename, old, new)

    def export(self, kind: str, out: PathLike, *, batch: int | None = None, unsure: float | None = None) -> Path:
        """Write "png", "coco", "cvat" or "graphml". In "png", pixels less confident than `unsure` become 255."""
        from patchkin.pipeline.exports.stage import export

        return self._run(export, kind, as_path(out), batch, unsure)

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

        return self._repairing(lambda: ask(self._storage, cypher, parameters or {}, seconds, max_rows))

    def region_graph(self, image: int) -> nx.Graph[int]:
        """One photo's regions, by id and with their properties, joined where they touch."""
        from patchkin.pipeline.explore.questions import region_graph

        return self._repairing(lambda: region_graph(self._storage, image))

    def community_graph(self) -> nx.Graph[int]:
        """The communities, by id and with their properties. Each edge has its number of `links`."""
        from patchkin.pipeline.explore.questions import community_graph

        return self._repairing(lambda: community_graph(self._storage))

    def classes(self) -> list[str]:
        """The name of each mask value in turn, from the background's 0."""
        from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary

        with self._storage.reading() as reader:
            return Vocabulary.of(reader).classes

    def status(self) -> Status:
        """Counts and settings. It needs no database server."""
        with self._storage.reading() as reader:
            settings, state, sources = reader.settings, reader.state, locations(reader)
        fixes = self._storage.ledger.ids()
        photos, regions, communities, labels = (
            state.counts.get(nodes, 0) for nodes in ("Image", "Region", "Community", "Label")
        )
        return Status(
            photos, regions, communities, labels, batches=state.batch, fixes=len(fixes), trained=state.trained,
            up_to_date=state.has_learned(fixes), store=settings.store, preset=settings.preset, parts=settings.parts,
            method=settings.method, background=settings.background, sources=list(map(str, sources)),
            generation=state.generation, format=FORMAT_VERSION,
        )  # fmt: skip

    def _identity(self) -> str:
        if not self.exists:
            return ""
        with self._storage.reading() as reader:
            return reader.state.workspace

    def _run[**P, T](
        self, stage: Callable[Concatenate[Storage, Reporter, P], T], *arguments: P.args, **options: P.kwargs
    ) -> T:
        return self._repairing(lambda: stage(self._storage, self._reporter, *arguments, **options))

    def _repairing[T](self, work: Callable[[], T]) -> T:
        """If the work meets a damaged file, rebuild all that are, and do it once more."""
        try:
            return work()
        except DamagedError as error:
            from patchkin.pipeline.rebuild import rebuild

            rebuild(self._storage, self._reporter, error)
        return work()


def _optional(path: PathLike | None) -> Path | None:
    return None if path is None else as_path(path)
