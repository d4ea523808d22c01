"""What a decision rule must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numba import types

from madc.compiled import POINTER, callback

NOGO, BOTH = "nogo", "both"

# One value per trial type, or a list with one such per alternative: NumPy arrays when probabilities
# are asked for, model expressions in a fit. Both kinds add, subtract and multiply.
Values = Any

_RESPOND = types.void(POINTER, types.intp, types.intp, POINTER, POINTER, POINTER, POINTER)


def margins(mean: Values, criterion: Values) -> list[Values]:
    """How far each channel's mean lies above its criterion."""
    return [mu - c for mu, c in zip(mean, criterion, strict=True)]


def margins_and_extra(mean: Values, criterion: Values, extra: Values) -> list[Values]:
    return [*margins(mean, criterion), extra]


@dataclass(frozen=True)
class Rule:
    name: str
    title: str
    respond: Callable[..., None]
    """Compiled on first use as `respond(x, m, noise, wanted, p, log_p, scores)`.

    From the inputs x it fills in the probability of each response, its logarithm, and the responses x inputs
    matrix of derivatives of that logarithm. Where `wanted` is 0, a tiny probability need not be accurate.
    Each number is `lanes`, with one trial type in each.
    """
    inputs: Callable[..., list[Values]] = margins
    """From the means, the criteria and the value of `needs`, the inputs x."""
    needs: str | None = None
    """A further argument of `inputs`: "weights", or a parameter such as "doubt"."""
    other_responses: tuple[str, ...] = (NOGO,)
    """The responses that follow the alternatives. Without NoGo, only differences of criteria count."""
    pair_only: bool = False
    any_noise: bool = False
    concave: bool = False
    """Whether each log probability is concave in the means and criteria, so that one start is enough."""
    by_channel: bool = False
    """Whether each channel's evidence meets a criterion of its own, which can then be centred on d/2."""
    nogo_zone: bool = False
    """Whether c_1 + c_2 is the width of the NoGo zone, and so cannot be negative."""

    @property
    def address(self) -> int:
        return int(callback(self.respond, _RESPOND).address)

    @property
    def forced(self) -> bool:
        return NOGO not in self.other_responses
