"""The printouts of a fit, a collection of fits and a bootstrap."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from madc.errors import counted, listing
from madc.fitting.bootstrap import Bootstrap
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits
from madc.model.model import OPTIONS, Model
from madc.progress import tracked
from madc.report.document import Document, Grid, Heading, fixed, interval, number, p_value
from madc.report.verdict import SWAPPED, pooling, verdict

_IN_FULL, _LISTED = 6, 60  # groups


def model_title(model: Model) -> str:
    parts = [model.curve.title] * (model.curve.log_threshold is not None)
    parts += [f"{model.noise} noise"] * (model.noise != "gaussian")
    parts += [f"lapses ({model.lapse_to})" if name == "lapse" else name for name in model.options if name != "doubt"]
    return model.decision_rule.title + (f" with {listing(parts)}" if parts else "")


def group_title(group: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in group.items())


def estimate_grid(table: pd.DataFrame, reduced: pd.Series | None = None, level: float = 0.95) -> Grid:
    """A `summary` table, with bias-reduced estimates beside any that are infinite."""
    beside = reduced is not None and "infinite" in table["status"].tolist()
    rows = []
    for name, row in zip(table.index, table.itertuples(), strict=True):
        # A small number keeps its digits only if it is known that well, as a slope per hertz is.
        coarse = not abs(row.se) < 0.005 and not 0 < abs(row.upper - row.lower) < 0.02 and abs(row.estimate) < 1000
        form = (lambda value: fixed(value, 3) if abs(value) < 1000 else number(value)) if coarse else _precise
        estimate = row.status if row.status in ("undetermined", "not converged") else form(row.estimate)
        limits = "fixed" if row.status == "fixed" else interval(row.lower, row.upper, form)
        error = "at bound" if row.status == "at bound" else "-" if row.status == "fixed" else form(row.se)
        extra = [number(reduced[name]) if row.status == "infinite" else ""] if reduced is not None and beside else []
        rows.append([name, estimate, error, limits, *extra])
    return Grid(["", "estimate", "SE", f"{100 * level:g}% interval", *["bias-reduced"] * beside], rows)


def _precise(value: float) -> str:
    return "-" if np.isnan(value) else f"{value + 0.0:.4g}"


def _sections(model: Model) -> dict[str, list[str]]:
    criterion = "Criterion c (lower means more bias toward that alternative)"
    if model.decision_rule.forced:
        criterion = "Criterion c (only differences count; b is the last alternative's c minus this one's)"
    return {
        "Sensitivity": [*(kind.name for kind in model.curve.parameters), "pse"],
        criterion: ["c", "b"],
        "Other parameters": list(OPTIONS),
    }


def by_section(model: Model, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    stems = table.index.str.extract(r"^(?:log )?([a-z_0-9]+)", expand=False)
    return {title: table[stems.isin(own)] for title, own in _sections(model).items() if stems.isin(own).any()}


def fit_body(fit: Fit) -> Document:
    if not fit.converged or not fit.n_trials:
        return []
    document: Document = []
    for title, table in by_section(fit.model, fit.default_summary).items():
        document += [Heading(title), estimate_grid(table, fit.bias_reduced)]
    if fit.reasons:
        document.append(Heading("Infinite and undetermined estimates"))
        alike: dict[tuple[str, str], list[str]] = {}
        for name, reason in fit.reasons.items():
            value = fit.params[name]
            state = "undetermined" if np.isnan(value) else "0" if value == 0 else "infinite"
            alike.setdefault((state, reason), []).append(name)
        for (state, reason), names in alike.items():
            document.append(f"{listing(names)} {'is' if len(names) == 1 else 'are'} {state}: {reason}.")
        if (fit.default_summary["status"] == "infinite").any():
            reduced = " The bias-reduced estimate uses Jeffreys's penalty." * (fit.bias_reduced is not None)
            document.append(f"For an infinite estimate, report the finite end of its interval.{reduced}")
    return document


def method_notes(model: Model, penalty: str | None) -> list[str]:
    formulas = [f"{name} {value}" for name, value in model.settings.items() if str(value).lstrip().startswith("~")]
    estimator = "bias-reduced by Jeffreys's penalty" if penalty else "by maximum likelihood"
    return [
        *([f"Formulas: {'; '.join(formulas)}."] if formulas else []),
        f"Estimates are {estimator}, with profile-likelihood intervals. The p value of G is from simulated tables.",
    ]


def trials_line(fit: Fit) -> str:
    catch = fit.counts[~fit.study.types.strengths[fit.rows].any(1)].sum()
    return (
        f"{counted(fit.n_trials, 'trial')}, of which {catch:,.0f} had no stimulus. Log-likelihood {fixed(fit.loglik)}, "
        f"{counted(fit.n_parameters, 'parameter')}, AIC {fixed(fit.aic, 1)}."
    )


def fit_document(fit: Fit) -> Document:
    title = f"Fit: {model_title(fit.model)}" + (f", {group_title(fit.group)}" if fit.group else "")
    footer = [trials_line(fit), *fit.account.sentences(), *method_notes(fit.model, fit.study.penalty)]
    return [
        Heading(title),
        *verdict(fit),
        *pooling(fit.account),
        *fit_body(fit),
        Heading("Trials used"),
        *footer,
    ]


def group_document(fit: Fit) -> Document:
    """One fit of a collection, without what they all share."""
    return [
        Heading(f"== {group_title(fit.group)} =="),
        *verdict(fit),
        *fit_body(fit),
        Heading("Trials used"),
        trials_line(fit),
    ]


def overview(fits: Fits, shown: list[Fit]) -> Document:
    names = [" ".join(map(str, fit.group.values())) for fit in shown]
    scope = f"{len(fits):,}" if len(shown) == len(fits) else f"the first {len(shown)}"
    rejected = [fit.goodness.rejected for fit in tracked(shown, len(shown), "Testing each fit")]
    findings = {
        f"{SWAPPED} This is so in": [fit.swapped for fit in shown],
        "The fit did not converge in": [not fit.converged for fit in shown],
        "The model does not fit the data (p of G at most 0.05, as for about 1 in 20 by chance) in": rejected,
        "Goodness of fit is not testable in": [not fit.goodness.testable for fit in shown],
        "Some estimate is infinite in": [(fit.default_summary["status"] == "infinite").any() for fit in shown],
        "Some estimate is undetermined in": [fit.converged and fit.params.isna().any() for fit in shown],
    }
    lines = [
        f"{finding} {sum(flags)} of {scope}: {listing(np.array(names)[np.array(flags)], most=8)}."
        for finding, flags in findings.items()
        if any(flags)
    ]
    if all(fit.goodness.testable and not fit.goodness.rejected for fit in shown):
        lines.insert(
            int(any(next(iter(findings.values())))),
            f"The model is consistent with the data in each of {scope}.",
        )
    columns = list(fits.params.columns) if fits.params.shape[1] <= 8 else []
    rows = [
        [
            name,
            f"{fit.n_trials:,.0f}",
            *(fixed(fit.params[column]) for column in columns),
            fixed(fit.goodness.g, 1),
            str(fit.goodness.df),
            p_value(fit.goodness.p_value),
        ]
        for name, fit in zip(names, shown, strict=True)
    ]
    grid = Grid([" ".join(map(str, fits.index.names)), "trials", *columns, "G", "df", "p"], rows)
    title = f"{counted(len(fits), 'fit')}: {model_title(fits.model)}, by {listing(fits.index.names)}"
    return [Heading(title), *lines, *pooling(fits.account), Heading("Overview"), grid]


def fits_document(fits: Fits, *, extras: Callable[[Fit], Document] | None = None) -> Document:
    """With `extras` to add to each, every fit is shown in full."""
    in_full = extras is not None or len(fits) <= _IN_FULL
    shown = list(fits if in_full else islice(fits, _LISTED))
    document = overview(fits, shown)
    if in_full:
        document += [block for fit in shown for block in group_document(fit) + (extras(fit) if extras else [])]
    else:
        document.append(f"For intervals and reasons, use .summary() or print one fit, such as fits[{fits.index[0]!r}].")
    total = f"{counted(fits.n_trials.sum(), 'trial')} in all."
    return [
        *document,
        Heading("All trials"),
        total,
        *fits.account.sentences(),
        *method_notes(fits.model, fits.study.penalty),
    ]


def bootstrap_document(result: Bootstrap) -> Document:
    table = result.summary()
    how = {"parametric": "drawn from the fit", "trials": "resampled by trial"}.get(result.resample)
    rows = [
        [
            name,
            number(row.estimate),
            number(row.se),
            interval(row.lower, row.upper),
            f"{row.infinite:.1%}",
            f"{row.undetermined:.1%}",
        ]
        for name, row in zip(table.index, table.itertuples(), strict=True)
    ]
    document: Document = [
        Heading(
            f"Bootstrap: {len(result.samples):,} tables {how or f'resampled by {result.resample}'}, seed {result.seed}"
        ),
        Grid(["", "estimate", "SE", "95% percentile interval", "infinite", "undetermined"], rows),
    ]
    if table[["infinite", "undetermined"]].any(axis=None):
        document.append("Infinite replicates count in the intervals, and undetermined ones count against both ends.")
    if not np.isfinite(table["estimate"]).all():
        document.append("An estimate that is not finite has no bootstrap interval. Use its profile interval.")
    return document
