"""The parts of the method that can be chosen, and the presets that name a choice of all of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from patchkin.errors import InputError
from patchkin.graphstore.workspace.settings import Settings

ENCODING_VERSION = 2
"""Raise it whenever the same recipe would give other cached arrays."""

JSEG_LEVELS = {"jseg-coarse": 20, "jseg-mid": 50, "jseg-fine": 70}
"""The regions a photo at each of the paper's levels."""


@dataclass(frozen=True)
class Recipe:
    regions: str = "watershed"
    seeds: int = 80
    features: str = "dinov2"
    patches: int = 350
    mirrored_patches: int = 0
    """For a second look at the photo, mirrored."""
    gpu: bool = False
    neighbours: int = 10
    alpha: float = 0
    """Regions are linked only if they are more similar than this."""
    cut_steps: int = 6
    """Of subspace iteration. With good features, more merge rare classes into common ones."""
    communities: int | None = None
    """None follows the collection's size."""
    initial_labels: str = "evidence"
    beta: float | None = None
    """Eq. 3's threshold. None searches for it."""
    smoothing: float = 3
    fidelity: float = 30
    """λ and μ."""
    readout: str = "pixels"
    graphlet_size: int = 3
    segments: int = 30
    """Zhang et al.'s T and L."""
    without: str = "nothing"
    """The component of the graphlet cut that is left out, as in their Table 4."""

    @property
    def encoding(self) -> str:
        """Names the parts that decide what is cached for a photo."""
        regions = self.regions if self.regions in JSEG_LEVELS else f"{self.regions}{self.seeds}"
        views = f"{self.patches}+{self.mirrored_patches}" if self.mirrored_patches else self.patches
        return f"{self.features}-{views}-{regions}-v{ENCODING_VERSION}"

    @property
    def cutting(self) -> tuple[object, ...]:
        """The parts that decide the region graph and its communities."""
        return self.neighbours, self.alpha, self.cut_steps, self.communities

    @property
    def hand_made(self) -> bool:
        return self.features != "dinov2"

    @property
    def histograms(self) -> bool:
        """Whether descriptors are square roots of histograms, to be compared by the Hellinger distance."""
        return self.features == "sift"


PRESETS = {
    "fast": Recipe(patches=150),
    "balanced": Recipe(),
    "accurate": Recipe(patches=850, mirrored_patches=350, seeds=120, gpu=True),
    "classic": Recipe(features="classic", patches=300, readout="kernel"),
    "paper": Recipe(
        regions="jseg-fine", features="sift", neighbours=5, alpha=0.4, cut_steps=20,
        initial_labels="counts", smoothing=0.1, fidelity=1, readout="regions",
    ),
}  # fmt: skip


def _one_of(*choices: str) -> tuple[str, Callable[[str], Any]]:
    return " or ".join(choices), lambda text: choices[choices.index(text)]


def _number(kind: type, low: float, high: float, *, automatic: bool = False) -> tuple[str, Callable[[str], Any]]:
    def parse(text: str) -> Any:
        if automatic and text == "auto":
            return None
        if not (math.isfinite(value := kind(text)) and low <= value <= high):
            raise ValueError(text)
        return value

    return f"a number from {low:g} to {high:g}{', or auto' * automatic}", parse


PARTS = {
    "regions": ("regions", *_one_of("watershed", *JSEG_LEVELS)),
    "features": ("features", *_one_of("dinov2", "classic", "sift")),
    "neighbours": ("neighbours", *_number(int, 1, 50)),
    "cut-steps": ("cut_steps", *_number(int, 1, 200)),
    "alpha": ("alpha", *_number(float, 0, 1)),
    "communities": ("communities", *_number(int, 2, 5_000, automatic=True)),
    "initial-labels": ("initial_labels", *_one_of("evidence", "counts")),
    "beta": ("beta", *_number(float, 0, 1, automatic=True)),
    "lambda": ("smoothing", *_number(float, 0, 1_000)),
    "mu": ("fidelity", *_number(float, 0.001, 1_000)),
    "readout": ("readout", *_one_of("pixels", "kernel", "regions")),
    "graphlet-size": ("graphlet_size", *_number(int, 1, 10)),
    "segments": ("segments", *_number(int, 1, 255)),
    "without": ("without", *_one_of("nothing", "structure", "context", "tags", "embedding")),
}
"""For each part: its field, what it takes, and how to read that."""


def recipe_of(settings: Settings) -> Recipe:
    if settings.preset not in PRESETS:
        raise InputError(f"There is no preset {settings.preset!r}; choose from {', '.join(PRESETS)}.")
    chosen = {name: read_part(name, text) for name, text in settings.parts.items()}
    return replace(PRESETS[settings.preset], **{PARTS[name][0]: value for name, value in chosen.items()})


def read_part(name: str, text: str) -> Any:
    if name not in PARTS:
        raise InputError(f"There is no part {name!r}; choose from {', '.join(PARTS)}.")
    _, takes, parse = PARTS[name]
    try:
        return parse(text)
    except ValueError:
        raise InputError(f"The part {name!r} takes {takes}, not {text!r}.") from None
