"""The printout of an effect, and the sentence that it ends in."""

import numpy as np
import pandas as pd

from madc.analysis.effect_result import Effect, Finding
from madc.errors import counted, listing
from madc.report.document import Document, Grid, Heading, fixed, interval, p_statement, p_value
from madc.report.fit_printout import model_title
from madc.report.verdict import SWAPPED, better_variant, condition_span, goodness_evidence

_NAMES = {"sensitivity": "sensitivity (d)", "bias": "bias (the criterion c)"}


def _span(effect: Effect) -> str:
    return condition_span(effect.condition, effect.levels)


def _size(finding: Finding, name: str) -> str:
    row = finding.changes.loc[name]
    size = f"by a factor of {fixed(row.estimate)}" if finding.is_ratio else f"by {row.estimate:+.2f}"
    if not np.isfinite(row.estimate) or (finding.is_ratio and row.estimate == 0):
        size = "upward" if row.estimate > 1 else "downward"
    return f"{size}{'' if name == 'all' else f' at {name}'} ({interval(row.lower, row.upper, fixed)})"


def _outside(finding: Finding, low: float, high: float) -> str:
    form, floor = (fixed, 0) if finding.is_ratio else ("{:+.2f}".format, -np.inf)
    sides = [f"below {form(low)}"] * bool(low > floor) + [f"above {form(high)}"] * bool(high < np.inf)
    return f"{'gains' if finding.is_ratio else 'changes'} {' and '.join(sides)}" if sides else "no size of change"


def _excluded(finding: Finding) -> str:
    changes = finding.changes
    own = _outside(finding, changes["lower"].min(skipna=False), changes["upper"].max(skipna=False))
    widest = _outside(finding, changes["least"].min(), changes["most"].max())
    return f"the data exclude {own}" + (f" (allowing for the variants, they exclude {widest})" if widest != own else "")


def _clause(effect: Effect, aspect: str) -> str:
    finding: Finding = getattr(effect, aspect)
    name, variants = _NAMES[aspect], effect.variants
    if np.isnan(finding.p_value):
        return f"a change in {name} cannot be tested on these data"
    if finding.claimed:
        sizes = [_size(finding, place) for place in finding.changes.index[finding.changes["p_value"] <= effect.alpha]]
        where = f" {listing(sizes)}" if sizes else ", though at no single alternative clearly"
        clause = f"{name} changed{where}, {p_statement(finding.p_value)}"
    elif variants.loc["main", f"{aspect}_p_value"] <= effect.alpha:
        rivals = variants.index[variants["counts"] & (variants[f"{aspect}_p_value"] > effect.alpha)]
        clause = (
            f"a change in {name} is not established, because it does not survive a model with {' or '.join(rivals)} "
            f"({p_statement(finding.p_value)}); {_excluded(finding)}"
        )
    else:
        clause = f"a change in {name} is not established ({p_statement(finding.p_value)}); {_excluded(finding)}"
    if finding.equivalence_p_value is not None and finding.bound is not None:
        bound = f"a factor of {1 + finding.bound:g}" if finding.is_ratio else f"{finding.bound:g} either way"
        shown = (
            "any change is smaller than"
            if finding.equivalence_p_value <= effect.alpha
            else "it is not shown to be smaller than"
        )
        clause += f"; {shown} {bound} (equivalence {p_statement(finding.equivalence_p_value)})"
    return clause


def _agreement(effect: Effect, aspect: str) -> str:
    assert effect.subject_tests is not None and effect.by_subject is not None
    p = effect.subject_tests[f"{aspect}_p_value"]
    changed = p.index[p <= effect.alpha]
    if not len(changed):
        return f"a change in {_NAMES[aspect]} is established in none of them"
    if len(changed) < len(p):
        return (
            f"they do not all agree on {_NAMES[aspect]}: a change is established only for {effect.unit} "
            f"{listing(changed)}"
        )
    own, null = effect.by_subject.xs(aspect, level="aspect"), float(getattr(effect, aspect).is_ratio)
    clear = (np.sign(own["lower"] - null) + np.sign(own["upper"] - null)).unstack("alternative") / 2
    shared = [name for name in clear if abs(clear[name].sum()) == len(clear)]
    if shared and not ((clear.max() == 1) & (clear.min() == -1)).any():
        return f"they agree that {_NAMES[aspect]} changed, in the same direction at {listing(shared)}"
    return f"{_NAMES[aspect]} changed in each, but they do not agree on where or in which direction"


def sentence(effect: Effect) -> str:
    if effect.too_few:
        opening = f"With {counted(effect.n_units, effect.unit)}, no test across them can reach significance."
        if effect.subject_tests is None:
            return f"{opening} The estimates describe these subjects only."
        return (
            f"{opening} By their own tests {_span(effect)}, {_agreement(effect, 'sensitivity')}; and "
            f"{_agreement(effect, 'bias')}."
        )
    first, second = (_clause(effect, aspect) for aspect in _NAMES)
    units = counted(effect.n_units, effect.unit)
    who = {"within subjects": f", paired within {units}", "between subjects": f", between two groups of {units} in all"}
    return f"F{_span(effect)[1:]}{who.get(effect.design, '')}, {first}. {second[0].upper()}{second[1:]}."


