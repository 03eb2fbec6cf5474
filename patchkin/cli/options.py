"""The command line's options, each described once."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Photos = Annotated[Path, Argument(metavar="PHOTOS", help="A folder, searched recursively, or one photo.")]
Folder = Annotated[Path, Option("--workspace", "-w", metavar="DIR", help="The workspace's folder.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where masks, overlays and classes.txt go.")]
Overlays = Annotated[bool, Option(help="Also write each photo tinted by its mask, with a legend.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

Tags = Annotated[
    Path | None, Option(metavar="FILE", help="CSV, TSV, xlsx, JSON Lines, COCO JSON, or a folder of VOC XML.")
]
TagColumn = Annotated[str | None, Option(metavar="NAME", help="The column or field that holds the tags.")]
TagSeparator = Annotated[
    str | None, Option(metavar="TEXT", help="What separates tags in a cell; also 'space' or 'none'.")
]
IgnoreTag = Annotated[
    list[str] | None, Option(metavar="TAG", help="Make no label of this tag. Remembered; may be repeated.")
]
MergeTag = Annotated[
    list[str] | None, Option(metavar="OLD=NEW", help="Read one tag as another. Remembered; may be repeated.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and stop.")]

Store = Annotated[
    str | None, Option(metavar="URL", help="bolt://host:port for Neo4j, or 'embedded' (the default). Remembered.")
]
Preset = Annotated[
    str | None, Option(metavar="NAME", help="fast, balanced (the default), accurate, classic or paper. Remembered.")
]
Part = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Change one part of the preset. Remembered; may be repeated.")
]
Weights = Annotated[Path | None, Option(metavar="DIR", help="A local copy of the backbone, instead of a download.")]
Scheduler = Annotated[str | None, Option(metavar="URL", help="Do the per-photo work on this Dask cluster.")]

Method = Annotated[str | None, Option(metavar="NAME", help="communities (the default) or graphlet-cut. Remembered.")]
Surfaces = Annotated[
    Path | None, Option(metavar="DIR", help="Your own geometric context for graphlet-cut, or 'none'. Remembered.")
]
Segments = Annotated[int | None, Option(metavar="N", help="How many segments graphlet-cut makes of each photo.")]
Background = Annotated[
    bool | None,
    Option("--background/--no-background", help="Turn it off if the tags name everything in each photo. Remembered."),
]
Full = Annotated[bool, Option("--full", help="Cut the communities afresh instead of updating them.")]
