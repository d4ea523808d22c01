"""Sensitivity and bias by alternative and condition, with each subject shown."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from madc.analysis.effect_result import Effect
from madc.arrays import Array
from madc.errors import MadcError, require_choice
from madc.fitting.estimates import Estimates
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits, each_fit
from madc.model.measures import measures
from madc.plot.style import GREY, colour, figure, note_infinities, points, text

_TITLES = {"d": "Sensitivity d, mean over strengths", "c": "Criterion c (lower is more bias toward it)"}


def _rows(ax: Axes, names: list[str], alternatives: list[int], centres: Array, subjects: Array | None) -> None:
    """One row per name: its estimate and any interval, over a dot for each subject."""
    among = np.concatenate([centres.ravel(), [] if subjects is None else subjects.ravel()])
    for i, k in enumerate(alternatives):
        if subjects is not None:
            offsets = i + np.linspace(0.12, 0.38, len(subjects))
            points(
                ax,
                offsets,
                subjects[None, :, i],
                among,
                across=True,
                color=colour(k),
                marker="o",
                markersize=3.5,
                alpha=0.6,
            )
        points(ax, np.array([i]), centres[:, [i]], among, across=True, color=colour(k), marker="s", markersize=6)
    lines, size = (
        1 if len(names) > 9 else 2 if len(names) > 4 else 3,
        "small" if len(names) <= 16 else "xx-small",
    )
    ax.set_yticks(range(len(names)), [text(name, 26, lines) for name in names], fontsize=size)
    ax.set_ylim(len(names) - 0.4, -0.5)
    note_infinities(ax, among)


@figure
def estimates(result: Fit | Fits, parameter: str = "d", *, ax: Any = None) -> Axes:
    """'d' or 'c' by alternative and condition: one fit's 95% intervals, or each subject and their median."""
    require_choice("parameter", parameter, _TITLES)
    fits, terms, found = each_fit(result), result.study.terms, []
    if not terms.families["c"].cells.few:
        raise MadcError("This figure needs conditions, and the model follows a continuous covariate.")
    for fit in fits:
        known = terms.parameters if parameter == "c" else measures(fit.solution.design, fit.counts)
        names = terms.families["c"].names if parameter == "c" else known.runs[0].names
        found.append(Estimates(fit.solution, known.only(names)))
    values = np.concatenate([own.values for own in found])
    if isinstance(result, Fit):
        centres, subjects = np.vstack([values, found[0].limits(0.95)[:, 0]]), None
    else:
        with np.errstate(invalid="ignore"):
            medians = [np.median(own[~np.isnan(own)]) if not np.isnan(own).all() else np.nan for own in values.T]
        centres, subjects = np.array([medians]), values
    labels = [name.partition("[")[2].removesuffix("]") or "all" for name in names]
    owners = [
        next((k for k, own in enumerate(terms.types.alternatives) if f"{name}, ".startswith(f"{own}, ")), 6)
        for name in labels
    ]
    _rows(ax, labels, owners, centres, subjects)
    ax.set_xlabel(_TITLES[parameter] + ("" if subjects is None else "\nsquares are medians, dots are single fits"))
    return ax


@figure
def effect(result: Effect, aspect: str = "sensitivity", *, ax: Any = None) -> Axes:
    """The change in 'sensitivity' or 'bias' at each alternative, with its interval and each subject's own."""
    require_choice("aspect", aspect, ("sensitivity", "bias"))
    finding, subjects = getattr(result, aspect), None
    names = list(finding.changes.index)
    if result.by_subject is not None and result.design == "within subjects":
        subjects = result.by_subject.xs(aspect, level="aspect")["estimate"].unstack("alternative")[names].to_numpy()
    ax.axvline(float(finding.is_ratio), color=GREY, linewidth=0.8)
    _rows(
        ax,
        names,
        list(range(len(names))),
        finding.changes[["estimate", "lower", "upper"]].to_numpy().T,
        subjects,
    )
    what = f"{'Gain' if finding.is_ratio else 'Change'} in {'d' if aspect == 'sensitivity' else 'c'}"
    ax.set_xlabel(
        text(
            f"{what} from {result.levels[0]} to {result.levels[1]}, with {100 * (1 - result.alpha):g}% interval",
            44,
        )
    )
    return ax
