"""Applying fixes in the background, so that a reviewer never waits for training."""

import logging
import threading
import time
from collections.abc import Callable

from patchkin.errors import BusyError, PatchkinError
from patchkin.pipeline.results import Changes

RETRY_SECONDS = 1


class Applier:
    """Answers that arrive during one training are applied together by the next."""

    def __init__(self, apply_fixes: Callable[[], Changes]) -> None:
        self._apply_fixes, self._lock = apply_fixes, threading.Lock()
        self._wanted = self.working = False
        self.changed: set[str] = set()
        """The photos that the latest spell of work changed."""
        self.error: str | None = None

    def request(self) -> None:
        with self._lock:
            self._wanted = True
            if not self.working:
                self.working, self.changed, self.error = True, set(), None
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while self._take():
            try:
                self.changed |= set(self._apply_fixes().photos)
            except BusyError:
                time.sleep(RETRY_SECONDS)
                self._wanted = True
            except Exception as error:  # nobody else is there to catch it, and the pages must stop waiting
                self.error = str(error)
                if not isinstance(error, PatchkinError | OSError):
                    logging.getLogger("patchkin").exception("Applying fixes failed.")

    def _take(self) -> bool:
        with self._lock:
            self.working, self._wanted = self._wanted, False
            return self.working
