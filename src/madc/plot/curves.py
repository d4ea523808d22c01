"""Responses and sensitivity against strength."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from madc.arrays import Array
from madc.errors import MadcError
from madc.fitting.fit import Fit
from madc.fitting.prediction import extended, probability_bands
from madc.model.design import Design
from madc.plot.selection import Condition, estimates_of, in_condition, position
from madc.plot.style import clipped, figure, legend, look, note_infinities, points, text

_MOST_POINTS = 12


def _is_smooth(fit: Fit) -> bool:
    """A curve that could be a step says nothing between the strengths tested, so it is drawn at those alone."""
    exponents = fit.params.filter(regex=r"^n(\[|$)")
    return fit.model.curve.log_threshold is not None and bool(np.isfinite(exponents).all())


def _along(fit: Fit, row: int, k: int, tested: Array, steps: int) -> tuple[Array, Design]:
    """Strengths at which to draw the model for one alternative, and their design."""
    x = np.unique(tested)
    if _is_smooth(fit):
        x = np.linspace(x[0] if fit.model.standard else 0, x[-1], steps)
    strengths = x[:, None] * (np.arange(len(fit.alternatives)) == k)
    return x, extended(fit.solution.design, replace(fit.study.types.take(np.full(len(x), row)), strengths=strengths))


def _strength_axis(ax: Axes, fit: Fit, label: str) -> None:
    ax.set_xlabel(text(label, 44, 2))
    if not fit.study.types.graded:
        ax.set_xticks([0, 1], ["absent", "present"])


@figure
def psychometric(fit: Fit, alternative: Any = None, *, condition: Condition = None, ax: Any = None) -> Axes:
    """Every response's share against the strength at one alternative, shown alone, with the model's 95% band."""
    chosen, words = in_condition(fit, condition)
    k = 0 if alternative is None else position(fit, alternative)
    strengths = fit.study.types.strengths[fit.rows]
    chosen = chosen & ~np.delete(strengths, k, 1).any(1)
    tested, counts = strengths[chosen, k], fit.counts[chosen]
    if not tested.any():
        raise MadcError(f"No stimulus was shown at {fit.alternatives[k]} alone, so it has no psychometric curve.")
    x, design = _along(fit, fit.rows[chosen][0], k, tested, 80)
    p, lower, upper = probability_bands(fit.solution, design, 0.95)
    bins = np.unique(tested, return_inverse=True)[1]
    if bins.max() >= 2 * _MOST_POINTS:  # a staircase
        bins = np.unique(np.ceil(bins * _MOST_POINTS / bins.max()), return_inverse=True)[1]
    trials, handles = np.bincount(bins, counts.sum(1)), []
    for i in range(counts.shape[1]):
        style = look(i, fit.study.responses[i])
        ax.fill_between(
            x,
            np.fmin(lower[:, i], p[:, i]),
            np.fmax(upper[:, i], p[:, i]),
            color=style["color"],
            alpha=0.18,
            linewidth=0,
        )
        ax.plot(x, p[:, i], color=style["color"], linewidth=1.2)
        at = np.bincount(bins, tested * counts.sum(1)) / trials
        handles += ax.plot(at, np.bincount(bins, counts[:, i]) / trials, linestyle="none", markersize=5, **style)
    ax.set(ylim=(-0.03, 1.03), ylabel="Share of responses")
    ax.set_title(text(words, 50), fontsize="small")
    _strength_axis(ax, fit, f"Strength at {fit.alternatives[k]}")
    legend(ax, handles, fit.study.responses, "Response")
    return ax


@figure
def sensitivity(fit: Fit, *, condition: Condition = None, ax: Any = None) -> Axes:
    """d against strength at each alternative, with 95% profile intervals."""
    chosen, words = in_condition(fit, condition)
    strengths, m, found = fit.study.types.strengths[fit.rows[chosen]], len(fit.alternatives), {}
    for k in np.flatnonzero(strengths.any(0)).tolist():
        x, design = _along(fit, fit.rows[chosen][0], k, strengths[strengths[:, k] != 0, k], 21)
        d = estimates_of(fit, design.terms.sensitivity((design.rows[x != 0], np.full(np.count_nonzero(x), k))))
        found[k] = x[x != 0], np.vstack([d.values, d.limits(0.95)[:, 0]])
    among, handles = np.concatenate([[0], *(values.ravel() for _, values in found.values())]), []
    for k, (x, values) in found.items():
        if not _is_smooth(fit):
            nudged = x + (k - (m - 1) / 2) * 0.05 / m * (np.ptp(strengths) or 1)
            handles.append(points(ax, nudged, values, among, markersize=5, linestyle=":", **look(k)))
        else:
            ax.fill_between(x, *clipped(values[1:], among)[0], color=look(k)["color"], alpha=0.18, linewidth=0)
            handles.append(points(ax, x, values[:1], among, linestyle="-", markersize=3, **look(k)))
    ax.axhline(0, color="black", linewidth=0.5)
    ax.set_ylabel(text(f"Sensitivity d{', ' * bool(words)}{words}", 36, 2))
    note_infinities(ax, among)
    _strength_axis(ax, fit, "Strength")
    legend(ax, handles, [fit.alternatives[k] for k in found])
    return ax
