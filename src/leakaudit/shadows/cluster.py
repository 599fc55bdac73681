"""Shadows on a Dask cluster.

The recipe and its records go as a worker plugin: once to each worker, including any that joins
later. So when a worker dies, the scheduler can run its shadows anywhere else.
"""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from leakaudit.errors import InputError
from leakaudit.extras import require
from leakaudit.shadows.recipes import Recipe
from leakaudit.shadows.workers import Batch, Trained, Workers, in_worker

distributed = require("distributed", "dask")
SECONDS_TO_CONNECT = 15


class _RecipePlugin(distributed.WorkerPlugin):  # type: ignore[name-defined,misc]
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe


def _train(plugin: str, batch: Batch) -> Trained:
    return in_worker(distributed.get_worker().plugins[plugin].recipe, batch)


class Cluster(Workers):
    def __init__(self, client: Any, cleanup: ExitStack) -> None:
        super().__init__(sum(client.nthreads().values()))
        self.place = "a Dask cluster"
        self._client, self._cleanup = client, cleanup
        self._plugins: dict[Recipe, str] = {}

    def train(self, recipe: Recipe, batches: list[Batch]) -> Iterator[Trained]:
        if (name := self._plugins.get(recipe)) is None:
            name = self._plugins[recipe] = f"leakaudit-{uuid.uuid4().hex}"
            self._cleanup.callback(self._client.unregister_worker_plugin, name)
            self._client.register_plugin(_RecipePlugin(recipe), name=name)
        futures = [self._client.submit(_train, name, batch, pure=False) for batch in batches]
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                yield future.result()
                future.release()
        finally:
            self._client.cancel(futures)


@contextmanager
def connected(cluster: Any) -> Iterator[Cluster]:
    """Connect, and remove the records from the workers at the end. A given client stays open."""
    with ExitStack() as cleanup:
        client = cluster
        try:
            if not isinstance(cluster, distributed.Client):
                client = distributed.Client(
                    cluster, timeout=SECONDS_TO_CONNECT, set_as_default=False
                )
                cleanup.callback(client.close)
            client.wait_for_workers(1, timeout=4 * SECONDS_TO_CONNECT)
        except (OSError, ValueError, TypeError) as problem:
            raise InputError(
                f"Can't use the Dask cluster ({problem}). Give the address of a running scheduler"
                " that has workers, such as tcp://host:8786."
            ) from None
        yield Cluster(client, cleanup)
