"""Why an estimate is infinite or undetermined, in terms of the user's own table."""

import numpy as np

from madc.arrays import Array
from madc.errors import counted, listing
from madc.fitting.estimates import INFINITE, UNDETERMINED, Estimates
from madc.model.design import Design

_CURVES = {
    ("dmax", 1): "the curve does not level off within the strengths tested",
    ("x50", 1): "the curve does not level off within the strengths tested",
    ("x50", -1): "the curve has levelled off by the weakest strength tested",
    ("n", 1): "the best curve is a step",
    ("n", -1): "the best curve is flat",
    ("dmax", -1): "responses are no better than chance",
    ("slope", -1): "responses are no better than chance",
}


def explain(estimates: Estimates) -> dict[str, str]:
    status, names, solution = estimates.status[0], estimates.quantities.names, estimates.solution
    solution = solution.unpenalised or solution
    odd = np.flatnonzero((status == INFINITE) | (status == UNDETERMINED))
    if not len(odd):
        return {}
    design, counts = solution.design, solution.counts[0]
    gradients = estimates.quantities.gradients(solution.theta)[0]
    log_p = design.probabilities(solution.theta, log=True)[0]
    vanishing = (counts == 0) & counts.any(1, keepdims=True) & (np.exp(log_p) * counts.sum(1, keepdims=True) < 1e-4)
    tried = _tried(design, counts)
    infinite = [name for name, state in zip(names, status, strict=True) if state == INFINITE]

    reasons = {}
    for q in odd:
        stem, _, condition = names[q].partition("[")
        alternative = next(
            (k for k, name in enumerate(design.terms.types.alternatives) if _names(condition, name)), None
        )
        partners = [name for name in infinite if name != names[q]]
        if alternative is not None:
            own = design.terms.types.alternatives[alternative]
            partners = [name for name in partners if _names(name.partition("[")[2], own)] or partners
        if gradients[q].any() and not tried[gradients[q] != 0].any():
            reason = "there are no trials for it"
        elif alternative is not None and not counts[:, alternative].any():
            reason = f"the response {design.terms.responses[alternative]!r} was never given"
        elif status[q] == UNDETERMINED:
            reason = "these trials fit equally well over a wide range of values"
            reason += f", because of {listing(partners, most=3)}" if partners else ""
        else:
            sign = int(np.sign(estimates.linked[0, q]))
            nudged = solution.theta + 0.1 * sign * gradients[q] / max(np.linalg.norm(gradients[q]), 1e-300)
            with np.errstate(invalid="ignore"):
                cells = vanishing & (design.probabilities(nudged, log=True)[0] < log_p - 0.02)
            reason = _empty_cells(design, counts, cells) or _CURVES.get((stem, sign), "")
            reason = reason or (
                f"it moves with {listing(partners, most=3)}" if partners else "the fit improves without limit"
            )
        reasons[names[q]] = reason
    return reasons


def _names(condition: str, alternative: str) -> bool:
    return condition == f"{alternative}]" or condition.startswith(f"{alternative}, ")


def _tried(design: Design, counts: Array) -> Array:
    """Which θ play a part in some trial."""
    tape, (inputs, operands) = design.likelihood.tape, np.zeros((2, len(design.likelihood.tape.operation)), bool)
    inputs[design.input_nodes[counts.any(1)]] = True
    operands[tape.operand[inputs.repeat(np.diff(tape.edges)) & (tape.weight != 0)]] = True
    used = tape.parameter[operands[: len(tape.span) - 1].repeat(np.diff(tape.span))]
    return np.bincount(used, minlength=tape.n_parameters) > 0


def _empty_cells(design: Design, counts: Array, cells: Array) -> str:
    responses, parts = design.terms.responses, []
    for row in np.flatnonzero(cells.any(1))[:50]:
        trials = f"{counted(counts[row].sum(), 'trial')} with stimulus {design.terms.types.describe(design.rows[row])}"
        trials = trials.replace("trials with stimulus catch", "catch trials")
        if np.count_nonzero(counts[row]) == 1 and cells[row].sum() == len(responses) - 1:
            parts.append(f"all {trials} had the response {responses[counts[row].argmax()]!r}")
        else:
            parts.append(
                f"none of {trials} had the response "
                f"{' or '.join(repr(responses[i]) for i in np.flatnonzero(cells[row]))}"
            )
    return "; ".join(parts[:3]) + ("; and others likewise" if len(parts) > 3 else "")
