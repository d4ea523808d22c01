"""Psychophysical functions: how sensitivity grows with strength."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.model.expression import EXP, LOG, LOG_SIGMOID, RECIPROCAL, Expression

Values = dict[str, Expression]  # a curve's parameters; those that are `logged` come as their logarithms


class Parameter(NamedTuple):
    name: str
    logged: bool = False
    formula: str = "~ location"
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Curve:
    title: str
    parameters: tuple[Parameter, ...]
    d: Callable[[Values, Array], Expression]
    start: Callable[[Array, Array, Array], tuple[Array, ...]]
    """Starting values from the weakest and strongest strengths, and three numbers between 0 and 1."""
    log_threshold: Callable[[Values, float], Expression] | None = None
    concave: bool = False
    span: Callable[[Array], Array] = np.ones_like
    """About how much d changes per unit of a parameter, given the strengths; it sets the optimiser's scale."""


def _naka_rushton(p: Values, x: Array) -> Expression:
    saturation = (p["n"].through(EXP) * (np.log(x) - p["x50"])).through(LOG_SIGMOID)
    return (p["dmax"] + saturation).through(EXP)


def _naka_rushton_start(low: Array, high: Array, u: Array) -> tuple[Array, ...]:
    # Steep starts matter: with few trials, the best curve is often a step between two levels.
    return (
        np.log(0.9 * 8 ** u[0]),
        np.log(0.5 * 16 ** u[1] * 30 ** np.maximum(4 * u[1] - 3, 0)),
        np.log(low * (high / low) ** (1.3 * u[2] - 0.1)),
    )


def _naka_rushton_threshold(p: Values, d: float) -> Expression:
    headroom = (p["dmax"].through(EXP) * (1 / d) - 1.0).through(LOG)
    return p["x50"] - headroom * (p["n"] * -1.0).through(EXP)


def _power_start(low: Array, high: Array, u: Array) -> tuple[Array, ...]:
    exponent = 0.25 * 16 ** u[1]
    return np.log(0.5 + 3 * u[0]) - exponent * np.log(high), np.log(exponent)


CURVES = {
    "free": Curve(
        "a free d at each strength",
        (Parameter("d"),),
        d=lambda p, x: p["d"],
        start=lambda low, high, u: (0.2 + 2.6 * u[0],),
        concave=True,
    ),
    "naka-rushton": Curve(
        "Naka-Rushton curves",
        (Parameter("dmax", logged=True), Parameter("n", logged=True), Parameter("x50", logged=True)),
        d=_naka_rushton,
        start=_naka_rushton_start,
        log_threshold=_naka_rushton_threshold,
    ),
    "linear": Curve(
        "d proportional to strength",
        (Parameter("slope"),),
        d=lambda p, x: p["slope"] * x,
        start=lambda low, high, u: ((0.5 + 3 * u[0]) / high,),
        log_threshold=lambda p, d: math.log(d) - p["slope"].through(LOG),
        concave=True,
        span=np.abs,
    ),
    "power": Curve(
        "power-law curves",
        (Parameter("slope", logged=True), Parameter("n", logged=True)),
        d=lambda p, x: (p["slope"] + p["n"].through(EXP) * np.log(x)).through(EXP),
        start=_power_start,
        log_threshold=lambda p, d: (math.log(d) - p["slope"]) * (p["n"] * -1.0).through(EXP),
    ),
}


def against_standard(standard: float) -> Curve:
    """The test stimulus's channel has mean β_t·x − β_s·x_s (the paper's appendix E)."""

    def start(low: Array, high: Array, u: Array) -> tuple[Array, ...]:
        farthest = max(np.abs(np.array([low, high]) - standard).max(), 1e-3 * standard)
        slope = np.broadcast_to((0.5 + 3 * u[0, :, :1]) / farthest, u[0].shape)
        return slope, slope

    return Curve(
        f"a test stimulus against a standard of {standard:g}",
        (Parameter("beta_t", formula="~ 1"), Parameter("beta_s", formula="~ 1")),
        d=lambda p, x: p["beta_t"] * x - p["beta_s"] * standard,
        start=start,
        log_threshold=lambda p, d: ((p["beta_s"] * standard + d) * p["beta_t"].through(RECIPROCAL)).through(LOG),
        concave=True,
        span=lambda x: np.maximum(np.abs(x - standard), 1e-3 * standard),
    )
