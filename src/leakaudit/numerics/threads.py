"""Work shared between threads, each using one core."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def one_core_each() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, so that sums keep their order and cores are free."""
    torch = sys.modules.get("torch")
    with ExitStack() as restore:
        if torch:
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        restore.enter_context(_controller().limit(limits=1))
        yield


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Map in threads, in order. Work not yet started is dropped if the caller stops or fails."""
    if workers == 1:
        yield from map(function, items)
        return
    # OpenMP's limit belongs to the thread that set it.
    openmp = _controller().select(user_api="openmp")
    pool = ThreadPoolExecutor(workers, initializer=lambda: openmp.limit(limits=1))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _controller() -> Any:
    return _controller_for(frozenset(name for name in sys.modules if "." not in name))


@cache
def _controller_for(packages: frozenset[str]) -> Any:
    """Finding the thread pools is slow, and only an import can add one."""
    return ThreadpoolController()
