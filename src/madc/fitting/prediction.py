"""What a fit implies beyond its parameters: contrasts, values at new conditions, thresholds and probabilities."""

import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.data.new_trials import appended, as_frame, recoded, types_of
from madc.data.trial_types import TrialTypes
from madc.errors import DataError, ModelError, choices, option
from madc.fitting.curvature import covariance, pressed_bounds
from madc.fitting.estimates import INFINITE, Estimates
from madc.fitting.optimiser import Tethers
from madc.fitting.profile import normal_quantile
from madc.fitting.solution import Solution
from madc.model.design import Design
from madc.model.family import find_cells
from madc.model.measures import measures
from madc.model.quantities import Quantities, Run
from madc.model.terms import Terms, examples

_FAR = 1000.0  # a threshold this many times past the strengths tested counts as never reached
_FIRM = 1e4


def contrast(design: Design, counts: Array, weights: str | Mapping[str, float]) -> Quantities:
    terms = design.terms
    if isinstance(weights, str):
        title, pieces = weights, ["+", *re.split(r"(?:\s+|(?<=\]))([+-])\s*(?![^\[]*\])", weights.strip())]
        pairs = [(name, 1.0 if sign == "+" else -1.0) for sign, name in zip(pieces[::2], pieces[1::2], strict=True)]
    else:
        pairs = [(name, float(weight)) for name, weight in weights.items()]
        title = " ".join(f"{weight:+g} {name}" for name, weight in pairs)
    known = terms.parameters + terms.coefficients
    if any(name.startswith(("mean d", "centred c", "lr bias", "cue effect")) for name, _ in pairs):
        known += measures(design, counts)
    if not pairs:
        raise ModelError("A contrast needs at least one parameter, as in {'d[left]': 1, 'd[right]': -1}.")
    parts = [known.expression(name) * weight for name, weight in pairs]
    return Quantities(terms.n_parameters, [Run([title], sum(parts[1:], parts[0]))])


def at_conditions(terms: Terms, conditions: Mapping[str, Any]) -> Quantities:
    types, columns = terms.types, dict(terms.types.columns)
    for name, value in conditions.items():
        if name not in columns:
            raise ModelError(f"The formulas do not use {name!r}. {choices(name, columns, 'variables')}")
        columns[name] = recoded(name, np.array([value], object), columns[name]).take(np.zeros(len(types), int))
    moved = terms.on(replace(types, columns=columns))
    for family in moved.families.values():
        if not family.cells.few:
            raise ModelError(f"Give a value for each continuous variable in {family.kind.formula!r}.")
    return moved.parameters


def thresholds(solution: Solution, d: float, level: float) -> pd.DataFrame:
    terms = solution.design.terms
    if terms.model.curve.log_threshold is None:
        raise ModelError(f"A threshold needs a curve. Fit one, as with {option('psychophysical', 'naka-rushton')}.")
    if not (isinstance(d, Real) and 0 < d < np.inf):
        raise ModelError(f"A threshold is the strength at which d reaches a number above 0. Got {d!r}.")
    cells = find_cells(terms.types, terms.d_variables, terms.types.strengths != 0)
    if not cells.few:
        raise ModelError("Thresholds need conditions, and the curve here follows a continuous covariate.")
    places, size = examples(cells), terms.n_parameters
    run = Run(cells.names("threshold"), terms.model.curve.log_threshold(terms.curve_at(places), d), logged=True)
    quantities = Quantities(size, [run])
    estimates = Estimates(solution, quantities)
    table = pd.DataFrame(
        {"estimate": estimates.values[0], "se": estimates.errors[0]}, pd.Index(run.names, name="parameter")
    )
    table[["lower", "upper"]], table["status"] = np.nan, estimates.status[0]
    if solution.summits.converged[0]:
        table.loc[np.isnan(quantities.values(solution.theta)[0]), ["estimate", "status"]] = np.inf, INFINITE
        table[["lower", "upper"]] = _threshold_limits(solution, places, d, level).T
    return table


