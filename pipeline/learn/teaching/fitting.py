"""From marked photos to taught heads, each kept only if it helps, and to an estimate of each label's IoU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from patchkin.pipeline.learn.taught import PatchHead, PixelHead, PresenceHead
from patchkin.pipeline.learn.teaching.checks import LEAST_AREA, LEAST_TAG_GAIN, is_better, tag_agreement
from patchkin.pipeline.learn.teaching.examples import Example, Marks, Patches
from patchkin.pipeline.learn.teaching.patch_head import Anchors, Carry, fit_patch_head
from patchkin.pipeline.learn.teaching.pixel_head import PixelSample, fit_pixel_head
from patchkin.pipeline.learn.teaching.presence_head import fit_presence_head
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints, centred
from patchkin.pipeline.workers import in_threads

FOLDS, ROUGH_FOLDS = 4, 2
"""The second is for spots, where all that rests on it is a rough estimate."""
MOST_CHECKED, CHECKED_PIXELS = 100, 60_000
"""Photos and pixels, for the pixel head and the estimates."""

Sampler = Callable[[int, PatchHead, PresenceHead | None, int, int], PixelSample]
"""From an example's position, the heads, the number to give it and a count, to that many of its pixels."""


class Lesson(NamedTuple):
    patches: PatchHead | None
    """None if the tags alone do as well."""
    presence: PresenceHead | None
    pixels: PixelHead | None
    iou: Floats
    """For each class. It is NaN without marks on two photos."""
    from_spots: Bools
    """Whether that rests on spots, which say little of outlines, for want of two whole masks."""


@dataclass(frozen=True)
class Teacher:
    examples: Sequence[Example]
    collection: Patches
    """All patches of a sample of the photos."""
    fully_tagged: Bools
    """For each photo, whether it has tags and no marks."""
    anchors: Anchors
    tagged: Bools
    """For each class, whether the readout has learned it from tags."""
    carry: Carry | None
    sample: Sampler

    def teach(self, *, fine: bool) -> Lesson:
        """`fine` says that the marked things are mostly smaller or thinner than a patch."""
        classes, whole = len(self.tagged), np.array([example.whole for example in self.examples])
        marks = Marks.of(self.examples, classes)
        checked, shown = self._to_check(whole)

        def fitted(left_out: Ints, fair: Bools) -> PatchHead:
            kept = ~np.isin(marks.example, left_out)
            return fit_patch_head(marks[kept], fair[marks.example[kept]], self.anchors, self.carry)

        # Spots lie where the readout is wrong. They speak against it only there, unless it has failed as a whole.
        bold, *wary = in_threads(partial(fitted, checked[:0]), [np.ones_like(whole), whole][: 1 if whole.all() else 2])
        logits, seen = self._scored(bold)
        tags_fail = self._tags_fail(logits, spots=not whole.all() and bool(marks.masses[:, 1:].any()))
        cautious = not tags_fail and bool(self.anchors.pinned[1:].any())
        # Spots cannot show that a pixel head does no harm, so they get one only where there is little to harm.
        outlined = fine and not cautious and bool(marks.masses[:, 0].any())
        folds = FOLDS if whole.any() or outlined else ROUGH_FOLDS
        left_out = [checked[fold::folds] for fold in range(min(len(checked), folds))]
        head = wary[0] if wary and not tags_fail else bold
        others = list(in_threads(partial(fitted, fair=whole | tags_fail), left_out))
        presence = self._presence(seen) if tags_fail else None  # a sound readout has learned what it would
        if not tags_fail:
            spared = self.anchors.pinned & _unaffected(marks, whole)
            head, *others = (replace(each, spared=spared) for each in (head, *others))
        # A spot is a correction, and a label without tags has nothing else to go by. Whole masks must earn their place.
        needed = tags_fail or not whole.all() or bool(marks.masses[:, 1:][:, ~self.tagged[1:]].any())
        if not len(checked):
            return Lesson(head if needed else None, presence, None, np.full(classes, np.nan), np.zeros(classes, bool))

        def sampled(number: int) -> PixelSample:
            return self.sample(
                checked[number], others[number % folds], presence, number, CHECKED_PIXELS // len(checked)
            )

        sample = PixelSample.joined(list(in_threads(sampled, range(len(checked)))))
        lesson = _judged(head, sample, shown, whole[checked], needed=needed, cautious=cautious, outlined=outlined)
        return lesson._replace(presence=presence)

    def _scored(self, head: PatchHead) -> tuple[Floats, Floats]:
        """The logits of the collection's patches, and the presence head's features for each of its photos."""
        logits, features, starts = [], [], self.collection.starts[1:]
        priors = np.split(self.collection.prior + self.anchors.offsets, starts)
        for tokens, prior in zip(np.split(self.collection.tokens, starts), priors, strict=True):
            logits.append(head.logits(patches := centred(tokens, head.centre), prior))
            features.append(PresenceHead.features(patches, logits[-1]))
        return np.concatenate(logits), np.stack(features)

    def _presence(self, features: Floats) -> PresenceHead | None:
        photos = self.collection[self.collection.starts]
        usable = self.fully_tagged[photos.photo]
        return fit_presence_head(features[usable], photos.allowed[usable, 1:])

    def _to_check(self, whole: Bools) -> tuple[Ints, Bools]:
        """The examples to leave out in turn, whole masks and rare classes first, and (those, classes): their marks."""
        shown = np.zeros((len(self.examples), len(self.tagged)), bool)
        for row, example in zip(shown, self.examples, strict=True):
            row[example.columns[(~example.answers) & (example.masses.sum(axis=0) > 0)]] = True
        rarity = (shown / np.maximum(shown.sum(axis=0), 1)).max(axis=1)
        # In this order, the photos of one class also fall into different folds.
        order = np.lexsort([(shown / np.maximum(shown.sum(axis=0), 1)).argmax(axis=1), -rarity, ~whole])
        checked = order[shown[order].any(axis=1)][:MOST_CHECKED]
        checked = checked if len(checked) > 1 else checked[:0]
        return checked, shown[checked]

    def _tags_fail(self, taught: Floats, *, spots: bool) -> bool:
        """Whether most labels are on nearly every photo, or the `taught` logits tell the tags better than the readout.

        Or whether `spots`, which name a label too, have taken most of the labels' area away. Tiny things win no patch.
        """
        patches, labels = self.collection, self.tagged & (np.arange(len(self.tagged)) > 0)
        if not labels.any():
            return True
        if (labels & ~self.anchors.pinned).sum() > max(labels.sum() / 2, 1):
            return True
        prior = patches.prior + self.anchors.offsets
        if spots and (taught.argmax(axis=1) > 0).sum() < LEAST_AREA * (prior.argmax(axis=1) > 0).sum():
            return True
        return tag_agreement(patches, taught, labels) > tag_agreement(patches, prior, labels) + LEAST_TAG_GAIN


