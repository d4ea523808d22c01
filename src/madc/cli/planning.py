"""The commands that plan an experiment."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import madc
from madc.cli.analyses import named_models
from madc.cli.options import Modelling, Output, numbers
from madc.errors import MadcError

DesignFile = Annotated[str, Parameter(help="A design in TOML, or a pilot fit that was saved as .json.")]


def _experiment(design: str) -> Any:
    from madc.planning.simulate import as_experiment

    return as_experiment(madc.load(design) if Path(design).suffix.lower() == ".json" else design)


def _sizes(name: str, text: str | None) -> list[int] | None:
    return None if text is None else numbers(name, text, int)


@Parameter(name="*")
@dataclass(kw_only=True)
class Running:
    simulations: int = 1000
    """Simulated experiments of each size."""
    seed: int = 0
    """Fixes the result, on any number of cores or machines."""
    checkpoint: str | None = None
    """File that records finished work, so that the same command resumes after being stopped."""
    scheduler: str | None = None
    """Address of a Dask scheduler, to run on a cluster."""

    @contextmanager
    def options(self) -> Iterator[dict[str, Any]]:
        given = {"simulations": self.simulations, "seed": self.seed, "checkpoint": self.checkpoint}
        if self.scheduler is None:
            yield given
            return
        try:
            from distributed import Client
        except ImportError:
            raise MadcError('A cluster needs Dask. Install it with: pip install "madc[dask]"') from None
        with Client(self.scheduler) as client:
            yield given | {"client": client}


def simulate(
    design: DesignFile,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    counts: bool = False,
    trials: int | None = None,
    subjects: int | None = None,
    seed: int = 0,
) -> None:
    """Simulate the trials of an experiment.

    Parameters
    ----------
    output
        A .csv or .xlsx file to write. By default, CSV is printed.
    counts
        One row per cell with its count, in place of one row per trial.
    trials
        For each subject, in place of the design's.
    subjects
        In place of the design's.
    seed
        Fixes the result.
    """
    from madc.report.export import as_csv, export

    if output and Path(output).exists():
        raise MadcError(f"{output} exists, and may hold real trials. Choose another name, or delete it first.")
    sizes: dict[str, Any] = {
        name: value for name, value in (("trials", trials), ("subjects", subjects)) if value is not None
    }
    table = madc.simulate(replace(_experiment(design), **sizes), seed=seed, output="counts" if counts else "trials")
    if output is None:
        print(as_csv(table), end="")
    else:
        export(table, output, [design])


def power(
    design: DesignFile,
    /,
    *,
    condition: str | None = None,
    trials: str | None = None,
    subjects: str | None = None,
    between: bool = False,
    target: float = 0.8,
    main_only: bool = False,
    alpha: float = 0.05,
    running: Running = Running(),
    output: Output = Output(),
) -> None:
    """Find the chance that effect detects a change, and the smallest design that is enough.

    Parameters
    ----------
    condition
        Needed if the design has more than one.
    trials
        Numbers of trials per subject to try, separated by commas.
    subjects
        Numbers of subjects to try, separated by commas.
    between
        Give each subject one value of the condition.
    target
        The power that is enough.
    main_only
        As for effect.
    alpha
        The level of the tests.
    """
    output.check([design], running.checkpoint)
    sizes: dict[str, Any] = {"trials": _sizes("trials", trials), "subjects": _sizes("subjects", subjects)}
    analysis: dict[str, Any] = {"condition": condition, "between": between, "robust": not main_only, "alpha": alpha}
    with running.options() as options:
        result = madc.power(_experiment(design), target=target, **sizes, **analysis, **options)
    output.show(result, result.table, [design])


def recovery(
    design: DesignFile,
    /,
    *,
    trials: str | None = None,
    rival: list[str] | None = None,
    running: Running = Running(),
    output: Output = Output(),
) -> None:
    """Find how well fits recover the design's parameters, and its model.

    Parameters
    ----------
    trials
        Numbers of trials per subject to try, separated by commas.
    rival
        Another model to choose among, as "NAME: SETTINGS", such as "ideal: rule=weighted".
    """
    output.check([design], running.checkpoint)
    rivals = named_models(Modelling(), rival or [])
    with running.options() as options:
        result = madc.recovery(_experiment(design), trials=_sizes("trials", trials), rivals=rivals, **options)
    output.show(result, result.table, [design])


def advise(design: DesignFile, /, *, contrast: str, seed: int = 0, output: Output = Output()) -> None:
    """Find the shares of catch trials and strengths that measure a contrast best.

    Parameters
    ----------
    contrast
        A parameter or a difference, such as "x50[left] - x50[right]".
    seed
        For the check by simulation.
    """
    output.check([design])
    result = madc.advise(_experiment(design), contrast, seed=seed)
    output.show(result, result.shares, [design])


COMMANDS: list[Callable[..., None]] = [simulate, power, recovery, advise]
