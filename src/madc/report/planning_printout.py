"""The printouts of power, recovery and design studies."""

from madc.errors import counted
from madc.planning.advice import Advice
from madc.planning.power import ASPECTS, Power
from madc.planning.recovery import Recovery
from madc.report.document import Document, Grid, Heading, fixed, number


def power_document(power: Power) -> Document:
    lines = []
    for aspect in ASPECTS:
        size = power.smallest(aspect)
        if size is None:
            lines.append(
                f"For {aspect}, no design tried reaches {power.target:.0%}; the most is "
                f"{power.table[aspect].max():.1%}."
            )
        else:
            lines.append(
                f"For {aspect}, the smallest design tried that reaches {power.target:.0%} is "
                f"{counted(size[0], 'subject')} with "
                f"{counted(size[1], 'trial')} each."
            )
    if any(1 < subjects < 10 for subjects, _ in power.table.index):
        lines.append(
            "Very few subjects cannot reach significance in a test across them, whatever the effect: under 7 "
            "with two alternatives, or under 10 in two groups."
        )
    rows = [
        [
            *map("{:,}".format, size),
            *(f"{row[aspect]:.1%} +/- {row[f'{aspect}_error']:.1%}" for aspect in ASPECTS),
        ]
        for size, row in power.table.iterrows()
    ]
    return [
        Heading(f"Power for the effect of {power.condition}"),
        *lines,
        Heading("Share of simulated experiments in which a change is claimed"),
        Grid(["subjects", "trials", *ASPECTS], rows, ()),
        f"From {power.simulations:,} experiments each, seed {power.seed}, at the level {power.alpha:g}, "
        "with Monte Carlo "
        "standard errors. Where no change was assumed, the share is the rate of false claims.",
    ]


def recovery_document(recovery: Recovery) -> Document:
    document: Document = [
        Heading(f"Recovery over {recovery.simulations:,} simulated experiments, seed {recovery.seed}")
    ]
    for trials, table in recovery.table.groupby(level="trials"):
        rows = [
            [
                row.Index[1],
                number(row.true),
                fixed(row.bias, 3),
                number(row.rmse),
                f"{row.coverage:.1%}",
                f"{row.boundary:.1%}",
                fixed(row.correlation),
            ]
            for row in table.itertuples()
        ]
        document += [
            Heading(f"{counted(trials, 'trial')}: {recovery.boundary_fits[trials]:.1%} of fits on a boundary"),
            Grid(["", "true", "bias", "RMSE", "coverage", "boundary", "r with c"], rows),
        ]
    document.append(
        "Bias and RMSE are over finite estimates. The last column correlates errors in sensitivity and criterion."
    )
    if recovery.chosen is not None:
        rows = [[f"{trials:,}", *(f"{share:.1%}" for share in row)] for trials, row in recovery.chosen.iterrows()]
        document += [
            Heading("How often each model has the best AIC"),
            Grid(["trials", *recovery.chosen.columns], rows, ()),
        ]
    return document


def advice_document(advice: Advice) -> Document:
    planned, advised = advice.errors["simulated"]
    if advised < 0.97 * planned:
        verdict = (
            f"In simulation, the advised shares bring the standard error from {number(planned)} to {number(advised)}."
        )
    else:
        verdict = "In simulation, the advised shares do no better than the planned ones. Keep the plan."
    shares = [[name, *(f"{share:.1%}" for share in row)] for name, row in advice.shares.iterrows()]
    errors = [
        [row.Index, number(row.predicted), number(row.simulated), f"{row.not_finite:.1%}"]
        for row in advice.errors.itertuples()
    ]
    return [
        Heading(f"Measuring {advice.contrast} with {counted(advice.trials, 'trial')}"),
        verdict,
        Heading("Share of trials"),
        Grid(["", "planned", "advised"], shares),
        Heading("Standard error"),
        Grid(["", "predicted", "simulated", "not finite"], errors),
        "The advice holds for the assumed parameters. A tenth of the trials stay as planned, to check the model.",
    ]
