"""Small, large and sparse experiments through each interface, and growth at ten times the size."""

import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import madc
from benchmarks.timing import Ratio, duration, timed


def simulated(m: int, strengths: int, subjects: int, trials: int) -> pd.DataFrame:
    """With about so many trials of each stimulus, over two conditions that do not differ."""
    experiment = madc.Experiment(
        alternatives=m,
        strengths=np.linspace(1 / strengths, 1, strengths).round(4).tolist(),
        conditions={"laser": ["off", "on"]},
        subjects=subjects,
        trials=2 * m * strengths * trials,
        catch=0.5,
        model=madc.Model(psychophysical="linear"),
        parameters={"slope": 2.5, "c": 0.9 + 0.3 * np.log(m)},
    )
    return madc.simulate(experiment, seed=1)


def _summary(data: Any) -> Any:
    return madc.fit(madc.read(data)).summary()


def interfaces() -> Iterator[Ratio]:
    command = partial(subprocess.run, check=True, capture_output=True)
    start_up = timed(command, [sys.executable, "-c", "import pandas, numba"], repeats=3)[0]
    for shape in ((1, 1, 1, 100), (32, 1, 1, 100), (2, 50, 1, 100), (4, 5, 1000, 100), (8, 5, 30, 4)):
        frame = simulated(*shape)
        fits = madc.fit(frame)
        counts = np.array([fit.counts for fit in (fits if shape[2] > 1 else [fits])])
        # The authors' layout: a table for each strength, each with all the catch trials.
        m, stacked = shape[0], np.empty((len(counts), shape[0] + 1, shape[0] + 1, shape[1]))
        stacked[:, :m] = counts[:, :-1].reshape(-1, m, shape[1], m + 1).swapaxes(2, 3)
        stacked[:, m] = counts[:, -1, :, None]
        arrays = timed(lambda own: list(map(_summary, own)), stacked, repeats=3)[0]
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder) / "trials.csv", index=False)
            from_frame, from_file = (timed(_summary, source, repeats=3)[0] for source in (frame, path))
            printed = timed(command, [sys.executable, "-m", "madc", "fit", path], repeats=1)[0]
        yield Ratio(
            "m = {}, strengths {}, subjects {:,}, trials {}: from a file, times from arrays".format(*shape),
            from_file / arrays,
            detail=f"arrays {duration(arrays)}, DataFrame {duration(from_frame)}, file {duration(from_file)}; "
            f"command line {printed / start_up:.1f} imports",
        )


def _cost(job: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> tuple[float, float]:
    seconds = timed(job, frame, repeats=1, warm=False)[0]
    tracemalloc.start()
    job(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def growth() -> Iterator[Ratio]:
    usual = {"m": 2, "strengths": 4, "subjects": 8, "trials": 100}
    for name, job in {"`fit` with intervals": _summary, "`effect`": partial(madc.effect, condition="laser")}.items():
        job(simulated(**usual))
        seconds, peak = _cost(job, simulated(**usual))
        for direction, size in usual.items():
            longer, higher = _cost(job, simulated(**usual | {direction: 10 * size}))
            yield Ratio(
                f"{name}, {direction} from {size} to {10 * size:,}: times the time",
                longer / seconds,
                detail=f"{duration(longer)}; {higher / peak:.1f} times the peak memory",
            )
