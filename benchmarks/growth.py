"""What a change costs beside the first run: 20 more photos, a fix, and the photos of `val` against a fresh cut.

Each is a whole process. The collection is `train`, or with --photos so many crops and flips of it.
"""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.commands import NEW_PHOTOS, make_photos
from benchmarks.harness import Quiet, arguments, encode_once, headline, score, tags_of, timed_command, write_tags
from patchkin import Workspace

FIXES, MARKS = 5, 40


def corrections(workspace: Workspace, count: int) -> list[tuple[int, str]]:
    """Regions of random photos, each with its second likeliest label."""
    found = []
    for image in np.random.default_rng(0).permutation(workspace.query("photos").image)[: 4 * count]:
        regions = workspace.query("photo-regions", {"image": image}).dropna(subset="runner_up")
        found += [(row.region, row.runner_up) for row in regions[len(regions) // 2 :][:1].itertuples()]
    return found[:count]


def mark_to_mask(workspace: Workspace) -> list[float]:
    """Seconds from a click to its photo's new mask, in a running process. The clicks are taken back."""
    seconds, label = [], workspace.classes()[1]
    for path in np.random.default_rng(0).permutation(workspace.query("photos").path)[: 1 + MARKS]:
        started = time.perf_counter()
        workspace.fix(label, photo=path, at=(50, 50), apply=False)
        workspace.mask(path)
        seconds.append(time.perf_counter() - started)
    for _ in seconds:
        workspace.undo_fix(apply=False)
    return seconds[1:]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int)
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--store", default="embedded")
    parser.add_argument("--new-label", help="keep this label's photos out of the first batch")
    options = parser.parse_args()
    first = tags_of(options.data / "train")
    first = {photo: tags for photo, tags in first.items() if options.new_label not in tags.split(";")}

    with tempfile.TemporaryDirectory() as scratch:
        folder, count = Path(scratch), options.photos or len(first)
        photos, tags, place = folder / "photos", folder / "photos.csv", options.workspace or folder / "workspace"
        ingest = [photos, "--tags", tags, "-w", place, "--preset", options.preset, "--store", options.store]
        run = ["run", *ingest, "--out", folder / "out", "--background" if options.background else "--no-background"]
        collection: dict[Path, str] = {}

        def arrive(batch: dict[Path, str]) -> None:
            photos.mkdir(exist_ok=True)
            collection.update({Path(shutil.copy(photo, photos)): cell for photo, cell in batch.items()})
            write_tags(tags, collection)

        def report(job: str, seconds: float, remark: str = "") -> None:
            print(f"{job}: {seconds:.1f} s, {seconds / whole:.1%}{remark}", flush=True)

        arrive(make_photos(first, folder / "first", range(count), None) if options.photos else first)
        whole, memory = timed_command(*run)
        report(f"First run on {count:,}", whole, f", peak {memory:.2f} GB")

        written = {path: path.stat().st_mtime_ns for path in (folder / "out" / "masks").iterdir()}
        arrive(make_photos(first, folder / "more", range(count, count + NEW_PHOTOS), None))
        seconds, _ = timed_command(*run)
        rewritten = sum(path.stat().st_mtime_ns != before for path, before in written.items())
        report(f"Run with {NEW_PHOTOS} more", seconds, f", {rewritten} old masks rewritten")

        workspace, times = Workspace(place, reporter=Quiet()), []
        print(f"From a mark to its mask, 95th percentile: {np.quantile(mark_to_mask(workspace), 0.95):.2f} s")
        for region, label in corrections(workspace, FIXES):
            times.append(timed_command("fix", "--region", region, "--label", label, "-w", place)[0])
        report("Median fix", float(np.median(times)), f", from {min(times):.1f} to {max(times):.1f} s")
        if options.photos:
            return

        for _ in times:
            workspace.undo_fix(apply=False)
        workspace.train()
        arrive(second := tags_of(options.data / "val"))
        report(f"Adding {len(second):,}", timed_command("ingest", *ingest)[0] + timed_command("train", "-w", place)[0])
        encode_once(workspace, options.data / "test/images")
        for title in ("Updated", "Cut afresh"):
            workspace.train(full=title == "Cut afresh")
            scores = score(workspace, options.data, "test")
            new = "".join(
                f"; IoU of {row.name} {row.iou:.1f}" for row in scores.classes if row.name == options.new_label
            )
            print(f"{title}: {headline(scores)}{new}")


if __name__ == "__main__":
    main()
