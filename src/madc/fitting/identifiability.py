"""What a design can determine, whatever the responses: the rank of its information at an ordinary point."""

from collections.abc import Callable
from typing import Any

import numpy as np

from madc.arrays import Array, independent_columns
from madc.errors import ModelError, listing, option
from madc.fitting.optimiser import evaluate
from madc.model.design import Design

_NULL = 1e-11  # relative to the largest eigenvalue of the information, once its diagonal is 1
LONG_TABLE = 10_000


def sampled(n_types: int) -> Array:
    """A sixteenth of a long table's trial types, in runs that fill the lanes."""
    return np.arange(n_types) & 255 < 16


def ordinary_point(design: Design) -> Array:
    """A row of θ with nothing special about it, such as equal values."""
    terms = design.terms
    jitter = np.random.default_rng(0).uniform(-0.1, 0.1, terms.n_parameters)
    # Against a standard, the two slopes nearly cancel, so a small difference between them is a large one.
    return (
        terms.starts[:1]
        + jitter * np.where(terms.owned("beta_t", "beta_s"), 0.05, 1)
        + 0.15 * terms.owned("interaction")
    )


def _directions(design: Design, present: Array) -> tuple[Array, Array, Array]:
    """An ordinary θ, the directions from it that no response notices, and which θ have no trials at all."""
    terms, size = design.terms, design.terms.n_parameters
    theta = ordinary_point(design)
    counts = present.astype(float).repeat(len(terms.responses))
    information = evaluate(design.likelihood, counts, np.zeros(1, int), theta, np.ones((1, size)))[2][0]
    idle = np.diag(information) == 0
    scale = np.sqrt(np.where(idle, 1, np.diag(information)))
    strengths, directions = np.linalg.eigh(information / scale / scale[:, None] + np.diag(idle))
    null = directions[:, strengths < _NULL * strengths.max(initial=0)] / scale[:, None]
    null /= np.linalg.norm(null, axis=0)
    return theta, np.where(np.abs(null) > 1e-7, null, 0), idle


def _by_presence(design: Design, counts: Array, measure: Callable[[Array, Array], Any]) -> Array:
    """`measure(null directions, idle θ)` for each table, worked out once for each set of trial types."""
    present = counts.sum(-1) > 0
    if present.all():
        patterns, which = present[:1], np.zeros(len(counts), int)
    else:
        patterns, which = np.unique(present, axis=0, return_inverse=True)
    return np.array([measure(*_directions(design, pattern)[1:]) for pattern in patterns])[which.ravel()]


def estimable(design: Design, counts: Array) -> Array:
    """Tables x θ: a largest set of θ that the trial types of each table can determine."""
    return _by_presence(design, counts, lambda null, idle: ~idle & ~independent_columns(null.T))


def degrees_of_freedom(design: Design, counts: Array, held: Array) -> Array:
    """For each table, how many determinable parameters are lost by holding some θ."""
    return _by_presence(
        design, counts, lambda null, idle: (held & ~idle).sum() - independent_columns(null[held].T).sum()
    )


def require_identified(design: Design, present: Array) -> None:
    """Refuse a model whose parameters can trade off exactly on the trial types that are `present`."""
    if len(present) > LONG_TABLE:  # a sample that settles every θ is enough
        sample = present & sampled(len(present))
        if not any(part.any() for part in _directions(design, sample)[1:]):
            return
    theta, null, _ = _directions(design, present)
    if not null.size:
        return
    terms, model = design.terms, design.terms.model
    gradients = terms.parameters.gradients(theta)[0]
    involved = np.linalg.norm(gradients @ null, axis=1) > 1e-5 * np.linalg.norm(gradients, axis=1)
    names = np.array(terms.parameters.names)[involved]
    kinds = {name.removeprefix("log ").partition("[")[0].partition(":")[0] for name in names}
    of_curve = kinds & {kind.name for kind in model.curve.parameters}
    remedies = []
    if terms.types.strengths[design.rows[present]].any(1).all() and "c" in kinds and of_curve:
        remedies.append("add catch trials")
        if len(terms.types.alternatives) > 1:
            remedies.append("""share sensitivity between the alternatives with --d "~ 1" (in Python, d='~ 1')""")
        if terms.types.graded and of_curve == {"d"}:
            remedies.append(f"tie d to strength with a curve, such as {option('psychophysical', 'linear')}")
    if of_curve - {"d"} or (of_curve and kinds & set(model.options)):
        remedies.append("test more strengths")
    remedies += [f"leave out {name}" for name in model.options if name in kinds and name != "doubt"]
    remedies.append("fix one of them, or simplify its formula")
    raise ModelError(
        f"These trials cannot tell {listing(names)} apart: different values predict exactly the same responses, "
        f"however many trials there are. To put that right, {'; or '.join(remedies)}."
    )
