"""A run that sends itself a signal. Arguments: folder, store, signal, stage, and how many steps into the stage.

In a stage that counts no steps of its own, each table that is written, to a file or to the graph, is one.
"""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

from patchkin import Reporter, Workspace
from patchkin.graphstore.engines import ladybug_loading, server
from patchkin.graphstore.workspace.generations import Generation

folder, store, signal_name, stage, steps = Path(sys.argv[1]), *sys.argv[2:]


class Saboteur(Reporter):
    left = None

    @contextmanager
    def stage(self, title, total=None):
        self.left = int(steps) if title == stage else None
        yield self.step
        if title == stage:
            sys.exit("The stage ended before the signal.")

    def step(self):
        if self.left is not None:
            self.left -= 1
            if not self.left:
                os.kill(os.getpid(), signal.Signals[signal_name])


def counting(write):
    return lambda *arguments: (write(*arguments), saboteur.step())


saboteur = Saboteur()
for kind, name in [(Generation, "_store"), (ladybug_loading, "_copy"), (server.Neo4jGraph, "_write")]:
    setattr(kind, name, counting(getattr(kind, name)))
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits "ignore"
workspace = Workspace(folder / "workspace", reporter=saboteur)
workspace.run(folder / "photos", folder / "tags.csv", folder / "out", store=store, preset="fast")
