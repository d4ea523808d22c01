"""A model on some trial types, as compiled code needs it."""

from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.compiled import entry
from madc.model.tape import Tape
from madc.rules.response import Responder


class Likelihood(NamedTuple):
    tape: Tape
    responder: Responder
    first_input: int  # the tape ends with the rule's first input on each trial type, then its second, and so on
    n_rows: int
    common_terms: int
    """In a long regression the trial types are alike: each input is a sum of the same parameters on all. This is
    the number of terms in those sums, or else 0. Rounding then depends on how many lanes a table has."""
    first_bound: int  # the nodes that must not be negative
    n_bounds: int
    curved: bool
    envelope: Array
    """The information is stored as rows of its lower triangle, without their leading zeros. Row i is at
    envelope[i]:envelope[i + 1]. That makes many sensitivities followed by a few criteria cheap."""


def likelihood_on(
    tape: Tape, responder: Responder, n_rows: int, alike: bool, first_bound: int, n_bounds: int
) -> Likelihood:
    envelope, numbers = np.zeros(tape.n_parameters + 1, int), np.arange(tape.n_parameters)
    leftmost = numbers.copy()
    _find_partners(tape, n_rows, 1 if alike else n_rows, leftmost)
    np.cumsum(numbers + 1 - leftmost, out=envelope[1:])
    curved = bool(tape.curved.any())
    first_input = len(tape.span) - 1
    common_terms = int(tape.edges[-1] - tape.edges[first_input]) // n_rows if alike else 0
    return Likelihood(tape, responder, first_input, n_rows, common_terms, first_bound, n_bounds, curved, envelope)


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
