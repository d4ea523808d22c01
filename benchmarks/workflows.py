"""Files, resampling, effects, power studies and the command line."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import madc
from benchmarks import paper
from benchmarks.timing import Ratio, duration, side_by_side, timed, varied_tables
from madc.cli.analyses import TABLE_S2B
from madc.fitting import optimiser

_STRENGTHS = {"d[0.1]": 0.5, "d[0.2]": 1, "d[0.4]": 1.5, "d[0.8]": 2, "d[1]": 2.3}
# Linux only. getrusage would report the peak of the process that started this one.
_PEAK = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024"
_POWER = (
    "madc.power(madc.Experiment(alternatives=4, conditions={{'laser': [0, 1]}}, subjects=20, spread={{'d': "
    "0.2, 'c': 0.2}}, "
    "parameters={{'d': 1.5, 'c': 1, 'd[1, laser=1]': 1.7}}), trials={}, simulations={})"
)


def _in_a_process(code: str, **environment: str) -> tuple[float, float]:
    """The seconds that some code takes once it has run small, and the process's peak memory in megabytes."""
    script = f"import madc, time\n{code}\nprint(time.perf_counter() - start, {_PEAK})"
    output = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, capture_output=True, check=True
    )
    seconds, memory = map(float, output.stdout.split())
    return seconds, memory


def files() -> Iterator[Ratio]:
    experiment = madc.Experiment(
        alternatives=["left", "right"],
        strengths=[0.1, 0.2, 0.4, 0.8, 1],
        trials=5_000_000,
        parameters=_STRENGTHS | {"c": 1},
    )
    frame = madc.simulate(experiment)
    frame = frame.assign(trial=frame.index, rt=np.random.default_rng(0).gamma(4, 0.1, len(frame)).round(4))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{rows}.csv") for rows in (500_000, 5_000_000)]
        for path in paths:
            frame[: int(path.stem)].to_csv(path, index=False)
        small, large = (timed(lambda own: madc.fit(own).params, path, repeats=3)[0] for path in paths)
        theirs = timed(pd.read_csv, paths[1], repeats=3)[0]
        memory = [_in_a_process(f"start = 0; madc.fit({str(path)!r}).params")[1] for path in paths]
    yield Ratio(
        "5 million trials, CSV to fit: times `pandas.read_csv`",
        large / theirs,
        "at most 1.5",
        f"{duration(large)} against {duration(theirs)}",
    )
    yield Ratio("The same: times the time for a tenth of the file", large / small, "at most 10", duration(small))
    yield Ratio(
        "The same: times the peak memory for a tenth",
        memory[1] / memory[0],
        "at most 10",
        f"{memory[1]:.0f} MB",
    )


def bootstrap() -> Iterator[Ratio]:
    tables = varied_tables(4, 10_000)
    fit, bare = madc.fit(tables[0]), timed(lambda: madc.fit_many(tables).params)[0]
    ours = timed(lambda: fit.bootstrap(10_000).summary())[0]
    drawing = timed(fit.solution.simulate, 10_000, np.random.default_rng(0))[0]
    detail = f"{duration(ours)}, of which NumPy takes {duration(drawing)} to draw the tables"
    yield Ratio("10,000 bootstrap refits, m = 4: times `fit_many`", ours / bare, "at most 2", detail)


def effect() -> Iterator[Ratio]:
    experiment = madc.Experiment(
        alternatives=4,
        strengths=[0.1, 0.2, 0.4, 0.8, 1],
        conditions={"laser": [0, 1]},
        trials=2000,
        subjects=30,
        parameters=_STRENGTHS | {"c": 1.2, "c[1, laser=1]": 0.8},
        spread={"d": 0.2, "c": 0.2},
    )
    frame, theirs = madc.simulate(experiment), timed(paper.fit, np.array(TABLE_S2B), repeats=3)[0]
    ours = timed(lambda: str(madc.effect(frame, condition="laser")), repeats=3)[0]
    detail = f"{duration(ours)} against {duration(theirs)}"
    yield Ratio(
        "`effect` on 30 subjects, m = 4: times one fit by the paper's method",
        ours / theirs,
        "at most 25",
        detail,
    )


def power(simulations: int = 100) -> Iterator[Ratio]:
    """A tenth of the full curve by default, which already takes six minutes."""
    sizes, warm_up = (
        [200, 300, 400, 600, 800, 1200, 1600, 2400],
        _POWER.format(400, 1) + "\nstart = time.perf_counter()\n",
    )
    one, two = (_in_a_process(warm_up + _POWER.format(sizes, simulations), NUMBA_NUM_THREADS=cores) for cores in "12")
    # The fits that a study needs are the calls that it makes to the optimiser, here replayed with nothing in between.
    with mock.patch("madc.fitting.solution.maximise", wraps=optimiser.maximise) as spy:
        eval(_POWER.format(sizes, simulations))
    bare = timed(
        lambda: [optimiser.maximise(*call.args, **call.kwargs) for call in spy.call_args_list],
        repeats=1,
        warm=False,
    )[0]
    fits = sum(len(call.args[2]) for call in spy.call_args_list)
    what = f"Power curve, 8 sizes x {simulations:,} experiments x 20 subjects, m = 4"
    yield Ratio(f"{what}: times its bare fits", two[0] / bare, "at most 2", f"{duration(two[0])} for {fits:,} fits")
    yield Ratio("The same: times faster on two cores than on one", one[0] / two[0], "1.7")


def power_memory() -> Iterator[Ratio]:
    few, many = (_in_a_process("start = 0\n" + _POWER.format(800, count))[1] for count in (60, 600))
    yield Ratio(
        "Power at one size: peak memory at ten times the simulations", many / few, "under 1.2", f"{many:.0f} MB"
    )


def start_up() -> Iterator[Ratio]:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def run(*arguments: str, **more: str) -> None:
        subprocess.run([sys.executable, *arguments], env=environment | more, capture_output=True, check=True)

    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "trials.csv"))
        madc.simulate(madc.Experiment(parameters={"d": 1.5, "c": 0.8})).to_csv(path, index=False)
        (ours, _), (theirs, _) = side_by_side(
            lambda: run("-m", "madc", "fit", path), lambda: run("-c", "import pandas, numba")
        )
        first = timed(lambda: run("-m", "madc", "fit", path, NUMBA_CACHE_DIR=folder), repeats=1, warm=False)[0]
    detail = f"{duration(ours)}; the first run, which compiles, takes {duration(first)}"
    yield Ratio("`madc fit` on a small file: times importing pandas and Numba", ours / theirs, "at most 2.5", detail)
