"""Remake the tables and figures of Sridharan et al. (2014). Run with `python -m studies.paper FOLDER`.

All data are simulated: Table S2B by the paper's authors, and the rest here, from their printed parameters.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import madc
from madc import plot
from madc.cli.analyses import TABLE_S2B
from madc.fitting.solution import solve
from madc.plot.style import colour

# Each model's settings; its printed beta_s, beta_t, c_A, c_B and option; and its point of subjective equality.
_ADC, _ADCX = {"rule": "discrimination"}, {"rule": "discrimination", "interaction": True}
_INDECISION = {"rule": "indecision", "finger": True}
TABLE_1 = {
    "observer 1, 2-ADC": (_ADC, [0.482, 0.489, 1.307, 0.961], 102.62),
    "observer 1, 2-ADCX": (_ADCX, [0.399, 0.404, 1.218, 0.866, np.tan(-0.385)], 102.64),
    "observer 1, indecision": (_INDECISION, [0.554, 0.561, 1.272, 0.608, 0.007], 102.61),
    "observer 2, 2-ADC": (_ADC, [0.348, 0.366, 1.198, 0.671], 98.74),
    "observer 2, 2-ADCX": (_ADCX, [0.305, 0.321, 1.146, 0.611, np.tan(-0.227)], 98.82),
    "observer 2, indecision": (_INDECISION, [0.388, 0.409, 1.189, 0.155, 0.012], 98.71),
}
CURVE = madc.Model(psychophysical="naka-rushton")
TABLE_S3A = {"dmax": 2.5, "n": 2, "x50": 0.35, "c[1]": 0.1, "c[2]": 0.7}
STRENGTHS = [0.2, 0.4, 0.6, 0.8, 1]
S3_EXPERIMENT = madc.Experiment(strengths=STRENGTHS, catch=0.5, trials=2000, model=CURVE, parameters=TABLE_S3A)


def table_s3_fits() -> list[madc.Fit]:
    counts = madc.simulate(replace(S3_EXPERIMENT, trials=20_000), output="expected")
    return [madc.fit(counts, replace(CURVE, c=formula)) for formula in ("~ location", "~ 1")]


def tables() -> Iterator[str]:
    fit, posterior = madc.fit(TABLE_S2B), madc.sample(TABLE_S2B, priors="flat", method="metropolis").summary()
    yield "| Table S2C | Printed, ML | Computed, ML | Printed, Bayesian | Computed, Bayesian |\n|---|---|---|---|---|"
    printed = zip(
        ["1.07 ± 0.06", "0.99 ± 0.06", "-0.27 ± 0.03", "0.75 ± 0.04"],
        ["1.07 ± 0.08", "0.98 ± 0.08", "-0.27 ± 0.03", "0.75 ± 0.05"],
        strict=True,
    )
    for (name, row), (likelihood, bayesian) in zip(posterior.iterrows(), printed, strict=True):
        yield (
            f"| `{name}` | {likelihood} | {fit.params[name]:.3f} ± {fit.se[name]:.3f} | {bayesian} | "
            f"{row['mean']:.2f} ± {row['sd']:.2f} |"
        )
    yield "\n| Table S3B | Printed, with bias | Computed | Printed, without | Computed |\n|---|---|---|---|---|"
    with_bias, without = (own.params for own in table_s3_fits())
    printed_s3 = (
        [2.48, 2.49, 2.01, 2.03, 0.34, 0.35, 0.10, 0.71],
        [3.03, 2.49, 1.69, 2.95, 0.33, 0.38, 0.35, 0.35],
    )
    for name, first, second in zip(with_bias.index, *printed_s3, strict=True):
        yield (
            f"| `{name}` | {first:.2f} | {with_bias[name]:.3f} | {second:.2f} | {without.get(name, without['c']):.3f} |"
        )


def _page(title: str, rows: int, columns: int, width: float = 3.8) -> tuple[Figure, np.ndarray]:
    figure = Figure((width * columns, 3 * rows + 0.3), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False)


def _responses(x: np.ndarray, k: int, dmax: object, n: object, x50: object, c: object) -> np.ndarray:
    return madc.probabilities(np.eye(2)[k] * dmax * x[:, None] ** n / (x[:, None] ** n + x50**n), c)


def figure_3() -> Figure:
    figure, axes = _page("Figure 3. Fits from scattered starts; curves with bias (solid) and without (dashed)", 2, 3)
    fit, starts = madc.fit(TABLE_S2B), np.random.default_rng(0).uniform(-1, 2.5, (6, 1, 4))
    ends = solve(fit.solution.design, np.tile(fit.counts, (6, 1, 1)), starts=starts).theta
    for ax, name, own in zip(axes[0], "dc", (slice(2), slice(2, 4)), strict=False):
        for start, end in zip(starts[:, 0, own], ends[:, own], strict=True):
            ax.plot(*np.transpose([start, end]), "D:", markevery=[0])
        ax.plot(*ends[:, own].T, "ko")
        ax.set(xlabel=f"{name}[1]", ylabel=f"{name}[2]")
    axes[0, 2].remove()
    x, tested = np.linspace(0, 1, 60), np.array([0, *STRENGTHS])
    truth = np.array([_responses(tested, k, 2.5, 2, 0.35, [0.1, 0.7]) for k in range(2)])
    runs = np.random.default_rng(0).multinomial(100, truth / truth.sum(-1, keepdims=True), (100, 2, len(tested))) / 100
    curves = [own.predict(x)["probability"].to_numpy().reshape(2, -1, 3) for own in table_s3_fits()]
    panels = [
        ("Response 1", {f"stimulus {k + 1}": lambda p, k=k: p[..., k, :, 0] for k in range(2)}),
        ("Response 2", {f"stimulus {k + 1}": lambda p, k=k: p[..., k, :, 1] for k in range(2)}),
        (
            "Pooled",
            {
                name: lambda p, i=i: (p[..., 0, :, i] + p[..., 1, :, 1 - i]) / 2
                for i, name in enumerate(["hit", "wrong place"])
            },
        ),
    ]
    for ax, (title, series) in zip(axes[1], panels, strict=True):
        for i, (name, pick) in enumerate(series.items()):
            own = colour(i + 2 * (title == "Pooled"))
            ax.errorbar(tested, pick(runs).mean(0), pick(runs).std(0), fmt="o", color=own, markersize=3, label=name)
            for curve, line in zip(curves, ("-", "--"), strict=True):
                ax.plot(x, pick(curve), line, color=own)
        ax.set(xlabel="Contrast", ylabel=f"{title}: share", ylim=(0, 1))
        ax.legend(frameon=False, fontsize="small")
    return figure


def figure_4() -> Figure:
    figure, axes = _page("Figure 4. One maximum; and one pair of criteria for the responses on catch trials", 2, 4, 3.3)
    fit = madc.fit(TABLE_S2B)
    for column, name in enumerate("dc"):
        plot.contours(fit, f"{name}[1]", f"{name}[2]", ax=axes[0, column])
        plot.profile(fit, f"{name}[1]", ax=axes[0, column + 2])
    c = np.linspace(-1.5, 1.5, 60)
    p, seen = madc.probabilities(0, np.stack(np.meshgrid(c, c), -1)), madc.probabilities(0, [-0.25, 0.75])
    for i, name in enumerate(fit.study.responses):
        figure.colorbar(
            axes[1, i].contourf(c, c, p[..., i], np.linspace(0, 1, 11), cmap="Greys"),
            label=f"Share of {name}",
        )
        for ax in axes[1, [i, 3]]:
            ax.contour(c, c, p[..., i], [seen[i]], colors=[colour(i)])
            ax.set(xlabel="c[1]", ylabel="c[2]")
    return figure


def figure_s1() -> Figure:
    figure, (axes,) = _page("Figure S1. Response 1, as each criterion and sensitivity varies", 1, 2, 4.8)
    x, c = np.linspace(-3, 3, 80), np.array([-0.25, 0.75])
    for k in range(2):
        for j, line in enumerate(("-", "--")):
            p = madc.probabilities(np.eye(2)[k], np.where(np.arange(2) == j, x[:, None], c))
            axes[0].plot(x, p[:, 0], line, color=colour(k), label=f"stimulus {k + 1}, c[{j + 1}]")
        axes[1].plot(
            x + 3,
            madc.probabilities(np.eye(2)[k] * (x[:, None] + 3), c)[:, 0],
            color=colour(k),
            label=f"stimulus {k + 1}, d[{k + 1}]",
        )
    for ax, name in zip(axes, ("Criterion", "Sensitivity"), strict=True):
        ax.set(xlabel=name, ylabel="Probability of response 1")
        ax.legend(frameon=False, fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def figure_s2() -> Figure:
    figure, axes = _page("Figure S2. Responses to a stimulus at 1, as each parameter grows (light to dark)", 2, 5, 2.6)
    x = np.linspace(0, 1, 60)
    ranges = {"dmax": (1, 4), "x50": (0.15, 0.6), "n": (1, 5), "c[1]": (-0.5, 1.5), "c[2]": (-0.5, 1.5)}
    for column, (name, span) in zip(axes.T, ranges.items(), strict=True):
        for shade, value in zip((0.8, 0.6, 0.4, 0.2, 0), np.linspace(*span, 5), strict=True):
            own = TABLE_S3A | {name: value}
            p = _responses(x, 0, own["dmax"], own["n"], own["x50"], [own["c[1]"], own["c[2]"]])
            for i, ax in enumerate(column):
                ax.plot(x, p[:, i], color=str(shade))
                ax.set(xlabel="Contrast", ylabel=f"Response {i + 1}", ylim=(0, 1))
        column[0].set_title(f"{name}: {span[0]} to {span[1]}")
    return figure


def figure_s3() -> Figure:
    figure, axes = _page("Figure S3. Metropolis sampling of Table S2B, after warm-up", 2, 3, 4.2)
    posterior = madc.sample(TABLE_S2B, priors="flat", method="metropolis")
    for row, name in zip(axes, "dc", strict=True):
        pair = f"{name}[1]", f"{name}[2]"
        row[0].plot(*posterior.draws[list(pair)].to_numpy().T, ".", markersize=1.5, color=colour(0))
        row[0].set(xlabel=pair[0], ylabel=pair[1])
        plot.trace(posterior, pair[0], ax=row[1])
        plot.posterior(posterior, *pair, ax=row[2])
    return figure


def figure_s4() -> Figure:
    figure, (axes,) = _page(
        "Figure S4. Without bias in the model, bias passes for sensitivity (black is the truth)", 1, 2, 4.6
    )
    x, without = np.linspace(0, 1, 60), table_s3_fits()[1]
    plot.decision_space(without, ax=axes[0])
    plot.sensitivity(without, ax=axes[1]).plot(x, 2.5 * x**2 / (x**2 + 0.35**2), "k")
    return figure


def discrimination_counts(name: str, seed: int | None) -> tuple[pd.DataFrame, madc.Model]:
    """100 trials at each of 8 lengths in each position, from one of Table 1's fits; expected counts without a seed."""
    settings, (beta_s, beta_t, first, second, *extra), _ = TABLE_1[name]
    x, model = np.linspace(94, 110, 8), madc.Model(standard=104, **settings)
    options = dict(zip(model.options, extra, strict=True))
    p = madc.probabilities(
        np.eye(2)[:, None] * (beta_t * x - beta_s * 104)[:, None], [first, second], rule=model.rule, **options
    )
    counts = 100 * p if seed is None else np.random.default_rng(seed).multinomial(100, p / p.sum(-1, keepdims=True))
    cells = pd.MultiIndex.from_product([["A", "B"], x, ["A", "B", "nogo"]], names=["stimulus", "strength", "response"])
    return pd.DataFrame({"count": counts.ravel()}, cells), model


def figures_6_and_7() -> Figure:
    figure, axes = _page(
        "Figures 6 and 7, on data simulated from Table 1 (observer 1), not on the original trials", 3, 3, 4.4
    )
    for row, name in zip(axes, ("indecision", "2-ADC", "2-ADCX"), strict=True):
        fit = madc.fit(*discrimination_counts(f"observer 1, {name}", 0))
        plot.decision_space(fit, ax=row[0]).set_title(name)
        for ax, place in zip(row[1:], "AB", strict=True):
            plot.psychometric(fit, place, ax=ax)
    return figure


def remake(folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    for draw in (figure_3, figure_4, figure_s1, figure_s2, figure_s3, figure_s4, figures_6_and_7):
        draw().savefig(folder / f"{draw.__name__}.png", dpi=80)
    return "\n".join(tables())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(remake(parser.parse_args().folder))
