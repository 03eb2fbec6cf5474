"""Fitting the presence head: a logistic regression for each tag, on photos as the patch head sees them."""

import numpy as np

from patchkin.pipeline.inputs.tags.advice import FEWEST_PHOTOS
from patchkin.pipeline.learn.taught import PresenceHead
from patchkin.pipeline.maths.adam import Adam
from patchkin.pipeline.maths.arrays import TINY, Bools, Floats

STEPS, LEARNING_RATE = 300, 0.3
WEIGHT_DECAY = 0.01
"""Against the sum of the photos' losses."""


def fit_presence_head(features: Floats, tags: Bools) -> PresenceHead | None:
    """`features` is (photos, width + labels), and `tags` is (photos, labels). None if no tag can be learned."""
    learned = np.minimum(tags.sum(axis=0), (~tags).sum(axis=0)) >= FEWEST_PHOTOS  # others are never held back
    if not learned.any() or len(learned) < 2:
        return None
    weights, bias = np.zeros((features.shape[1], len(learned)), np.float32), np.zeros(len(learned), np.float32)
    adam = Adam([weights, bias], LEARNING_RATE, STEPS)
    for _ in range(STEPS):
        errors = ((1 + np.tanh((features @ weights + bias) / 2)) / 2 - tags) * learned
        adam.step(features.T @ errors + WEIGHT_DECAY * weights, errors.sum(axis=0))
    # A rare tag seldom gets a high chance, even where it is right.
    return PresenceHead(weights, bias, np.where(learned, np.sqrt(tags.mean(axis=0)), TINY).astype(np.float32))
