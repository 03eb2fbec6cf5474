"""Making and taking back fixes.

A fix is stored before training and deleted after it, so repeating a command that failed does its one job.
"""

from dataclasses import replace

from graphstore.errors import InputError
from graphstore.storage import BusyError, Storage
from pipeline.fixes.proposing import proposed
from pipeline.reporting import Reporter
from pipeline.results import Changes, Fix
from pipeline.train import TrainOptions, preview, train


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
