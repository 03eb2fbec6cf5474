"""Time each command on photos of any number and size, as a whole process and as a call from Python.

The photos are enlarged copies of a data set's. The Python column repeats the work in a workspace of its own.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.harness import Stopwatch, arguments, tags_of, timed_command, write_tags
from patchkin import Workspace
from pipeline.workers import in_threads


def enlarge(folder: Path, megapixels: float | None, path: Path) -> None:
    with Image.open(path) as image:
        scale = (megapixels * 1e6 / image.width / image.height) ** 0.5 if megapixels else 1
        image.resize((round(image.width * scale), round(image.height * scale))).save(folder / path.name, quality=90)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=20)
    parser.add_argument("--megapixels", type=float)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch, cells = Path(folder), list(tags_of(options.data / "train").items())
        photos, new, tags = scratch / "photos", scratch / "new", scratch / "tags.csv"
        write_tags(tags, dict(cells[: options.photos]))
        for place, chosen in ((photos, cells[: options.photos]), (new, cells[-20:])):
            place.mkdir()
            list(in_threads(partial(enlarge, place, options.megapixels), (path for path, _ in chosen)))
        workspace, label = Workspace(scratch / "python", reporter=Stopwatch()), cells[0][1].split(";")[0]

        def both(title: str, command: list[object], call: Callable[[], object]) -> None:
            seconds, _ = timed_command(*command, "-w", scratch / "process")
            started = time.perf_counter()
            call()
            print(f"| {title} | {seconds:.2f} s | {time.perf_counter() - started:.2f} s |", flush=True)

        both(
            "run",
            ["run", photos, "--tags", tags, "--out", scratch / "a"],
            lambda: workspace.run(photos, tags, scratch / "b"),
        )
        both("ingest, nothing new", ["ingest", photos, "--tags", tags], lambda: workspace.ingest(photos, tags))
        both("train --full", ["train", "--full"], lambda: workspace.train(full=True))
        both(
            "predict, 20 photos",
            ["predict", new, "--out", scratch / "c"],
            lambda: workspace.predict(new, scratch / "d"),
        )
        both("fix", ["fix", "--region", 1000, "--label", label], lambda: workspace.fix(label, region=1000))
        both("query", ["query", "area-by-label"], lambda: workspace.query("area-by-label"))
        for kind in ("png", "coco", "cvat", "graphml"):
            export = partial(workspace.export, kind, scratch / f"python.{kind}")
            both(f"export {kind}", ["export", kind, "--out", scratch / f"process.{kind}"], export)
        both(
            "train, graphlet cut", ["train", "--method", "graphlet-cut"], lambda: workspace.train(method="graphlet-cut")
        )
        both("remove", ["remove", photos / cells[0][0].name], lambda: workspace.remove(photos / cells[0][0].name))


if __name__ == "__main__":
    main()
