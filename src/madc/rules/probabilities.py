"""Response probabilities for given means and criteria."""

import numpy as np
from numpy.typing import ArrayLike

from madc import limits
from madc.arrays import Array
from madc.compiled import entry, stack
from madc.errors import ModelError
from madc.lanes import WIDTH, gather, lane, lane_numbers
from madc.parallel import in_chunks
from madc.rules.catalogue import check_alternatives, choose_rule
from madc.rules.response import Responder, respond, wire

_LARGEST = 1e6
_RANGES = {
    "doubt": (0.0, _LARGEST),
    "correlation": (0.0, 0.999999),
    "lapse": (0.0, 1.0),
    "finger": (0.0, 1.0),
    "weights": (1e-9, _LARGEST),
}


def probabilities(
    mean: ArrayLike,
    criterion: ArrayLike,
    *,
    rule: str = "detection",
    noise: str = "gaussian",
    weights: ArrayLike | None = None,
    doubt: ArrayLike | None = None,
    correlation: ArrayLike | None = None,
    interaction: ArrayLike | None = None,
    lapse: ArrayLike | None = None,
    lapse_to: str = "uniform",
    finger: ArrayLike | None = None,
    log: bool = False,
) -> Array:
    """The probability of each response: the alternatives in order, then 'both' and NoGo if the rule has them.

    `mean`, `criterion` and `weights` have one value per alternative on their last axis. Their other
    axes broadcast with each other and with the other options. `log=True` stays accurate in the far tails.
    """
    given = {
        "weights": weights,
        "doubt": doubt,
        "correlation": correlation,
        "interaction": interaction,
        "lapse": lapse,
        "finger": finger,
    }
    options = {name: _checked(name, value) for name, value in given.items() if value is not None}
    chosen = choose_rule(rule, noise, lapse_to, set(options))
    if chosen.needs and chosen.needs not in options:
        raise ModelError(f"The {rule} rule needs a value for {chosen.needs}.")
    per_alternative = {"mean": _checked("mean", mean), "criterion": _checked("criterion", criterion)}
    if "weights" in options:
        per_alternative["weights"] = options.pop("weights")
    try:
        shape = np.broadcast_shapes(
            (1,), *(v.shape for v in per_alternative.values()), *((*v.shape, 1) for v in options.values())
        )
    except ValueError:
        shapes = ", ".join(f"{name} {value.shape}" for name, value in (per_alternative | options).items())
        raise ModelError(f"The shapes do not match: {shapes}. Alternatives go on the last axis.") from None
    if not 1 <= shape[-1] <= limits.ALTERNATIVES:
        raise ModelError(f"There are {shape[-1]} alternatives; madc takes 1 to {limits.ALTERNATIVES}.")
    check_alternatives(chosen, shape[-1], set(options))
    split = {name: list(np.moveaxis(np.broadcast_to(v, shape), -1, 0)) for name, v in per_alternative.items()}
    if chosen.nogo_zone and np.any(sum(split["criterion"]) < 0):
        raise ModelError(f"Under the {rule} rule the criteria bound the NoGo zone, so c1 + c2 must be 0 or more.")
    how, inputs = wire(chosen, split.pop("mean"), split.pop("criterion"), options | split, noise, lapse_to)
    x = np.stack(np.broadcast_arrays(*inputs), axis=-1).reshape(-1, how.n_inputs)
    return respond_to(how, x, log=log).reshape(*shape[:-1], how.n_responses)


def respond_to(how: Responder, x: Array, *, log: bool, wanted: Array | float = 1.0) -> Array:
    """The responses' probabilities for each row of a rule's inputs.

    Far tails are slow. Where `wanted` is 0, a probability is right to 1e-13 but not to its own size.
    """
    found = np.full((len(x), how.n_responses), wanted, float)
    in_chunks(lambda first, last: _respond_each(how, x, bool(log), found, first, last), len(x), how.n_responses)
    return found


def _checked(name: str, value: ArrayLike) -> Array:
    low, high = _RANGES.get(name, (-_LARGEST, _LARGEST))
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        raise ModelError(f"{name} must be numbers in a regular array.") from None
    outside = ~((array >= low) & (array <= high))
    if outside.any():
        raise ModelError(f"{name} must lie between {low:g} and {high:g}, and {array[outside][0]:g} does not.")
    return array


@entry
def _respond_each(how: Responder, x: Array, log: bool, found: Array, first: int, last: int) -> None:
    """`found` arrives holding which responses are wanted."""
    n = how.n_responses
    inputs, wanted, p, log_p, scores = stack(how.n_inputs), stack(n), stack(n), stack(n), stack(n * how.n_inputs)
    for row in range(first, last, WIDTH):
        rows = min(row + lane_numbers(), last - 1)
        for k in range(how.n_inputs):
            inputs[k] = gather(x, rows * how.n_inputs, k)
        for i in range(n):
            wanted[i] = gather(found, rows * n, i)
        respond(how, inputs, wanted, p, log_p, scores)
        for number in range(min(WIDTH, last - row)):
            for i in range(n):
                found[row + number, i] = lane(log_p[i] if log else p[i], number)
