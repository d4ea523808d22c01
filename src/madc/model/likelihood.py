"""The one log-likelihood, with its gradient and information, for a table and a θ in each lane."""

from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.compiled import Pointer, entry, inlined, integers, kernel, shifted, stack
from madc.lanes import WIDTH, Lanes, Mask, anywhere, floor, gather, holds, lane_numbers, lanes, permuted, where
from madc.model.tape import Tape, forward, set_linear_slopes, weighted_sum
from madc.rules.response import Responder, respond

# Which information to work out. The last differs from Fisher's for a response that was seen though the model all
# but rules it out. That counts by its curvature, which keeps the optimiser's steps in proportion.
NO_INFORMATION, FISHER, FOR_STEPS = range(3)

# The most information that one trial is credited with about an outcome that was never seen. At a lapse
# rate of 0 the true figure is unbounded, and would pin the optimiser there.
_UNSEEN = 10.0


class Likelihood(NamedTuple):
    tape: Tape
    responder: Responder
    first_input: int  # the tape ends with the rule's first input on each trial type, then its second, and so on
    n_rows: int
    alike: bool
    """Whether an input is a sum of the same parameters on all trial types, as in a long regression. Then the lanes
    add up different trial types, and rounding depends on how many lanes a table has."""
    first_bound: int  # the nodes that must not be negative
    n_bounds: int
    envelope: Array
    """The information is stored as rows of its lower triangle, without their leading zeros. Row i is at
    envelope[i]:envelope[i + 1]. That makes many sensitivities followed by a few criteria cheap."""


def likelihood_on(tape: Tape, responder: Responder, n_rows: int, alike: bool, first_bound: int, n_bounds: int) -> Likelihood:
    envelope, numbers = np.zeros(tape.n_parameters + 1, int), np.arange(tape.n_parameters)
    leftmost = numbers.copy()
    _find_partners(tape, n_rows, 1 if alike else n_rows, leftmost)
    np.cumsum(numbers + 1 - leftmost, out=envelope[1:])
    return Likelihood(tape, responder, len(tape.span) - 1, n_rows, alike, first_bound, n_bounds, envelope)


@entry
def _find_partners(tape: Tape, n_rows: int, n_distinct: int, leftmost: Array) -> None:
    """For each parameter, the first that it shares a trial type with, or a node that could be tethered."""
    n_traced = len(tape.span) - 1
    for node in range(tape.n_parameters, n_traced + n_distinct):
        least = tape.n_parameters
        for marking in range(2):
            for own in range(node, node + 1 if node < n_traced else len(tape.operation), n_rows):
                for edge in range(tape.edges[own], tape.edges[own + 1]):
                    for at in range(tape.span[tape.operand[edge]], tape.span[tape.operand[edge] + 1]):
                        j = tape.parameter[at]
                        least = j if j < least else least
                        if marking and least < leftmost[j]:
                            leftmost[j] = least


class Workspace(NamedTuple):
    values: Pointer
    slopes: Pointer
    scratch: Pointer


@entry
def workspace_size(model: Likelihood) -> int:
    n, n_inputs = model.responder.n_responses, model.responder.n_inputs
    scratch = (n + 2 * n_inputs + 2 + model.tape.n_parameters) * n_inputs + 2
    return model.first_input + len(model.tape.slope) + scratch


@inlined
def workspace(model: Likelihood, room: Pointer) -> Workspace:
    slopes = shifted(room, model.first_input)
    set_linear_slopes(model.tape, slopes)
    return Workspace(room, slopes, shifted(slopes, len(model.tape.slope)))


