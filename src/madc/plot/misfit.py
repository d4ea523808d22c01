"""What was observed, beside what the model expects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from madc.arrays import Array
from madc.data.column import label
from madc.errors import MadcError
from madc.fitting.fit import Fit
from madc.plot.selection import Condition, in_condition, position, require_estimates
from madc.plot.style import figure, legend, look, text

_MOST_ROWS = 16


@figure
def predicted(fit: Fit, *, ax: Any = None) -> Axes:
    """The observed share of each cell against the predicted one. Larger marks have more trials."""
    require_estimates(fit)
    observed, expected, handles = fit.observed.to_numpy(), fit.expected.to_numpy(), []
    ax.plot([0, 1], [0, 1], color="black", linewidth=0.6)
    for i in range(observed.shape[1]):
        own, wanted, trials = observed[:, i], expected[:, i], observed.sum(1)
        if len(trials) > 100 and np.median(trials) < 5:  # single trials say little, so like predictions are pooled
            bins = np.unique(np.floor(20 * wanted / trials), return_inverse=True)[1]
            own, wanted, trials = (np.bincount(bins, values) for values in (own, wanted, trials))
        size = 10 + 30 * np.sqrt(trials / trials.max())
        handles.append(ax.scatter(wanted / trials, own / trials, size, alpha=0.8, **look(i, fit.study.responses[i])))
    ax.set(aspect="equal", xlabel="Predicted share", ylabel="Observed share")
    legend(ax, handles, fit.study.responses, "Response")
    return ax


def _table(ax: Axes, values: Array, cells: Any, limit: float, title: str) -> None:
    image = ax.imshow(values, cmap="PuOr_r", vmin=-limit, vmax=limit, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=title, extend="both")
    for (i, j), value in np.ndenumerate(values):
        if not np.isnan(value) and values.shape[1] <= 9:
            ax.text(
                j,
                i,
                cells(i, j),
                ha="center",
                va="center",
                fontsize="x-small",
                color="white" if abs(value) > 0.6 * limit else "black",
            )


@figure
def residuals(fit: Fit, *, ax: Any = None) -> Axes:
    """(observed − expected) / √expected in each cell; of a long table, the rows that fit worst."""
    require_estimates(fit)
    table = fit.residuals
    if len(table) > _MOST_ROWS:
        ax.set_title(f"The worst {_MOST_ROWS} of {len(table):,} kinds of trial", fontsize="small")
        table = table.iloc[np.sort(np.argsort(-table.abs().max(axis=1).to_numpy(), kind="stable")[:_MOST_ROWS])]
    values = np.clip(table.to_numpy(), -99, 99)
    _table(ax, values, lambda i, j: f"{round(values[i, j], 1) + 0.0:.1f}", 4, "Residual")
    crowded = sum(map(len, table.columns)) > 24
    ax.set_yticks(
        range(len(table)), [text(name, 26, 1 + (len(table) < 10)) for name in table.index], fontsize="x-small"
    )
    names = [text(name, 14, 1 + (len(table.columns) < 6)) for name in table.columns]
    ax.set_xticks(range(len(names)), names, fontsize="x-small", rotation=90 * crowded)
    ax.set(xlabel="Response", ylabel="Stimulus")
    return ax


@figure
def grid(fit: Fit, response: Any = None, *, condition: Condition = None, ax: Any = None) -> Axes:
    """One response's observed share, over the predicted one, for each pair of strengths at two alternatives."""
    chosen, words = in_condition(fit, condition)
    strengths = fit.study.types.strengths[fit.rows[chosen]]
    axes = [np.unique(column, return_inverse=True) for column in strengths.T]
    if len(axes) != 2 or max(len(levels) for levels, _ in axes) > 12:
        raise MadcError("The grid needs two alternatives with up to 12 strengths each.")
    responses = fit.study.responses
    i = 0 if response is None else responses.index(response) if response in responses else position(fit, response)
    shares = np.full((2, len(axes[1][0]), len(axes[0][0])), np.nan)
    shares[:, axes[1][1], axes[0][1]] = np.array([fit.counts[chosen, i], fit.expected_counts[chosen, i]]) / fit.counts[
        chosen
    ].sum(1)
    _table(
        ax,
        shares[0] - shares[1],
        lambda a, b: f"{shares[0, a, b]:.2f}\n({shares[1, a, b]:.2f})",
        0.3,
        "Observed − predicted",
    )
    for axis, name, (levels, _) in zip((ax.xaxis, ax.yaxis), fit.alternatives, axes, strict=True):
        axis.set_ticks(range(len(levels)), [label(level) for level in levels], fontsize="small")
        axis.set_label_text(text(f"Strength at {name}", 36, 2))
    ax.invert_yaxis()
    ax.set_title(
        text(f"Share of {responses[i]} responses, observed (predicted){'; ' * bool(words)}{words}", 50),
        fontsize="small",
    )
    return ax
