"""The commands that analyse data."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import madc
from madc.cli.options import Drawing, Files, Modelling, Output, Reading, named_numbers, numbers, words
from madc.errors import MadcError

TABLE_S2B = [[871, 66, 63], [422, 414, 164], [1122, 263, 615]]


def demo(*, output: Annotated[str | None, Parameter(alias="-o")] = None) -> None:
    """Fit the paper's Table S2B, and write the report of a simulated cueing study.

    Parameters
    ----------
    output
        Where to write the report. By default madc-demo.html, with a number added if that name is taken.
    """
    result = madc.fit(TABLE_S2B)
    print(f"Table S2B of Sridharan et al. (2014), which is simulated:\n\n{result.observed.astype(int)}\n\n{result}")
    sides, strengths = ["left", "right"], {0.1: 0.6, 0.2: 1.3, 0.4: 2.0}
    parameters = {f"d[{strength}]": d for strength, d in strengths.items()} | {"c": 1.2, "c[cued]": 0.8}
    study = madc.Experiment(
        alternatives=sides,
        strengths=list(strengths),
        cue_validity=0.7,
        trials=1200,
        subjects=8,
        parameters=parameters,
        spread={"d": 0.2, "c": 0.15},
    )
    names = (f"madc-demo{f'-{number}' * (number > 1)}.html" for number in count(1))
    output = output or next(name for name in names if not Path(name).exists())
    madc.write_report(
        madc.simulate(study, seed=1),
        output,
        condition="cued",
        title="A simulated study, in which a cue changes only bias",
    )
    print(f"\nThe report of a simulated cueing study is in {output}. Open it in a browser.")


def fit(
    files: Files,
    /,
    *,
    by: list[str] | None = None,
    pool: bool = False,
    penalty: str | None = None,
    measures: bool = False,
    contrast: list[str] | None = None,
    threshold: float | None = None,
    bootstrap: int | None = None,
    resample: str = "parametric",
    ideal: bool = False,
    one_dimensional: bool = False,
    seed: int = 0,
    save: str | None = None,
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
    output: Output = Output(),
) -> None:
    """Estimate sensitivity and criterion, for each subject.

    Parameters
    ----------
    by
        Column whose values are fitted separately.
    pool
        Treat all subjects' trials as one observer's.
    penalty
        jeffreys, for bias-reduced estimates.
    measures
        Add mean d, the centred criterion, likelihood-ratio bias and cue modulation.
    contrast
        Add a difference, such as "d[left] - d[right]".
    threshold
        Add the strength at which each curve reaches this d.
    bootstrap
        Add intervals from this many replicates.
    resample
        For the bootstrap: parametric, trials, or a column of clusters.
    ideal
        Add the criteria that would be right most often.
    one_dimensional
        Add what the textbook Yes/No and two-stage formulas would have said.
    seed
        For the bootstrap.
    save
        Also write the whole result to a JSON file, which compare and madc.load read.
    """
    from madc.report.export import export_fits
    from madc.report.extras import Extras

    model, data = modelling.model(), reading.read(files)
    output.check(list(data.account.files), save)
    result = madc.fit(data, model, by=by, pool=pool, penalty=penalty)
    extras = Extras(measures, contrast or [], threshold, bootstrap, resample, seed, ideal, one_dimensional)
    shown = extras.as_json(result) if output.json else extras.as_text(result)
    if save:
        result.save(save)
    if output.export:
        export_fits(result, output.export)
    print(shown)


def equivalence_bounds(texts: list[str] | None) -> Any:
    if texts and len(texts) == 1 and "=" not in texts[0]:
        return numbers("equivalence", texts[0].replace(",", ";"))[0]
    return named_numbers("equivalence", texts or [], "d=0.3")


def effect(
    files: Files,
    /,
    *,
    condition: str,
    levels: str | None = None,
    cluster: str | None = None,
    equivalence: list[str] | None = None,
    main_only: bool = False,
    alpha: float = 0.05,
    seed: int = 0,
    bayes: bool = False,
    drawing: Drawing = Drawing(),
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
    output: Output = Output(),
) -> None:
    """Test whether a condition changed sensitivity, bias, or both.

    Parameters
    ----------
    condition
        A column, such as laser or genotype; or cued.
    levels
        BASELINE,OTHER: the two values to compare.
    cluster
        Column that groups subjects, as mouse does recordings.
    equivalence
        The largest change that would not matter: one number, or d=NUMBER and c=NUMBER.
    main_only
        Do not repeat the tests with lapses and under the weighted rule.
    alpha
        The level of the tests.
    seed
        For the simulations inside the tests.
    bayes
        Give the posterior of each change, and Bayes factors.
    """
    model, data = modelling.model(), reading.read(files)
    inputs, bounds = list(data.account.files), equivalence_bounds(equivalence)
    output.check(inputs)
    options: dict[str, Any] = {
        "levels": words(levels),
        "cluster": cluster,
        "equivalence": bounds,
        "alpha": alpha,
        "seed": seed,
    }
    if drawing != Drawing() and not bayes:
        raise MadcError("The sampling options are for the Bayesian form. Add --bayes.")
    result = madc.effect(
        data, model, condition=condition, robust=not main_only, bayes=bayes and drawing.options(), **options
    )
    output.show(result, result.summary(), inputs)


def named_models(modelling: Modelling, texts: list[str]) -> dict[str, Any]:
    models = {}
    for text in texts:
        name, colon, changes = text.partition(":")
        unnamed = not colon or "~" in name or "=" in name
        name = text if unnamed else name.strip()
        if name in models:
            raise MadcError(f"Two models are called {name!r}. Give each its own name.")
        models[name] = modelling.model(text if unnamed else changes)
    return models


def compare(
    files: Files,
    /,
    *,
    model: list[str] | None = None,
    by: list[str] | None = None,
    pool: bool = False,
    folds: int = 10,
    seed: int = 0,
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
    output: Output = Output(),
) -> None:
    """Compare models on one set of data, or results that were saved as .json.

    Parameters
    ----------
    model
        A rival to the base model, as "NAME: CHANGES", such as "no bias: c ~ 1" or "ideal: rule=weighted; lapse".
    by
        Column whose values are fitted separately.
    pool
        Treat all subjects' trials as one observer's.
    folds
        For cross-validation.
    seed
        For the folds and any simulated tests.
    """
    if all(Path(name).suffix.lower() == ".json" for name in files) and not model:
        inputs, fits = files, {name: madc.load(name) for name in files}
    else:
        if not model:
            raise MadcError('Name a rival to the base model, as in --model "no bias: c ~ 1".')
        rivals, data = named_models(modelling, model), reading.read(files)
        base = {} if modelling.model() in rivals.values() else {"base": modelling.model()}
        inputs = list(data.account.files)
        fits = {name: madc.fit(data, own, by=by, pool=pool) for name, own in (base | rivals).items()}
    output.check(inputs)
    result = madc.compare(fits, folds=folds, seed=seed)
    output.show(result, getattr(result, "by_group", result.table), inputs)


def sample(
    files: Files,
    /,
    *,
    cluster: str | None = None,
    pool: bool = False,
    save: str | None = None,
    seed: int = 0,
    drawing: Drawing = Drawing(),
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
    output: Output = Output(),
) -> None:
    """Draw from the posterior, with subjects partially pooled.

    Parameters
    ----------
    cluster
        Column that groups subjects, as mouse does recordings.
    pool
        Treat all subjects' trials as one observer's.
    save
        Also write the posterior to a JSON file, which compare and madc.load read.
    seed
        Fixes the draws.
    """
    model, data = modelling.model(), reading.read(files)
    inputs = list(data.account.files)
    output.check(inputs, save)
    result = madc.sample(data, model, cluster=cluster, pool=pool, seed=seed, **drawing.options())
    if save:
        result.save(save)
    output.show(result, result.summary(), inputs)


def report(
    files: Files,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o")],
    condition: str | None = None,
    levels: str | None = None,
    cluster: str | None = None,
    by: list[str] | None = None,
    pool: bool = False,
    title: str | None = None,
    seed: int = 0,
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
) -> None:
    """Write one self-contained web page with the fits, figures, any effect, and a Methods paragraph.

    Parameters
    ----------
    output
        The .html file to write.
    condition
        Also test the effect of this column, or of cued.
    levels
        BASELINE,OTHER: the two values of the condition to compare.
    cluster
        For the effect: column that groups subjects.
    by
        Column whose values are fitted separately.
    pool
        Treat all subjects' trials as one observer's.
    title
        The page's heading.
    seed
        For the simulations inside the effect's tests.
    """
    options: dict[str, Any] = {
        "condition": condition,
        "levels": words(levels),
        "cluster": cluster,
        "by": by,
        "pool": pool,
    }
    madc.write_report(reading.read(files), output, modelling.model(), title=title, seed=seed, **options)
    print(f"The report is in {output}. Open it in a browser.")


COMMANDS: list[Callable[..., None]] = [demo, fit, effect, compare, sample, report]
