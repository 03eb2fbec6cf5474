"""What commands hand back. This module is light, so that `status` starts quickly."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from patchkin.graphstore.workspace.ledger import FixRecord


@dataclass
class Ingested:
    """What an ingest found. The lists hold paths."""

    batch: int | None = None
    """The new photos' batch, or None if there were none."""
    new: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    duplicates: list[str] = field(default_factory=list)
    retagged: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Known files that are no longer there. They stay in the workspace."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, by path."""
    unmatched: list[str] = field(default_factory=list)
    """Names in the tag file that mean no photo."""
    tags: dict[str, list[str]] = field(default_factory=dict)
    """The labels of each tagged file that was found."""
    warnings: list[str] = field(default_factory=list)
    encoded: int = 0

    def summary(self) -> str:
        kinds = {"new": self.new, "changed": self.changed, "moved": self.moved, "duplicate": self.duplicates}
        kinds |= {"retagged": self.retagged, "unchanged": self.unchanged, "skipped": list(self.skipped)}
        return f"Photos: {', '.join(f'{len(paths):,} {kind}' for kind, paths in kinds.items() if paths)}."


@dataclass(frozen=True)
class Status:
    photos: int
    regions: int
    communities: int
    labels: int
    batches: int
    fixes: int
    trained: bool
    up_to_date: bool
    """Whether the model has seen every photo, tag and fix."""
    store: str
    preset: str
    parts: dict[str, str]
    method: str
    background: bool
    sources: list[str]
    generation: int
    format: int


@dataclass(frozen=True)
class Written:
    folder: Path
    masks: dict[str, Path]
    """Each photo's mask file, by the photo's path."""
    skipped: dict[str, str]
    """The reason, by path."""


@dataclass(frozen=True)
class Fix:
    id: int
    """0 in a dry run."""
    made: str
    """When, in ISO 8601."""
    kind: str
    """Either region or community."""
    target: int
    label: str
    regions: int

    @classmethod
    def of(cls, record: FixRecord) -> Self:
        return cls(record.id, record.made, record.kind, record.target, record.label, len(record.points))


@dataclass(frozen=True)
class Changes:
    """What making or taking back a fix did to the labels."""

    photos: list[str]
    """The paths of those in which a region has another label now."""
    regions: int
    fix: Fix | None = None


@dataclass(frozen=True)
class ClassScore:
    """Percentages. Accuracy and IoU are None for a class that the true masks do not show."""

    name: str
    accuracy: float | None
    iou: float | None
    true_area: float
    predicted_area: float


@dataclass(frozen=True)
class Evaluation:
    """Percentages, from pixel counts summed over all photos."""

    per_class: float
    miou: float
    pixel: float
    photos: int
    classes: list[ClassScore]


@dataclass(frozen=True)
class Tagged:
    """What adding and removing tags did."""

    changed: list[str]
    """The paths of the files whose photos have other labels now."""
    tags: dict[str, list[str]]
    """The labels of each tagged file that was named, and of its duplicates."""
    added: dict[str, int]
    removed: dict[str, int]
    """Both give a number of photos, by label."""
    new_labels: list[str]


@dataclass(frozen=True)
class Renamed:
    old: str
    new: str
    value: int
    """The label's mask value, which stays."""
