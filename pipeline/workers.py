"""Running one function over many photos: on this machine's cores, or on a Dask cluster."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import cv2
from threadpoolctl import threadpool_info, threadpool_limits

from patchkin.cores import core_count
from patchkin.errors import InputError, PatchkinError, UnreadableError, first_line

CONNECT_SECONDS = 10
WORKER_PATIENCE_SECONDS = 120


class Pending(Protocol):
    def result(self) -> Any: ...


type Pool[Item] = tuple[Callable[[Item], Pending], int]
"""A way to start work on an item, and how many to keep in flight."""


def for_each[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result | UnreadableError]:
    """Results in the items' order. A bad photo yields its error and ends nothing."""
    attempt = partial(_attempt, function)
    return _in_order(_cluster(attempt, scheduler) if scheduler else _threads(attempt), items)


def in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    return _in_order(_threads(function), items)


def _in_order[Item](pool: AbstractContextManager[Pool[Item]], items: Iterable[Item]) -> Iterator[Any]:
    """Only a few items are in flight, so memory does not grow with their number."""
    with pool as (submit, window):
        pending: deque[Pending] = deque()
        for item in items:
            pending.append(submit(item))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def within_core_count() -> AbstractContextManager[object]:
    """BLAS and OpenMP start a thread for each of the machine's cores, whatever a container's quota."""
    return threadpool_limits({pool["prefix"]: min(pool["num_threads"], core_count()) for pool in threadpool_info()})


def _attempt[Item, Result](function: Callable[[Item], Result], item: Item) -> Result | UnreadableError:
    try:
        return function(item)
    except UnreadableError as error:
        return UnreadableError(str(error))  # without its traceback, which holds on to the pixels


@contextmanager
def _threads[Item](function: Callable[[Item], Any]) -> Iterator[Pool[Item]]:
    """One photo a core. The libraries release the GIL, and must not start threads of their own."""
    pool, opencv_threads = ThreadPoolExecutor(core_count()), cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield lambda item: pool.submit(function, item), 4 * core_count()
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


@contextmanager
def _cluster[Item](function: Callable[[Item], Any], scheduler: str) -> Iterator[Pool[Item]]:
    try:
        from distributed import Client, Future, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install ".[cluster]"') from None

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PatchkinError(f"Cannot reach a Dask scheduler at {scheduler}: {first_line(error)}") from error

    @dataclass
    class Watched:
        future: Future

        def result(self) -> Any:
            while True:
                try:
                    return self.future.result(timeout=CONNECT_SECONDS)
                except TimeoutError:  # a slow photo is fine, a cluster without workers is not
                    client.wait_for_workers(1, timeout=WORKER_PATIENCE_SECONDS)
                except KilledWorker:
                    return UnreadableError("it crashed every worker that tried it")

    try:
        with client:
            client.wait_for_workers(1, timeout=WORKER_PATIENCE_SECONDS)
            # As a task's result, the function and its model travel once to each worker, and outlive any of them.
            shared = client.submit(_same, function, pure=False)
            window = 4 * sum(client.nthreads().values())
            yield lambda item: Watched(client.submit(operator.call, shared, item, pure=False)), window
    except (TimeoutError, CancelledError) as error:
        raise PatchkinError(
            f"The Dask cluster at {scheduler} has no workers, or has gone; finished photos are kept."
        ) from error


def _same[Item, Result](function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    return function
