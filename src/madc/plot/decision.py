"""The decision space of two alternatives (Sridharan et al. 2014, figures 2C, 6A, 7A and 8)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from madc.arrays import Array
from madc.errors import MadcError
from madc.fitting.fit import Fit
from madc.plot.selection import Condition, estimates_of, in_condition, position
from madc.plot.style import GREY, colour, figure, legend, look, text
from madc.rules.probabilities import probabilities

# With all else scaled up this much, noise hardly matters, so any rule draws its own boundaries.
_SHARPNESS = 30.0
_FAR = 7.0


@figure
def decision_space(
    fit: Fit, alternatives: Sequence[Any] | None = None, *, condition: Condition = None, ax: Any = None
) -> Axes:
    """Each response's region, and the evidence on catch trials and at each alternative's strongest stimulus.

    With more alternatives, this is the plane of the pair when the others are below their criteria.
    """
    chosen, words = in_condition(fit, condition)
    terms, model, rows = fit.study.terms, fit.model, fit.rows[chosen]
    pair = [position(fit, name) for name in alternatives or fit.alternatives[:2]]
    if len(set(pair)) != 2:
        raise MadcError("The decision space shows two alternatives.")
    here = np.array([rows[0]] * 2), np.array(pair)
    strengths = terms.types.strengths[rows][:, pair]
    c = estimates_of(fit, terms.criterion(here)).values[0]
    d = np.full(2, np.nan)
    shown = strengths.any(0)
    if shown.any():
        d[shown] = estimates_of(fit, terms.sensitivity((rows[strengths.argmax(0)][shown], here[1][shown]))).values[0]
    options = {name: np.nan_to_num(estimates_of(fit, terms.at(name, here)).values[0, 0]) for name in model.options}
    if np.isnan(c).any():
        raise MadcError("The decision space needs both criteria, and these data leave one undetermined.")
    rule: dict[str, Any] = {"doubt": options["doubt"] * _SHARPNESS} if "doubt" in options else {}
    if model.decision_rule.needs == "weights":
        conditions, weights = fit.solution.design.weights
        rule["weights"] = np.clip(
            np.nan_to_num(estimates_of(fit, weights[conditions.index[here]]).values[0], nan=1), 0.03, 30
        )

    leak = options.get("interaction", 0.0)
    means = np.array([[1, leak], [leak, 1]]) * np.where(np.isfinite(d), d, np.nan)[:, None]
    extent = np.concatenate([means[np.isfinite(means)], np.clip(c, -_FAR, _FAR)[np.isfinite(c)], [0]])
    axis = np.linspace(extent.min() - 2.6, extent.max() + 2.6, 110)
    plane = np.stack(np.meshgrid(axis, axis), -1)
    p = probabilities(plane * _SHARPNESS, np.clip(c, -40, 40) * _SHARPNESS, rule=model.rule, **rule)
    m, handles = len(fit.alternatives), []
    for i, response in enumerate([*pair, *range(m, len(fit.study.responses))]):
        lead, own = (
            p[..., i] - np.delete(p, i, -1).max(-1),
            look(response, fit.study.responses[response])["color"],
        )
        handles.append(Patch(color=own, alpha=0.25))
        if lead.max() > 0:
            ax.contourf(axis, axis, lead, [0, 2], colors=[own], alpha=0.13)
            ax.contour(axis, axis, lead, [0], colors="black", linewidths=0.9)
    for centre, own in zip([np.zeros(2), *means], [GREY, *map(colour, pair)], strict=True):
        if np.isfinite(centre).all():
            ax.plot(*centre, "+", color=own)
            density = _log_density(plane - centre, model.noise, options.get("correlation", 0.0))
            ax.contour(
                axis,
                axis,
                density - density.max(),
                [-2, -0.5],
                colors=[own],
                linewidths=[0.7, 1.3],
                linestyles="solid",
            )
    missing = [
        f"d at {fit.alternatives[k]} is {'infinite' if np.isinf(value) else 'unknown'}"
        for k, value in zip(pair, d, strict=True)
        if not np.isfinite(value)
    ]
    ax.set_title(text("; ".join(filter(None, [words, *missing])), 50), fontsize="small")
    ax.set(
        aspect="equal",
        xlabel=text(f"Evidence at {fit.alternatives[pair[0]]}", 36, 2),
        ylabel=text(f"Evidence at {fit.alternatives[pair[1]]}", 36, 2),
    )
    legend(ax, handles, [*(fit.alternatives[k] for k in pair), *fit.study.responses[m:]], "Response")
    return ax


def _log_density(z: Array, noise: str, correlation: float) -> Array:
    if noise == "gaussian":
        return -((z**2).sum(-1) - 2 * correlation * z.prod(-1)) / (2 - 2 * correlation**2)
    return (-z - (np.exp(-z) if noise == "gumbel" else 2 * np.log1p(np.exp(-z)))).sum(-1)