def _changes(table: pd.DataFrame, effect: Effect, title: str) -> Grid:
    extras = {
        "p_value": ("p (Holm)", p_value),
        "standardised": ("standardised", fixed),
        "n": ("n", "{:.0f}".format),
    }
    extras = {name: extra for name, extra in extras.items() if name in table and not effect.too_few}
    rows = [
        [name, "undetermined" if np.isnan(row["estimate"]) else fixed(row["estimate"], 3)]
        + [interval(row["lower"], row["upper"], lambda value: fixed(value, 3))]
        + [form(row[column]) for column, (_, form) in extras.items()]  # type: ignore[operator]
        for name, row in table.iterrows()
    ]
    return Grid(["", title, f"{100 * (1 - effect.alpha):g}% interval", *(name for name, _ in extras.values())], rows)


def _verdict(effect: Effect) -> list[str]:
    lines, tests = [SWAPPED] * effect.swapped, effect.goodness
    misfits = [name for name, test in tests.items() if test.rejected]
    lines += better_variant(effect.reported)
    if not any(test.testable for test in tests.values()):
        lines.append("Goodness of fit is not testable.")
    elif len(tests) == 1:
        evidence = goodness_evidence(next(iter(tests.values())))
        lines.append(
            f"The model does not fit these data ({evidence}), so what follows may mislead."
            if misfits
            else f"The model is consistent with the data ({evidence})."
        )
    elif misfits:
        share = f"{len(misfits)} of {len(tests)} (about 1 in 20 would fail by chance)"
        lines.append(f"The model does not fit the data of {share}: {listing(misfits, most=6)}.")
    else:
        lines.append("The model is consistent with each subject's data.")
    if effect.design == "between subjects":
        lines.append(
            f"Each {effect.unit} has one value of {effect.condition}, so they were taken to be different observers. If "
            'they are not, name the observers with --subject COLUMN, or give --subject "" for a single one.'
        )
    if effect.account.pooled_over:
        lines.append(
            f"Trials were pooled over {listing(effect.account.pooled_over)}. If one of those names observers or "
            "recordings, give it as --subject COLUMN (in Python, subject=... when reading), so that tests "
            "are across them."
        )
    return lines


def effect_document(effect: Effect) -> Document:
    who = effect.design if effect.n_units == 1 else f"{effect.design}, {counted(effect.n_units, effect.unit)}"
    document: Document = [
        Heading(f"Effect of {effect.condition}: {model_title(effect.model)}, {who}"),
        *_verdict(effect),
    ]
    gain = effect.sensitivity.is_ratio
    document += [
        Heading(f"Sensitivity: {'gain' if gain else 'change'} in d {_span(effect)}"),
        _changes(effect.sensitivity.changes, effect, "factor" if gain else "change"),
        Heading("Bias: change in the criterion c (negative means more bias toward that alternative)"),
        _changes(effect.bias.changes, effect, "change"),
    ]
    if effect.variants["counts"].sum() > 1 and not effect.too_few:
        document.append("The intervals are from one model. Each p is the largest among the variants that count, below.")
    if effect.centred is not None:
        document += [
            Heading("Centred criterion, c - d/2 (it moves whenever d does)"),
            _changes(effect.centred, effect, "change"),
        ]
    if effect.models is not None:
        rows = [
            [row.Index, str(row.n_parameters), fixed(row.aic, 1), fixed(row.weight, 3)]
            for row in effect.models.itertuples()
        ]
        document += [Heading("What changes: four models"), Grid(["", "parameters", "AIC", "weight"], rows)]
    if len(effect.variants) > 1 and not effect.too_few:
        rows = [
            [
                row.Index,
                fixed(row.aic, 1),
                "yes" if row.counts else "no",
                p_value(row.sensitivity_p_value),
                p_value(row.bias_p_value),
            ]
            for row in effect.variants.itertuples()
        ]
        header = ["", "AIC", "counts", "p for d", "p for c"]
        document += [
            Heading("Variants: a claim must survive each that fits about as well"),
            Grid(header, rows),
        ]
    if effect.subject_tests is not None and effect.by_subject is not None:
        rows = [[name, *map(p_value, row)] for name, row in effect.subject_tests.iterrows()]
        own = effect.by_subject.set_axis(
            [f"{s}, {'d' if a == 'sensitivity' else 'c'}[{k}]" for s, a, k in effect.by_subject.index]
        )
        document += [
            Heading("Each subject's own tests"),
            Grid(["", "p for d", "p for c"], rows),
            _changes(own, effect, "change"),
        ]
    document += [Heading("Trials used"), *effect.account.sentences()]
    if effect.left_out:
        document.append(
            "Undetermined, and left out of that test: "
            f"{listing((f'{change} of {s}' for s, change in effect.left_out), most=40)}."
        )
    return [*document, Heading("Conclusion"), sentence(effect)]
