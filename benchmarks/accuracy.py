"""Score one preset on one data set, beside a baseline, without the convex mapping, and with tags missing."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import Quiet, arguments, encode_once, headline, opened, score, snapshot, tags_of, write_tags
from patchkin import Evaluation, Workspace
from patchkin.pipeline.evaluate.stage import score_requests
from patchkin.pipeline.learn.heads import Head
from patchkin.pipeline.masks.predict import requests_for
from patchkin.pipeline.maths.arrays import centred, unit

DROPPED = 0.2
THRESHOLDS = (0, 1, 2, 3, 4)


def tag_classifier(workspace: Workspace, data: Path, split: str) -> Evaluation:
    """Logistic regression from a photo's mean token to each tag, read out at each patch and refined as ours is.

    The background competes with a constant, which is chosen on `val`.
    """
    trained = snapshot(workspace)
    members, centre = [member for member in trained.members if member.labels is not None], trained.model.readout.centre
    means = unit(np.stack([centred(trained.cached(m.photo.digest).tokens, centre).mean(axis=(0, 1)) for m in members]))
    planes = np.zeros((len(trained.model.values), len(centre) + 1), np.float32)
    for plane, value in zip(planes[1:], trained.model.values[1:], strict=True):
        tagged = [value in member.labels for member in members]
        fitted = LogisticRegression(C=10, class_weight="balanced", max_iter=500).fit(means, tagged)
        plane[:] = np.append(fitted.coef_, fitted.intercept_)

    def scored(threshold: float, split: str) -> Evaluation:
        head = Head(centre, planes[:, :-1].T, np.append(threshold, planes[1:, -1]).astype(np.float32))
        baseline = replace(trained, model=replace(trained.model, readout=head))
        requests, _ = requests_for(baseline, data / split / "images", None, {}, Quiet())
        return score_requests(baseline, requests, data / split / "masks", data / "classes.txt", Quiet())

    if not trained.model.background:
        return scored(0, split)
    return scored(max(THRESHOLDS, key=lambda threshold: scored(threshold, "val").miou), split)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--brief", action="store_true", help="only the first two rows")
    options = parser.parse_args()
    data, split, train = options.data, options.split, options.data / "train"

    def show(title: str, scores: Evaluation) -> None:
        print(f"{data.name}, {options.preset}, {title}: {headline(scores)}", flush=True)

    def fit(tags: Path) -> None:
        workspace.ingest(train / "images", tags, preset=options.preset, parts={"lambda": "preset", "mu": "preset"})
        workspace.train(method="communities", background=options.background, full=True)

    with tempfile.TemporaryDirectory() as scratch:
        workspace = opened(options, scratch)
        fit(train / "tags.csv")
        encode_once(workspace, data / split / "images")
        show("new photos", score(workspace, data, split))
        show("tagged photos", score(workspace, data, split, with_tags=True))
        if options.brief:
            return
        show("tag classifier", tag_classifier(workspace, data, split))
        workspace.train(parts={"lambda": 0, "mu": 1000})  # X is then Y
        show("mapping off", score(workspace, data, split))

        rng, cells = np.random.default_rng(0), tags_of(train)
        kept = {
            path: ";".join(tag for tag in cell.split(";") if rng.random() > DROPPED) for path, cell in cells.items()
        }
        write_tags(Path(scratch, "fewer.csv"), kept)
        fit(Path(scratch, "fewer.csv"))
        show("a fifth of the tags dropped", score(workspace, data, split))


if __name__ == "__main__":
    main()
