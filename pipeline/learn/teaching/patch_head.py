"""Fitting the patch head: to the marks, to what the mapping makes of them, and to what the tags had right."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from patchkin.pipeline.learn.taught import RULED_OUT, PatchHead
from patchkin.pipeline.learn.teaching.examples import Marks, Patches
from patchkin.pipeline.maths.adam import Adam, batches
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats, centred, softmax

STEPS, BATCH, LEARNING_RATE = 150, 1024, 0.1
WEIGHT_DECAY = 7e-4
"""High, so that a few marks move the head along what many patches share, and not along their own quirks."""
FEW_MARKS, SCARCITY = (150, 3_000), (3.0, 1.0)
"""As the marked patches grow from one number to the other, the weight decay's factor falls from 3 to 1."""
BALANCE = (0.75, 0.35)
"""A marked patch weighs in at its class's size to minus a power: the first at the least reliance, the second at 1."""
LEAST_RELIANCE = 0.3
ENOUGH_TO_REPLACE = (150, 800)
"""Over this range of marked patches, the head lets go of a readout that tags could not train."""
HALF_WEIGHT = 50
"""Marks on this many patches have half of their full weight."""

ANCHORS = 30_000
LEAST_TRUST = 0.02
"""The weight of the readout's own answers, against 1 for the marks. At 0, labels with few marks die out."""
BENEFIT_OF_DOUBT = 20
"""The readout's precision for a class starts as if this many marked patches had borne it out."""
ENOUGH_MARKS = 100
"""With this many marked patches, a class needs the readout half as much."""
SHARPENING = 0.2
"""The pull of unmarked patches towards surer answers, which moves the borders between classes into the gaps."""
CARRIED_WEIGHT = 0.1
"""Of the labels that the mapping carries from marked communities to others."""

Carry = Callable[[Floats], Floats]
"""From each community's marked mass by class to its scores, whose sum says how far the marks reach it."""


@dataclass(frozen=True)
class Anchors:
    """Patches from across the collection, which hold the head in place wherever marks say nothing."""

    patches: Patches
    centre: Floats
    pinned: Bools
    """For each class, whether tags can pin it down."""
    background: bool

    @classmethod
    def of(cls, collection: Patches, centre: Floats, pinned: Bools, *, background: bool) -> Self:
        rows = np.sort(np.random.default_rng(0).permutation(len(collection))[:ANCHORS])
        return cls(collection[rows], centre, pinned, background)

    @cached_property
    def features(self) -> Floats:
        return centred(self.patches.tokens, self.centre)

    @cached_property
    def beliefs(self) -> Floats:
        return softmax(self.patches.prior + self.offsets)

    @cached_property
    def offsets(self) -> Floats:
        """For each class. They rule out a background that is switched off."""
        return -RULED_OUT * (np.arange(len(self.pinned)) < (not self.background))


def fit_patch_head(marks: Marks, fair: Bools, anchors: Anchors, carry: Carry | None) -> PatchHead:
    """`fair` has the marked patches by which the readout's precision is judged."""
    marked, masses = marks.patches, marks.masses * marks.weights[:, None]
    weights = np.zeros((marked.tokens.shape[1], masses.shape[1]), np.float32)
    bias, sizes = np.zeros_like(anchors.offsets), masses.sum(axis=0)
    amount = float(sizes.sum())
    reliance, scarcity = _reliance(anchors.pinned, amount), float(np.interp(amount, FEW_MARKS, SCARCITY))
    head = PatchHead(anchors.centre, weights, bias, np.array(reliance, np.float32), np.zeros_like(anchors.pinned))
    if not amount:
        return head
    balance = np.maximum(sizes, 1) ** -np.interp(reliance, [LEAST_RELIANCE, 1], BALANCE)
    balance *= amount / (balance @ sizes)
    held = _held(anchors, reliance * LEAST_TRUST + _trust(marked[fair], marks.masses[fair], anchors))
    if carry:
        held = _with_carried(held, carry(marks.by_community()), anchors.patches, balance)

    features, allowed = centred(marked.tokens, anchors.centre), anchors.patches.allowed
    wanted, held_weight = masses * balance, float(held.sum()) / len(held)
    marked_weight = amount / (amount + HALF_WEIGHT)
    draws = batches(wanted.sum(axis=1), BATCH, STEPS, seed=0), batches(held.sum(axis=1), BATCH, STEPS, seed=1)
    wanted, held = (_shares(each).astype(np.float32) for each in (wanted, held))
    # The tags are a loss too: minus the logarithm of the chance of any allowed class. Only its gradient beyond the
    # readout's own counts, or the head would drift even with nothing to learn.
    usual = anchors.beliefs - _shares(anchors.beliefs * allowed)

    adam, decay = Adam([weights, bias], LEARNING_RATE, STEPS), reliance * scarcity * WEIGHT_DECAY
    for rows, others in zip(*draws, strict=True):
        inputs = np.concatenate([features[rows], anchors.features[others]])
        prior = np.concatenate([marked.prior[rows], anchors.patches.prior[others]])
        own, rest = np.split(softmax(inputs @ weights + (bias + anchors.offsets) + reliance * prior), 2)
        against_tags = rest - _shares(rest * allowed[others]) - usual[others]
        unsure = rest - _shares((rest * allowed[others]) ** 2)
        unmarked = held_weight * (rest - held[others]) + against_tags + SHARPENING * unsure
        errors = np.concatenate([marked_weight * (own - wanted[rows]), unmarked])
        adam.step(inputs.T @ errors / BATCH + decay * weights, errors.sum(axis=0) / BATCH + decay * bias)
    return head


def _reliance(pinned: Bools, marked: float) -> float:
    """The factor on all that ties the head to the readout: with enough marks, the share of labels that are pinned."""
    return float(np.interp(marked, ENOUGH_TO_REPLACE, [1, max(pinned[1:].mean(), LEAST_RELIANCE)]))


def _trust(marked: Patches, masses: Floats, anchors: Anchors) -> Floats:
    """For each class, the weight of the readout's answers: high if tags pin it down and few marks contradict it."""
    claimed = _shares(softmax(marked.prior) * marked.allowed) * masses.sum(axis=1, keepdims=True)
    precision = (np.minimum(claimed, masses).sum(axis=0) + BENEFIT_OF_DOUBT) / (claimed.sum(axis=0) + BENEFIT_OF_DOUBT)
    return anchors.pinned * precision**4 * ENOUGH_MARKS / (ENOUGH_MARKS + masses.sum(axis=0))


def _held(anchors: Anchors, trust: Floats) -> Floats:
    """(anchors, classes): the readout's answers, weighted so that a rare class is held as firmly as a common one."""
    sizes = anchors.beliefs.sum(axis=0)
    evenly = 1 / np.maximum(sizes, 1)
    evenly *= sizes.sum() / (evenly @ sizes)
    return anchors.beliefs * (anchors.beliefs @ (trust * evenly).astype(np.float32))[:, None]


def _with_carried(held: Floats, scores: Floats, patches: Patches, balance: Floats) -> Floats:
    """As far as the marks reach a patch's community, their labels take the place of the readout's."""
    carried = scores.astype(np.float32)[patches.community] * patches.allowed
    reach = carried.sum(axis=1, keepdims=True)
    return held * (1 - reach).clip(0) + CARRIED_WEIGHT * reach * _shares(carried**2) * balance


def _shares(masses: Floats) -> Floats:
    return masses / (masses.sum(axis=1, keepdims=True) + np.float32(TINY**2))
