"""The commands. Each calls one method of Workspace, and prints its result."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from patchkin.cli import options as o
from patchkin.cli.output import (
    show_advice,
    show_changes,
    show_evaluation,
    show_health,
    show_ingested,
    show_json,
    show_renamed,
    show_rows,
    show_status,
    show_tagged,
    show_written,
)
from patchkin.errors import InputError
from patchkin.pipeline.options import IngestOptions, ModelOptions, PredictOptions, RunOptions, TrainOptions, only
from patchkin.pipeline.reporting import counted
from patchkin.pipeline.results import Fix
from patchkin.queries.named import named_queries
from patchkin.terminal import printable, tell
from patchkin.values import numbers, plain_rows, query_parameters
from patchkin.workspace import DEFAULT_OUT, DEFAULT_PORT, DEFAULT_WORKSPACE, QUERY_SECONDS, Workspace

app = typer.Typer(
    help="Turn photos that carry only tags into pixel masks, and explore the reasoning as a graph.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback(invoke_without_command=True)
def before_any_command(
    version: Annotated[bool, Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print("patchkin", metadata.version("patchkin"))
        raise typer.Exit


@app.command()
@o.taking(RunOptions.__annotations__)
def run(
    photos: o.Photos,
    tags: o.Tags = None,
    out: o.Out = DEFAULT_OUT,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    dry_run: o.DryRun = False,
    **options: Any,
) -> None:
    """Ingest, train, and write a mask for every photo."""
    if dry_run:
        show_ingested(_opened(workspace).ingest(photos, tags, dry_run=True, **only(options, IngestOptions)), dry_run)
    else:
        opened = _opened(workspace)
        show_written(opened.run(photos, tags, out, **options))
        show_advice(opened.health())


@app.command()
@o.taking(IngestOptions.__annotations__)
def ingest(
    photos: o.Photos,
    tags: o.Tags = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    dry_run: o.DryRun = False,
    as_json: o.AsJson = False,
    **options: Any,
) -> None:
    """Add photos to the workspace, or update it."""
    report = _opened(workspace).ingest(photos, tags, dry_run=dry_run, **options)
    if as_json:
        show_json(asdict(report))
    else:
        show_ingested(report, dry_run)


@app.command()
@o.taking(TrainOptions.__annotations__)
def train(workspace: o.Folder = DEFAULT_WORKSPACE, **options: Any) -> None:
    """Train the model, or update it with what has changed."""
    show_status(_opened(workspace).train(**options))


@app.command()
@o.taking(PredictOptions.__annotations__)
def predict(
    photos: o.Photos,
    out: o.Out = DEFAULT_OUT,
    tags: o.Tags = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    **options: Any,
) -> None:
    """Write masks for any photos. Tags, if given, restrict the labels."""
    show_written(_opened(workspace).predict(photos, out, tags=tags, **options))


@app.command()
@o.taking(ModelOptions.__annotations__)
def evaluate(
    photos: o.Photos,
    masks: Annotated[Path, Option(metavar="DIR", help="True masks, named like the photos.")],
    classes: Annotated[Path, Option(metavar="FILE", help="Line n names mask value n, perhaps with its colour.")],
    tags: o.Tags = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    as_json: o.AsJson = False,
    **options: Any,
) -> None:
    """Score predictions against true masks."""
    scores = _opened(workspace).evaluate(photos, masks, classes, tags=tags, **options)
    if as_json:
        show_json(asdict(scores))
    else:
        show_evaluation(scores)


@app.command()
def query(
    question: Annotated[
        str | None, Argument(metavar="CYPHER-OR-NAME", help="Cypher that only reads, or a named query.")
    ] = None,
    param: Annotated[
        list[str] | None, Option("--param", "-p", metavar="NAME=VALUE", help="A parameter. May be repeated.")
    ] = None,
    listing: Annotated[bool, Option("--list", help="List the named queries.")] = False,
    seconds: Annotated[float, Option(help="The time limit for Cypher.")] = QUERY_SECONDS,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    as_json: o.AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Ask the graph a question."""
    if listing:
        header = ["name", "parameters", "description"]
        rows = [[named.name, named.signature, named.description] for named in named_queries().values()]
    elif question:
        answer = _opened(workspace).query(question, query_parameters(question, param), seconds=seconds)
        header, rows = list(answer.columns), plain_rows(answer)
    else:
        raise InputError("Give Cypher or the name of a query; --list shows the names.")
    show_rows(header, rows, as_json=as_json, as_csv=as_csv)


@app.command()
def teach(
    masks: Annotated[
        Path, Argument(metavar="MASKS", help="Mask pictures, or shapes from COCO, VOC, YOLO, CVAT or Label Studio.")
    ],
    classes: Annotated[Path | None, Option(metavar="FILE", help="Line n names value n. Often it is found.")] = None,
    partial: Annotated[bool, Option("--partial", help="What lies outside the shapes is not background.")] = False,
    dry_run: o.DryRun = False,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    as_json: o.AsJson = False,
) -> None:
    """Learn from masks, polygons or boxes on a few of the photos."""
    opened = _opened(workspace)
    changes = opened.teach(masks, classes, partial=partial, dry_run=dry_run)
    show_changes(changes, undone=False, dry_run=dry_run, as_json=as_json)
    if not (dry_run or as_json) and opened.status().trained:
        show_health(opened.health())


