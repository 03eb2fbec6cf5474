"""Redraw the figures and tables of Pourian et al. 2015, and walk from their method to the default one."""

import argparse
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from skimage.segmentation import felzenszwalb

from benchmarks.harness import Quiet, encode_once, headline, score
from patchkin import Evaluation, Workspace
from patchkin.pipeline.encode.jseg import jseg_regions
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.recipes import JSEG_LEVELS

COMMUNITIES = (50, 200, 500, 1000)
THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
WALK = (
    ("paper", {}),
    ("DINOv2 features", {"features": "dinov2"}),
    ("watershed regions", {"regions": "watershed"}),
    ("10 neighbours, no threshold", {"neighbours": 10, "alpha": 0}),
    ("6 steps of the cut", {"cut-steps": 6}),
    ("initial labels from evidence", {"initial-labels": "evidence"}),
    ("lambda 3, mu 30", {"lambda": 3, "mu": 30}),
    ("the softmax head, which makes it balanced", {"readout": "pixels"}),
)


class Bench:
    """Keeps one workspace for each way of encoding each data set, so that each is encoded once."""

    def __init__(self, root: Path, scratch: Path, split: str) -> None:
        self.root, self.scratch, self.split = root, scratch, split

    def workspace(self, name: str, preset: str, parts: Mapping[str, object]) -> Workspace:
        encoding = [parts.get("features", preset), parts.get("regions", "jseg-fine")]
        workspace = Workspace(self.scratch / "-".join(map(str, [name, *encoding])), reporter=Quiet())
        earlier = dict.fromkeys(workspace.status().parts if workspace.exists else (), "preset")
        train = self.root / name / "train"
        workspace.ingest(train / "images", train / "tags.csv", preset=preset, parts={**earlier, **parts})
        workspace.train(background=name == "voc07")
        return workspace

    def score(self, name: str, preset: str, parts: Mapping[str, object] | None = None) -> Evaluation:
        workspace = self.workspace(name, preset, parts or {})
        encode_once(workspace, self.root / name / self.split / "images")
        return score(workspace, self.root / name, self.split)


def table_5(bench: Bench) -> None:
    photos = bench.root / "msrc21" / bench.split / "images"
    for preset in ("paper", "classic"):
        started = time.perf_counter()
        workspace = bench.workspace("msrc21", preset, {})
        trained = time.perf_counter()
        written = workspace.predict(photos, bench.scratch / f"out-{preset}", overlays=False)
        each = (time.perf_counter() - trained) / len(written.masks)
        print(f"{preset}: {trained - started:.0f} s to ingest and train, {each:.3f} s a test photo")

    pixels = [decode(path).pixels for path in sorted(photos.iterdir())[::5]]
    for name, segment in (("JSEG", lambda photo: jseg_regions(photo, 70)), ("felzenszwalb", felzenszwalb)):
        segment(pixels[0])
        started = time.perf_counter()
        for photo in pixels:
            segment(photo)
        print(f"{name}: {1000 * (time.perf_counter() - started) / len(pixels):.0f} ms a photo")


def table_1(bench: Bench) -> None:
    scores = {preset: bench.score("msrc21", preset) for preset in ("paper", "classic")}
    scores["balanced"] = bench.score("msrc21", "paper", {k: v for _, change in WALK for k, v in change.items()})
    for rows in zip(*(found.classes for found in scores.values()), strict=True):
        if rows[0].accuracy is not None:
            print(f"| {rows[0].name} |", " | ".join(f"{row.accuracy:.0f}" for row in rows), "|")
    for preset, found in scores.items():
        print(f"{preset}: {headline(found)}")


def table_2(bench: Bench) -> None:
    for preset in ("paper", "classic"):
        print(f"siftflow, {preset}: {headline(bench.score('siftflow', preset))}")


def background(bench: Bench) -> None:
    scores = bench.score("voc07", "paper")
    row = scores.classes[0]
    print(f"voc07, paper: {headline(scores)}; {row.name}: accuracy {row.accuracy:.1f}, IoU {row.iou:.1f}")


def walk(bench: Bench) -> None:
    parts: dict[str, object] = {}
    for title, change in WALK:
        parts |= change
        print(f"{title}: {headline(bench.score('msrc21', 'paper', parts))}")


def figures(bench: Bench) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for level in JSEG_LEVELS:
        scores = [bench.score("msrc21", "paper", {"regions": level, "communities": n}).per_class for n in COMMUNITIES]
        print(level, *(f"{value:.1f}" for value in scores))
        left.plot(COMMUNITIES, scores, "o-", label=level)
    scores = [bench.score("msrc21", "paper", {"beta": beta}).per_class for beta in THRESHOLDS]
    print("beta", *(f"{value:.1f}" for value in scores))
    right.plot(THRESHOLDS, scores, "o-", color="C2")
    left.set(title="Figure 5", xlabel="communities", ylabel="per-class accuracy, %", ylim=(0, None))
    right.set(title="Figure 6", xlabel="β")
    left.legend(frameon=False)
    figure.savefig("docs/paper-figures.png", dpi=110)


def main() -> None:
    sections = {section.__name__: section for section in (table_5, table_1, walk, figures, table_2, background)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that holds msrc21, siftflow and voc07")
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--split", default="test")
    parser.add_argument("--keep", type=Path, help="keep the workspaces here; table_5 needs it to start empty")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            print(f"\n{name}")
            sections[name](Bench(options.root, options.keep or Path(scratch), options.split))


if __name__ == "__main__":
    main()