def _threshold_limits(solution: Solution, places: tuple[Array, Array], d: float, level: float) -> Array:
    """The strengths at which the profile interval of the curve's height holds `d`.

    This is the threshold's own profile interval, and can be found even where the curve may never get there.
    """
    terms, n = solution.design.terms, len(places[0])
    curve = terms.curve_at((np.tile(places[0], 2), np.tile(places[1], 2)))
    tested, wanted = terms.types.strengths[terms.types.strengths > 0], np.repeat([-1, 1], n) * normal_quantile(level)
    ends = np.log(tested.min() / _FAR), np.log(tested.max() * _FAR)
    low, high = np.full(2 * n, ends[0]), np.full(2 * n, ends[1])
    for _ in range(20):
        middle = (low + high) / 2
        heights = Quantities(terms.n_parameters, [Run([""] * 2 * n, terms.model.curve.d(curve, np.exp(middle)))])
        likelihood, nodes = solution.design.reaching(heights)
        held = solution.tethered(likelihood, np.zeros(2 * n, int), solution.starts_near(2), Tethers(nodes, d, _FIRM))
        fall = solution.summits.value - held.value + 0.5 * _FIRM * (held.position - d) ** 2
        past = np.sign(heights.values(solution.theta)[0] - d) * np.sqrt(2 * np.maximum(fall, 0)) > wanted
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return np.select([low == ends[0], high == ends[1]], [0, np.inf], np.exp((low + high) / 2)).reshape(2, n)


def _grid(types: TrialTypes, strengths: Any) -> pd.DataFrame:
    """Each strength at each alternative, in each condition."""
    levels = pd.DataFrame({"strength": np.ravel(strengths)})
    grid = pd.DataFrame({"stimulus": types.alternatives}).merge(levels, how="cross")
    if not types.columns:
        return grid
    conditions = as_frame(types).iloc[:, -len(types.columns) :].drop_duplicates()
    if len(conditions) > 200:
        raise DataError("This model has many conditions. Give predict a DataFrame with the ones that you want.")
    return conditions.merge(grid, how="cross")


def extended(design: Design, more: TrialTypes) -> Design:
    """The fitted design's parameters, on new trial types."""
    types = design.terms.types
    return Design(design.terms.on(appended(types, more)), len(types) + np.arange(len(more)), design.rows)


def predict(solution: Solution, trials: Any, level: float) -> pd.DataFrame:
    types = solution.design.terms.types
    frame = pd.DataFrame(trials) if isinstance(trials, pd.DataFrame | Mapping) else _grid(types, trials)
    more = types_of(frame, types.alternatives, list(types.columns))
    if more.graded != types.graded:
        raise DataError(f"The fit {'used' if types.graded else 'had no'} strengths, and the new trials must match.")
    design, responses = extended(solution.design, more), solution.design.terms.responses
    p, lower, upper = probability_bands(solution, design, level)
    rows = frame.iloc[np.arange(len(frame)).repeat(len(responses))].reset_index(drop=True)
    return rows.assign(
        response=np.tile(responses, len(frame)),
        probability=p.ravel(),
        lower=lower.ravel(),
        upper=upper.ravel(),
    )


def probability_bands(solution: Solution, design: Design, level: float) -> Array:
    """Probabilities on a design, and their limits by the delta method on the log odds.

    A probability is NaN where the fit leaves it open, and has no limits where it is 0 or 1.
    """
    z, theta = normal_quantile(level), solution.theta
    if not solution.summits.converged[0]:
        return np.full((3, *design.probabilities(theta).shape[1:]), np.nan)
    variances, axes = np.linalg.eigh(covariance(solution)[0])
    informed = variances > 1e-14 * variances.max(initial=0)
    steps = 1e-4 * axes.T
    with np.errstate(all="ignore"):
        log_p = design.probabilities(np.vstack([theta, theta + steps, theta - steps]), log=True)
        odds, p = log_p - np.log(-np.expm1(log_p)), np.exp(log_p[0])
        slopes = (odds[1 : len(steps) + 1] - odds[len(steps) + 1 :]) / 2e-4
        error = np.sqrt(np.einsum("a,arn->rn", variances[informed], slopes[informed] ** 2))
        error[(p < 1e-7) | (p > 1 - 1e-7)] = np.nan
        bands = np.array([p, 1 / (1 + np.exp(z * error - odds[0])), 1 / (1 + np.exp(-z * error - odds[0]))])
    flat = axes[:, ~informed].T
    if solution.design.likelihood.n_bounds:  # a direction that a bound holds is known, not open
        normals = solution.design.bounds.gradients(theta)[0][pressed_bounds(solution)[0]]
        flat = flat - flat @ np.linalg.pinv(normals) @ normals
    moved = np.abs(design.probabilities(theta + 1e-2 * flat) - p) if len(flat) else np.zeros((1, *p.shape))
    bands[:, (moved > 1e-4).any((0, 2))] = np.nan
    return bands
