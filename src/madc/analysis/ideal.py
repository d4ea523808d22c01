"""The criteria that earn the most, and how far an observer is from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.errors import MadcError, ModelError, listing, option
from madc.fitting.curvature import covariance
from madc.fitting.fit import Fit
from madc.fitting.profile import normal_quantile
from madc.fitting.study import plain_design
from madc.model.design import Design
from madc.model.model import Model
from madc.presentable import Presentable


@dataclass(frozen=True, eq=False, repr=False)
class Ideal(Presentable):
    rule: str
    criteria: pd.Series
    payoff: float
    """Expected, per trial."""
    proportion_correct: float
    observer: pd.DataFrame | None = None
    """For a fit: its criteria, and their excess over the ideal ones with a 95% interval."""
    observer_payoff: float | None = None
    observer_proportion_correct: float | None = None


def ideal(
    observer: Fit | Sequence[float],
    *,
    priors: Sequence[float] | None = None,
    hit: float | Sequence[float] = 1.0,
    miss: float | Sequence[float] = 0.0,
    false_alarm: float | Sequence[float] = 0.0,
    correct_rejection: float = 1.0,
    rule: str | None = None,
) -> Ideal:
    """The criteria with the highest expected payoff, for a fit or for a list of sensitivities.

    Parameters
    ----------
    observer
        A fit, whose rule and other parameters are kept; or one d per alternative.
    priors
        The probability of a stimulus at each alternative, then of a catch trial. For a fit they default
        to the shares in its data, and otherwise to equal ones.
    hit, miss, false_alarm, correct_rejection
        Rewards; the first three may differ by alternative. Naming the wrong alternative earns what a miss does.
        Among several stimuli, the strongest is the right one.
    rule
        For a list of sensitivities. The default, weighted, is the best of all rules.
    """
    if isinstance(observer, Fit):
        if rule is not None:
            raise ModelError("A fit keeps its own rule. To try another, fit with that rule.")
        if observer.model.standard is not None:
            raise ModelError(
                "The ideal observer is for finding a target, and does not cover comparing with a standard."
            )
        if unknown := list(observer.params.index[~np.isfinite(observer.params)]):
            raise ModelError(
                f"The ideal criteria depend on {listing(unknown)}, for which there is no finite estimate. Fit with "
                f"{option('penalty', 'jeffreys')}, or with a simpler model."
            )
        design, theta, shares = observer.solution.design, observer.solution.theta[0], observer.counts.sum(1)
    elif isinstance(observer, Presentable):
        raise MadcError("ideal takes one fit. From a collection, choose one, as in fits['s01'].")
    else:
        d = _numbers(
            "The sensitivities",
            observer,
            np.size(observer) if isinstance(observer, Sequence | np.ndarray) else -1,
        )
        if not (d > 0).all():
            raise ModelError("An ideal observer needs each d above 0.")
        model = Model(rule=rule or "weighted")
        design = plain_design(model, len(d), len(d) + (not model.decision_rule.forced))
        theta, shares = design.terms.starts[0].copy(), np.ones(len(design.rows))
        theta[design.terms.owned("d")] = d
    terms, strengths = design.terms, design.terms.types.strengths[design.rows]
    m, criteria = strengths.shape[1], terms.families["c"]
    if len(terms.responses) > m + 1 or not criteria.size or not criteria.cells.few:
        raise ModelError("The ideal observer needs one response a trial, and free criteria that follow no covariate.")
    if terms.model.decision_rule.forced:  # with no stimulus, neither answer is right or wrong
        shares = shares * strengths.any(1)
    shares = shares / shares.sum() if priors is None else _reweighted(shares, strengths, priors)

    right = np.hstack(
        [(strengths == strengths.max(1, keepdims=True)) & (strengths != 0), ~strengths.any(1, keepdims=True)]
    )
    target = strengths.argmax(1)
    rewards = np.where(right, np.append(_numbers("hit", hit, m), 0), _numbers("miss", miss, m)[target, None])
    rewards[right[:, -1]] = np.append(
        _numbers("false_alarm", false_alarm, m), _numbers("correct_rejection", correct_rejection, 1)
    )
    stakes, correct = (shares[:, None] * table[:, : len(terms.responses)] for table in (rewards, right))

    def earned(point: Array, table: Array) -> float:
        return float((design.probabilities(point[None])[0] * table).sum())

    def values(point: Array) -> Array:
        return criteria.by_cell.matrix @ point[terms.owned("c")] + criteria.by_cell.offset

    best = _best_criteria(design, np.where(terms.owned("c"), terms.starts[0], theta), stakes)
    # A response that is never worth giving has no finite criterion; the search just leaves it far out.
    given = (design.probabilities(best[None])[0] * shares[:, None]).sum(0)[criteria.cells.alternative]
    ideal_values = np.select([given < 1e-6, values(best) < -4.5], [np.inf, -np.inf], values(best))
    found = (
        terms.model.rule,
        pd.Series(ideal_values, criteria.names, name="ideal"),
        earned(best, stakes),
        earned(best, correct),
    )
    if not isinstance(observer, Fit):
        return Ideal(*found)

    # The delta method, because the ideal criteria are themselves estimated through d.
    variances, axes = np.linalg.eigh(covariance(observer.solution)[0])
    slopes = []
    for step in 0.05 * (axes * np.sqrt(np.maximum(variances, 0))).T:
        moved = _best_criteria(design, np.where(terms.owned("c"), best, theta + step), stakes)
        slopes.append((values(theta + step) - values(moved) - values(theta) + values(best)) / 0.05)
    fitted = observer.params[criteria.names]
    with np.errstate(invalid="ignore"):
        excess = fitted - ideal_values
    margin = np.where(np.isfinite(excess), normal_quantile(0.95) * np.linalg.norm(slopes, axis=0), np.nan)
    table = pd.DataFrame({"estimate": fitted, "excess": excess, "lower": excess - margin, "upper": excess + margin})
    return Ideal(*found, table, earned(theta, stakes), earned(theta, correct))


def _numbers(name: str, given: Any, size: int) -> Array:
    try:
        numbers = np.broadcast_to(np.asarray(given, float), (size,))
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise MadcError(f"{name} must be {'finite numbers' if size < 0 else f'{size} finite numbers'}. Got {given!r}.")
    return numbers


def _reweighted(shares: Array, strengths: Array, priors: Sequence[float]) -> Array:
    m = strengths.shape[1]
    wanted = _numbers(
        "priors", [*priors, 0] if len(priors) == m and not shares[~strengths.any(1)].any() else priors, m + 1
    )
    if (wanted < 0).any() or abs(wanted.sum() - 1) > 1e-6:
        raise MadcError("priors gives the probability of each alternative and then of a catch trial, adding up to 1.")
    kind = np.where(strengths.any(1), strengths.argmax(1), m)
    totals = np.bincount(kind, shares, m + 1)
    if (wanted[totals == 0] > 0).any():
        raise MadcError("priors gives weight to a kind of trial that this fit never had. Set its prior to 0.")
    return shares * (wanted / np.maximum(totals, 1e-300))[kind]


def _best_criteria(design: Design, start: Array, stakes: Array) -> Array:
    from scipy.optimize import minimize

    own = np.eye(len(start))[design.terms.owned("c")]
    nudges = np.vstack([0 * start, 1e-5 * own, -1e-5 * own])

    def loss(move: Array) -> tuple[float, Array]:
        payoffs = (design.probabilities(start + move @ own + nudges) * stakes).sum((1, 2)) / (np.ptp(stakes) or 1)
        return -payoffs[0], np.diff(payoffs[1:].reshape(2, -1), axis=0)[0] / 2e-5

    bounds = {"type": "ineq", "fun": lambda move: design.bounds.values((start + move @ own)[None])[0]}
    constraints = [bounds] * design.terms.model.decision_rule.nogo_zone
    found = minimize(
        loss,
        np.zeros(len(own)),
        jac=True,
        method="SLSQP",
        constraints=constraints,
        tol=1e-14,
        options={"maxiter": 500},
    )
    return start + found.x @ own
