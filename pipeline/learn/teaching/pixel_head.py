"""Fitting the pixel head, on pixels that were scored by a patch head which never saw their photo."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Self

import numpy as np

from patchkin.pipeline.learn.taught import PixelHead, PixelInputs
from patchkin.pipeline.maths.adam import Adam, batches
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, Ints, softmax

HIDDEN = 32
STEPS, BATCH, LEARNING_RATE = 250, 1024, 0.02
WEIGHT_DECAY = 2e-3
"""A photo's pixels are much alike, so there are far fewer examples than it seems."""
BLEND = (2, 3)
"""Of the coarse and the refined scores, at the start."""
UNMARKED_WEIGHT = 0.03
"""Beside a few spots, the other pixels keep the patch head's answer. Or else the head would guess wildly there."""
HARDNESS = 0.6
"""A class weighs its IoU to minus this power: the harder it is, the lower the odds at which naming it pays."""
LEAST_IOU = 0.1


@dataclass(frozen=True)
class PixelSample:
    """Pixels run along the last axis of each array."""

    local: Floats
    coarse: Floats
    refined: Floats
    truth: Ints
    """The marked class, or -1."""
    by_tags: Ints
    """The class that the readout alone gives."""
    weight: Floats
    """How many pixels each stands for."""
    photo: Ints

    @classmethod
    def of(cls, seen: PixelInputs, truth: Ints, by_tags: Ints, classes: int, photo: int, count: int) -> Self:
        """About `count` of a photo's pixels. Rare classes and rare errors get more than their share."""
        kinds = np.unique(truth * classes + seen.refined.argmax(axis=0), return_inverse=True)[1]
        urgency = np.bincount(kinds)[kinds] ** -0.5
        chances = np.minimum(count * urgency / urgency.sum(), 1)
        kept = np.flatnonzero(np.random.default_rng(photo).random(len(chances)) < chances)
        coarse, refined = np.zeros((2, classes, len(kept)), np.float32)
        coarse[seen.candidates], refined[seen.candidates] = seen.coarse[:, kept], seen.refined[:, kept]
        weight, photos = 1 / chances[kept], np.full(len(kept), photo)
        return cls(seen.local_at(kept), coarse, refined, truth[kept], by_tags[kept], weight, photos)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts], axis=-1) for field in fields(cls)))

    def __getitem__(self, pixels: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[..., pixels] for field in fields(self)))

    @property
    def by_patches(self) -> Ints:
        return self.refined.argmax(axis=0)

    def by_pixels(self, head: PixelHead) -> Ints:
        maps = self.coarse, self.refined, slice(None)
        logits = head.logits(head.hidden(self.local, *maps), *maps)
        return np.where(self.coarse != 0, logits, -np.inf).argmax(axis=0)

    def tallies(self, predicted: Ints) -> Floats:
        """(photos, 2, classes): the intersection and the union of each class, over the marked pixels."""
        shape, marked = (self.photo.max() + 1, len(self.coarse)), self.truth >= 0

        def areas(columns: Ints, counted: Bools) -> Floats:
            cells = (self.photo * shape[1] + columns)[counted]
            return np.bincount(cells, self.weight[counted], shape[0] * shape[1]).reshape(shape)

        both = areas(predicted, predicted == self.truth)
        return np.stack([both, areas(predicted, marked) + areas(self.truth, marked) - both], axis=1)


def fit_pixel_head(sample: PixelSample, whole: Bools) -> PixelHead:
    """`whole` says of each photo whether it has a whole mask. What that leaves unmarked is void."""
    classes, marked = len(sample.coarse), sample.truth >= 0
    both, either = sample.tallies(sample.by_patches).sum(axis=0)
    hardness = (
        np.where(np.isin(np.arange(classes), sample.truth), both / (either + TINY), 1).clip(LEAST_IOU) ** -HARDNESS
    )
    targets = np.where(marked, sample.truth, sample.by_patches)
    # Half of each pixel's weight goes into how often it is drawn, and half into how much it then counts.
    roots = np.sqrt(sample.weight * np.where(marked, hardness[targets], UNMARKED_WEIGHT * ~whole[sample.photo]))
    importance = (roots * roots.sum() / (roots @ roots) / BATCH).astype(np.float32)

    mean, spread = sample.local.mean(axis=1), sample.local.std(axis=1) + 1e-3
    rows = np.vstack([(sample.local - mean[:, None]) / spread[:, None], sample.coarse, sample.refined]).T.copy()
    zeros = partial(np.zeros, dtype=np.float32)
    head = PixelHead(
        from_local=np.random.default_rng(0).normal(0, 0.2, (HIDDEN, len(mean))).astype(np.float32),
        from_coarse=zeros((HIDDEN, classes)),
        from_refined=zeros((HIDDEN, classes)),
        hidden_bias=zeros(HIDDEN),
        weights=zeros((classes, HIDDEN)),
        bias=zeros(classes),
        blend=np.array(BLEND, np.float32),
    )
    adam, everything = Adam(list(vars(head).values()), LEARNING_RATE, STEPS), slice(None)
    for batch in batches(roots, BATCH, STEPS, seed=0):
        local, coarse, refined = np.split(rows[batch].T.copy(), [len(mean), len(mean) + classes])
        hidden = head.hidden(local, coarse, refined, everything)
        errors = softmax(head.logits(hidden, coarse, refined, everything), axis=0)
        errors[targets[batch], np.arange(BATCH)] -= 1
        errors *= importance[batch]
        back = (head.weights.T @ errors) * (hidden > 0)
        adam.step(
            back @ local.T + WEIGHT_DECAY * head.from_local,
            back @ coarse.T + WEIGHT_DECAY * head.from_coarse,
            back @ refined.T + WEIGHT_DECAY * head.from_refined,
            back.sum(axis=1),
            errors @ hidden.T + WEIGHT_DECAY * head.weights,
            errors.sum(axis=1) + WEIGHT_DECAY * head.bias,
            np.array([np.vdot(errors, coarse), np.vdot(errors, refined)]),
        )
    from_local = head.from_local / spread  # so that it takes the features as they come
    return replace(head, from_local=from_local, hidden_bias=head.hidden_bias - from_local @ mean)
