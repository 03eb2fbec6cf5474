"""A workspace as it stands at one moment: all that its masks and pictures are made from."""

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
from patchkin.pipeline.learn.model import UNTRAINED, Model
from patchkin.pipeline.masks.outputs import Owner, owner_of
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

    @classmethod
    def load(cls, reader: Reader, *, members: bool = True) -> Self:
        """Before the first training, its model calls everything background."""
        state, path = reader.state, reader.model_file
        model, digest = (Model.load(path), digest_of(path.read_bytes())) if state.trained else (UNTRAINED, "")
        owner, listed = owner_of(state.workspace, reader.root), members_of(reader) if members else []
        return cls(reader.settings, state, owner, Vocabulary.of(reader), reader.cache, listed, model, digest)

    @cached_property
    def class_names(self) -> list[str]:
        return self.vocabulary.classes

    @cached_property
    def encoder(self) -> Encoder:
        return replace(Encoder.of(self.settings, self.cache), with_regions=self.model.readout.needs_regions)

    def cached(self, digest: str) -> Encoded:
        return Encoded.read(self.cache, digest)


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
