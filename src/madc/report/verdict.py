"""The sentences that open a fit's printout: whether its numbers can be trusted."""

import numpy as np

from madc.data.dataset import Account
from madc.errors import counted, listing, option
from madc.fitting.fit import Fit
from madc.fitting.goodness import residuals
from madc.report.document import number, p_statement

_CLEARLY = 3.0  # standard errors


def verdict(fit: Fit) -> list[str]:
    if not fit.n_trials:
        return ["There are no trials, so nothing is determined."]
    lines = [SWAPPED] if looks_swapped(fit) else []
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
            lines.append(
                f"{opening} {listing(status.index[status == state], most=6)}; the reasons are below."
            )
    if fit.on_bounds:
        lines.append(f"The best fit lies on a bound of the model: {listing(fit.on_bounds, most=6)}.")
    return lines


SWAPPED = (
    "The response codes look swapped: a stimulus clearly makes its own response rarer, not more common. Labs differ "
    f"in the sign of left, so check {option('answer', 'LABEL=CODE')}."
)


def looks_swapped(fit: Fit) -> bool:
    """Whether, at two or more alternatives (or the only one), the right response is rarer with its stimulus."""
    if fit.model.standard is not None:
        return False
    strengths, trials, negative = fit.study.types.strengths[fit.rows], fit.counts.sum(1), 0
    for k, shown in enumerate((strengths != 0).T):
        alone = shown & (np.count_nonzero(strengths, 1) == 1)
        n = np.array([trials[alone].sum(), trials[~shown].sum()])
        hits = np.array([fit.counts[alone, k].sum(), fit.counts[~shown, k].sum()])
        if n.all():
            rate = hits.sum() / n.sum()
            negative += np.diff(hits / n)[0] > _CLEARLY * np.sqrt(rate * (1 - rate) * (1 / n).sum())
    return bool(negative >= min(2, len(fit.alternatives)))


def _goodness(fit: Fit) -> str:
    test = fit.goodness
    if not test.testable:
        if test.df:
            return "Goodness of fit is not testable: nearly every trial is of a kind of its own."
        return "Goodness of fit is not testable: the model is saturated (0 degrees of freedom)."
    evidence = f"G = {test.g:.2f} on {counted(test.df, 'degree')} of freedom, "
    floor = test.p_value * (test.n_simulations + 1) < 1.5
    evidence += f"p < {max(1 / test.n_simulations, 0.001):.2g}" if floor else p_statement(test.p_value)
    if not test.rejected:
        return f"The model is consistent with the data ({evidence})."
    misses = np.abs(residuals(fit.counts, fit.expected_counts))
    row, response = np.unravel_index(misses.argmax(), misses.shape)
    return (
        f"The model does not fit these data ({evidence}), so its estimates and intervals may mislead. The worst cell is "
        f"the response {fit.study.responses[response]!r} to {fit.study.types.describe(fit.rows[row])}: "
        f"{fit.counts[row, response]:g} seen and {number(fit.expected_counts[row, response], 1)} expected."
    )


def pooling(account: Account) -> list[str]:
    if not account.pooled_over:
        return []
    columns = f"column{'s' * (len(account.pooled_over) > 1)} {listing(account.pooled_over)}"
    return [
        f"Trials were pooled over the {columns}. Where that mixes observers or conditions that differ, keep them "
        f"apart with {option('by', 'COLUMN')}."
    ]
