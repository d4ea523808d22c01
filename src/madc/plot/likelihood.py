"""The shape of the likelihood (Sridharan et al. 2014, figure 4)."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from madc.arrays import Array
from madc.errors import MadcError
from madc.fitting.fit import Fit
from madc.fitting.optimiser import Tethers, evaluate
from madc.model.quantities import Quantities
from madc.plot.selection import require_estimates
from madc.plot.style import GREY, colour, figure, text

_THRESHOLD = 1.9207  # half of chi-square's 95% point on one degree of freedom


def _ranges(fit: Fit, names: list[str], steps: int) -> tuple[Quantities, list[Array]]:
    """For each parameter, values on its fitted scale that reach past its interval."""
    require_estimates(fit)
    quantities, ranges = fit.study.terms.parameters.only(names), []
    for i, name in enumerate(names):
        with np.errstate(divide="ignore"):
            ends = fit.default_summary.loc[name, ["lower", "estimate", "upper"]].to_numpy(float)
            ends = np.log(ends) if quantities.logged[i] else ends
        if not np.isfinite(ends).any() or quantities.constant[i]:
            raise MadcError(f"{name} is fixed or undetermined, so its likelihood has no shape to show.")
        low, high = ends[np.isfinite(ends)][[0, -1]]
        margin = 0.35 * (high - low) or 0.5
        span = np.clip(
            [low - (2.5 if np.isinf(ends[0]) else margin), high + (2.5 if np.isinf(ends[2]) else margin)],
            *quantities.bounds[:, i],
        )
        ranges.append(np.linspace(span[0], span[1], steps))
    return quantities, ranges


@figure
def profile(fit: Fit, name: str, *, ax: Any = None) -> Axes:
    """The best log-likelihood at each value of one parameter. It crosses the dashed line at the 95% limits."""
    quantities, (targets,) = _ranges(fit, [name], 60)
    solution, tables, stiffness = fit.solution, np.zeros(len(targets), int), 1e5 / np.ptp(targets) ** 2
    likelihood, (node,) = solution.design.reaching(quantities)
    held = solution.tethered(likelihood, tables, solution.starts_near(8), Tethers(tables + node, targets, stiffness))
    fall = held.value + 0.5 * stiffness * (held.position - targets) ** 2 - solution.summits.value
    ax.plot(quantities.natural(held.position[:, None])[:, 0], fall, color=colour(0))
    ax.axhline(-_THRESHOLD, color=GREY, linestyle="--", linewidth=0.8)
    ax.set(xlabel=text(name, 44), ylabel="Log-likelihood, from its maximum")
    return ax


@figure
def contours(fit: Fit, first: str, second: str, *, ax: Any = None) -> Axes:
    """The fall in log-likelihood over two parameters, with the others held at their estimates."""
    quantities, ranges = _ranges(fit, [first, second], 60)
    solution, plane = fit.solution, np.stack(np.meshgrid(*ranges), -1).reshape(-1, 2)
    gradients = quantities.gradients(solution.theta)[0]
    if quantities.curved.any() or np.linalg.matrix_rank(gradients) < 2:
        raise MadcError(f"{first} and {second} are not two separate parameters of the model. Use profile for each.")
    theta = solution.theta + (plane - quantities.values(solution.theta)) @ np.linalg.pinv(gradients).T
    loglik = evaluate(
        solution.design.likelihood,
        solution.counts,
        np.zeros(len(theta), int),
        theta,
        solution.free,
        information=False,
    )[0]
    x, y = quantities.natural(plane).T.reshape(2, 60, 60)
    lines = ax.contour(x, y, fit.loglik - loglik.reshape(60, 60), [0.5, 1, 2, 3, 5, 8], cmap="viridis_r", vmin=-4)
    ax.clabel(lines, fmt=lambda level: f"−{level:g}", fontsize="x-small")
    if np.isfinite(fit.params[[first, second]]).all():
        ax.plot(*fit.params[[first, second]], "+", color="black")
    ax.set(xlabel=text(first, 44), ylabel=text(second, 36))
    return ax
