"""Spread compiled work over the cores.

Threads, not Numba's parallel loops: they are safe after a fork and from other threads, and Ctrl-C is
noticed between chunks. No result depends on how the work is split.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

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
    pool = ThreadPoolExecutor(cores, initializer=setattr, initargs=(_worker, "busy", True))
    try:
        firsts = range(0, n_tasks, size)
        list(
            tracked(
                pool.map(lambda first: work(first, min(first + size, n_tasks)), firsts),
                len(firsts),
                "Fitting",
            )
        )
    finally:
        pool.shutdown(cancel_futures=True)
