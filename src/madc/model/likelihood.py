"""The one log-likelihood, with its gradient and information, for a table and a θ in each lane."""

from typing import NamedTuple

from madc.arrays import Array
from madc.compiled import Pointer, entry, inlined, integers, kernel, shifted, stack
from madc.lanes import WIDTH, Lanes, Mask, anywhere, floor, gather, holds, lane_numbers, lanes, permuted, where
from madc.model.chain_rule import add_alike, add_row, alike_inputs, finish_alike, list_terms
from madc.model.layout import Likelihood
from madc.model.multinomial import NO_INFORMATION, terms_by_inputs
from madc.model.tape import forward, set_linear_slopes, weighted_sum
from madc.rules.response import respond


class Workspace(NamedTuple):
    values: Pointer
    slopes: Pointer
    scratch: Pointer


@entry
def workspace_size(model: Likelihood) -> int:
    n, n_inputs = model.responder.n_responses, model.responder.n_inputs
    for_chain_rule = max(model.tape.n_parameters * n_inputs, model.common_terms * (model.common_terms + 7) // 2)
    scratch = (n + 2 * n_inputs + 2) * n_inputs + 2 + for_chain_rule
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
    tape, how, informed, count = model.tape, model.responder, kind != NO_INFORMATION, model.common_terms
    size, n, n_inputs = tape.n_parameters, how.n_responses, how.n_inputs
    x, seen, p, log_p, weight, term_theta = stack(n_inputs), stack(n), stack(n), stack(n), stack(n), stack(count)
    slot, listed, input_of, parameter_of = integers(size), integers(size), integers(count), integers(count)
    n_terms, n_entries = 1 + n_inputs + n_inputs * n_inputs * informed, model.envelope[size] * informed
    scores, terms = space.scratch, shifted(space.scratch, n * n_inputs)
    moved, pulled = shifted(terms, n_terms), shifted(terms, 2 * n_terms)
    weights, sums = shifted(pulled, count), shifted(pulled, 2 * count)
    forward(tape, theta, space.values, space.slopes, gradient)
    for j in range(size):
        gradient[j], slot[j] = 0.0, size
    for at in range(n_entries):
        information[at] = 0.0
    n_busy, source, ahead, place = _share_out(busy)
    if count:
        list_terms(model, input_of, parameter_of)
        for at in range(count):
            term_theta[at] = permuted(theta[parameter_of[at]], source)
        for at in range(count * (count + 3) // 2):
            sums[at] = 0.0

    first_cell, total = permuted(table, source) * (model.n_rows * n), lanes(0.0)
    for first in range(0, model.n_rows, WIDTH // n_busy):
        n_rows = min(WIDTH // n_busy, model.n_rows - first)
        rows, trials = first + where(ahead < n_rows, ahead, 0.0), lanes(0.0)
        for i in range(n):
            seen[i] = where(ahead < n_rows, gather(counts, first_cell + rows * n, i), 0.0)
            trials += seen[i]
        if not anywhere(trials > 0):
            continue
        if count:
            alike_inputs(model, rows, term_theta, weights, x)
        for row in range(first, first if count else first + n_rows):
            for k in range(n_inputs):
                own = weighted_sum(tape, model.first_input + k * model.n_rows + row, space.values)
                own = permuted(own, source) if n_busy < WIDTH else own
                x[k] = where(rows == row, own, x[k]) if row > first else own
        respond(how, x, seen, p, log_p, scores)
        terms_by_inputs(n, n_inputs, kind, seen, trials, p, log_p, scores, weight, terms)
        if count:
            total += terms[0]
            add_alike(model, informed, terms, weights, input_of, pulled, sums)
        for row in range(0 if count else n_rows):
            for at in range(n_terms if n_busy < WIDTH else 0):
                moved[at] = permuted(terms[at], place + row * n_busy)
            own_terms = moved if n_busy < WIDTH else terms
            total += own_terms[0]
            add_row(model, first + row, informed, own_terms, space.slopes, slot, listed, pulled, gradient, information)
    if count:
        for at in range(count * (count + 3) // 2):
            sums[at] = _collected(sums[at], place, n_busy)
        finish_alike(model, informed, sums, parameter_of, gradient, information)
        return _collected(total, place, n_busy)
    return total


@inlined
def _share_out(busy: Mask) -> tuple[int, Lanes, Lanes, Lanes]:
    """Idle lanes take on further trial types of the busy ones, so that a lone table uses all.

    Returns how many are busy; which each lane works for, and how many trial types ahead; and for each busy lane,
    the first that works for it.
    """
    n_busy, source, place = 0, lanes(0), lanes(0)
    for number in range(WIDTH):
        if holds(busy, number):
            source = where(lane_numbers() == n_busy, number, source)
            place = where(lane_numbers() == number, n_busy, place)
            n_busy += 1
    ahead = floor(lane_numbers() / n_busy)
    return n_busy, permuted(source, lane_numbers() - ahead * n_busy), ahead, place


@kernel
def _collected(value: Lanes, place: Lanes, n_busy: int) -> Lanes:
    """In each busy lane, the sum of the lanes that worked for it."""
    total = lanes(0.0)
    for row in range(WIDTH // n_busy):
        total += permuted(value, place + row * n_busy)
    return total
