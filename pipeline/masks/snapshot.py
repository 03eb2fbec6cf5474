"""A workspace as it stands at one moment: all that its masks and pictures are made from."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from patchkin.files import digest_of
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.settings import Settings, State
from patchkin.graphstore.workspace.storage import Reader, Storage
from patchkin.pipeline.encode.encoder import Encoded, Encoder
from patchkin.pipeline.ingest.sources import Member, members_of
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.learn.marks import Marked, marks_by_photo
from patchkin.pipeline.learn.model import UNTRAINED, Model
from patchkin.pipeline.masks.outputs import Owner, owner_of
from patchkin.pipeline.maths.arrays import Ints, Pixels
from patchkin.pipeline.options import Options, chosen
from patchkin.pipeline.reporting import Reporter


@dataclass(frozen=True)
class Snapshot:
    settings: Settings
    state: State
    owner: Owner
    vocabulary: Vocabulary
    cache: FeatureCache
    members: list[Member]
    model: Model
    model_digest: str
    earlier: dict[str, tuple[Model, str]]
    """By a photo's digest: the earlier model that it has its mask from, if any, and that one's digest."""
    marks: dict[str, list[Marked]]
    """By digest. They are in the masks at once, whether or not the model has learned from them."""

    @classmethod
    def load(cls, reader: Reader, *, members: bool = True) -> Self:
        """Before the first training, its model calls everything background."""
        state, path = reader.state, reader.model_file
        model, digest = (Model.load(path), digest_of(path.read_bytes())) if state.trained else (UNTRAINED, "")
        owner, listed = owner_of(state.workspace, reader.root), members_of(reader) if members else []
        vocabulary, fixes = Vocabulary.of(reader), Storage(reader.root).ledger.in_force()
        marks = marks_by_photo(fixes.marks, vocabulary, background=reader.settings.background)
        return cls(
            reader.settings, state, owner, vocabulary, reader.cache, listed, model, digest, _earlier(reader), marks
        )

    @cached_property
    def class_names(self) -> list[str]:
        return self.vocabulary.classes

    @cached_property
    def encoder(self) -> Encoder:
        return replace(Encoder.of(self.settings, self.cache), with_regions=self.model.readout.needs_regions)

    def model_of(self, photo: str) -> tuple[Model, str]:
        """The model for the photo with this digest, and its own digest."""
        return self.earlier.get(photo, (self.model, self.model_digest))

    def cached(self, digest: str) -> Encoded:
        return Encoded.read(self.cache, digest)

    def segment(
        self, photo: Encoded, tags: Collection[int] | None, size: tuple[int, int] | None = None
    ) -> tuple[Ints, Pixels]:
        """A photo's mask with any marks in it, and its confidence."""
        return self.model_of(photo.digest)[0].segment(photo, tags, self.marks.get(photo.digest, ()), size)


def _earlier(reader: Reader) -> dict[str, tuple[Model, str]]:
    if not (reader.state.trained and reader.state.earlier_models):
        return {}
    digests, found = {photo.id: photo.digest for photo in reader.photos()}, dict[str, tuple[Model, str]]()
    for name, photos in reader.state.earlier_models.items():
        model = Model.load(reader.earlier_model_file(name)), name
        found |= {digests[photo]: model for photo in photos if photo in digests}
    return found


def trained_snapshot(storage: Storage, reporter: Reporter, options: Options, *, members: bool = False) -> Snapshot:
    """With the options `weights` and `segments`, which are not remembered."""
    with storage.reading() as reader:
        reader.require_model()
        if not reader.state.has_learned(storage.ledger.ids()):
            reporter.warn("Photos, tags or fixes have changed since training; `patchkin train` updates it.")
        reader.settings = chosen(reader.settings, options)
        snapshot = Snapshot.load(reader, members=members)
    if (count := options.get("segments")) is None:
        return snapshot
    return replace(snapshot, model=snapshot.model.with_segments(count), model_digest=f"{snapshot.model_digest}-{count}")
