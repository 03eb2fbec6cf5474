"""How long work tells its caller what is happening."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

logger = logging.getLogger("patchkin")


class Reporter:
    """Sends messages to the `patchkin` logger and shows no progress. Subclass it to do otherwise."""

    def say(self, message: str) -> None:
        logger.info(message)

    def warn(self, message: str) -> None:
        logger.warning(message)

    def skipped(self, reasons: Mapping[str, str]) -> None:
        for path, reason in reasons.items():
            self.warn(f"Skipped {path}: {reason}.")

    @contextmanager
    def stage(self, title: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        """Enclose one stage of work. The stage calls the yielded function after each of its `total` steps."""
        yield lambda: None

    def track[T](self, title: str, steps: Iterable[T], total: int) -> Iterator[T]:
        if total:
            with self.stage(title, total) as advance:
                for step in steps:
                    yield step
                    advance()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
