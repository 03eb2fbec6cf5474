"""Measure what masks, clicks and review answers buy. All are simulated from the true masks of `val`.

`train` is ingested with the photos of `val/teach.txt`, or for answers with all of `val`. Scores use no tags.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Quiet, arguments, encode_once, opened, snapshot, tags_of, write_tags
from patchkin import Evaluation, Workspace
from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.pipeline.encode.regions import overlap
from patchkin.pipeline.evaluate.stage import score_requests
from patchkin.pipeline.ingest.sources import Member
from patchkin.pipeline.inputs.truth import Classes, read_truth
from patchkin.pipeline.masks.predict import Request, requests_for
from patchkin.pipeline.maths.arrays import Ints, resampled

ANSWERS_AT_ONCE = 10
"""The queue is refreshed after so many."""


class Simulation:
    def __init__(self, workspace: Workspace, data: Path, names: list[str]) -> None:
        """`names` are those of the photos of `val` that may be marked."""
        self.workspace, self.data, self.classes = workspace, data, Classes.read(data / "classes.txt")
        members = {m.location.name: m for m in snapshot(workspace).members if not m.location.is_relative_to(data)}
        self.photos = [members[name] for name in names]

    def truth(self, member: Member) -> Ints:
        return read_truth(self.data / "val" / "masks" / f"{member.location.stem}.png", self.classes)

    def masks(self, counts: list[int]) -> Iterator[int]:
        """Teach the first so many masks. Yields each count once it is learned."""
        for done, count in zip([0, *counts], counts, strict=False):
            self.workspace.teach({m.location: self.truth(m) for m in self.photos[done:count]}, self.classes.names)
            yield count

    def clicks(self, counts: list[int]) -> Iterator[int]:
        """Each is at the deepest point of the largest error in the first ten photos, and is learned before the next."""
        for done in range(1, counts[-1] + 1):
            _, label, path, at = max(error for member in self.photos[:10] for error in self._errors(member))
            self.workspace.fix(label, photo=path, at=at)
            yield done

    def answers(self, counts: list[int]) -> Iterator[int]:
        """Each is the commonest true class among a community's pixels in `val`. One with none there is skipped."""
        trained, pixels = snapshot(self.workspace), {}
        for member in self.photos:
            regions = trained.cached(member.photo.digest).regions()
            by_region = overlap(regions, resampled(self.truth(member), *regions.shape) + 1, 1 + len(self.classes.names))
            pixels |= dict(enumerate(by_region[:, 1:], member.photo.id * REGIONS_PER_PHOTO))
        for done in range(ANSWERS_AT_ONCE, counts[-1] + 1, ANSWERS_AT_ONCE):
            for community in self.workspace.query("review-queue", {"limit": 1_000}).community:
                members = self.workspace.query("community-regions", {"community": community}).region
                if np.any(votes := sum(pixels.get(region, 0) for region in members)):
                    self.workspace.fix(self.classes.names[np.argmax(votes)], community=community, apply=False)
                if len(self.workspace.fixes()) == done:
                    break
            self.workspace.apply_fixes()
            yield done

    def score(self, split: str) -> Evaluation:
        """On `val`, the photos that may be marked are left out."""
        trained, marked = snapshot(self.workspace), {member.location.name for member in self.photos}
        requests = requests_for(trained, self.data / split / "images", None, {}, Quiet())[0]
        return self._scored([request for request in requests if split != "val" or request.path not in marked], split)

    def score_own(self) -> Evaluation:
        """The masks that `run` writes for the photos of `val` that are in the collection."""
        names = [member.location for member in self.photos]
        return self._scored(
            [Request(at.name, at.stem, at, m.labels) for at, m in zip(names, self.photos, strict=True)], "val"
        )

    def _scored(self, requests: list[Request], split: str) -> Evaluation:
        masks, classes = self.data / split / "masks", self.data / "classes.txt"
        return score_requests(snapshot(self.workspace), requests, masks, classes, Quiet())

    def _errors(self, member: Member) -> Iterator[tuple[int, str, Path, tuple[int, int]]]:
        """For each true class, its largest wrong piece: the area, the class, the photo and the deepest point."""
        trained, truth = snapshot(self.workspace), self.truth(member)
        values = np.array([min(trained.vocabulary.values([name]), default=0) for name in self.classes.names])
        wrong = (truth >= 0) & (values[truth] != trained.segment(trained.cached(member.photo.digest), member.labels)[0])
        for position in np.unique(truth[wrong]):
            _, pieces, sizes, _ = cv2.connectedComponentsWithStats((wrong & (truth == position)).view(np.uint8))
            largest = 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()
            depth = cv2.distanceTransform(np.pad(pieces == largest, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
            y, x = divmod(int(depth.argmax()), depth.shape[1])
            yield sizes[largest, cv2.CC_STAT_AREA], self.classes.names[position], member.location, (x, y)


def estimate_errors(workspace: Workspace, scores: Evaluation) -> list[float]:
    """How far each label's estimate from whole masks is from its measured IoU."""
    measured = {row.name: row.iou for row in scores.classes}
    labels = (label for label in workspace.health().labels if label.checked_on == "masks")
    return [abs(label.iou - measured[label.name]) for label in labels if measured.get(label.name) is not None]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("marks", choices=["masks", "clicks", "answers"])
    parser.add_argument("--counts", type=int, nargs="+", help="score after so many; by default 1 3 10 masks, or 50")
    parser.add_argument("--split", default="test")
    parser.add_argument("--mapping-off", action="store_true")
    options = parser.parse_args()
    data, counts = options.data.resolve(), options.counts or ([1, 3, 10] if options.marks == "masks" else [50])

    with tempfile.TemporaryDirectory() as scratch:
        workspace, cells = opened(options, scratch), {path.name: cell for path, cell in tags_of(data / "val").items()}
        names = list(cells) if options.marks == "answers" else (data / "val" / "teach.txt").read_text().split()
        if not workspace.exists:
            (marked := workspace.folder.with_name(f"{workspace.folder.name}-marked")).mkdir(parents=True, exist_ok=True)
            write_tags(
                marked / "tags.csv", {Path(shutil.copy(data / "val/images" / n, marked)): cells[n] for n in names}
            )
            workspace.ingest(data / "train" / "images", data / "train" / "tags.csv")
            workspace.ingest(marked, marked / "tags.csv")
        while workspace.fixes():
            workspace.undo_fix(apply=False)
        parts = {"lambda": 0, "mu": 1000} if options.mapping_off else {"lambda": "preset", "mu": "preset"}
        workspace.train(background=options.background, parts=parts)
        encode_once(workspace, data / options.split / "images")

        simulation = Simulation(workspace, data, names)
        stages = getattr(simulation, options.marks)(counts)
        started = time.perf_counter()
        for count in chain([0], stages):
            if count in (0, *counts):
                seconds, scores = time.perf_counter() - started, simulation.score(options.split)
                remarks = [f"mIoU {scores.miou:.1f}", *[f"{seconds:.1f} s"] * (count > 0)]
                if options.marks == "answers":
                    remarks.append(f"own photos {simulation.score_own().miou:.1f}")
                if errors := estimate_errors(workspace, scores):
                    remarks.append(f"{len(errors)} estimates, median error {np.median(errors):.1f}")
                taught = snapshot(workspace).model.taught
                remarks.append("readout" if not taught else "pixel head" if taught.pixels else "patch head")
                print(f"{data.name}, {count} {options.marks}: {', '.join(remarks)}", flush=True)
                started = time.perf_counter()


if __name__ == "__main__":
    main()
