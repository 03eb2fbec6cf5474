"""Progress bars and messages on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from patchkin.pipeline.reporting import Reporter

LOG_EVERY_SECONDS = 15
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """One line that cannot steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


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
