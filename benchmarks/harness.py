"""What the benchmarks share. A data set has classes.txt and train/, val/ and test/ with images/, tags.csv, masks/."""

import argparse
import csv
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from patchkin import Evaluation, Reporter, Workspace
from patchkin.files import digest_of
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.masks.snapshot import Snapshot
from patchkin.pipeline.workers import in_threads


class Quiet(Reporter):
    def warn(self, message: str) -> None:
        """Advice on tags would only clutter the results."""


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data set's folder")
    parser.add_argument("--no-background", dest="background", action="store_false", help="its tags cover every pixel")
    parser.add_argument("--workspace", type=Path, help="keep the workspace here; a later run then skips the encoding")
    return parser


def opened(options: argparse.Namespace, scratch: str) -> Workspace:
    """The workspace to keep, or one in a scratch folder."""
    return Workspace(options.workspace or Path(scratch, "workspace"), reporter=Quiet())


def score(workspace: Workspace, data: Path, split: str, *, with_tags: bool = False) -> Evaluation:
    tags = data / split / "tags.csv" if with_tags else None
    return workspace.evaluate(data / split / "images", data / split / "masks", data / "classes.txt", tags=tags)


def headline(scores: Evaluation) -> str:
    return f"per-class {scores.per_class:.1f}, mIoU {scores.miou:.1f}, pixel {scores.pixel:.1f}"


def tags_of(split: Path) -> dict[Path, str]:
    with (split / "tags.csv").open(newline="", encoding="utf-8") as file:
        return {split.resolve() / "images" / row["image"]: row["tags"] for row in csv.DictReader(file)}


def write_tags(path: Path, tags: Mapping[Path, str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "tags"), *((photo.name, cell) for photo, cell in tags.items())])


def timed_command(*arguments: object) -> tuple[float, float]:
    """Run a patchkin command in a process of its own. Returns its seconds and its peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "patchkin", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"patchkin {arguments[0]} failed.")
    return time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def encode_once(workspace: Workspace, photos: Path) -> None:
    """Put test photos in the feature cache, though not in the graph, so that scoring them again is quick."""
    trained = snapshot(workspace)
    lacking = [content for path in photos.iterdir() if digest_of(content := path.read_bytes()) not in trained.cache]
    encoder = replace(trained.encoder, with_regions=True)
    encodings = in_threads(lambda content: encoder.encode(decode(content)), lacking)
    for encoded, content in zip(encodings, lacking, strict=True):
        trained.cache[digest_of(content)] = encoded.arrays


def snapshot(workspace: Workspace) -> Snapshot:
    with Storage(workspace.folder).reading() as reader:
        return Snapshot.load(reader)
