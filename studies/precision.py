"""What trial counts give what precision, in two designs. Run with `python -m studies.precision`."""

import madc

PAPER = madc.Experiment(catch=0.5, parameters={"d": 1, "c[1]": -0.25, "c[2]": 0.75})
CUED = madc.Experiment(
    alternatives=4,
    cue_validity=0.7,
    model=madc.Model(d="~ cued", c="~ cued"),
    parameters={"d": 1.2, "d[cued]": 1.8, "c": 1.4, "c[cued]": 0.9},
)

if __name__ == "__main__":
    for experiment in (PAPER, CUED):
        result = madc.recovery(experiment, trials=[100, 200, 400, 1000, 4000], simulations=4000)
        names = experiment.terms.parameters.names
        print(
            f"| Trials | {' | '.join(f'RMSE of `{name}`' for name in names)} | Largest bias | Coverage | "
            "Boundary fits | r of d and c |"
        )
        print("|---" * (len(names) + 5) + "|")
        for trials, table in result.table.groupby(level="trials"):
            errors = " | ".join(f"{value:.3f}" for value in table["rmse"])
            spans = (
                f"{table[name].min():{form}} to {table[name].max():{form}}"
                for name, form in (("coverage", ".1%"), ("correlation", ".2f"))
            )
            print(
                f"| {trials:,} | {errors} | {table['bias'].abs().max():.3f} | {next(spans)} | "
                f"{result.boundary_fits[trials]:.1%} | {next(spans)} |"
            )
        print()
