"""Named trade-offs between speed and accuracy."""

from dataclasses import dataclass

from graphstore.errors import InputError
from pipeline.backbone.weights import DINOV2_SMALL, Checkpoint

ENCODING_VERSION = 1
"""Raise it whenever the same preset would give other cached arrays."""


@dataclass(frozen=True)
class Preset:
    checkpoint: Checkpoint
    tokens: int
    regions: int

    @property
    def cache_key(self) -> str:
        return f"{self.checkpoint.sha256[:8]}-t{self.tokens}-r{self.regions}-v{ENCODING_VERSION}"


PRESETS = {
    "fast": Preset(DINOV2_SMALL, tokens=150, regions=80),
    "balanced": Preset(DINOV2_SMALL, tokens=350, regions=80),
    "accurate": Preset(DINOV2_SMALL, tokens=1000, regions=120),
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}; choose from {', '.join(PRESETS)}.")
    return PRESETS[name]
