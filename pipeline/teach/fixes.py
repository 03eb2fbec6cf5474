"""Making and taking back fixes.

A fix is stored before training and deleted after it, so repeating a command that failed does its one job.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np

from patchkin.errors import BusyError, InputError
from patchkin.graphstore.schema import MEMBER_OF, REGION, REGIONS_PER_PHOTO
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.generations import Generation
from patchkin.graphstore.workspace.ledger import FixRecord, Point
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND, Vocabulary
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.learn.stage import preview, train
from patchkin.pipeline.maths.arrays import Pixels
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.results import Changes, Fix


def fix(
    storage: Storage,
    reporter: Reporter,
    label: str,
    region: int | None,
    community: int | None,
    *,
    dry_run: bool,
    apply: bool,
) -> Changes:
    targets = [(kind, target) for kind, target in [("region", region), ("community", community)] if target is not None]
    if len(targets) != 1:
        raise InputError("A fix is for either one region or one community.")
    record = _proposed(storage, *targets[0], label)
    if dry_run:
        return replace(preview(storage, reporter, [*storage.ledger.fixes(), record]), fix=Fix.of(record))
    record = storage.ledger.add(record)
    try:
        return replace(train(storage, reporter, {}) if apply else Changes([], 0), fix=Fix.of(record))
    except BusyError:
        raise BusyError(
            f"Another patchkin is writing to {storage.root}. The change is recorded, and the next train applies it."
        ) from None


def undo(storage: Storage, reporter: Reporter, *, dry_run: bool, apply: bool) -> Changes:
    storage.current()
    if not (records := storage.ledger.fixes()):
        raise InputError("There is no fix to take back.")
    last = records[-1]
    if dry_run:
        return replace(preview(storage, reporter, records[:-1]), fix=Fix.of(last))
    changes = train(storage, reporter, {}, without_fix=last.id) if apply else Changes([], 0)
    storage.ledger.discard(last.id)
    return replace(changes, fix=Fix.of(last))


def _proposed(storage: Storage, kind: str, target: int, label: str) -> FixRecord:
    """A fix for a region or community of the current generation, checked but not yet recorded."""
    with storage.reading() as reader:
        reader.require_model()
        name, region_ids = _label_name(reader, label), _regions(reader.generation, kind, target, reader.settings.method)
        digests = {photo.id: photo.digest for photo in reader.photos()}
    points = points_inside(region_ids, lambda photo: Encoded.read(reader.cache, digests[photo], "regions").regions())
    return FixRecord(0, "", kind, int(target), name, points)


def _label_name(catalogue: Catalogue, label: str) -> str:
    if folded(label) == BACKGROUND:
        if not catalogue.settings.background:
            raise InputError("This workspace is trained with --no-background, so every region needs a label.")
        return BACKGROUND
    vocabulary = Vocabulary.of(catalogue)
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


def points_inside(region_ids: Iterable[int], region_map: Callable[[int], Pixels]) -> list[Point]:
    """For each region, the point farthest from its border. Its centre might lie outside it."""
    points = []
    for photo, ids in groupby(sorted(region_ids), lambda region: region // REGIONS_PER_PHOTO):
        regions = region_map(photo)
        for region in ids:
            inside = np.pad(regions == region % REGIONS_PER_PHOTO, 1).view(np.uint8)
            depth = cv2.distanceTransform(inside, cv2.DIST_L1, 3)[1:-1, 1:-1]
            y, x = (np.add(np.unravel_index(depth.argmax(), depth.shape), 0.5) / depth.shape).round(5).tolist()
            points.append(Point(photo, x, y))
    return points
