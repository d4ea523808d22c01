"""Running a study in chunks: on this machine's cores or on a Dask cluster, and resumably.

Each chunk has its own random stream and returns a few sums, which are added in a fixed order. So memory
does not grow with the study, and the result does not depend on who ran what, or when.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from concurrent.futures import as_completed
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from madc.arrays import Array
from madc.errors import MadcError
from madc.parallel import worker_pool
from madc.progress import tracked
from madc.version import __version__


class Chunk(NamedTuple):
    trials: int
    subjects: int
    first: int
    size: int


class Job(Protocol):
    def __call__(self, chunk: Chunk) -> Array: ...

    def fingerprint(self) -> str:
        """Everything that the results depend on."""


def chunks_of(sizes: list[tuple[int, int]], simulations: int, cells: int) -> list[Chunk]:
    """`cells` is the size of one subject's table."""
    steps = [int(np.clip(30_000 // (cells * subjects), 1, 250)) for _, subjects in sizes]
    return [
        Chunk(trials, subjects, first, min(step, simulations - first))
        for (trials, subjects), step in zip(sizes, steps, strict=True)
        for first in range(0, simulations, step)
    ]


def run(
    job: Job, chunks: list[Chunk], checkpoint: str | PathLike[str] | None, client: Any
) -> dict[tuple[int, int], Array]:
    """The chunks' sums, for each number of trials and of subjects."""
    settings = hashlib.sha256(repr((__version__, job.fingerprint(), chunks)).encode()).hexdigest()
    path = None if checkpoint is None else Path(checkpoint)
    done = {} if path is None else _resumed(path, settings)
    waiting = [i for i in range(len(chunks)) if i not in done]
    with closing(_results(job, chunks, waiting, client)) as results:  # type: ignore[type-var]
        for i, sums in tracked(results, len(waiting), "Simulating experiments"):
            done[i] = sums
            if path is not None:
                _append(path, [i, sums.tolist()])
    totals: dict[tuple[int, int], Array] = {}
    for i, chunk in enumerate(chunks):
        totals[chunk[:2]] = totals.get(chunk[:2], 0) + done[i]
    return totals


def _numbered(job: Job, i: int, chunk: Chunk) -> tuple[int, Array]:
    return i, np.asarray(job(chunk), float)


def _results(job: Job, chunks: list[Chunk], waiting: list[int], client: Any) -> Iterator[tuple[int, Array]]:
    if client is None:
        with worker_pool() as pool:
            yield from (
                done.result() for done in as_completed([pool.submit(_numbered, job, i, chunks[i]) for i in waiting])
            )
        return
    from distributed import as_completed as as_completed_on_cluster

    futures = [client.submit(_numbered, job, i, chunks[i], pure=False) for i in waiting]
    try:
        yield from (done.result() for done in as_completed_on_cluster(futures))
    finally:
        client.cancel(futures)


def _append(path: Path, line: Any) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise MadcError(
            f"The checkpoint {path} cannot be written: {error.strerror}. Finished work in it is safe."
        ) from None


def _resumed(path: Path, settings: str) -> dict[int, Array]:
    content, opening = path.read_bytes() if path.is_file() else b"", {"madc checkpoint": settings}
    whole = content[: content.rfind(b"\n") + 1]
    if not whole and json.dumps(opening).encode().startswith(content):
        if content:
            os.truncate(path, 0)
        _append(path, opening)
        return {}
    try:
        first, *lines = map(json.loads, whole.splitlines())
        same, done = (
            first["madc checkpoint"] == settings,
            {int(i): np.array(sums, float) for i, sums in lines},
        )
    except (ValueError, KeyError, TypeError):
        raise MadcError(f"{path} is not a checkpoint of madc's, so it is left alone. Choose another name.") from None
    if not same:
        raise MadcError(
            f"{path} holds a study with other settings, or from another version of madc. Run that study as it was, or "
            "give this one a new checkpoint."
        )
    os.truncate(path, len(whole))  # a line that was cut off by the kill
    return done
