"""The command line: a thin caller of Workspace."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from graphstore.errors import InputError, PatchkinError
from patchkin import options as o
from patchkin.terminal import plain_rows, printable, show_csv, show_json, show_table, tell
from patchkin.workspace import DEFAULT_OUT, DEFAULT_WORKSPACE, QUERY_SECONDS, Workspace
from pipeline.reporting import counted
from pipeline.results import Status, Written
from queries.named import named_queries

app = typer.Typer(
    help="Turn photos that carry only tags into pixel masks, and explore the reasoning as a graph.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # its retries would bury our one line
    try:
        app(prog_name="patchkin")
    except PatchkinError as error:
        sys.exit(printable(f"Error: {error}"))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        sys.exit(printable(f"Error: {cause}{f': {error.filename}' if error.filename else ''}. Finished work is kept."))
    except MemoryError:
        sys.exit("Error: Out of memory. Finished work is kept.")


@app.command()
def run(
    photos: o.Photos,
    tags: o.Tags = None,
    out: o.Out = DEFAULT_OUT,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    background: o.Background = None,
    overlays: o.Overlays = True,
    preset: o.Preset = None,
    part: o.Part = None,
    method: o.Method = None,
    full: o.Full = False,
    surfaces: o.Surfaces = None,
    tag_column: o.TagColumn = None,
    tag_separator: o.TagSeparator = None,
    ignore_tag: o.IgnoreTag = None,
    merge_tag: o.MergeTag = None,
    dry_run: o.DryRun = False,
    store: o.Store = None,
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Ingest, train, and write a mask for every photo."""
    if dry_run:
        ingest(photos, tags, workspace, preset, part, tag_column, tag_separator, ignore_tag, merge_tag, dry_run=True)
        return
    written = _opened(workspace).run(
        photos, tags, out, method=method, background=background, full=full, surfaces=surfaces, overlays=overlays,
        tag_column=tag_column, tag_separator=tag_separator, ignore_tags=ignore_tag or (),
        merge_tags=o.pairs("--merge-tag", merge_tag), store=store, preset=preset, parts=o.pairs("--part", part),
        weights=weights, scheduler=scheduler,
    )  # fmt: skip
    _show_written(written)


@app.command()
def ingest(
    photos: o.Photos,
    tags: o.Tags = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    preset: o.Preset = None,
    part: o.Part = None,
    tag_column: o.TagColumn = None,
    tag_separator: o.TagSeparator = None,
    ignore_tag: o.IgnoreTag = None,
    merge_tag: o.MergeTag = None,
    dry_run: o.DryRun = False,
    store: o.Store = None,
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
    as_json: o.AsJson = False,
) -> None:
    """Add photos to the workspace, or update it."""
    report = _opened(workspace).ingest(
        photos, tags, tag_column=tag_column, tag_separator=tag_separator, ignore_tags=ignore_tag or (),
        merge_tags=o.pairs("--merge-tag", merge_tag), store=store, preset=preset, parts=o.pairs("--part", part),
        weights=weights, scheduler=scheduler, dry_run=dry_run,
    )  # fmt: skip
    if as_json:
        show_json(asdict(report))
    else:
        outcome = (
            "Dry run, nothing written." if dry_run else f"Batch {report.batch}." if report.batch else "No new batch."
        )
        print(outcome, report.summary())


@app.command()
def train(
    workspace: o.Folder = DEFAULT_WORKSPACE,
    background: o.Background = None,
    method: o.Method = None,
    full: o.Full = False,
    surfaces: o.Surfaces = None,
    part: o.Part = None,
    store: o.Store = None,
) -> None:
    """Train the model, or update it with what has changed."""
    trained = _opened(workspace).train(
        method=method, background=background, full=full, surfaces=surfaces, store=store, parts=o.pairs("--part", part)
    )
    _show_status(trained)


