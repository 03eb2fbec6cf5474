"""Measure what answering the review queue buys. The answers are simulated from the true masks of `val`.

Both `train` and `val` are ingested. An answer is the commonest true class among a community's pixels in `val`.
A community with none there is skipped, as a person could skip one. `test` is scored without tags.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, encode_once, headline, opened, score, snapshot
from patchkin import Workspace
from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.pipeline.encode.regions import overlap
from patchkin.pipeline.inputs.truth import Classes, read_truth
from patchkin.pipeline.maths.arrays import Ints, resampled


def true_pixels(workspace: Workspace, split: Path, classes: Classes) -> dict[int, Ints]:
    """For each region of a split's photos, how many of its pixels truly belong to each class."""
    trained, counts = snapshot(workspace), {}
    for member in trained.members:
        if member.location.is_relative_to(split.resolve()):
            regions = trained.cached(member.photo.digest).regions()
            truth = read_truth(split / "masks" / f"{member.location.stem}.png", classes)
            by_region = overlap(regions, resampled(truth, *regions.shape) + 1, 1 + len(classes.names))[:, 1:]
            counts |= dict(enumerate(by_region, member.photo.id * REGIONS_PER_PHOTO))
    return counts


def answer(workspace: Workspace, count: int, truth: dict[int, Ints], names: list[str]) -> int:
    """Answer the first `count` that can be, and apply them together. Returns how many were corrections."""
    corrections = 0
    for item in workspace.query("review-queue", {"limit": 10 * count}).itertuples():
        members = workspace.query("community-regions", {"community": item.community}).region
        votes = sum(truth.get(region, 0) for region in members)
        if np.any(votes) and count:
            label = names[np.argmax(votes)]
            workspace.fix(label, community=item.community, apply=False)
            count, corrections = count - 1, corrections + (label != item.label)
        if not count:
            break
    workspace.apply_fixes()
    return corrections


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--answers", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=5, help="the queue is refreshed after each")
    options = parser.parse_args()
    data, classes = options.data, Classes.read(options.data / "classes.txt")

    with tempfile.TemporaryDirectory() as scratch:
        workspace = opened(options, scratch)
        for split in ("train", "val"):
            workspace.ingest(data / split / "images", data / split / "tags.csv")
        while workspace.fixes():
            workspace.undo_fix(apply=False)
        workspace.train(background=options.background)
        encode_once(workspace, data / "test" / "images")
        print(f"Tags alone: {headline(score(workspace, data, 'test'))}")

        truth, corrections = true_pixels(workspace, data / "val", classes), 0
        for _ in range(options.rounds):
            corrections += answer(workspace, options.answers // options.rounds, truth, classes.names)
            scores = headline(score(workspace, data, "test"))
            print(f"{len(workspace.fixes())} answers, {corrections} of them corrections: {scores}", flush=True)


if __name__ == "__main__":
    main()
