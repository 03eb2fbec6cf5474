"""Time patchkin and the stock stack side by side, on all cores, from files to files."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import Quiet, arguments, headline, score, timed_command
from patchkin import Workspace
from patchkin.pipeline.encode.backbone.dinov2 import load_backbone
from patchkin.pipeline.encode.backbone.weights import DINOV2_SMALL
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.recipes import PRESETS
from patchkin.pipeline.workers import in_threads

EVERY = 4
"""Of the test photos, every fourth is timed."""


def peer(python: str, photos: Path, out: Path, precision: str) -> float:
    command = [python, "-P", str(Path(__file__).with_name("peer.py")), str(photos), str(out), precision]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def backbone_alone(photos: Path, preset: str) -> float:
    backbone, decoded = load_backbone(DINOV2_SMALL, None, Quiet()), [decode(path) for path in photos.iterdir()]
    started = time.perf_counter()
    list(in_threads(lambda photo: backbone.describe(photo.pixels, PRESETS[preset].patches), decoded))
    return 1000 * (time.perf_counter() - started) / len(decoded)


def predicting(workspace: Workspace, photos: Path, out: Path) -> float:
    started = time.perf_counter()
    count = len(workspace.predict(photos, out, overlays=False).masks)
    return 1000 * (time.perf_counter() - started) / count


def predicting_arrays(workspace: Workspace, photos: Path) -> float:
    arrays = [decode(path).pixels for path in photos.iterdir()]
    workspace.predict(arrays[0])
    started = time.perf_counter()
    for array in arrays:
        workspace.predict(array)
    return 1000 * (time.perf_counter() - started) / len(arrays)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with torch and transformers")
    parser.add_argument("--store", help="also time a first run on this empty Neo4j")
    options = parser.parse_args()
    train, background = options.data / "train", "--background" if options.background else "--no-background"
    count = len(list((train / "images").iterdir()))

    def first_run(name: str, *more: str) -> float:
        places = "-w", scratch / name, "--out", scratch / f"{name}-run"
        return timed_command("run", train / "images", "--tags", train / "tags.csv", background, *places, *more)[0]

    with tempfile.TemporaryDirectory() as folder:
        scratch, photos = Path(folder), Path(folder, "photos")
        photos.mkdir()
        for path in sorted((options.data / "test/images").iterdir())[::EVERY]:
            shutil.copy(path, photos)
        stock = {kind: peer(options.peer_python, photos, scratch / "peer", kind) for kind in ("float32", "bfloat16")}
        print(*(f"Peer, {kind}: {each:.0f} ms a photo." for kind, each in stock.items()), flush=True)

        for preset, rival in (("balanced", stock["float32"]), ("fast", min(stock.values()))):
            seconds, inside = first_run(preset, "--preset", preset), backbone_alone(photos, preset)
            workspace = Workspace(scratch / preset, reporter=Quiet())
            each = predicting(workspace, photos, scratch / f"{preset}-out")
            scores, run = headline(score(workspace, options.data, "test")), 1000 * seconds / count
            print(f"{preset}: {scores}. The backbone alone takes {inside:.0f} ms a photo.")
            print(f"  predict: {each:.0f} ms a photo, {rival / each:.2f} times the peer's speed")
            print(f"  predict, an array at a time: {predicting_arrays(workspace, photos):.0f} ms")
            print(f"  first run: {seconds:.1f} s, {run / stock['float32']:.2f} of the fp32 peer's time")
            print(f"  outside the backbone: {1 - inside / each:.0%} of predict, {1 - inside / run:.0%} of the run")
        if options.store:
            print(f"First run on Neo4j: {first_run('neo4j', '--store', options.store):.1f} s")

        at, one = ("-w", scratch / "balanced"), min(photos.iterdir())
        for title, command in {
            "--help": lambda _: ["--help"],
            "status": lambda _: ["status", *at],
            "predict, one photo": lambda attempt: ["predict", one, "--out", scratch / f"one-{attempt}", *at],
        }.items():
            print(f"{title}: {median(timed_command(*command(attempt))[0] for attempt in range(5)):.2f} s")


if __name__ == "__main__":
    main()
