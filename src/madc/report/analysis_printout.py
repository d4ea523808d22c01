"""The printouts of a comparison and of an ideal observer."""

from typing import TYPE_CHECKING

from madc.report.document import Document, Grid, Heading, fixed, interval, number, p_value

if TYPE_CHECKING:
    from madc.analysis.compare import Comparison
    from madc.analysis.ideal import Ideal


def comparison_document(comparison: "Comparison") -> Document:
    table, by_group = comparison.table, comparison.by_group
    n_groups, lead = len(by_group) // len(table), table["aic"].iloc[1] - table["aic"].iloc[0]
    verdict = f"{comparison.best!r} has the best AIC, by {lead:.1f}."
    verdict += " That is too little to choose between the first two." * bool(lead < 2)
    for name, winner in (
        ("BIC", table["bic"].idxmin()),
        ("Cross-validation", table["cv_loglik"].fillna(0).idxmax()),
    ):
        verdict += f" {name} prefers {winner!r}." * (winner != comparison.best)
    wins = by_group["aic"].groupby(level=0).idxmin().str[1].value_counts()
    columns = {"loglik": "log-lik.", "aic": "AIC", "aicc": "AICc", "bic": "BIC", "cv_loglik": "held-out"}
    rows = [
        [
            name,
            f"{row['n_parameters']:.0f}",
            *(fixed(row[column], 1) for column in columns),
            fixed(row["aic_weight"], 3),
            fixed(row["bic_weight"], 3),
            *([str(wins.get(name, 0))] * (n_groups > 1)),
        ]
        for name, row in table.iterrows()
    ]
    header = ["", "parameters", *columns.values(), "AIC weight", "BIC weight", *["best in"] * (n_groups > 1)]
    document: Document = [
        Heading("Model comparison" + f", summed over {n_groups} groups" * (n_groups > 1)),
        verdict,
        "The best of these models may still not fit: see its own printout.",
        Heading("Criteria (lower AIC and BIC, and a higher held-out log-likelihood, are better)"),
        Grid(header, rows),
        f"Held-out values are from {comparison.folds} random folds, seed {comparison.seed}.",
    ]
    if len(comparison.tests):
        rows = [
            [*row.Index, fixed(row.statistic), str(row.df), p_value(row.p_value), row.method]
            for row in comparison.tests.itertuples()
        ]
        header = ["simpler", "fuller", "statistic", "df", "p", "from"]
        document += [Heading("Likelihood-ratio tests of nested models"), Grid(header, rows, (0, 1, 5))]
        notes = {
            "simulated": f"A simulated p is from {comparison.simulations:,} simulations, so it cannot be less than "
            f"{1 / (comparison.simulations + 1):.2g}; the true p may be.",
            "corrected chi-square": "Trials are few, so a corrected statistic is less than twice the gain in "
            "log-likelihood (Bartlett's correction, by simulation).",
        }
        document += [notes[method] for method in notes if method in comparison.tests["method"].tolist()]
    if n_groups > 1:
        aic = by_group["aic"].unstack(sort=False)[table.index]
        rows = [[str(name), *(fixed(value - row.min(), 1) for value in row)] for name, row in aic.iterrows()]
        document += [Heading("AIC above each group's best"), Grid(["", *aic.columns], rows)]
    return document


def ideal_document(ideal: "Ideal") -> Document:
    lines = [
        f"The ideal criteria earn {number(ideal.payoff, 4)} a trial, and are right on {ideal.proportion_correct:.2%}."
    ]
    grid = Grid(["", "ideal"], [[name, fixed(value, 3)] for name, value in ideal.criteria.items()])
    if ideal.observer is not None and ideal.observer_payoff is not None:
        lines.append(
            f"The observer's earn {number(ideal.observer_payoff, 4)}, and are right on "
            f"{ideal.observer_proportion_correct:.2%}."
        )
        rows = [
            [
                *cells,
                fixed(row.estimate, 3),
                fixed(row.excess, 3),
                interval(row.lower, row.upper, lambda v: fixed(v, 3)),
            ]
            for cells, row in zip(grid.rows, ideal.observer.itertuples(), strict=True)
        ]
        grid = Grid(["", "ideal", "observer", "excess", "95% interval"], rows)
    return [Heading(f"Ideal observer under the {ideal.rule} rule"), *lines, grid]