@kernel
def log_likelihood(
    model: Likelihood,
    counts: Array,
    table: Lanes,
    busy: Mask,
    theta: Pointer,
    kind: int,
    space: Workspace,
    gradient: Pointer,
    information: Pointer,
) -> Lanes:
    """Σ n·log p in the `busy` lanes. It leaves the tape's values and slopes in the workspace."""
    tape, how = model.tape, model.responder
    size, n, n_inputs = tape.n_parameters, how.n_responses, how.n_inputs
    x, seen, p, log_p, weight = stack(n_inputs), stack(n), stack(n), stack(n), stack(n)
    slot, listed, weights = integers(size), integers(size), stack(_alike_weights(model))
    n_terms = 1 + n_inputs + (n_inputs * n_inputs if kind != NO_INFORMATION else 0)
    scores, terms = space.scratch, shifted(space.scratch, n * n_inputs)
    moved, pulled = shifted(terms, n_terms), shifted(terms, 2 * n_terms)
    forward(tape, theta, space.values, space.slopes, gradient)
    for j in range(size):
        gradient[j], slot[j] = 0.0, size
    for at in range(model.envelope[size] if kind != NO_INFORMATION else 0):
        information[at] = 0.0

    # Lanes that are idle take on further trial types of the busy ones, so that a lone table uses all.
    n_busy, source, place = 0, lanes(0), lanes(0)
    for number in range(WIDTH):
        if holds(busy, number):
            source = where(lane_numbers() == n_busy, number, source)
            place = where(lane_numbers() == number, n_busy, place)
            n_busy += 1
    ahead = floor(lane_numbers() / n_busy)
    source, together = permuted(source, lane_numbers() - ahead * n_busy), WIDTH // n_busy
    first_cell, total = permuted(table, source) * (model.n_rows * n), lanes(0.0)

    for first in range(0, model.n_rows, together):
        n_rows = min(together, model.n_rows - first)
        taken, trials = where(ahead < n_rows, ahead, 0.0), lanes(0.0)
        for i in range(n):
            seen[i] = where(ahead < n_rows, gather(counts, first_cell + (first + taken) * n, i), 0.0)
            trials += seen[i]
        if not anywhere(trials > 0):
            continue
        if model.alike:
            _alike_inputs(model, first + taken, source, theta, weights, x)
        for row in range(0 if model.alike else n_rows):
            for k in range(n_inputs):
                own = permuted(weighted_sum(tape, model.first_input + k * model.n_rows + first + row, space.values), source)
                x[k] = where(ahead == row, own, x[k]) if row else own
        respond(how, x, seen, p, log_p, scores)
        _terms_by_inputs(n, n_inputs, kind, seen, trials, p, log_p, scores, weight, terms)
        for row in range(1 if model.alike else n_rows):
            in_place = model.alike or n_busy == WIDTH
            for at in range(0 if in_place else n_terms):
                moved[at] = permuted(terms[at], place + row * n_busy)
            own_terms = terms if in_place else moved
            total += own_terms[0]
            _add_row(model, first + row, kind, own_terms, weights, space.slopes, slot, listed, pulled, gradient, information)
    if model.alike:
        total = _collected(total, place, n_busy)
        for j in range(size):
            gradient[j] = _collected(gradient[j], place, n_busy)
        for at in range(model.envelope[size] if kind != NO_INFORMATION else 0):
            information[at] = _collected(information[at], place, n_busy)
    return total


@inlined
def _alike_weights(model: Likelihood) -> int:
    edges = model.tape.edges
    return (edges[len(edges) - 1] - edges[model.first_input]) // model.n_rows if model.alike else 0


@inlined
def _alike_inputs(model: Likelihood, row: Lanes, source: Lanes, theta: Pointer, weights: Pointer, x: Pointer) -> None:
    """The inputs on a trial type in each lane, and the `weights` of the parameters in one input after another."""
    tape, count = model.tape, 0
    for k in range(model.responder.n_inputs):
        node = model.first_input + k * model.n_rows
        total, starts = gather(tape.offset, row, node), row * (tape.edges[node + 1] - tape.edges[node])
        for edge in range(tape.edges[node], tape.edges[node + 1]):
            weights[count] = gather(tape.weight, starts, edge)
            total += weights[count] * permuted(theta[tape.operand[edge]], source)
            count += 1
        x[k] = total


