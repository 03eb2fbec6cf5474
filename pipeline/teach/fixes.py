"""Making and taking back fixes.

A fix is stored before training and deleted after it, so repeating a command that failed does its one job.
"""

from dataclasses import replace

from patchkin.errors import InputError, WorkspaceError
from patchkin.graphstore.schema import MEMBER_OF, REGION
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.generations import Generation
from patchkin.graphstore.workspace.ledger import FixRecord
from patchkin.graphstore.workspace.storage import BusyError, Storage
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND, Vocabulary
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.learn.fixes import points_inside
from patchkin.pipeline.learn.stage import TrainOptions, preview, train
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.results import Changes, Fix


def fix(
    storage: Storage,
    label: str,
    region: int | None,
    community: int | None,
    reporter: Reporter,
    *,
    dry_run: bool,
    apply: bool,
) -> Changes:
    targets = [(kind, target) for kind, target in [("region", region), ("community", community)] if target is not None]
    if len(targets) != 1:
        raise InputError("A fix is for either one region or one community.")
    record = proposed(storage, *targets[0], label)
    if dry_run:
        return replace(preview(storage, [*storage.ledger.fixes(), record], reporter), fix=Fix.of(record))
    record = storage.ledger.add(record)
    try:
        return replace(train(storage, TrainOptions(), reporter) if apply else Changes([], 0), fix=Fix.of(record))
    except BusyError:
        raise BusyError(
            f"Another patchkin is writing to {storage.root}. The change is recorded, and the next train applies it."
        ) from None


def undo(storage: Storage, reporter: Reporter, *, dry_run: bool, apply: bool) -> Changes:
    storage.settings()
    if not (records := storage.ledger.fixes()):
        raise InputError("There is no fix to take back.")
    last = records[-1]
    if dry_run:
        return replace(preview(storage, records[:-1], reporter), fix=Fix.of(last))
    changes = train(storage, TrainOptions(without_fix=last.id), reporter) if apply else Changes([], 0)
    storage.ledger.discard(last.id)
    return replace(changes, fix=Fix.of(last))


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
