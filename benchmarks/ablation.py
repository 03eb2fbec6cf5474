"""What each cue and constant of the labelling is worth: the change in mIoU on `val` when one is set otherwise."""

import tempfile
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Quiet, arguments, encode_once, opened, snapshot
from patchkin.graphstore.schema import COMMUNITY
from patchkin.graphstore.workspace.ledger import Fixes
from patchkin.graphstore.workspace.storage import Storage
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.evaluate.stage import score_requests
from patchkin.pipeline.learn import heads
from patchkin.pipeline.learn.collection import Tags
from patchkin.pipeline.learn.communities import completion, evidence, labelling
from patchkin.pipeline.learn.communities.mapping import community_affinity, label_cosines, map_labels
from patchkin.pipeline.learn.communities.membership import centroids
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.masks.predict import requests_for
from patchkin.pipeline.maths import refinement
from patchkin.pipeline.maths.arrays import relative_to_best

Changes = dict[str, AbstractContextManager[object]]

GENERAL: Changes = {
    "Tags not decorrelated": patch.object(evidence, "DECORRELATION", 0),
    "Community scores only": patch.object(labelling, "COMMUNITY_SHARE", 1),
    "Prototype cosines only": patch.object(labelling, "COMMUNITY_SHARE", 0),
    "Not relative to the photo's best": patch.object(labelling.Candidates, "relative", lambda _, scores: scores),
    "Softmax half as sharp": patch.object(labelling, "SHARPNESS", 6),
    "Prototypes from more communities": patch.object(labelling, "PROTOTYPE_SHARPNESS", 12),
    "Classes not balanced": patch.object(heads, "BALANCE", 0),
    "No weight decay": patch.object(heads, "WEIGHT_DECAY", 0),
    "No CRF": patch.object(refinement, "ROUNDS", 0),
    "No guided filter": patch.object(refinement, "WINDOW", 0),
    "Missing tags estimated from the median label": patch.object(completion, "RATE_QUANTILE", 0.5),
    "No allowance for chance in that estimate": patch.object(completion, "CHANCE_RATE", 0),
}
BACKGROUND: Changes = {
    "No frame penalty": patch.object(labelling, "FRAME_PENALTY", 0),
    "No attention": patch.object(labelling, "ATTENTION_WEIGHT", 0),
    "No objectness": patch.object(labelling, "OBJECTNESS_WEIGHT", 0),
    "Background at 0.45": patch.object(labelling, "BACKGROUND_SCORE", 0.45),
    "Background at 0.65": patch.object(labelling, "BACKGROUND_SCORE", 0.65),
}
TAGGED: Changes = {"Faint tags not raised": patch.object(heads, "TAG_BOOST", 0)}
DROPPED: Changes = {
    "No guesses": patch.object(completion, "MOST_GUESSES", 0),
    "No overshoot": patch.object(completion, "OVERSHOOT", 1),
    "No cap on their number": patch.object(completion, "MOST_GUESSES", 100),
    "No floor on their score": patch.object(completion, "WEAKEST_QUANTILE", 0),
    "Measured against the weakest tagged photo": patch.object(labelling, "GUESS_QUANTILE", 0),
}


def main() -> None:
    options = arguments(__doc__).parse_args()
    train, val = options.data / "train", options.data / "val"
    with tempfile.TemporaryDirectory() as scratch:
        workspace = opened(options, scratch)
        workspace.ingest(train / "images", train / "tags.csv")
        workspace.train(background=options.background)
        encode_once(workspace, val / "images")
        trained = snapshot(workspace)

        # Every row shares one cut, so that none owes its change to other communities.
        with writing(Storage(workspace.folder), commit=False) as writer, writer.next_generation() as generation:
            training, ids = Training(writer, generation, Fixes([], {}), Quiet()), generation[COMMUNITY].id.to_numpy()
            affinity = community_affinity(training.pull("community_links", ids, ids).toarray())
            sample = training.sample(membership := training.membership())
            membership, tags = membership[sample.rows], training.tags[sample.photos]
        regions, known, recipe = sample.regions, tags.known, training.recipe
        centres = centroids(regions, membership)
        presence = evidence.community_presence(regions, centres, known)
        requests = cache(lambda tags: requests_for(trained, val / "images", tags, {}, Quiet())[0])

        def miou(*, tagged: bool = False, dropped: float = 0, seed: int = 0) -> float:
            present = tags.present.copy()
            present &= np.random.default_rng(seed).random(present.shape) >= dropped
            guesses, given = np.zeros_like(present), present[known]
            guesses[known] = completion.forgotten_tags(completion.leave_one_out_scores(presence, given), given)
            initial = evidence.initial_labels(presence, given | guesses[known])
            cosines = label_cosines(given.T.astype(int) @ given)
            mapped = relative_to_best(map_labels(affinity, cosines, initial, recipe.smoothing, recipe.fidelity))
            targets = labelling.soft_labels(
                regions, membership, centres, mapped, Tags(present, known), guesses, background=options.background
            )
            changed = replace(trained, model=replace(trained.model, readout=heads.fit_head(regions, targets)))
            asked = requests(val / "tags.csv" if tagged else None)
            return score_requests(changed, asked, val / "masks", options.data / "classes.txt", Quiet()).miou

        for title, changes, measure in [
            ("New photos", GENERAL | (BACKGROUND if options.background else {}), miou),
            ("Tagged photos", TAGGED, lambda: miou(tagged=True)),
            ("A fifth of the tags dropped", DROPPED, lambda: np.mean([miou(dropped=0.2, seed=at) for at in (0, 1)])),
        ]:
            print(f"{title}: {(usual := measure()):.1f}", flush=True)
            for name, change in changes.items():
                with change:
                    print(f"{name}: {measure() - usual:+.1f}", flush=True)


if __name__ == "__main__":
    main()
