"""A run that sends itself a signal. Arguments: folder, store, signal, stage, and steps into the stage or seconds."""

import os
import signal
import sys
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from patchkin import Reporter, Workspace

folder, store, signal_name, stage, when = Path(sys.argv[1]), *sys.argv[2:]


def strike():
    os.kill(os.getpid(), signal.Signals[signal_name])


class Saboteur(Reporter):
    @contextmanager
    def stage(self, title, total=None):
        steps = count(1)
        if title == stage and not total:
            threading.Timer(float(when), strike).start()
        yield lambda: title == stage and next(steps) == int(when) and strike()


signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits "ignore"
workspace = Workspace(folder / "workspace", reporter=Saboteur())
workspace.run(folder / "photos", folder / "tags.csv", folder / "out", store=store, preset="fast")
