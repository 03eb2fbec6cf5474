"""The teaching stage: carry the marks through the community graph, fit the heads, and record each label's health."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from patchkin.graphstore.schema import COMMUNITY, IMAGE, LABEL, MEMBER_OF, REGION
from patchkin.graphstore.workspace.ledger import ANSWER
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.communities.mapping import carry_marks, community_affinity, marked_rows
from patchkin.pipeline.learn.communities.stage import read_scores, record_scores
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.taught import PatchHead, PixelInputs, PresenceHead, Taught
from patchkin.pipeline.learn.teaching.doubts import (
    SURE_NEED,
    UBIQUITOUS,
    UNTAGGED,
    doubts_from_masks,
    doubts_from_tags,
    photo_priorities,
)
from patchkin.pipeline.learn.teaching.examples import Example, Marks, Patches, marked_columns
from patchkin.pipeline.learn.teaching.fitting import Lesson, Teacher
from patchkin.pipeline.learn.teaching.patch_head import Anchors, Carry
from patchkin.pipeline.learn.teaching.pixel_head import PixelSample
from patchkin.pipeline.learn.training import Training, positions
from patchkin.pipeline.maths.arrays import Bools, Floats, Ints, weighted_order
from patchkin.pipeline.workers import in_threads

MARKED_PATCHES, FEWEST_PATCHES = 60_000, 30
"""In all, and at the least for each marked photo."""
SAMPLED_PHOTOS, SAMPLED_SCORES = 400, 60_000
"""Of the collection: at most so many photos, and so many photos times classes."""


def teach(training: Training, model: Model) -> tuple[Model, Lesson | None]:
    """The model with what the marks add to it."""
    if not training.marks:
        return model, None
    classes, photos, tagged = training.classes, list(training.marks), np.isin(training.classes, model.values)
    membership, carry = _communities(training)
    everywhere = training.values[[doubt == UBIQUITOUS for doubt in doubts_from_tags(training.tags)]]
    pinned = tagged & ~np.isin(classes, everywhere) & training.has_contrast

    def patches_of(photo: int, encoded: Encoded) -> Patches:
        own = membership[slice(*training.regions.starts[photo : photo + 2])]
        return Patches.of(encoded, photo, model.prior(encoded, classes)[0], _allowed(training, photo, tagged), own)

    def example(photo: int) -> Example:
        encoded, most = training.encoded(photo), max(MARKED_PATCHES // len(photos), FEWEST_PATCHES)
        return Example.of(encoded, patches_of(photo, encoded), training.marks[photo], classes, most)

    def pixels(position: int, head: PatchHead, presence: PresenceHead | None, number: int, count: int) -> PixelSample:
        encoded = training.encoded(photos[position])
        taught, prior = Taught(classes, pinned, head, presence, None), model.prior(encoded, classes)[0]
        seen = PixelInputs.of(taught.probabilities(encoded.tokens, prior, model.choice(classes, None)), encoded.rgb())
        size = seen.shape[0], seen.shape[1]
        truth = marked_columns(encoded, training.marks[photos[position]], classes, size)
        by_tags = classes.searchsorted(model.segment(encoded, size=size)[0]) if tagged[1:].any() else 0 * truth
        return PixelSample.of(seen, truth.ravel(), by_tags.ravel(), len(classes), number, count)

    with training.reporter.stage("Learning from marks"):
        examples = list(in_threads(example, photos))
        sampled = in_threads(lambda photo: patches_of(photo, training.encoded(photo)), _sampled_photos(training))
        collection = Patches.joined(list(sampled))
        anchors = Anchors.of(collection, training.regions.centre, pinned, background=training.background)
        fully_tagged = training.tags.known & ~np.isin(np.arange(len(training.digests)), photos)
        lesson = Teacher(examples, collection, fully_tagged, anchors, tagged, carry, pixels).teach(
            fine=_is_fine(examples)
        )
    if not lesson.patches:
        training.reporter.say(
            "The marked photos keep their masks. Elsewhere the model stays as it was, as so far they do not improve it."
        )
        return model, lesson
    if carry:
        _record_carried(training, Marks.of(examples, len(classes)).by_community(), carry)
    return replace(model, taught=Taught(classes, pinned, lesson.patches, lesson.presence, lesson.pixels)), lesson


def record_health(training: Training, lesson: Lesson | None, columns: Ints, marked: Floats) -> Bools:
    """Write how far each label can be trusted, and each photo's priority. Returns which classes are in doubt.

    `columns` has each region's class, and `marked` the share of it that is marked exactly.
    """
    generation, regions, classes = training.generation, training.regions, training.classes
    of_tags = classes.searchsorted(training.values)
    doubts = np.full(len(classes), UNTAGGED, object)
    doubts[of_tags] = doubts_from_masks(regions, training.tags, positions(of_tags, columns))
    photos = np.zeros(len(classes), int)
    for marks in training.marks.values():
        photos[classes.searchsorted([mark.value for mark in marks if mark.kind != ANSWER])] += 1
    iou = lesson.iou if lesson else np.full(len(classes), np.nan)
    basis = np.where(lesson.from_spots if lesson else np.ones(len(classes), bool), "spots", "masks").astype(object)
    basis[np.isnan(iou)] = None
    health = {"marked_photos": photos, "iou": (100 * iou).round(1), "checked_on": basis, "doubt": doubts}
    generation[LABEL] = generation[LABEL].assign(**{name: values[1:] for name, values in health.items()})

    doubted = pd.notna(doubts) & (np.arange(len(classes)) > 0)
    needs = np.where(basis == "masks", 1 - iou, np.where(doubted, 1, SURE_NEED)) / (1 + photos)
    shown = np.zeros((regions.photo_count, len(classes)), np.float32)
    shown[regions.photo, columns] = 1
    shown[:, of_tags] = np.where(training.tags.known[:, None], training.tags.present, shown[:, of_tags])
    unsure, marked = (
        np.bincount(regions.photo, regions.area * part) for part in (1 - generation[REGION].confidence, marked)
    )
    priority = photo_priorities(shown[:, 1:], needs[1:], unsure, marked.clip(max=1))
    generation[IMAGE] = generation[IMAGE].assign(marked_area=marked.round(3), priority=priority.round(3))
    return doubted & (basis != "masks")


def _communities(training: Training) -> tuple[Ints, Carry | None]:
    """Each region's community, and the mapping over the community graph that the store holds, if there is one."""
    ids, recipe = training.generation[COMMUNITY].id.to_numpy(), training.recipe
    if not len(ids):
        return np.zeros(len(training.regions), int), None
    affinity = community_affinity(training.pull("community_links", ids, ids).toarray())
    membership = positions(ids, training.generation[MEMBER_OF].target)
    return membership, partial(carry_marks, affinity, smoothing=recipe.smoothing, fidelity=recipe.fidelity)


