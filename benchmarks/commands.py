"""Time each command on photos of any number and size, as a whole process and as a call from Python.

The photos are crops and flips of a train split. The first run is a process, and Python goes on from a copy of it.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.harness import Quiet, arguments, tags_of, timed_command, write_tags
from patchkin import Workspace
from patchkin.pipeline.workers import in_threads

NEW_PHOTOS = 20


def make_photos(originals: dict[Path, str], folder: Path, numbers: range, megapixels: float | None) -> dict[Path, str]:
    """Each crop keeps its original's tags. Returns those by its path."""
    paths = list(originals)

    def cropped(number: int) -> tuple[Path, str]:
        rng = np.random.default_rng(number)
        with Image.open(original := paths[rng.integers(len(paths))]) as photo:
            box = (rng.uniform(0, 0.15, 4) * (1, 1, -1, -1) + (0, 0, 1, 1)) * (photo.size * 2)
            crop = photo.crop(tuple(box.round()))
        if megapixels:
            scale = (megapixels * 1e6 / crop.width / crop.height) ** 0.5
            crop = crop.resize((round(crop.width * scale), round(crop.height * scale)))
        (ImageOps.mirror(crop) if rng.random() < 0.5 else crop).save(path := folder / f"{number}.jpg", quality=90)
        return path, originals[original]

    folder.mkdir()
    return dict(in_threads(cropped, numbers))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=20)
    parser.add_argument("--megapixels", type=float)
    options = parser.parse_args()
    originals, count = tags_of(options.data / "train"), options.photos

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        photos, new, own, out = (scratch / name for name in ("photos", "new", "process", "process-out"))
        tags, new_tags = scratch / "photos.csv", scratch / "new.csv"
        write_tags(tags, make_photos(originals, photos, range(count), options.megapixels))
        write_tags(new_tags, make_photos(originals, new, range(count, count + NEW_PHOTOS), options.megapixels))
        run = ["run", photos, "--tags", tags, "--out", out, "--background" if options.background else "--no-background"]
        seconds, memory = timed_command(*run, "-w", own)
        size = sum(path.stat().st_size for path in own.rglob("*")) / count / 1000
        print(f"First run: {seconds:.1f} s, peak {memory:.2f} GB, {size:.0f} KB a photo", flush=True)
        if options.workspace:
            shutil.copytree(own, options.workspace)
        workspace = Workspace(shutil.copytree(own, scratch / "python"), reporter=Quiet())
        label, region = workspace.classes()[1], int(workspace.query("photos").image.min()) * 1000

        def both(command: list[object], call: Callable[[], object]) -> None:
            seconds, _ = timed_command(*command, "-w", own)
            started = time.perf_counter()
            call()
            title = " ".join(word.name if isinstance(word, Path) else str(word) for word in command)
            print(f"{title:60}{seconds:8.2f} s{time.perf_counter() - started:8.2f} s", flush=True)

        both(run, partial(workspace.run, photos, tags, out))
        both(["predict", new, "--out", scratch / "a"], partial(workspace.predict, new, scratch / "b"))
        both(["query", "area-by-label"], partial(workspace.query, "area-by-label"))
        for kind in ("png", "coco", "cvat", "graphml"):
            export = partial(workspace.export, kind, scratch / f"python.{kind}")
            both(["export", kind, "--out", scratch / f"process.{kind}"], export)
        both(["fix", "--region", region, "--label", label], partial(workspace.fix, label, region=region))
        both(["ingest", new, "--tags", new_tags], partial(workspace.ingest, new, new_tags))
        both(["train"], workspace.train)
        both(["train", "--method", "graphlet-cut"], partial(workspace.train, method="graphlet-cut"))
        both(["remove", photos / "0.jpg"], partial(workspace.remove, photos / "0.jpg"))


if __name__ == "__main__":
    main()