@app.command()
def fix(
    label: Annotated[str | None, Option(metavar="NAME", help="A label, old or new, or background.")] = None,
    photo: Annotated[Path | None, Option(metavar="PATH", help="The photo for --at or --box.")] = None,
    at: Annotated[str | None, Option(metavar="X,Y", help="A point, in upright pixels.")] = None,
    box: Annotated[
        str | None, Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="A box that the label fills much of.")
    ] = None,
    community: Annotated[int | None, Option(metavar="ID", help="Say what a community is.")] = None,
    region: Annotated[int | None, Option(metavar="ID", help="Fix one region.")] = None,
    undo: Annotated[bool, Option("--undo", help="Take back the last fix.")] = False,
    remove: Annotated[int | None, Option(metavar="ID", help="Take back this fix.")] = None,
    listing: Annotated[bool, Option("--list", help="List the fixes in force.")] = False,
    dry_run: o.DryRun = False,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    as_json: o.AsJson = False,
) -> None:
    """Correct a label, and learn from the correction. `query review-queue` says where to look."""
    opened, fixing = _opened(workspace), any(part is not None for part in (label, photo, at, box, community, region))
    if fixing + undo + listing + (remove is not None) != 1 or (fixing and label is None):
        raise InputError("Give one of: --label with --community, --region or --photo; --undo; --remove ID; --list.")
    if listing:
        rows = [astuple(found) for found in opened.fixes()]
        show_rows([part.name for part in fields(Fix)], rows, as_json=as_json)
        return
    if label is not None:
        point, sides = numbers("--at", at), numbers("--box", box)
        changes = opened.fix(
            label, region=region, community=community, photo=photo, at=point, box=sides, dry_run=dry_run
        )
    else:
        changes = opened.undo_fix(dry_run=dry_run) if remove is None else opened.remove_fix(remove, dry_run=dry_run)
    show_changes(changes, undone=label is None, dry_run=dry_run, as_json=as_json)


@app.command()
def serve(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = DEFAULT_PORT,
    workspace: o.Folder = DEFAULT_WORKSPACE,
) -> None:
    """Explore and correct the workspace in a browser."""
    _opened(workspace).serve(port)


@app.command()
def status(workspace: o.Folder = DEFAULT_WORKSPACE, as_json: o.AsJson = False) -> None:
    """Show the workspace's counts and settings."""
    if as_json:
        show_json(asdict(_opened(workspace).status()))
    else:
        show_status(_opened(workspace).status())


@app.command()
def remove(
    paths: Annotated[list[Path] | None, Argument(metavar="PATHS", help="Photos or folders.")] = None,
    missing: Annotated[bool, Option("--missing", help="Also those whose files are gone from their folder.")] = False,
    workspace: o.Folder = DEFAULT_WORKSPACE,
) -> None:
    """Take photos out of the workspace. Their files stay."""
    removed = _opened(workspace).remove(*paths or (), missing=missing)
    print(f"Removed {counted(len(removed), 'file')} from the workspace.")


@app.command()
def tag(
    paths: Annotated[list[Path], Argument(metavar="PATHS", help="Photos or folders.")],
    add: Annotated[list[str] | None, Option(metavar="NAME", help="Give them this tag. May be repeated.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="NAME", help="Take this tag away. May be repeated.")] = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
) -> None:
    """Add or remove tags, without editing the tag file."""
    show_tagged(_opened(workspace).tag(*paths, add=add or (), remove=remove or ()))


@app.command()
def rename(
    old: Annotated[str, Argument(metavar="OLD", help="A label.")],
    new: Annotated[str, Argument(metavar="NEW", help="Its new name.")],
    workspace: o.Folder = DEFAULT_WORKSPACE,
) -> None:
    """Give a label another name. It keeps its mask value and colour."""
    show_renamed(_opened(workspace).rename(old, new))


@app.command()
def export(
    kind: Annotated[str, Argument(metavar="png|coco|cvat|graphml")],
    out: Annotated[Path, Option(metavar="PATH", help="A folder for png, a file for the others.")],
    batch: Annotated[int | None, Option(metavar="N", help="Only the photos of this batch.")] = None,
    unsure: Annotated[
        float | None, Option(metavar="0..1", help="In png, give 255 to pixels below this confidence.")
    ] = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
) -> None:
    """Write the masks or the graph for another tool."""
    print(printable(f"Wrote {_opened(workspace).export(kind, out, batch=batch, unsure=unsure)}"))


@app.command()
@o.taking(["store", "weights"])
def demo(workspace: o.Folder = DEFAULT_WORKSPACE, out: o.Out = DEFAULT_OUT, **options: Any) -> None:
    """Compose a small tagged set, and run the real job on it."""
    from patchkin.demo import DEMO_FOLDER, check_workspace, make_demo_set

    opened = _opened(workspace)
    check_workspace(opened)
    make_demo_set(DEMO_FOLDER)
    tell(f"Composed scenes from public-domain and CC0 cut-outs and textures in {DEMO_FOLDER}.")
    show_written(opened.run(DEMO_FOLDER / "photos", DEMO_FOLDER / "tags.csv", out, **options))
    where = [] if workspace == DEFAULT_WORKSPACE else ["-w", str(workspace)]
    print(f"Look at the pictures in {out / 'overlays'}, then try:")
    for arguments in (["query", "area-by-label"], ["serve"]):
        print(" ", (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*_program(), *arguments, *where]))


def _program() -> list[str]:
    """What to type to start this installation, whose environment may not be active."""
    started = Path(sys.argv[0])
    if started.stem != "patchkin":
        return [sys.executable, "-m", "patchkin"]
    on_path = shutil.which("patchkin")
    return ["patchkin" if on_path and Path(on_path).parent.resolve() == started.parent.resolve() else str(started)]


def _opened(folder: Path) -> Workspace:
    return Workspace(folder, progress=True)
