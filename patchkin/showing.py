"""Each command's result, in words."""

from dataclasses import asdict

from patchkin.terminal import printable, show_json, show_table
from pipeline.reporting import counted
from pipeline.results import Changes, Evaluation, Status, Written


def show_written(written: Written) -> None:
    skipped = f"; skipped {counted(len(written.skipped), 'file')}" if written.skipped else ""
    print(printable(f"Wrote {counted(len(written.masks), 'mask')} to {written.folder / 'masks'}{skipped}."))


def show_status(status: Status) -> None:
    parts = [f"{name}={value}" for name, value in status.parts.items()]
    for name, value in (vars(status) | {"parts": parts or "as in the preset"}).items():
        text = (
            ", ".join(value) if isinstance(value, list) else ("no", "yes")[value] if isinstance(value, bool) else value
        )
        print(printable(f"{name.replace('_', ' '):12} {text}"))


def show_evaluation(scores: Evaluation) -> None:
    rows = [
        [name, *("n/a" if part is None else round(part, 1) for part in parts)]
        for name, *parts in (vars(row).values() for row in scores.classes)
    ]
    show_table(["class", "accuracy", "IoU", "true area", "predicted area"], rows)
    print(
        f"\nPer-class accuracy {scores.per_class:.1f}, mIoU {scores.miou:.1f}, pixel accuracy {scores.pixel:.1f}",
        end="",
    )
    print(f" (percent, {counted(scores.photos, 'photo')})")


def show_changes(changes: Changes, *, undone: bool, dry_run: bool, as_json: bool) -> None:
    if as_json:
        show_json(asdict(changes))
    elif fix := changes.fix:
        what = f"{'Without the fix that made' if undone else 'With'} {fix.kind} {fix.target} {'' if undone else 'as '}"
        extent = f"{counted(len(changes.photos), 'photo')} ({counted(changes.regions, 'region')})"
        outcome = "would change." if dry_run else "changed. `patchkin run` or `export` writes the new masks."
        print(printable(f"{what}{fix.label}, {extent} {outcome}"))
