"""What a workspace remembers between commands: the user's choices, and how far the work has got."""

import uuid
from dataclasses import dataclass, field

EMBEDDED = "embedded"


@dataclass(frozen=True)
class Settings:
    """The user's choices."""

    store: str = EMBEDDED
    preset: str = "balanced"
    parts: dict[str, str] = field(default_factory=dict)
    """Departures from the preset."""
    weights: str | None = None
    method: str = "communities"
    background: bool = True
    surfaces: str | None = None
    """A folder of the user's own geometric-context maps, for the graphlet cut."""
    ignored_tags: list[str] = field(default_factory=list)
    merged_tags: dict[str, str] = field(default_factory=dict)


@dataclass
class State:
    """patchkin's own bookkeeping. The stages read it freely, and change it only through these methods."""

    workspace: str = field(default_factory=lambda: uuid.uuid4().hex)
    generation: int = 0
    stamp: str = ""
    """Tells this generation from one of the same number in an abandoned write or a copied workspace."""
    published: int = 0
    published_stamp: str = ""
    """The last generation that the store was given. It is kept, so that the next can be given as a difference."""
    counts: dict[str, int] = field(default_factory=dict)
    """Of each kind of node."""
    encoding: str = ""
    """The name of the feature cache in use."""
    codebook_photos: int = 0
    tags_from_files: bool = False
    """Once true, no further subfolders become labels."""
    batch: int = 0
    next_community: int = 0
    photos_at_cut: int = 0
    """Zero asks for a fresh cut."""
    drift: int = 0
    """How many photos have come, gone or been retagged since the communities were last cut."""
    photos_at_fit: int = 0
    drift_since_fit: int = 0
    """The same two for the readout."""
    tags_at_fit: dict[str, int] = field(default_factory=dict)
    """How many photos had each label then, by its value."""
    outdated: str = ""
    """Why the readout must be fitted again, whatever the drift."""
    trained: bool = False
    up_to_date: bool = False
    """Whether the model has seen every photo, tag and setting."""
    applied_fixes: list[int] = field(default_factory=list)
    learned_marks: dict[str, str] = field(default_factory=dict)
    """A digest of each marked photo's marks, by its id."""
    earlier_models: dict[str, list[int]] = field(default_factory=dict)
    """By a model's digest, the photos that keep its masks, as the fixes since then have not reached them."""

    def has_learned(self, fixes: list[int]) -> bool:
        """Whether the model is up to date, with just these fixes."""
        return self.up_to_date and self.applied_fixes == fixes

    def note_training(self, fixes: list[int], marks: dict[str, str], earlier_models: dict[str, list[int]]) -> None:
        self.trained, self.up_to_date, self.applied_fixes = True, True, fixes
        self.learned_marks, self.earlier_models = marks, earlier_models

    def note_drift(self, photos: int) -> None:
        """So many have come, gone or been retagged."""
        self.up_to_date, self.drift, self.drift_since_fit = False, self.drift + photos, self.drift_since_fit + photos

    def outdate(self, reason: str, *, cut: bool = False, model: bool = False) -> None:
        """Ask for a new readout. The cut may no longer hold either, or the model be gone."""
        self.up_to_date, self.outdated = False, reason
        self.photos_at_cut = 0 if cut else self.photos_at_cut
        self.trained &= not model

    def note_fit(self, photos: int, tags: dict[str, int]) -> None:
        self.outdated, self.drift_since_fit, self.photos_at_fit, self.tags_at_fit = "", 0, photos, tags

    def note_published(self) -> None:
        self.published, self.published_stamp = self.generation, self.stamp

    def note_cut(self, photos: int) -> None:
        self.drift, self.photos_at_cut = 0, photos

    def note_encoding(self, name: str, codebook_photos: int = 0) -> None:
        self.encoding, self.codebook_photos = name, codebook_photos

    def note_tag_file(self) -> None:
        self.tags_from_files = True

    def new_batch(self) -> int:
        self.batch += 1
        return self.batch

    def new_communities(self, count: int) -> range:
        """Ids that have never been used."""
        self.next_community += count
        return range(self.next_community - count, self.next_community)

    def new_generation(self) -> None:
        self.generation, self.stamp = self.generation + 1, uuid.uuid4().hex
