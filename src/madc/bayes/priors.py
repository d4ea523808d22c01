"""Priors. All are normal on some unbounded scale: the parameter's own, its logarithm or its log odds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from madc.arrays import Array
from madc.errors import ModelError, choices
from madc.model.family import Family
from madc.model.named_values import matching, specificity, stem
from madc.model.terms import C_CHANGE, D_CHANGE, PSE_SHIFT, Terms

# A typical value, and a standard deviation on the unbounded scale.
_USUAL = {
    "d": (1.0, 2.0),
    "c": (0.5, 1.5),
    "dmax": (2.5, 0.7),
    "n": (2.0, 0.5),
    "lapse": (0.03, 1.2),
    "finger": (0.02, 1.2),
    "interaction": (0.0, 1.0),
    "correlation": (0.2, 1.2),
    "doubt": (0.3, 1.0),
    D_CHANGE: (0.0, 0.5),
    C_CHANGE: (0.0, 0.5),
    PSE_SHIFT: (0.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class Prior:
    """On η, which is θ except where `low` is finite: there θ is low + exp(η), or a logistic curve up to `high`."""

    mean: Array
    precision: Array
    low: Array
    high: Array
    spread: dict[str, float]
    """By family, the scale of the half-normal prior on standard deviations between groups."""
    described: dict[str, str]


def is_squeezed(family: Family) -> bool:
    """Whether it is bounded with one θ to a cell, so that a change of scale can remove the bounds."""
    matrix = family.by_cell.matrix
    one_each = (np.count_nonzero(matrix, 0) == 1).all() and (np.count_nonzero(matrix, 1) <= 1).all()
    return bool(np.isfinite(family.kind.low) and one_each)


def unbounded_matrix(family: Family) -> Array:
    """Cells x η: each cell's value on the unbounded scale, less its offset."""
    return (family.by_cell.matrix != 0) * 1.0 if is_squeezed(family) else family.by_cell.matrix


def _usual(family: Family, terms: Terms) -> tuple[Array, Array]:
    """For each cell. What has units of strength takes them from the strengths at its alternative."""
    name, strengths = family.kind.name, terms.types.strengths
    strongest = np.where(strengths.any(0), strengths.max(0), 1.0)
    weakest = np.where(strengths > 0, strengths, strongest).min(0)
    typical: tuple[Any, Any] = _USUAL.get(name, (0.0, 0.0))
    if name == "x50":
        typical = np.sqrt(weakest * strongest), np.maximum(np.log(strongest / weakest) / 2, 0.7)
    elif name == "slope" and family.kind.logged:
        typical = 2 / strongest, 1 + np.abs(np.log(strongest))
    elif name in ("slope", "beta_t", "beta_s"):
        reach = terms.model.curve.span(strengths[strengths != 0]).max() if terms.model.standard else strongest
        typical = 2 / reach, 3 / reach
    elif name == "n" and "slope" in terms.families:
        typical = 1.0, 0.6
    elif name == D_CHANGE and family.kind.logged:
        typical = 1.0, 0.3
    if np.isfinite(family.kind.low) and name in ("d", "slope") and is_squeezed(family):
        typical = typical[0], 1.0
    elif np.isfinite(family.kind.low) and name not in ("d", "slope") and not is_squeezed(family):
        typical = typical[0], 0.1 if name in ("lapse", "finger") else 0.5
    centre, deviation = (
        np.broadcast_to(part, strongest.shape)[family.cells.alternative].astype(float) for part in typical
    )
    return centre, deviation


def _unbounded(family: Family, values: Array, name: str) -> Array:
    low, high = (0.0, math.inf) if family.kind.logged else (family.kind.low, family.kind.high)
    if not family.kind.logged and not is_squeezed(family):
        return values
    if not ((values > low) & (values < high)).all():
        raise ModelError(f"The prior for {name} must be centred between {low:g} and {high:g}.")
    return np.log(values - low) - (np.log(high - values) if math.isfinite(high) else 0)


