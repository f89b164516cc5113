"""Thread-pool mapping and batch slicing."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

import numpy as np

from erdesk.common.array_types import IntArray
from erdesk.job import check_cancellation

MAX_THREADS = 8


def get_thread_count() -> int:
    """Return ERDESK_THREADS if set, else the usable core count up to `MAX_THREADS`."""
    requested = os.environ.get("ERDESK_THREADS", "")
    return (
        max(int(requested), 1)
        if requested.isdecimal()
        else min(os.process_cpu_count() or 1, MAX_THREADS)
    )


def map_parallel[T, U](function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Apply `function` to `items` on a thread pool, and return the results in order.

    Threads suffice because NumPy and Arrow release the GIL.
    """

    def run_unless_cancelled(item: T) -> U:
        check_cancellation()
        return function(item)

    items = list(items)
    if len(items) < 2 or get_thread_count() == 1:
        return [run_unless_cancelled(item) for item in items]
    with ThreadPoolExecutor(get_thread_count()) as pool:
        futures = [pool.submit(copy_context().run, run_unless_cancelled, item) for item in items]
        return [future.result() for future in futures]


@contextmanager
def use_background_thread() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Yield a function that queues a call on one other thread. Exit awaits all, and re-raises."""
    futures: list[Future[object]] = []
    with ThreadPoolExecutor(1) as pool:
        yield lambda function: futures.append(pool.submit(copy_context().run, function))
    for future in futures:
        future.result()


def call_concurrently[T, U](first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    """Return the results of `first` and `second`, which run on the threads of `map_parallel`."""
    results: list[Any] = map_parallel(lambda function: function(), [first, second])
    return results[0], results[1]


def iter_slices(size: int, step: int) -> Iterator[slice]:
    """Yield slices of length `step` that cover `size` elements; one slice if `size` is 0."""
    return (slice(start, start + step) for start in range(0, max(size, 1), step))


def iter_slices_by_cost(costs: IntArray, max_cost: int) -> Iterator[slice]:
    """Yield consecutive slices whose `costs` each sum to about `max_cost`."""
    cumulative_costs = np.cumsum(costs, dtype=np.int64)
    boundaries = np.flatnonzero(np.diff(cumulative_costs // max_cost)) + 1
    return (
        slice(*bounds) for bounds in zip([0, *boundaries], [*boundaries, len(costs)], strict=True)
    )
