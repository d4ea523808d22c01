"""The sentences that open a fit's printout: whether its numbers can be trusted."""

import numpy as np

from madc.data.dataset import Account
from madc.errors import counted, listing, option
from madc.fitting.fit import Fit
from madc.fitting.goodness import Goodness, residuals
from madc.report.document import number, p_statement


def verdict(fit: Fit) -> list[str]:
    if not fit.n_trials:
        return ["There are no trials, so nothing is determined."]
    lines = [SWAPPED] if fit.swapped else []
    if not fit.converged:
        return [*lines, "The fit did not converge, so no estimates are shown. Try a simpler model."]
    lines.append(_goodness(fit))
    m = len(fit.alternatives)
    if m > 1 and not fit.model.decision_rule.forced and not fit.counts[:, m:].any():
        lines.append("There are no NoGo responses. If the task forced a choice, use the forced rule.")
    status = fit.default_summary["status"]
    for state, opening in (
        ("infinite", "The best fit lies at infinity for"),
        ("undetermined", "These data do not determine"),
    ):
        if (status == state).any():
            lines.append(f"{opening} {listing(status.index[status == state], most=6)}; the reasons are below.")
    if fit.on_bounds:
        lines.append(f"The best fit lies on a bound of the model: {listing(fit.on_bounds, most=6)}.")
    return lines


SWAPPED = (
    "The response codes look swapped: a stimulus clearly makes its own response rarer, not more common. Labs differ "
    f"in the sign of left, so check {option('answer', 'LABEL=CODE')}."
)


def goodness_evidence(test: Goodness) -> str:
    at_floor = test.p_value * (test.n_simulations + 1) < 1.5
    p = f"p < {max(1 / test.n_simulations, 0.001):.2g}" if at_floor else p_statement(test.p_value)
    binned = ", with similar trials binned" * test.binned
    return f"G = {test.g:.2f} on {counted(test.df, 'degree')} of freedom{binned}, {p}"


def _goodness(fit: Fit) -> str:
    test = fit.goodness
    if not test.testable:
        if test.binned or test.df:
            return "Goodness of fit is not testable: there are too few trials of each kind."
        return "Goodness of fit is not testable: the model is saturated (0 degrees of freedom)."
    if not test.rejected:
        return f"The model is consistent with the data ({goodness_evidence(test)})."
    opening = (
        f"The model does not fit these data ({goodness_evidence(test)}), so its estimates and intervals may mislead."
    )
    if test.binned:
        return opening
    misses = np.abs(residuals(fit.counts, fit.expected_counts))
    row, response = np.unravel_index(misses.argmax(), misses.shape)
    return (
        f"{opening} The worst cell is the response {fit.study.responses[response]!r} to "
        f"{fit.study.types.describe(fit.rows[row])}: {fit.counts[row, response]:g} seen and "
        f"{number(fit.expected_counts[row, response], 1)} expected."
    )


def pooling(account: Account) -> list[str]:
    if not account.pooled_over:
        return []
    columns = f"column{'s' * (len(account.pooled_over) > 1)} {listing(account.pooled_over)}"
    return [
        f"Trials were pooled over the {columns}. Where that mixes observers or conditions that differ, keep them "
        f"apart with {option('by', 'COLUMN')}; name a column of strengths with --strength."
    ]


def better_variant(reported: str) -> list[str]:
    line = f"A model with {reported} fits clearly better than the main one, so the estimates are its."
    return [line] * (reported != "main")


def condition_span(condition: str, levels: tuple[str, str]) -> str:
    first, second = levels
    return f"from {first if second.replace(' ', '_') == condition else f'{condition} {first}'} to {second}"
