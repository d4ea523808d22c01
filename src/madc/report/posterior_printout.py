"""The printouts of a posterior, a Bayesian effect and a comparison of posteriors."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from madc.bayes.diagnostics import LARGEST_R_HAT, LEAST_ESS
from madc.bayes.posterior import Posterior
from madc.errors import counted, listing, option
from madc.report.document import Document, Grid, Heading, fixed, interval, number, p_statement
from madc.report.fit_printout import by_section, model_title
from madc.report.verdict import SWAPPED, better_variant, condition_span, pooling

if TYPE_CHECKING:
    from madc.analysis.bayesian_effect import BayesianEffect
    from madc.analysis.compare_posteriors import LooComparison


def verdict(posterior: Posterior) -> list[str]:
    if posterior.method == "prior":
        cells = posterior.check.cells
        inside = cells["observed"].between(cells["lower"], cells["upper"]).mean()
        return [
            (
                f"These draws are from the prior alone. Of the counts observed, {inside:.0%} lie within its "
                "95% predictions."
            )
        ]
    found, p = posterior.diagnosis, posterior.check.p_value
    figures = (
        f"R-hat at most {found.r_hat:.3f}, effective sample size at least {found.ess_bulk:,.0f} (bulk) and "
        f"{found.ess_tail:,.0f} (tail), {counted(found.divergences, 'divergence')}"
    )
    remedies = [f"raise {option('target_accept', '0.99')}, or give narrower priors"] * bool(found.divergences)
    if not (found.r_hat < LARGEST_R_HAT and min(found.ess_bulk, found.ess_tail) >= LEAST_ESS):
        remedies.append(f"take more draws with {option('draws', str(4 * posterior.values.shape[1]))}")
        remedies += ["use NUTS"] * (posterior.method == "metropolis")
    lines = [SWAPPED] * any(fit.swapped for fit in posterior.as_fits())
    if found.passed:
        lines.append(f"The chains passed their checks: {figures}.")
    else:
        lines.append(
            f"Do not use these results: the chains failed their checks ({figures}). To put that right, "
            f"{'; and '.join(remedies)}."
        )
    if p <= 0.01:
        lines.append(
            f"The model does not fit these data (posterior predictive {p_statement(p)}), so its estimates may mislead."
        )
    else:
        lines.append(f"The posterior predictive check finds no clear misfit ({p_statement(p)}).")
    return lines + pooling(posterior.account)


def _grid(table: pd.DataFrame, level: float = 0.95) -> Grid:
    extras = [name for name in ("direction", "negligible") if name in table]
    rows = [
        [
            name,
            number(row["mean"]),
            number(row["sd"]),
            interval(row["lower"], row["upper"]),
            *(f"{row[extra]:.1%}" for extra in extras),
            fixed(row["r_hat"], 3),
            fixed(row["ess"], 0),
        ]
        for name, row in table.iterrows()
    ]
    return Grid(["", "mean", "SD", f"{100 * level:g}% interval", *extras, "R-hat", "ESS"], rows)


def _footer(posterior: Posterior) -> Document:
    chains, draws = posterior.values.shape[:2]
    how = {"nuts": "NUTS", "metropolis": "random-walk Metropolis"}.get(posterior.method, "the prior")
    run = (
        f"{counted(posterior.counts.sum(), 'trial')}. {chains} chains of {draws:,} draws from {how}, seed "
        f"{posterior.seed}."
    )
    priors = Grid(["", "prior"], list(posterior.priors.items()), (0, 1))
    return [Heading("Priors"), priors, Heading("Trials used"), run, *posterior.account.sentences()]


def posterior_document(posterior: Posterior) -> Document:
    table, n_groups = posterior.summary(), len(posterior.groups)
    between = table.index.str.match(r"(sd|cor)\(")
    who = f", partially pooled over {n_groups:,} groups by {listing(posterior.study.by)}" * (n_groups > 1)
    document: Document = [Heading(f"Posterior: {model_title(posterior.model)}{who}"), *verdict(posterior)]
    for title, part in by_section(posterior.model, table[~between]).items():
        document += [Heading(title), _grid(part)]
    if between.any():
        spread = table[table.index.str.startswith("sd(")]
        note = "The values further up are the population's centre. Spread is on the scale of each prior"
        rest = (
            f"; summary() also has {counted(between.sum() - len(spread), 'correlation')}."
            if between.sum() > len(spread)
            else "."
        )
        document += [Heading("Spread between groups"), _grid(spread), note + rest]
    return document + _footer(posterior)


def _factor(factor: float) -> str:
    """Past 100, too few draws lie near zero for the digits to mean anything."""
    return "-" if np.isnan(factor) else "over 100" if factor > 100 else f"{factor:.3g}"


def _evidence(effect: "BayesianEffect", aspect: str) -> str:
    factor, each = getattr(effect, aspect).bayes_factor, effect.variants[f"{aspect}_bayes_factor"]
    if not 1 / 3 < factor < 3:
        odds = _factor(max(factor, 1 / factor))
        return f"the data favour {'a' if factor > 1 else 'no'} change in {aspect}, by a Bayes factor of {odds}"
    least, most = _factor(each.min()), _factor(each.max())
    size = f"factor {least}" if least == most else f"factors from {least} to {most}, depending on the variant,"
    return f"the data do not decide whether {aspect} changed (Bayes {size} for a change)"


def sentence(effect: "BayesianEffect") -> str:
    span = condition_span(effect.condition, effect.levels)
    return f"F{span[1:]}, {_evidence(effect, 'sensitivity')}; and {_evidence(effect, 'bias')}."


def bayesian_effect_document(effect: "BayesianEffect") -> Document:
    span = condition_span(effect.condition, effect.levels)
    document: Document = [
        Heading(f"Bayesian effect of {effect.condition}: {model_title(effect.posterior.model)}"),
        *better_variant(effect.reported),
        *verdict(effect.posterior),
    ]
    others = effect.variants.drop(effect.reported)
    if len(failed := others.index[others["chains_passed"].eq(False)]):
        document.append(
            f"Do not use the Bayes factors: the chains of the model with {listing(failed)} failed their checks. Take "
            f"more draws with {option('draws', '10000')}, and raise {option('target_accept', '0.99')}."
        )
    for title, finding in (
        ("Sensitivity d", effect.sensitivity),
        ("Bias, which means the criterion c", effect.bias),
    ):
        bound = f"a factor of {1 + finding.bound:g}" if finding.is_ratio else f"{finding.bound:g}"
        document += [
            Heading(f"{title}: {'gain' if finding.is_ratio else 'change'} {span}"),
            _grid(finding.changes, effect.level),
            f"Negligible means within {bound}. The Bayes factor's prior for each change: {finding.prior}.",
        ]
    if effect.centred is not None:
        document += [Heading("Centred criterion, c - d/2"), _grid(effect.centred, effect.level)]
    if len(effect.variants) > 1:
        rows = [
            [row.Index, fixed(row.aic, 1), "yes" if row.counts else "no"]
            + [_factor(factor) for factor in (row.sensitivity_bayes_factor, row.bias_bayes_factor)]
            for row in effect.variants.itertuples()
        ]
        document += [
            Heading("Variants: of those that fit about as well, the weakest Bayes factor is the one given"),
            Grid(["", "AIC", "counts", "for a change in d", "in c"], rows),
        ]
    return [*document, *_footer(effect.posterior), Heading("Conclusion"), effect.sentence]


def loo_document(comparison: "LooComparison") -> Document:
    table = comparison.table
    runner_up = table.iloc[1]
    clear = -runner_up["difference"] > max(2 * runner_up["difference_se"], 4)
    lines = [
        f"{comparison.best!r} predicts left-out trials best"
        + ("." if clear else ", but not clearly better than the next.")
    ]
    if not table["chains_passed"].all():
        lines.insert(
            0,
            (
                f"Do not use these results: the chains of {listing(table.index[~table['chains_passed']])} failed "
                "their checks."
            ),
        )
    if table["unreliable_trials"].any():
        lines.append(
            "Some trials are too influential for the approximation (Pareto k above 0.7); the last column counts them."
        )
    rows = [
        [name, *(fixed(value, 1) for value in np.array(row[:5], float)), f"{row.iloc[5]:,.0f}"]
        for name, row in table.iterrows()
    ]
    grid = Grid(["", "elpd", "SE", "difference", "SE", "effective parameters", "unreliable"], rows)
    return [Heading("Model comparison by PSIS-LOO"), *lines, grid]
