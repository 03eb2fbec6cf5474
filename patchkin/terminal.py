"""What the command line shows: progress and messages on standard error, results on standard output."""

from __future__ import annotations

import csv
import io
import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pipeline.reporting import Reporter

if TYPE_CHECKING:
    import pandas as pd

LOG_EVERY_SECONDS = 15
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """One line that cannot steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


def reconfigure_output(**options: Any) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(**options)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


class TerminalReporter(Reporter):
    """Bars on a terminal; in a log, a line now and then."""

    def say(self, message: str) -> None:
        tell(message)

    def warn(self, message: str) -> None:
        tell(f"Note: {message}")

    @contextmanager
    def stage(self, title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        with (_bar if sys.stderr.isatty() else _log_lines)(title, total) as advance:
            yield advance


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[Callable[[], None]]:
    from rich import progress
    from rich.console import Console

    counts = [progress.MofNCompleteColumn(), progress.TimeRemainingColumn(elapsed_when_finished=True)]
    columns = [
        progress.TextColumn(f"{title:30}"),
        progress.BarColumn(),
        *(counts if total else [progress.TimeElapsedColumn()]),
    ]
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=5) as bars:
        task = bars.add_task(title, total=total)
        yield lambda: bars.advance(task)
        bars.update(task, total=total or 1, completed=total or 1)


@contextmanager
def _log_lines(title: str, total: int | None) -> Iterator[Callable[[], None]]:
    started = logged = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, logged
        done += 1
        if total and (now := time.monotonic()) - logged > LOG_EVERY_SECONDS:
            logged, left = now, timedelta(seconds=round((now - started) * (total - done) / done))
            tell(f"{title}: {done:,} of {total:,}, {left} left")

    yield advance
    tell(f"{title}: {f'{total:,} ' if total else ''}done in {time.monotonic() - started:.1f} s")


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


def plain_rows(frame: pd.DataFrame) -> list[list[Any]]:
    """Python's own values, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def cell_text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)
