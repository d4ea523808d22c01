"""Spread compiled work over the cores.

Threads, not Numba's parallel loops: they are safe after a fork and from other threads, and Ctrl-C is
noticed between chunks. No result depends on how the work is split.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numba

from madc.lanes import WIDTH
from madc.progress import tracked

_SMALLEST_CHUNK = 6_000  # in cells; less work than this is not worth a thread
_LARGEST_CHUNK = 400_000
_worker = threading.local()


def in_chunks(work: Callable[[int, int], object], n_tasks: int, cells_per_task: int) -> None:
    """Call `work(first, last)` on ranges that cover the tasks. NUMBA_NUM_THREADS caps the cores."""
    cells, cores = n_tasks * cells_per_task, numba.config.NUMBA_NUM_THREADS
    if n_tasks < 2 or cells < 2 * _SMALLEST_CHUNK or getattr(_worker, "busy", False):
        work(0, n_tasks)
        return
    size = max(1, min(max(cells // (8 * cores), _SMALLEST_CHUNK), _LARGEST_CHUNK) // cells_per_task)
    size = min(-(-size // WIDTH) * WIDTH, -(-n_tasks // cores))
    firsts = range(0, n_tasks, size)
    pending = iter(firsts)

    def take_chunks(own: Iterable[int]) -> None:
        try:
            for first in own:
                work(first, min(first + size, n_tasks))
        finally:
            deque(pending, 0)  # after an error, nothing more is begun

    helpers = [_helpers(os.getpid()).submit(take_chunks, pending) for _ in range(min(cores, len(firsts)) - 1)]
    take_chunks(tracked(pending, -(-len(firsts) // cores), "Fitting"))
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread takes as long as a thousand fits. A forked process needs its own."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS - 1)


@contextmanager
def worker_pool() -> Iterator[ThreadPoolExecutor]:
    """A thread for each core. Work inside one is not split further, and what has not begun is dropped on an error."""
    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, initializer=setattr, initargs=(_worker, "busy", True))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