def _pair(name: str, given: Any) -> tuple[float, float]:
    try:
        centre, deviation = map(float, given)
    except (TypeError, ValueError):
        centre = deviation = math.nan
    if isinstance(given, str) or not (math.isfinite(centre) and 1e-6 < deviation < 1e6):
        raise ModelError(
            f"The prior for {name} is a centre and a standard deviation above 0, such as (1.5, 0.5). Got {given!r}."
        )
    return centre, deviation


def build_prior(terms: Terms, given: Mapping[str, Any] | str | None) -> Prior:
    flat = given == "flat"
    if not (flat or isinstance(given, Mapping | None)):
        raise ModelError("priors is 'flat', or gives some by name, such as {'d': (1.5, 0.5), 'sd d': 0.3}.")
    left = dict(given) if isinstance(given, Mapping) else {}
    size = terms.n_parameters
    prior = Prior(np.zeros(size), np.zeros((size, size)), np.full(size, -np.inf), np.full(size, np.inf), {}, {})
    for name, family in terms.families.items():
        if not family.size:
            continue
        own, squeezed = np.flatnonzero(terms.owned(name)), is_squeezed(family)
        centre, deviation = _usual(family, terms)
        prior.spread[name] = _pair(f"sd {name}", (0, left.pop(f"sd {name}", deviation.mean() / 2)))[1]
        scale = (
            "log odds"
            if squeezed and math.isfinite(family.kind.high)
            else "log"
            if squeezed or family.kind.logged
            else ""
        )
        alike = len({*zip(centre, deviation, strict=True)}) == 1
        listed = {name: 0} if alike or not family.cells.few else {cell: i for i, cell in enumerate(family.names)}
        prior.described.update({cell: _describe(centre[i], deviation[i], scale) for cell, i in listed.items()})
        named = sorted((key for key in left if stem(key) == name), key=specificity)
        for key in (key for key in named if matching(family, key).any()):
            centre[matching(family, key)], deviation[matching(family, key)] = pair = _pair(key, left.pop(key))
            for covered in [cell for cell in listed if key == name]:
                prior.described.pop(covered, None)
            prior.described[key] = _describe(*pair, scale)

        # Where cells outnumber parameters, the cells share the weight, so that more of them make it no tighter.
        matrix, offset = unbounded_matrix(family), 0 if squeezed else family.by_cell.offset
        weighted = matrix.T / deviation**2 * family.size / np.count_nonzero(matrix.any(1))
        precision = weighted @ matrix
        mean = np.linalg.solve(precision, weighted @ (_unbounded(family, centre, name) - offset))
        for key in (key for key in named if key in family.coefficient_names and not squeezed):
            row, (wanted, wanted_deviation) = family.coefficient_names.index(key), _pair(key, left.pop(key))
            # Replace this coefficient's marginal, and keep the others' prior given it.
            direction, covariance = family.by_coefficient.matrix[row], np.linalg.inv(precision)
            variance = direction @ covariance @ direction
            if variance == 0:
                raise ModelError(f"{key} is fixed, so it cannot have a prior.")
            mean += covariance @ direction * (wanted - family.by_coefficient.offset[row] - direction @ mean) / variance
            precision += np.outer(direction, direction) * (wanted_deviation**-2 - 1 / variance)
            prior.described[key] = _describe(wanted, wanted_deviation, "")
        if squeezed:
            prior.low[own], prior.high[own] = np.outer(
                [family.kind.low, family.kind.high], 1 / family.by_cell.matrix.sum(0)
            )
        elif flat:
            precision = 0 * precision
            prior.described.update(dict.fromkeys(listed, "flat" + f" on the {scale} scale" * bool(scale)))
        prior.mean[own], prior.precision[own[:, None], own] = mean, precision
    for key in left:
        valid = [*terms.parameters.names, *(f"sd {name}" for name in prior.spread)]
        raise ModelError(f"There is no parameter {key!r} to give a prior. {choices(key, valid, 'parameters')}")
    return prior


def _describe(centre: float, deviation: float, scale: str) -> str:
    if not scale:
        return f"normal, mean {centre:.3g}, SD {deviation:.3g}"
    return f"median {centre:.3g}, normal with SD {deviation:.3g} on the {scale} scale"
