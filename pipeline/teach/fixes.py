"""Making and taking back fixes.

A fix is stored before training and deleted after it, so repeating a command that failed does its one job.
"""

from dataclasses import replace

from patchkin.errors import BusyError, InputError, NothingToLearnError
from patchkin.graphstore.workspace.ledger import FixRecord, Mark
from patchkin.graphstore.workspace.storage import Storage
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.learn.stage import preview, train
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.results import Changes, Fix


def make(
    storage: Storage, reporter: Reporter, record: FixRecord, marks: list[Mark], *, dry_run: bool, apply: bool
) -> Changes:
    """The one way in for marks, wherever they come from."""
    with storage.reading() as reader:
        vocabulary = Vocabulary.of(reader)
    if new := vocabulary.extend(mark.label for mark in marks if not vocabulary.values([mark.label])):
        reporter.warn(f"New label{'s' * (len(new) > 1)}: {some_of([repr(name) for name in new.values()], 30)}.")
    record = record._replace(photos=len({mark.photo for mark in marks}))
    if dry_run:
        return replace(preview(storage, reporter, storage.ledger.in_force().adding(record, marks)), fix=Fix(*record))
    record = storage.ledger.add(record, marks)
    try:
        return replace(train(storage, reporter, {}) if apply else Changes([], 0), fix=Fix(*record))
    except BusyError:
        raise BusyError(
            f"Another patchkin is writing to {storage.root}. The change is recorded, and the next train applies it."
        ) from None
    except NothingToLearnError:
        reporter.warn("So far only background is marked. Training can begin once a label is.")
        return Changes([], 0, Fix(*record))


def take_back(storage: Storage, reporter: Reporter, number: int | None, *, dry_run: bool, apply: bool) -> Changes:
    """The fix with this id, or else the last."""
    storage.current()
    fixes = storage.ledger.in_force()
    if not (found := [fix for fix in fixes.records if number in (None, fix.id)]):
        raise InputError(
            "There is no fix to take back." if number is None else f"There is no fix {number}; `fix --list` shows them."
        )
    record, changes = found[-1], Changes([], 0)
    try:
        if dry_run:
            changes = preview(storage, reporter, fixes.without(record.id))
        elif apply:
            changes = train(storage, reporter, {}, without_fix=record.id)
    except NothingToLearnError:
        reporter.warn("Without it there is nothing to learn from, so the workspace has no model.")
        with writing(storage, commit=not dry_run) as writer:
            writer.state.outdate("there was nothing to learn from", model=True)
    if not dry_run:
        storage.ledger.discard(record.id)
    return replace(changes, fix=Fix(*record))
