"""Time, peak memory and disk space of a first `run`, on collections made by cropping and flipping a train split."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.harness import arguments, tags_of, timed_command, write_tags


def make_collection(originals: dict[Path, str], folder: Path, count: int) -> None:
    """Each crop keeps its original's tags."""
    (folder / "images").mkdir(parents=True)
    rng, paths, tags = np.random.default_rng(0), list(originals), {}
    for number in range(count):
        with Image.open(original := paths[number % len(paths)]) as photo:
            box = (rng.uniform(0, 0.15, 4) * (1, 1, -1, -1) + (0, 0, 1, 1)) * (photo.size * 2)
            crop = photo.crop(tuple(box.round()))
        (ImageOps.mirror(crop) if rng.random() < 0.5 else crop).save(
            path := folder / f"images/{number}.jpg", quality=90
        )
        tags[path] = originals[original]
    write_tags(folder / "tags.csv", tags)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the results there")
    options = parser.parse_args()

    for count in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(options.keep or scratch, str(count))
            make_collection(tags_of(options.data / "train"), folder, count)
            seconds, memory = timed_command(
                "run", folder / "images", "--tags", folder / "tags.csv", "--out", folder / "out",
                "-w", folder / "workspace", "--background" if options.background else "--no-background",
            )  # fmt: skip
            size = sum(path.stat().st_size for path in (folder / "workspace").rglob("*"))
            print(f"{count:,} photos: {seconds:.0f} s, peak {memory:.2f} GB, {size / count / 1000:.0f} KB a photo")


if __name__ == "__main__":
    main()
