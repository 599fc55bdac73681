"""Where shadows are trained: in threads, in processes, on a joblib backend or on a Dask cluster."""

import os
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from leakaudit.numerics.threads import in_threads, one_core_each
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.recipes import Recipe, Shadow

# Worker processes take about this long to start, so they are used for twice as much work or more.
PROCESS_START_SECONDS = 1.5
LOCAL_BACKENDS = ("LokyBackend", "ThreadingBackend", "SequentialBackend")

Batch = Sequence[Shadow]
Trained = tuple[Batch, list[Observation]]
_one_at_a_time = threading.Lock()


class Workers:
    """This machine's cores, or the joblib backend that the caller has made active."""

    def __init__(self, count: int) -> None:
        self.count, self._in_processes = count, False
        backend = type(get_active_backend()[0]).__name__
        self._is_remote = backend not in LOCAL_BACKENDS
        self._may_fork = backend == "LokyBackend"
        self.place = f"joblib's {backend}" if self._is_remote else "this machine"

    def train(self, recipe: Recipe, batches: list[Batch]) -> Iterator[Trained]:
        """Yield each batch with its observations, in any order."""
        waiting = batches[::-1]
        if not self._is_remote:
            if recipe.threaded or recipe.stays_here or self.count == 1 or not self._may_fork:
                threads = self.count if recipe.threaded else 1
                yield from zip(batches, in_threads(recipe.train, batches, threads), strict=True)
                return
            while waiting and not self._in_processes:
                start, batch = time.perf_counter(), waiting.pop()
                observations = recipe.train(batch)
                left = (time.perf_counter() - start) * len(waiting)
                self._in_processes = left > 2 * PROCESS_START_SECONDS and len(waiting) > 1
                yield batch, observations
        if waiting:
            form = "generator" if get_active_backend()[0].supports_return_generator else "list"
            parallel = Parallel(self.count, return_as=form, batch_size=1)
            parent = None if self._is_remote else os.getpid()
            yield from parallel(delayed(in_worker)(recipe, one, parent) for one in waiting[::-1])


@cache
def _exit_with_parent(parent: int) -> None:
    """Exit when the audit is killed, or this worker would keep training and hold the records."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def in_worker(recipe: Recipe, batch: Batch, parent: int | None = None) -> Trained:
    if parent not in (None, os.getpid()):
        _exit_with_parent(parent)
    # A worker's threads share the global generators that some recipes draw from.
    with (
        nullcontext() if recipe.threaded else _one_at_a_time,
        warnings.catch_warnings(action="ignore"),
        one_core_each(),
    ):
        return batch, recipe.train(batch)


@contextmanager
def workers_for(cluster: Any, count: int) -> Iterator[Workers]:
    """Use `cluster`, a Dask client or scheduler's address, if there is one, and else joblib."""
    cluster = getattr(get_active_backend()[0], "client", None) if cluster is None else cluster
    if cluster is None:
        yield Workers(count)
        return
    from leakaudit.shadows.cluster import connected

    with connected(cluster) as workers:
        yield workers
