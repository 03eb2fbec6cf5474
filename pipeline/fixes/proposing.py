"""Checking a user's fix against the workspace, and finding the regions that it covers."""

from graphstore.catalogue import Catalogue
from graphstore.errors import InputError, WorkspaceError
from graphstore.generations import Generation
from graphstore.ledger import FixRecord
from graphstore.schema import MEMBER_OF, REGION
from graphstore.storage import Storage
from pipeline.encoding import Encoded
from pipeline.fixes.placing import points_inside
from pipeline.reporting import some_of
from pipeline.tags.vocabulary import BACKGROUND, Vocabulary
from pipeline.text import folded


def proposed(storage: Storage, kind: str, target: int, label: str) -> FixRecord:
    """A fix for a region or community of the current generation, checked but not yet recorded."""
    with storage.reading() as catalogue:
        settings = catalogue.settings
        if not settings.trained:
            raise WorkspaceError(f"The workspace {storage.root} is not trained yet; run `patchkin train` first.")
        name = _label_name(catalogue, label)
        region_ids = _regions(Generation(storage.folder(settings)), kind, target, settings.method)
        digests, cache = {photo.id: photo.digest for photo in catalogue.photos()}, storage.features(settings.encoding)
    points = points_inside(region_ids, lambda photo: Encoded(cache.read(digests[photo], "regions")).regions())
    return FixRecord(0, "", kind, int(target), name, points)


def _label_name(catalogue: Catalogue, label: str) -> str:
    if folded(label) == BACKGROUND:
        if not catalogue.settings.background:
            raise InputError("This workspace is trained with --no-background, so every region needs a label.")
        return BACKGROUND
    vocabulary = Vocabulary(catalogue.labels(), catalogue.settings)
    in_use = set().union(*vocabulary.photo_labels(catalogue.files()).values())
    if not (values := vocabulary.values([label]) & in_use):
        names = some_of(sorted(vocabulary.names[value] for value in in_use), 30)
        raise InputError(f"There is no label {label!r}; choose from {names}. A new label needs tagged photos first.")
    return vocabulary.names[values.pop()]


def _regions(generation: Generation, kind: str, target: int, method: str) -> list[int]:
    if kind == "region":
        if target not in generation[REGION].id.to_numpy():
            raise InputError(f"There is no Region with the id {target}.")
        return [target]
    if method != "communities":
        raise InputError("The graphlet cut has no communities; fix a --region instead.")
    members = generation[MEMBER_OF]
    if not (found := members.source[members.target == target].tolist()):
        raise InputError(f"There is no Community with the id {target}. A full cut gives them all new ids.")
    return found
