"""A progress bar that appears only on a terminal, and only once a run has proved long."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
_PATIENCE = 1.0  # seconds
_outermost = threading.Lock()


def tracked(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Yield the items. Of nested loops, only the outermost shows a bar."""
    if total < 2 or not (sys.stderr and sys.stderr.isatty()) or not _outermost.acquire(blocking=False):
        yield from items
        return
    try:
        started, rest = time.monotonic(), iter(items)
        for done, item in enumerate(rest, 1):
            yield item
            if time.monotonic() - started > _PATIENCE:
                from rich.console import Console
                from rich.progress import track

                yield from track(rest, description, total, done, console=Console(stderr=True), transient=True)
    finally:
        _outermost.release()
