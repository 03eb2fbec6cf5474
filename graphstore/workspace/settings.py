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
    trained: bool = False
    up_to_date: bool = False
    """Whether the model has seen every photo, tag and setting."""
    applied_fixes: list[int] = field(default_factory=list)

    def has_learned(self, fixes: list[int]) -> bool:
        """Whether the model is up to date, with just these fixes."""
        return self.up_to_date and self.applied_fixes == fixes

    def note_training(self, fixes: list[int]) -> None:
        self.trained, self.up_to_date, self.applied_fixes = True, True, fixes

    def outdate(self, *, photos: int = 0, cut: bool = False, model: bool = False) -> None:
        """Ask for training: because so many photos changed, or the cut no longer holds, or the model is gone."""
        self.up_to_date, self.drift = False, self.drift + photos
        self.photos_at_cut = 0 if cut else self.photos_at_cut
        self.trained &= not model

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
