"""Reading the graph while a writer may be changing it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from patchkin.errors import BusyError, DamagedError, PatchkinError, StoreError
from patchkin.graphstore.engines.graph import Graph
from patchkin.graphstore.workspace.repair import restore_graph
from patchkin.graphstore.workspace.settings import EMBEDDED
from patchkin.graphstore.workspace.storage import Storage
from patchkin.graphstore.workspace.writer import writing

PATIENCE_SECONDS = 120
_copying = threading.Lock()


def consult[T](storage: Storage, question: Callable[[Graph], T], *, either_store: bool = False) -> T:
    """Ask the current generation's graph, and ask again if a writer changed it meanwhile.

    While a writer has yet to finish the graph, a question that suits the embedded store goes to a copy there.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        current = storage.current()
        with current.graph() as graph:
            if graph.is_current():
                try:
                    answer = question(graph)
                except PatchkinError:
                    if storage.current().state.stamp == current.state.stamp and graph.is_current():
                        raise
                else:
                    if graph.is_current():
                        return answer
                continue
        try:
            with writing(storage) as writer:
                restore_graph(writer)
        except BusyError:
            if either_store or current.settings.store == EMBEDDED:
                # The writer may take the old generation away.
                with suppress(OSError, StoreError, DamagedError), current.graph(EMBEDDED) as copy:
                    with _copying:
                        if not copy.is_current():
                            copy.update(current.generation)
                    return question(copy)
            time.sleep(0.2)
    raise BusyError(f"Another patchkin is still updating the graph of {storage.root}; try again when it has finished.")