def _judged(
    head: PatchHead, sample: PixelSample, shown: Bools, whole: Bools, *, needed: bool, cautious: bool, outlined: bool
) -> Lesson:
    """The best of the readout, the patch head and the pixel head, by the whole masks that each was not taught.

    `cautious` asks for a clear gain, as the tags have taught something that could be lost.
    """
    tags, best, pixel_head = sample.tallies(sample.by_tags), sample.tallies(sample.by_patches), None
    repeated = shown[whole].sum(axis=0) > 1
    if repeated.any() or outlined:
        candidate, predicted = _cross_fitted(sample, whole)
        pixels = sample.tallies(predicted)
        better = is_better(pixels[whole], best[whole], repeated, clearly=True)
        worse = is_better(best[whole], pixels[whole], repeated, clearly=True)
        if better or not (cautious or worse):
            best, pixel_head = pixels, candidate
    if needed or is_better(best[whole], tags[whole], repeated, clearly=cautious):
        return Lesson(head, None, pixel_head, *_estimates(best, shown, whole))
    return Lesson(None, None, None, *_estimates(tags, shown, whole))


def _unaffected(marks: Marks, whole: Bools) -> Bools:
    """The labels that marks say nothing of: they name none, and overrule none at a spot or in two masks."""
    claims = np.zeros((len(whole), marks.masses.shape[1]), bool)
    claims[marks.example, marks.patches.prior.argmax(axis=1)] = True
    touched = marks.masses.any(axis=0) | claims[~whole].any(axis=0) | (claims.sum(axis=0) > 1)
    return ~touched & (np.arange(len(touched)) > 0)


def _cross_fitted(sample: PixelSample, whole: Bools) -> tuple[PixelHead, Ints]:
    """A head for all pixels, and the class that each gets from one that never saw its photo."""
    folds = sample.photo % FOLDS
    head, *heads = in_threads(lambda fold: fit_pixel_head(sample[folds != fold], whole), range(-1, folds.max() + 1))
    predicted = np.empty_like(sample.truth)
    for fold, other in enumerate(heads):
        predicted[folds == fold] = sample[folds == fold].by_pixels(other)
    return head, predicted


def _estimates(tallies: Floats, shown: Bools, whole: Bools) -> tuple[Floats, Bools]:
    from_spots = shown[whole].sum(axis=0) < 2
    both, either = np.where(from_spots, tallies.sum(axis=0), tallies[whole].sum(axis=0))
    return np.where(shown.sum(axis=0) > 1, both / (either + TINY), np.nan), from_spots
