"""Figures of comparisons, posteriors, and power and recovery studies."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from madc.arrays import Array
from madc.bayes.posterior import Posterior
from madc.errors import MadcError, choices, require_choice
from madc.planning.power import ASPECTS, Power
from madc.planning.recovery import Recovery
from madc.plot.style import GREY, colour, figure, legend, look, text


@figure
def comparison(result: Any, *, ax: Any = None) -> Axes:
    """How far each model falls behind the best: in AIC, or for posteriors in elpd with its standard error."""
    table, bayesian = result.table, "elpd" in result.table
    behind = -table["difference"] + 0.0 if bayesian else table["aic"] - table["aic"].min()
    bars = ax.barh(range(len(table)), behind, 0.6, xerr=table["difference_se"] if bayesian else None, color=colour(0))
    ax.bar_label(bars, [f"{value:.1f}" if value else "best" for value in behind], padding=3, fontsize="small")
    ax.set_yticks(range(len(table)), [text(name, 24, 2) for name in table.index])
    ax.set(xlabel=f"{'elpd below' if bayesian else 'AIC above'} the best model's", ylim=(len(table) - 0.5, -0.5))
    ax.margins(x=0.15)
    return ax


def _draws(result: Posterior, name: str) -> Array:
    if name not in result.names:
        raise MadcError(f"There is no parameter {name!r}. {choices(name, result.names, 'parameters')}")
    return result.values[..., result.names.index(name)]


@figure
def trace(result: Posterior, name: str, *, ax: Any = None) -> Axes:
    """One parameter's draws in each chain. Chains that mix well cannot be told apart."""
    lines = [
        ax.plot(chain, linewidth=0.5, alpha=0.7, color=colour(i))[0] for i, chain in enumerate(_draws(result, name))
    ]
    ax.set(xlabel="Draw", ylabel=text(name, 36))
    legend(ax, lines, range(1, len(lines) + 1), "Chain")
    return ax


@figure
def posterior(result: Posterior, *names: str, ax: Any = None) -> Axes:
    """The distribution of each named parameter, with a bar for its central 95%."""
    names, handles = names or (result.names[0],), []
    for i, name in enumerate(names):
        draws = _draws(result, name).ravel()
        handles.append(ax.hist(draws, 40, density=True, histtype="stepfilled", alpha=0.45, color=colour(i))[2][0])
        ax.plot(
            np.quantile(draws, [0.025, 0.975]),
            [0.015 + 0.025 * i] * 2,
            color=colour(i),
            linewidth=3,
            transform=ax.get_xaxis_transform(),
        )
    ax.set(xlabel="Value", ylabel="Density")
    legend(ax, handles, names)
    return ax


def _size_axis(ax: Axes, sizes: Any, name: str) -> None:
    ax.set(xscale="log", xlabel=name)
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=45 * (len(sizes) > 5))
    ax.xaxis.set_minor_locator(NullLocator())


@figure
def power(result: Power, aspect: str = "sensitivity", *, ax: Any = None) -> Axes:
    """The power for 'sensitivity' or 'bias' against the design's size, with two Monte Carlo errors each way."""
    require_choice("aspect", aspect, ASPECTS)
    across, apart = ("trials", "subjects")[:: 1 if len(result.table.index.unique("trials")) > 1 else -1]
    groups = {size: table.droplevel(apart) for size, table in result.table.groupby(level=apart)}
    lines = [
        ax.errorbar(t.index, t[aspect], 2 * t[f"{aspect}_error"], **look(i)) for i, t in enumerate(groups.values())
    ]
    ax.axhline(result.target, color=GREY, linestyle="--", linewidth=0.8)
    ax.set(ylim=(0, 1.03), ylabel=f"Power for a change in {aspect}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _size_axis(ax, result.table.index.unique(across), "Trials per subject" if across == "trials" else "Subjects")
    legend(ax, lines, groups, apart.capitalize())
    return ax


@figure
def recovery(result: Recovery, measure: str = "rmse", *, ax: Any = None) -> Axes:
    """Each parameter's 'rmse', 'bias', 'coverage' or 'boundary' share against the number of trials."""
    titles = {
        "rmse": "RMSE of finite estimates",
        "bias": "Bias of finite estimates",
        "coverage": "Coverage",
        "boundary": "Share on a boundary",
    }
    require_choice("measure", measure, titles)
    table = result.table[measure].unstack("parameter", sort=False)
    lines = [ax.plot(column, markersize=4, **look(i))[0] for i, (_, column) in enumerate(table.items())]
    ax.axhline(0.95 if measure == "coverage" else 0, color=GREY, linewidth=0.8)
    ax.set_ylabel(titles[measure])
    _size_axis(ax, table.index, "Trials per subject")
    legend(ax, lines, table.columns)
    return ax
