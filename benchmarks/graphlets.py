"""Score the graphlet cut, and redraw Tables 4 and 5 of Zhang et al. 2013."""

import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, encode_once, headline, opened, score, tags_of
from patchkin import Evaluation
from patchkin.pipeline.evaluate.scoring import summarise, tally
from patchkin.pipeline.inputs.truth import Classes, read_truth

TABLE_4 = {
    "Superpixel as graphlet": {"graphlet-size": 1},
    "Non-structural graphlet": {"without": "structure"},
    "No geometric context": {"without": "context"},
    "No tag term": {"without": "tags"},
    "Kernel PCA for the embedding": {"without": "embedding"},
    "Graphlets of size 2 only": {"graphlet-size": 2},
}
TABLE_5 = (1, 2, 3, 4, 6, 10)
TIMED_PHOTOS = 40


def rarest_tag(data: Path, split: str) -> Evaluation:
    """Paint each photo with the rarest of its tags, without looking at a pixel."""
    classes, cells = Classes.read(data / "classes.txt"), tags_of(data / split)
    uses = Counter(tag for cell in tags_of(data / "train").values() for tag in cell.split(";"))
    counts = 0
    for path, cell in cells.items():
        truth = read_truth(data / split / "masks" / f"{path.stem}.png", classes)
        rarest = classes.names.index(min(cell.split(";"), key=uses.__getitem__)) if cell else 0
        counts += tally(truth, np.full_like(truth, rarest), len(classes.names))
    return summarise(counts, classes.names, len(cells))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--table", type=int, choices=[4, 5])
    options = parser.parse_args()
    data, split = options.data, options.split

    def scored(parts: dict[str, object]) -> str:
        defaults = {"graphlet-size": "preset", "without": "preset"}
        workspace.train(method="graphlet-cut", background=options.background, parts=defaults | parts)
        encode_once(workspace, data / split / "images")
        return headline(score(workspace, data, split))

    with tempfile.TemporaryDirectory() as scratch:
        workspace = opened(options, scratch)
        workspace.ingest(data / "train/images", data / "train/tags.csv", preset=options.preset)
        if options.table == 4:
            for title, parts in TABLE_4.items():
                print(f"{title}: {scored(parts)}", flush=True)
        elif options.table == 5:
            Path(scratch, "timed").mkdir()
            for path in sorted((data / split / "images").iterdir())[:TIMED_PHOTOS]:
                Path(scratch, "timed", path.name).write_bytes(path.read_bytes() + b"\0")  # so that no cache knows it
            for size in TABLE_5:
                scores, started = scored({"graphlet-size": size}), time.perf_counter()
                workspace.predict(Path(scratch, "timed"), Path(scratch, "out"), overlays=False)
                print(
                    f"T = {size}: {scores}; {(time.perf_counter() - started) / TIMED_PHOTOS:.3f} s a photo", flush=True
                )
        else:
            print(f"{data.name}, {options.preset}, without tags: {scored({})}")
            print(f"with tags: {headline(score(workspace, data, split, with_tags=True))}")
            print(f"the rarest tag: {headline(rarest_tag(data, split))}")


if __name__ == "__main__":
    main()