@app.command()
def predict(
    photos: o.Photos,
    out: o.Out = DEFAULT_OUT,
    tags: o.Tags = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    overlays: o.Overlays = True,
    segments: o.Segments = None,
    tag_column: o.TagColumn = None,
    tag_separator: o.TagSeparator = None,
    weights: o.Weights = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Write masks for any photos. Tags, if given, restrict the labels."""
    written = _opened(workspace).predict(
        photos, out, tags=tags, tag_column=tag_column, tag_separator=tag_separator,
        overlays=overlays, segments=segments, weights=weights, scheduler=scheduler,
    )  # fmt: skip
    _show_written(written)


@app.command()
def evaluate(
    photos: o.Photos,
    masks: Annotated[Path, Option(metavar="DIR", help="True masks, named like the photos.")],
    classes: Annotated[Path, Option(metavar="FILE", help="Line n names mask value n, perhaps with its colour.")],
    tags: o.Tags = None,
    workspace: o.Folder = DEFAULT_WORKSPACE,
    segments: o.Segments = None,
    weights: o.Weights = None,
    as_json: o.AsJson = False,
) -> None:
    """Score predictions against true masks."""
    scores = _opened(workspace).evaluate(photos, masks, classes, tags=tags, segments=segments, weights=weights)
    if as_json:
        show_json(asdict(scores))
        return
    rows = [
        [name, *("n/a" if part is None else round(part, 1) for part in parts)]
        for name, *parts in (vars(row).values() for row in scores.classes)
    ]
    show_table(["class", "accuracy", "IoU", "true area", "predicted area"], rows)
    print(
        f"\nPer-class accuracy {scores.per_class:.1f}, mIoU {scores.miou:.1f}, pixel accuracy {scores.pixel:.1f}",
        end="",
    )
    print(f" (percent, {counted(scores.photos, 'photo')})")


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
        texts = o.pairs("--param", param)
        values = texts if len(question.split()) == 1 else {name: o.cypher_value(text) for name, text in texts.items()}
        answer = _opened(workspace).query(question, values, seconds=seconds)
        header, rows = list(answer.columns), plain_rows(answer)
    else:
        raise InputError("Give Cypher or the name of a query; --list shows the names.")
    if as_json:
        show_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        (show_csv if as_csv else show_table)(header, rows)


@app.command()
def status(workspace: o.Folder = DEFAULT_WORKSPACE, as_json: o.AsJson = False) -> None:
    """Show the workspace's counts and settings."""
    if as_json:
        show_json(asdict(_opened(workspace).status()))
    else:
        _show_status(_opened(workspace).status())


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
def demo(
    workspace: o.Folder = DEFAULT_WORKSPACE, out: o.Out = DEFAULT_OUT, store: o.Store = None, weights: o.Weights = None
) -> None:
    """Compose a small tagged set, and run the real job on it."""
    from patchkin.demo import DEMO_FOLDER, check_workspace, make_demo_set

    opened = _opened(workspace)
    check_workspace(opened)
    make_demo_set(DEMO_FOLDER)
    tell(f"Composed scenes from public-domain and CC0 cut-outs and textures in {DEMO_FOLDER}.")
    _show_written(opened.run(DEMO_FOLDER / "photos", DEMO_FOLDER / "tags.csv", out, store=store, weights=weights))
    where = "" if workspace == DEFAULT_WORKSPACE else f" -w {workspace}"
    print(f"Look at the pictures in {out / 'overlays'}, then try:\n  patchkin query area-by-label{where}")


def _opened(folder: Path) -> Workspace:
    return Workspace(folder, progress=True)


def _show_written(written: Written) -> None:
    skipped = f"; skipped {counted(len(written.skipped), 'file')}" if written.skipped else ""
    print(printable(f"Wrote {counted(len(written.masks), 'mask')} to {written.folder / 'masks'}{skipped}."))


def _show_status(status: Status) -> None:
    parts = [f"{name}={value}" for name, value in status.parts.items()]
    for name, value in (vars(status) | {"parts": parts or "as in the preset"}).items():
        text = (
            ", ".join(value) if isinstance(value, list) else ("no", "yes")[value] if isinstance(value, bool) else value
        )
        print(printable(f"{name.replace('_', ' '):12} {text}"))
