"""Adam (Kingma and Ba, 2015), with a step size that falls to zero."""

from collections.abc import Sequence

import numpy as np

from patchkin.pipeline.maths.arrays import Floats, Ints


class Adam:
    """Changes its parameters in place."""

    def __init__(self, parameters: Sequence[Floats], rate: float, steps: int) -> None:
        self._moments = [(values, np.zeros_like(values), np.zeros_like(values)) for values in parameters]
        self._rate, self._steps, self._step = rate, steps, 0

    def step(self, *gradients: Floats) -> None:
        self._step = step = self._step + 1
        pace = (1 - step / self._steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for (values, mean, variance), gradient in zip(self._moments, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            variance += 0.01 * (gradient**2 - variance)
            values -= pace * self._rate * mean / (np.sqrt(variance) + 1e-8)


def batches(weights: Floats, size: int, steps: int, seed: int) -> Ints:
    """(steps, size): rows drawn in proportion to their weights, always the same ones."""
    chances = weights / weights.sum(dtype=np.float64)
    return np.random.default_rng(seed).choice(len(weights), (steps, size), p=chances)
