"""The teaching stage: carry the marks through the community graph, and fit the heads."""

from dataclasses import replace
from functools import partial

import numpy as np

from patchkin.graphstore.schema import COMMUNITY
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.learn.communities.mapping import carry_marks, community_affinity, marked_rows
from patchkin.pipeline.learn.communities.stage import read_scores, record_scores
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.taught import PatchHead, PixelInputs, PresenceHead, Taught
from patchkin.pipeline.learn.teaching.doubts import UBIQUITOUS, doubts_from_tags
from patchkin.pipeline.learn.teaching.examples import Example, Marks, Patches, marked_columns
from patchkin.pipeline.learn.teaching.fitting import Lesson, Teacher
from patchkin.pipeline.learn.teaching.patch_head import Anchors, Carry
from patchkin.pipeline.learn.teaching.pixel_head import PixelSample
from patchkin.pipeline.learn.training import Training
from patchkin.pipeline.maths.arrays import Bools, Floats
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
    membership, carry, tags = training.membership(), _mapping(training), training.given_tags
    everywhere = training.values[[doubt == UBIQUITOUS for doubt in doubts_from_tags(tags)]]
    pinned = tagged & ~np.isin(classes, everywhere) & training.has_contrast

    def patches_of(photo: int, encoded: Encoded) -> Patches:
        own = membership[slice(*training.starts[photo : photo + 2])].clip(0)
        return Patches.of(encoded, photo, model.prior(encoded, classes)[0], _allowed(training, model, photo), own)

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
        drawn = tags.draw(np.clip(SAMPLED_SCORES // len(classes), 20, SAMPLED_PHOTOS))
        collection = Patches.joined(list(in_threads(lambda photo: patches_of(photo, training.encoded(photo)), drawn)))
        centre = training.sample(membership).regions.centre
        anchors = Anchors.of(collection, centre, pinned, background=training.background)
        fully_tagged = tags.known & ~np.isin(np.arange(len(training.digests)), photos)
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


def _mapping(training: Training) -> Carry | None:
    """The mapping over the community graph, if there is one."""
    ids, recipe = training.generation[COMMUNITY].id.to_numpy(), training.recipe
    if not len(ids):
        return None
    affinity = community_affinity(training.pull("community_links", ids, ids).toarray())
    return partial(carry_marks, affinity, smoothing=recipe.smoothing, fidelity=recipe.fidelity)


def _record_carried(training: Training, masses: Floats, carry: Carry) -> None:
    """As far as the marks hold a row of Y, or reach one of X, they take the tags' place in it."""
    carried = carry(masses)
    rows = zip(read_scores(training), (marked_rows(masses, len(carried)), carried), strict=True)
    initial, scores = (tags * (1 - marks.sum(axis=1, keepdims=True)) + marks[:, 1:] for tags, marks in rows)
    record_scores(training, training.classes[1:], initial, scores)


def _allowed(training: Training, model: Model, photo: int) -> Bools:
    """The classes that a photo may show."""
    tags, marked = training.labels_of(photo), {mark.value for mark in training.marks.get(photo, ())}
    return model.choice(training.classes, None if tags is None else tags | marked).allowed


def _is_fine(examples: list[Example]) -> bool:
    """Whether most marks of labels fill none of the patches that they touch."""
    peaks = np.concatenate(
        [
            example.masses.toarray().max(axis=0, initial=0)[(example.columns > 0) & ~example.answers]
            for example in examples
        ]
    )
    return 2 * (peaks < 0.9).sum() > len(peaks)
