"""A trained workspace as it stands at one moment, for the stages that make masks."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from patchkin.errors import WorkspaceError
from patchkin.graphstore.workspace.catalogue import Catalogue, PhotoRecord, Settings
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.encode.encoder import Encoded, Encoder, choose_weights
from patchkin.pipeline.ingest.sources import output_paths
from patchkin.pipeline.inputs.folders import digest_of
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, class_names
from patchkin.pipeline.learn.model import MODEL_FILE, Model
from patchkin.pipeline.masks.outputs import Owner, output_stems, owner_of
from patchkin.pipeline.reporting import Reporter


@dataclass(frozen=True)
class Member:
    """One of the workspace's files."""

    path: str
    """Under its source's name when there are several sources."""
    stem: str
    location: Path
    photo: PhotoRecord
    labels: set[int] | None


@dataclass(frozen=True)
class Trained:
    settings: Settings
    owner: Owner
    model: Model
    model_digest: str
    vocabulary: Vocabulary
    encoder: Encoder
    cache: FeatureCache
    members: list[Member]

    @classmethod
    def load(cls, storage: Storage, reporter: Reporter, weights: Path | None = None, *, members: bool = False) -> Self:
        with storage.reading() as catalogue:
            settings = catalogue.settings
            if not settings.trained:
                raise WorkspaceError(f"The workspace {storage.root} is not trained yet; run `patchkin train` first.")
            if not storage.is_up_to_date(settings):
                reporter.warn("Photos, tags or fixes have changed since training; `patchkin train` updates it.")
            path = storage.folder(settings) / MODEL_FILE
            choose_weights(settings, weights)
            vocabulary, cache = Vocabulary(catalogue.labels(), settings), storage.features(settings.encoding)
            return cls(
                settings,
                owner_of(settings.workspace, storage.root),
                model := Model.load(path),
                digest_of(path.read_bytes()),
                vocabulary,
                replace(Encoder.of(settings, cache), with_regions=model.readout.needs_regions),
                cache,
                members_of(catalogue, vocabulary) if members else [],
            )

    @cached_property
    def class_names(self) -> list[str]:
        return class_names(self.vocabulary.names)

    def with_segments(self, count: int | None) -> Self:
        if count is None:
            return self
        return replace(self, model=self.model.with_segments(count), model_digest=f"{self.model_digest}-{count}")

    def cached(self, digest: str) -> Encoded:
        return Encoded(self.cache.read(digest), digest)


def members_of(catalogue: Catalogue, vocabulary: Vocabulary) -> list[Member]:
    sources, files = catalogue.sources(), catalogue.files()
    photos, labels = {photo.digest: photo for photo in catalogue.photos()}, vocabulary.photo_labels(files)
    paths = output_paths(files)
    return [
        Member(path, stem, sources[file.source] / file.path, photos[file.digest], labels.get(file.digest))
        for file, path, stem in zip(files, paths, output_stems(paths), strict=True)
    ]
