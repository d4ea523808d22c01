"""Choosing the alternative and the condition that a figure shows."""

from collections.abc import Mapping
from typing import Any

from madc.arrays import Array
from madc.data.cleaning import key
from madc.data.new_trials import as_frame
from madc.errors import MadcError, choices
from madc.fitting.estimates import Estimates
from madc.fitting.fit import Fit
from madc.model.expression import Expression
from madc.model.quantities import Quantities, Run

Condition = Mapping[str, Any] | None


def require_estimates(fit: Fit) -> None:
    if not isinstance(fit, Fit):
        raise MadcError("This figure shows one fit. From a collection, choose one, as in fits['s01'].")
    if not (fit.converged and fit.n_trials):
        raise MadcError("This fit has no estimates to show: it has no trials, or did not converge.")


def position(fit: Fit, name: object) -> int:
    keys = [key(label) for label in fit.alternatives]
    if key(name) not in keys:
        raise MadcError(f"There is no alternative {name!r}. {choices(name, fit.alternatives, 'alternatives')}")
    return keys.index(key(name))


def in_condition(fit: Fit, condition: Condition) -> tuple[Array, str]:
    """Which of a fit's rows are in one condition, by default its first; and that condition in words."""
    require_estimates(fit)
    types, chosen = fit.study.types.take(fit.rows), fit.counts.sum(1) > 0
    frame, words = as_frame(types).iloc[:, -len(types.columns) :] if types.columns else {}, []
    for name in set(condition or ()) - set(frame):
        raise MadcError(f"The model has no condition {name!r}. {choices(name, frame, 'conditions')}")
    for name, values in frame.items():
        wanted = (condition or {}).get(name, values[chosen].iloc[0])
        chosen = chosen & (values.map(key) == key(wanted)).to_numpy()
        if not chosen.any():
            raise MadcError(
                f"There are no trials with {name} = {wanted!r}. {choices(wanted, values.unique(), 'values')}"
            )
        words.append(f"{name} = {wanted}")
    return chosen, ", ".join(words)


def estimates_of(fit: Fit, expression: Expression) -> Estimates:
    return Estimates(fit.solution, Quantities(fit.study.terms.n_parameters, [Run([""] * len(expression), expression)]))