@kernel
def _collected(value: Lanes, place: Lanes, n_busy: int) -> Lanes:
    """In each busy lane, the sum of the lanes that worked for it."""
    total = lanes(0.0)
    for row in range(WIDTH // n_busy):
        total += permuted(value, place + row * n_busy)
    return total


@inlined
def _terms_by_inputs(
    n: int,
    n_inputs: int,
    kind: int,
    seen: Pointer,
    trials: Lanes,
    p: Pointer,
    log_p: Pointer,
    scores: Pointer,
    weight: Pointer,
    terms: Pointer,
) -> None:
    """One trial type's log-likelihood, then its gradient and information by the rule's inputs."""
    value = lanes(0.0)
    for i in range(n):
        value += where(seen[i] > 0, seen[i] * log_p[i], 0.0)
    terms[0] = value
    for k in range(n_inputs):
        slope = lanes(0.0)
        for i in range(n):
            slope += seen[i] * scores[i * n_inputs + k]
        terms[1 + k] = where(trials > 0, slope, 0.0)
    if kind == NO_INFORMATION:
        return
    for i in range(n):
        weight[i] = trials * p[i]
        surprise = 1 - 2 * log_p[i]
        if kind == FOR_STEPS and anywhere((seen[i] > weight[i] * surprise) | (seen[i] == 0)):
            steepest = lanes(0.0)
            for k in range(n_inputs):
                steepest += scores[i * n_inputs + k] * scores[i * n_inputs + k]
            if_unseen = where(p[i] * steepest > _UNSEEN, trials * _UNSEEN / steepest, weight[i])
            if_seen = where(seen[i] > weight[i] * surprise, seen[i] / surprise, weight[i])
            weight[i] = where(seen[i] > 0, if_seen, if_unseen)
    square = shifted(terms, 1 + n_inputs)
    for k in range(n_inputs):
        for other in range(0, k + 1, 2):  # two sums at once, so that neither waits for its last addition
            product, following, beside = lanes(0.0), lanes(0.0), min(other + 1, k)
            for i in range(n):
                weighted = weight[i] * scores[i * n_inputs + k]
                product += weighted * scores[i * n_inputs + other]
                following += weighted * scores[i * n_inputs + beside]
            square[k * n_inputs + other] = square[other * n_inputs + k] = where(trials > 0, product, 0.0)
            square[k * n_inputs + beside] = square[beside * n_inputs + k] = where(trials > 0, following, 0.0)


@inlined
def _add_row(
    model: Likelihood,
    row: int,
    kind: int,
    terms: Pointer,
    weights: Pointer,
    slopes: Pointer,
    slot: Pointer,
    listed: Pointer,
    pulled: Pointer,
    gradient: Pointer,
    information: Pointer,
) -> None:
    """Carry a trial type's terms from the inputs to the few parameters that it depends on, which get `listed`."""
    tape, n_inputs, width, count = model.tape, model.responder.n_inputs, 0, 0
    for k in range(n_inputs):
        node, column = model.first_input + k * model.n_rows + row, shifted(terms, 1 + (k + 1) * n_inputs)
        for edge in range(tape.edges[node], tape.edges[node + 1]):
            operand, weight = tape.operand[edge], weights[count] if model.alike else lanes(tape.weight[edge])
            count += 1
            for at in range(tape.span[operand], tape.span[operand + 1]):
                j, slope = tape.parameter[at] + 0, weight * slopes[at]
                gradient[j] += slope * terms[1 + k]
                if kind == NO_INFORMATION:
                    continue
                new = not (slot[j] < width and listed[slot[j]] == j)
                if new:
                    slot[j], listed[width] = width, j
                    width += 1
                own = shifted(pulled, slot[j] * n_inputs)
                for other in range(n_inputs):
                    own[other] = slope * column[other] + (lanes(0.0) if new else own[other])
    count = 0
    for k in range(n_inputs if kind != NO_INFORMATION else 0):
        node = model.first_input + k * model.n_rows + row
        for edge in range(tape.edges[node], tape.edges[node + 1]):
            operand, weight = tape.operand[edge], weights[count] if model.alike else lanes(tape.weight[edge])
            count += 1
            for at in range(tape.span[operand], tape.span[operand + 1]):
                j, slope = tape.parameter[at] + 0, weight * slopes[at]
                for partner in range(slot[j] + 1):
                    place = model.envelope[max(j, listed[partner]) + 1] - 1 - abs(j - listed[partner])
                    information[place] += slope * pulled[partner * n_inputs + k]
