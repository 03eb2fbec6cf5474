"""The command line's options, each described once."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from patchkin.values import pairs

Photos = Annotated[Path, Argument(metavar="PHOTOS", help="A folder, searched recursively, or one photo.")]
Folder = Annotated[Path, Option("--workspace", "-w", metavar="DIR", help="The workspace's folder.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where masks, overlays and classes.txt go.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and stop.")]
Tags = Annotated[
    Path | None, Option(metavar="FILE", help="CSV, TSV, xlsx, JSON Lines, COCO JSON, or a folder of VOC XML.")
]

# For each of Workspace's options: its type here, its flag, its value's name, and its help.
KEYWORDS: dict[str, tuple[Any, str, str | None, str]] = {
    "background": (bool, "--background/--no-background", None, "Turn it off if tags name everything. Remembered."),
    "overlays": (bool, "--overlays/--no-overlays", None, "Also write each photo tinted by its mask. On by default."),
    "preset": (str, "--preset", "NAME", "fast, balanced (the default), accurate, classic or paper. Remembered."),
    "parts": (list[str], "--part", "NAME=VALUE", "Change one part of the preset. Remembered; may be repeated."),
    "method": (str, "--method", "NAME", "communities (the default) or graphlet-cut. Remembered."),
    "full": (bool, "--full", None, "Cut the communities afresh instead of updating them."),
    "surfaces": (Path, "--surfaces", "DIR", "Your own geometric context for graphlet-cut, or 'none'. Remembered."),
    "segments": (int, "--segments", "N", "How many segments graphlet-cut makes of each photo."),
    "tag_column": (str, "--tag-column", "NAME", "The column or field that holds the tags."),
    "tag_separator": (str, "--tag-separator", "TEXT", "What separates tags in a cell; also 'space' or 'none'."),
    "ignore_tags": (list[str], "--ignore-tag", "TAG", "Make no label of this tag. Remembered; may be repeated."),
    "merge_tags": (list[str], "--merge-tag", "OLD=NEW", "Read one tag as another. Remembered; may be repeated."),
    "store": (str, "--store", "URL", "bolt://host:port for Neo4j, or 'embedded' (the default). Remembered."),
    "weights": (Path, "--weights", "DIR", "A local copy of the backbone, instead of a download."),
    "scheduler": (str, "--scheduler", "URL", "Do the per-photo work on this Dask cluster."),
}


def taking(names: Collection[str]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show typer these keywords in place of a command's `**options`, and hand them on as Workspace takes them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def call(**given: Any) -> None:
            mappings = {name: pairs(KEYWORDS[name][1], given[name]) for name in given.keys() & {"parts", "merge_tags"}}
            command(**given | mappings)

        *parameters, _ = signature(command).parameters.values()
        for name, (kind, flag, metavar, text) in KEYWORDS.items():
            if name in names:
                annotation: Any = Annotated[kind | None, Option(flag, metavar=metavar, help=text)]
                parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return call

    return decorate
