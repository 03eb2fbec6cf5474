"""From marked photos to taught heads, each kept only if it helps, and to an estimate of each label's IoU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from patchkin.pipeline.learn.taught import PatchHead, PixelHead
from patchkin.pipeline.learn.teaching.checks import LEAST_TAG_GAIN, clearly_better, tag_agreement
from patchkin.pipeline.learn.teaching.examples import Example, Patches, marked_masses
from patchkin.pipeline.learn.teaching.patch_head import Anchors, Carry, fit_patch_head
from patchkin.pipeline.learn.teaching.pixel_head import PixelSample, fit_pixel_head
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints, blocks
from patchkin.pipeline.workers import in_threads

FOLDS = 4
MOST_CHECKED, CHECKED_PIXELS = 100, 60_000
"""Photos and pixels, for the pixel head and the estimates."""
ANCHORS = 30_000
SPOT_WEIGHT = 4
"""Beside whole masks. A spot is marked where the model was wrong, while most of a mask confirms it."""

Sampler = Callable[[int, PatchHead, int, int], PixelSample]
"""From an example's position, a head, the number to give it and a count, to that many of its pixels."""


class Lesson(NamedTuple):
    patches: PatchHead | None
    """None if the tags alone do as well."""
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
    anchors: Anchors
    tagged: Bools
    """For each class, whether the readout has learned it from tags."""
    carry: Carry | None
    sample: Sampler

    def teach(self, *, fine: bool) -> Lesson:
        """`fine` says that the marked things are mostly smaller or thinner than a patch."""
        examples, classes = self.examples, len(self.tagged)
        marked, masses = Patches.joined([example.patches for example in examples]), marked_masses(examples, classes)
        owner = np.repeat(np.arange(len(examples)), [len(example.patches) for example in examples])
        whole = np.array([example.whole for example in examples])
        masses[~whole[owner]] *= SPOT_WEIGHT if whole.any() else 1
        checked, shown = self._to_check(whole)
        folds = np.full(len(examples), FOLDS)
        folds[checked] = np.arange(len(checked)) % FOLDS

        def fitted(without: int) -> PatchHead:
            kept = folds[owner] != without
            return fit_patch_head(marked[kept], masses[kept], self.anchors, self.carry)

        head, *heads = in_threads(fitted, range(-1, min(len(checked), FOLDS)))
        # A spot is a correction, and a label without tags has nothing else to go by. Whole masks must earn their place.
        needed = not whole.all() or bool(masses[:, 1:][:, ~self.tagged[1:]].any()) or self._foretells_tags(head)
        if not len(checked):
            return Lesson(head if needed else None, None, np.full(classes, np.nan), np.zeros(classes, bool))

        def sampled(number: int) -> PixelSample:
            return self.sample(checked[number], heads[number % FOLDS], number, CHECKED_PIXELS // len(checked))

        sample, whole = (
            PixelSample.joined(
                list(in_threads(sampled, range(len(checked)))),
            ),
            whole[checked],
        )
        pixel_head, by_pixels = _cross_fitted(sample, whole) if fine or whole.sum() > 1 else (None, sample.by_patches)
        tags, patches, pixels = map(sample.tallies, (sample.by_tags, sample.by_patches, by_pixels))

        # Only whole masks can show that a head does no harm.
        judges = whole if whole.sum() > 1 else np.ones_like(whole)
        repeated = shown[judges].sum(axis=0) > 1
        if pixel_head and (clearly_better(pixels[judges], patches[judges], repeated) or whole.sum() < 2):
            best = pixels
        else:
            best, pixel_head = patches, None
        if needed or clearly_better(best[judges], tags[judges], repeated):
            return Lesson(head, pixel_head, *_estimates(best, shown, whole))
        return Lesson(None, None, *_estimates(tags, shown, whole))

    def _to_check(self, whole: Bools) -> tuple[Ints, Bools]:
        """The examples to leave out in turn, whole masks and rare classes first, and (those, classes): their marks."""
        shown = np.zeros((len(self.examples), len(self.tagged)), bool)
        for row, example in zip(shown, self.examples, strict=True):
            row[example.columns[(example.answers < 0) & (example.masses.sum(axis=0) > 0)]] = True
        rarity = (shown / np.maximum(shown.sum(axis=0), 1)).max(axis=1)
        # In this order, the photos of one class also fall into different folds.
        order = np.lexsort([(shown / np.maximum(shown.sum(axis=0), 1)).argmax(axis=1), -rarity, ~whole])
        checked = order[shown[order].any(axis=1)][:MOST_CHECKED]
        checked = checked if len(checked) > 1 else checked[:0]
        return checked, shown[checked]

    def _foretells_tags(self, head: PatchHead) -> bool:
        """Whether the head tells the photos' tags better than the readout does. Then the tags alone have failed."""
        patches, labels = self.collection, self.tagged & (np.arange(len(self.tagged)) > 0)
        if not labels.any():
            return True
        prior = patches.prior + self.anchors.offsets
        taught = np.concatenate([head.logits(patches.tokens[rows], prior[rows]) for rows in blocks(len(patches))])
        return tag_agreement(patches, taught, labels) > tag_agreement(patches, prior, labels) + LEAST_TAG_GAIN


def anchors_of(collection: Patches, centre: Floats, pinned: Bools, *, background: bool) -> Anchors:
    rows = np.sort(np.random.default_rng(0).permutation(len(collection))[:ANCHORS])
    return Anchors(collection[rows], centre, pinned, background)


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
