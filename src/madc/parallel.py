"""Spread compiled work over the cores.

Threads, not Numba's parallel loops: they are safe after a fork and from other threads, and Ctrl-C is
noticed between chunks. No result depends on how the work is split.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numba

from madc.progress import tracked

_SMALLEST_CHUNK = 4_000  # in cells; less work than this is not worth a thread
_LARGEST_CHUNK = 200_000
_worker = threading.local()


def in_chunks(work: Callable[[int, int], object], n_tasks: int, cells_per_task: int) -> None:
    """Call `work(first, last)` on ranges that cover the tasks. NUMBA_NUM_THREADS caps the cores."""
    cells = n_tasks * cells_per_task
    if n_tasks < 2 or cells < 2 * _SMALLEST_CHUNK or getattr(_worker, "busy", False):
        work(0, n_tasks)
        return
    cores = numba.config.NUMBA_NUM_THREADS
    chunk_cells = min(max(cells // (8 * cores), _SMALLEST_CHUNK), _LARGEST_CHUNK)
    size = max(1, chunk_cells // cells_per_task)
    firsts = range(0, n_tasks, size)
    with worker_pool() as pool:
        list(
            tracked(
                pool.map(lambda first: work(first, min(first + size, n_tasks)), firsts),
                len(firsts),
                "Fitting",
            )
        )


@contextmanager
def worker_pool() -> Iterator[ThreadPoolExecutor]:
    """A thread for each core. Work inside one is not split further, and what has not begun is dropped on an error."""
    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, initializer=setattr, initargs=(_worker, "busy", True))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
