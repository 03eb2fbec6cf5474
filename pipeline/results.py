"""What commands hand back. This module is light, so that `status` starts quickly."""

from dataclasses import dataclass, field
from pathlib import Path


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
    """One of click, box, region, community, teach and edit."""
    target: int | None
    """The id that its region, community or photo had, if it has just one."""
    label: str | None
    """None for teach and edit, which may have many."""
    regions: int
    """How many a fix of a region or community covers."""
    photos: int
    source: str | None
    """The photo that was named, or the file or folder that was taught."""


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


@dataclass(frozen=True)
class LabelHealth:
    name: str
    marked_photos: int
    iou: float | None
    """In percent, estimated by leaving marked photos out. None is unchecked."""
    checked_on: str | None
    """Either "masks", or "spots" where there are not two whole masks, which makes the estimate rough."""
    doubt: str | None
    """Why tags alone cannot pin the label down, if that shows."""


@dataclass(frozen=True)
class Health:
    labels: list[LabelHealth]
    photo_to_mark: str | None
    """The path of the one most worth marking."""

    @property
    def in_doubt(self) -> list[LabelHealth]:
        """The labels that tags cannot pin down, and that no masks have checked."""
        return [label for label in self.labels if label.doubt and label.checked_on != "masks"]
