"""From derivatives by the rule's inputs to derivatives by θ.

`terms` holds a log-likelihood, its gradient by the inputs, and its information by them as a square.
"""

from madc.compiled import Pointer, inlined, shifted
from madc.lanes import Lanes, gather, lanes
from madc.model.layout import Likelihood


@inlined
def _place(model: Likelihood, j: int, other: int) -> int:
    return model.envelope[max(j, other) + 1] - 1 - abs(j - other)


@inlined
def add_row(
    model: Likelihood,
    row: int,
    informed: bool,
    terms: Pointer,
    slopes: Pointer,
    slot: Pointer,
    listed: Pointer,
    pulled: Pointer,
    gradient: Pointer,
    information: Pointer,
) -> None:
    """For any trial type. The few parameters that it depends on get `listed`, each in a `slot`."""
    tape, n_inputs, width = model.tape, model.responder.n_inputs, 0
    for k in range(n_inputs):
        node, column = model.first_input + k * model.n_rows + row, shifted(terms, 1 + (k + 1) * n_inputs)
        for edge in range(tape.edges[node], tape.edges[node + 1]):
            operand = tape.operand[edge]
            for at in range(tape.span[operand], tape.span[operand + 1]):
                j, slope = tape.parameter[at] + 0, tape.weight[edge] * slopes[at]
                gradient[j] += slope * terms[1 + k]
                if not informed:
                    continue
                new = not (slot[j] < width and listed[slot[j]] == j)
                if new:
                    slot[j], listed[width] = width, j
                    width += 1
                own = shifted(pulled, slot[j] * n_inputs)
                for other in range(n_inputs):
                    own[other] = slope * column[other] + (lanes(0.0) if new else own[other])
    for k in range(n_inputs if informed else 0):
        node = model.first_input + k * model.n_rows + row
        for edge in range(tape.edges[node], tape.edges[node + 1]):
            operand = tape.operand[edge]
            for at in range(tape.span[operand], tape.span[operand + 1]):
                j, slope = tape.parameter[at] + 0, tape.weight[edge] * slopes[at]
                for partner in range(slot[j] + 1):
                    information[_place(model, j, listed[partner])] += slope * pulled[partner * n_inputs + k]


# Where the trial types are alike, each lane takes its own. Sums are kept by term, and meet θ only at the end.


@inlined
def list_terms(model: Likelihood, input_of: Pointer, parameter_of: Pointer) -> None:
    count = 0
    for k in range(model.responder.n_inputs):
        node = model.first_input + k * model.n_rows
        for edge in range(model.tape.edges[node], model.tape.edges[node + 1]):
            input_of[count], parameter_of[count] = k, model.tape.operand[edge]
            count += 1


@inlined
def alike_inputs(model: Likelihood, row: Lanes, term_theta: Pointer, weights: Pointer, x: Pointer) -> None:
    """The inputs on each lane's `row`, and each term's weight."""
    tape, count = model.tape, 0
    for k in range(model.responder.n_inputs):
        node = model.first_input + k * model.n_rows
        total, starts = gather(tape.offset, row, node), row * (tape.edges[node + 1] - tape.edges[node])
        for edge in range(tape.edges[node], tape.edges[node + 1]):
            weights[count] = gather(tape.weight, starts, edge)
            total += weights[count] * term_theta[count]
            count += 1
        x[k] = total


@inlined
def add_alike(
    model: Likelihood,
    informed: bool,
    terms: Pointer,
    weights: Pointer,
    input_of: Pointer,
    pulled: Pointer,
    sums: Pointer,
) -> None:
    """`sums` has the gradient by term, then the lower triangle of the information."""
    count, n_inputs = model.common_terms, model.responder.n_inputs
    row = shifted(sums, count)
    for a in range(count):
        k, weight = input_of[a], weights[a]
        sums[a] += weight * terms[1 + k]
        for b in range(count if informed and (a == 0 or k > input_of[a - 1]) else 0):
            pulled[b] = weights[b] * terms[1 + (k + 1) * n_inputs + input_of[b]]
        for b in range(a + 1 if informed else 0):
            row[b] += weight * pulled[b]
        row = shifted(row, a + 1)


@inlined
def finish_alike(
    model: Likelihood, informed: bool, sums: Pointer, parameter_of: Pointer, gradient: Pointer, information: Pointer
) -> None:
    for a in range(model.common_terms):
        j, row = parameter_of[a], shifted(sums, model.common_terms + a * (a + 1) // 2)
        gradient[j] += sums[a]
        for b in range(a + 1 if informed else 0):
            information[_place(model, j, parameter_of[b])] += row[b] * (2 if b < a and parameter_of[b] == j else 1)
