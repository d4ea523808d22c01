"""What one trial type adds to the log-likelihood, and to its derivatives by the rule's inputs."""

from madc.compiled import Pointer, inlined, shifted
from madc.lanes import Lanes, anywhere, lanes, where

# Which information to work out. The last differs from Fisher's for a response that was seen though the model all
# but rules it out. That counts by its curvature, which keeps the optimiser's steps in proportion.
NO_INFORMATION, FISHER, FOR_STEPS = range(3)

# The most information that one trial is credited with about an outcome that was never seen. At a lapse
# rate of 0 the true figure is unbounded, and would pin the optimiser there.
_UNSEEN = 10.0
_RARE = 300.0  # one in so many


@inlined
def terms_by_inputs(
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
        if kind == FOR_STEPS:
            # A lone sighting is no surprise unless it is rare, or trial-by-trial data would all count as misfit.
            excess, surprise, steepest = seen[i] - min(p[i] * _RARE, 1.0), 1 - 2 * log_p[i], lanes(0.0)
            for k in range(n_inputs if anywhere(seen[i] == 0) else 0):
                steepest += scores[i * n_inputs + k] * scores[i * n_inputs + k]
            steep, surprising = (seen[i] == 0) & (p[i] * steepest > _UNSEEN), excess > weight[i] * surprise
            if anywhere(steep | surprising):
                weight[i] = where(steep, trials * _UNSEEN / steepest, where(surprising, excess / surprise, weight[i]))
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