def _record_carried(training: Training, masses: Floats, carry: Carry) -> None:
    """As far as the marks hold a row of Y, or reach one of X, they take the tags' place in it."""
    carried = carry(masses)
    rows = zip(read_scores(training), (marked_rows(masses, len(carried)), carried), strict=True)
    initial, scores = (tags * (1 - marks.sum(axis=1, keepdims=True)) + marks[:, 1:] for tags, marks in rows)
    record_scores(training, training.classes[1:], initial, scores)


def _allowed(training: Training, photo: int, tagged: Bools) -> Bools:
    """The classes that a photo may show."""
    tags, classes = training.given_tags, training.classes
    own = [*training.values[tags.present[photo]], *(mark.value for mark in training.marks.get(photo, ()))]
    allowed = np.isin(classes, own) | ~tagged | ~tags.known[photo]
    allowed[0] = training.background
    return allowed


def _sampled_photos(training: Training) -> Ints:
    """Photos with a rare tag are likelier, so that every label has patches to hold it in place."""
    present = training.tags.present
    weights = np.maximum((present / np.maximum(present.sum(axis=0), 1)).max(axis=1, initial=0), 1 / len(present))
    return np.sort(weighted_order(weights)[: np.clip(SAMPLED_SCORES // len(training.classes), 20, SAMPLED_PHOTOS)])


def _is_fine(examples: list[Example]) -> bool:
    """Whether most marks of labels fill none of the patches that they touch."""
    peaks = np.concatenate(
        [
            example.masses.toarray().max(axis=0, initial=0)[(example.columns > 0) & ~example.answers]
            for example in examples
        ]
    )
    return 2 * (peaks < 0.9).sum() > len(peaks)
