"""Each command's result on standard output: in words, or as a table, CSV or JSON."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from patchkin.pipeline.reporting import counted, some_of
from patchkin.pipeline.results import Changes, Evaluation, Health, Ingested, Renamed, Status, Tagged, Written
from patchkin.terminal import printable
from patchkin.values import cell_text

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def show_ingested(report: Ingested, dry_run: bool) -> None:
    outcome = f"Batch {report.batch}." if report.batch else "No new batch."
    print("Dry run, nothing written." if dry_run else outcome, report.summary())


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
        place = f"{fix.kind} {fix.target}" if fix.regions else f"a {fix.kind} on {fix.source}"
        what = f"{place} as {fix.label}" if fix.label else f"the marks on {counted(fix.photos, 'photo')}"
        extent = f"{counted(len(changes.photos), 'photo')} ({counted(changes.regions, 'region')})"
        outcome = "would change." if dry_run else "changed. `patchkin run` or `export` writes the new masks."
        print(printable(f"{'Without' if undone else 'With'} {what}, {extent} {outcome}"))
    else:
        print("There is nothing new to teach.")


def show_health(health: Health) -> None:
    """The labels that have marks, with their estimates."""
    estimates = {"masks": "{:.0f}%", "spots": "{:.0f}%, rough", None: "unchecked"}
    rows = [
        [label.name, label.marked_photos, estimates[label.checked_on].format(label.iou)]
        for label in health.labels
        if label.marked_photos
    ]
    show_table(["label", "marked photos", "IoU on other photos"], rows)
    show_advice(health)


def show_advice(health: Health) -> None:
    if not (labels := health.in_doubt):
        return
    print("Tags alone cannot pin down these labels, so do not trust their masks yet:")
    for doubt in dict.fromkeys(label.doubt for label in labels):
        print(printable(f"  {some_of([label.name for label in labels if label.doubt == doubt], 20)}: {doubt}"))
    print(
        "Draw each on a few photos and give `patchkin teach MASKS`, or correct their masks in the output and run again."
        "\nA click helps too: `patchkin fix --photo PATH --at X,Y --label NAME`."
    )
    if health.photo_to_mark:
        print(printable(f"The photo most worth marking is {health.photo_to_mark}."))


def show_tagged(tagged: Tagged) -> None:
    for name, photos in tagged.added.items():
        novelty = ", a new label," if name in tagged.new_labels else ""
        print(printable(f"Added {name!r}{novelty} to {counted(photos, 'photo')}."))
    for name, photos in tagged.removed.items():
        print(printable(f"Removed {name!r} from {counted(photos, 'photo')}."))
    print("`patchkin train` or `run` applies it." if tagged.changed else "No photo's tags changed.")


def show_renamed(renamed: Renamed) -> None:
    if renamed.old == renamed.new:
        print(printable(f"The label is called {renamed.new!r} already."))
    else:
        print(printable(f"Renamed {renamed.old!r} to {renamed.new!r}. It keeps the mask value {renamed.value}."))


def reconfigure_output(**options: Any) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(**options)


def show_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2, default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    match value:
        case float() if not math.isfinite(value):
            return None
        case dict():
            return {key: _finite(item) for key, item in value.items()}
        case list() | tuple():
            return [_finite(item) for item in value]
    return value


def show_rows(header: Sequence[str], rows: Sequence[Sequence[Any]], *, as_json: bool, as_csv: bool = False) -> None:
    if as_json:
        # A row a line, which streams, and which Python encodes many times quicker than indented JSON.
        encode = json.JSONEncoder(default=str).encode
        lines = (encode(dict(zip(header, map(_finite, row), strict=True))) for row in rows)
        sys.stdout.write("[")
        sys.stdout.writelines(f"{',' if at else ''}\n  {line}" for at, line in enumerate(lines))
        print("\n]")
    else:
        (show_csv if as_csv else show_table)(header, rows)


def show_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Aligned columns, numbers to the right, and nothing cut off."""
    from rich.cells import cell_len

    lines = [[printable(cell_text(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(isinstance(row[at], int | float) for row in rows) for at in range(len(header))]
    for line in lines:
        padded = (
            (cell, " " * (width - cell_len(cell)), right)
            for cell, width, right in zip(line, widths, numeric, strict=True)
        )
        print("  ".join(space + cell if right else cell + space for cell, space, right in padded).rstrip())


def show_csv(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. It is UTF-8 on any system."""
    reconfigure_output(encoding="utf-8")

    def safe(cell: Any) -> Any:
        if isinstance(cell, str):
            return f"'{cell}" if _FORMULA.match(cell) else cell
        return cell if type(cell) in (int, float) else cell_text(cell)

    # Quoted throughout, or a semicolon inside a name would start a cell where lists are split by semicolons.
    csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
        map(safe, row) for row in (header, *rows)
    )
