"""The one log-likelihood, with its gradient and information."""

from typing import NamedTuple

from madc.compiled import Pointer, kernel, stack
from madc.model.tape import Tape
from madc.rules.response import Responder, respond

# The most information that one trial is credited with about an outcome that was never seen. At a lapse
# rate of 0 the true figure is unbounded, and would pin the optimiser there.
_UNSEEN = 10.0


class Likelihood(NamedTuple):
    tape: Tape
    responder: Responder
    first_row: int  # the nodes that gather each trial type's inputs
    n_rows: int
    first_bound: int  # the nodes that must not be negative; the model's own nodes end with them
    n_bounds: int


@kernel
def log_likelihood(
    model: Likelihood,
    counts: Pointer,
    values: Pointer,
    slopes: Pointer,
    for_steps: bool,
    gradient: Pointer,
    information: Pointer,
) -> float:
    """Σ n·log p from the tape's values and slopes. Fills in the lower triangle of the information.

    That is Fisher's, unless it is `for_steps`: then a response that was seen though the model all but
    rules it out counts by its curvature, which keeps the optimiser's steps in proportion.
    """
    tape, how = model.tape, model.responder
    size, n, n_inputs = tape.n_parameters, how.n_responses, how.n_inputs
    x, p, log_p, weight, scores = stack(n_inputs), stack(n), stack(n), stack(n), stack(n * n_inputs)
    local, weighted, slot = stack(size * n), stack(n), stack(size)
    for j in range(size):
        gradient[j] = 0.0
    for j in range(size * size):
        information[j] = 0.0
    total = 0.0
    for row in range(model.n_rows):
        trials, node, cell = 0.0, model.first_row + row, row * n
        for i in range(n):
            weight[i] = counts[cell + i]
            trials += weight[i]
        if trials == 0:
            continue
        first_input, first = tape.edges[node] + 0, tape.span[node] + 0
        width = tape.span[node + 1] - first
        for k in range(n_inputs):
            x[k] = values[tape.operand[first_input + k]]
        respond(how, x, weight, p, log_p, scores)

        for i in range(n):
            seen, expected = weight[i], trials * p[i]
            weight[i] = expected
            if seen > 0:
                total += seen * log_p[i]
                if for_steps and seen > expected * (1 - 2 * log_p[i]):
                    weight[i] = seen / (1 - 2 * log_p[i])
            elif for_steps:
                steepest = 0.0
                for k in range(n_inputs):
                    steepest += scores[i * n_inputs + k] * scores[i * n_inputs + k]
                if p[i] * steepest > _UNSEEN:
                    weight[i] = trials * _UNSEEN / steepest

        # Scores by the few parameters that this trial type depends on.
        for a in range(width):
            slot[tape.parameter[first + a]] = a * n
        for a in range(width * n):
            local[a] = 0.0
        for k in range(n_inputs):
            operand = tape.operand[first_input + k]
            for at in range(tape.span[operand], tape.span[operand + 1]):
                start, slope = int(slot[tape.parameter[at]]), slopes[at]
                for i in range(n):
                    local[start + i] += slope * scores[i * n_inputs + k]
        for a in range(width):
            j, score = tape.parameter[first + a] + 0, 0.0
            for i in range(n):
                score += counts[cell + i] * local[a * n + i]
                weighted[i] = weight[i] * local[a * n + i]
            gradient[j] += score
            for b in range(a + 1):
                other, product = tape.parameter[first + b] + 0, 0.0
                for i in range(n):
                    product += weighted[i] * local[b * n + i]
                information[j * size + other if j > other else other * size + j] += product
    return total
