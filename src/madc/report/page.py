"""The report: one web page that needs nothing but a browser."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from madc import plot
from madc.analysis.effect import effect
from madc.data.dataset import Dataset
from madc.data.read import as_dataset
from madc.data.trial_types import CUED
from madc.errors import MadcError
from madc.fitting.api import checked, fit
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits, each_fit
from madc.model.model import Model
from madc.model.named_values import stem
from madc.progress import tracked
from madc.report.document import Document, Heading, to_html
from madc.report.effect_printout import effect_document
from madc.report.export import as_csv, tidy_fits
from madc.report.fit_printout import fit_body, group_title, overview, trials_line
from madc.report.methods import methods
from madc.report.verdict import pooling, verdict
from madc.report.writing import check_target, write

_MOST_ILLUSTRATED = 60  # subjects
Drawing = tuple[Callable[..., Any], str]


class Picture(NamedTuple):
    address: str
    caption: str


def write_report(
    data: Any,
    path: str | PathLike[str],
    model: Model | None = None,
    *,
    condition: str | None = None,
    levels: Sequence[Any] | None = None,
    cluster: str | None = None,
    by: str | Sequence[str] | None = None,
    pool: bool = False,
    title: str | None = None,
    seed: int = 0,
) -> None:
    """Fit, test any condition, and write it all to one HTML file. The options are those of `fit` and `effect`."""
    data, model = as_dataset(data), checked(model)
    check_target(path, data.account.files)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise MadcError(f"{path}: the report is a web page. End its name with .html.")
    if condition is None and (levels or cluster):
        raise MadcError("levels and cluster belong to a condition. Name one.")
    if condition is not None and (pool or by):
        raise MadcError(
            "An effect is tested across subjects, so it goes with neither by nor pool. Name the groups as subject."
        )
    change = (
        None
        if condition is None
        else effect(data, model, condition=condition, levels=levels, cluster=cluster, seed=seed)
    )
    if change is not None and change.design != "between subjects":
        model = _by_condition(model, data, change.condition)
    result = fit(data, model, by=by, pool=pool)
    fits = each_fit(result)

    overall: list[Drawing] = [
        (partial(plot.estimates, result, "d"), "Sensitivity at each alternative."),
        (partial(plot.estimates, result, "c"), "The criterion at each alternative."),
    ]
    tables = {"estimates": tidy_fits(result), "counts": _counts(result)}
    if isinstance(result, Fits):
        summary, subjects = overview(result, fits), fits
        split = summary.index(Heading("Overview"))
        opening, estimates = summary[1:split], summary[split + 1 :]
    else:
        opening, estimates, subjects = [*verdict(result), *pooling(result.account)], fit_body(result), []
        overall += _of_one(result, in_full=True)
    sections: dict[str, tuple[Document, list[Picture]]] = {
        "Verdict": (opening if change is None else [change.sentence, *opening], [])
    }
    sections["What was read"] = (list(result.account.sentences()), [])
    if change is not None:
        drawings = [
            (partial(plot.effect, change, aspect), f"The change in {aspect}.") for aspect in ("sensitivity", "bias")
        ]
        sections[f"Effect of {change.condition}"] = (effect_document(change)[1:], _pictures(drawings))
        tables["effect"] = change.summary().reset_index()
    sections["Estimates and goodness of fit"] = (estimates, _pictures(overall))

    template = jinja2.Environment(autoescape=True).from_string(
        files("madc.report").joinpath("page.html").read_text("utf-8")
    )
    page = template.render(
        title=title or f"Sensitivity and bias in {Path(data.account.source).name}",
        sections={name: (_html(document), pictures) for name, (document, pictures) in sections.items()},
        subjects=[
            (
                group_title(own.group),
                _html([*verdict(own), *fit_body(own), trials_line(own)]),
                _pictures(_of_one(own) if i < _MOST_ILLUSTRATED else []),
            )
            for i, own in enumerate(tracked(subjects, len(subjects), "Drawing subjects"))
        ],
        downloads={name: _address("text/csv", as_csv(table).encode("utf-8-sig")) for name, table in tables.items()},
        methods=methods(result, change),
    )
    write(path, page.encode(), data.account.files)


def _by_condition(model: Model, data: Dataset, condition: str) -> Model:
    """With d and c free in each condition, so that the fits show what the effect tests."""
    name = condition if condition == CUED or condition.isidentifier() else f"`{condition}`"
    factor = name if len(data.variable(condition).levels) <= 2 else f"C({name})"
    formulas, changes = {kind.name: kind.formula for kind in model.parameters}, {}
    of_curve = [kind.name for kind in model.curve.parameters]
    for setting, names in (("d", of_curve), ("c", ["c"])):
        if not any(stem(held) in names for held in model.fixed) and setting not in model.held:
            terms = re.sub(r"^~\s*(1\s*(\+|$))?", "", formulas[names[0]].strip()).strip()
            changes[setting] = f"~ ({terms}) * {factor}" if terms else f"~ {factor}"
    return model.but(changes)


def _counts(result: Fit | Fits) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"observed": own.observed.stack(), "expected": own.expected.stack()})
        .reset_index()
        .assign(group=group_title(own.group))
        for own in each_fit(result)
    )


def _of_one(own: Fit, *, in_full: bool = False) -> list[Drawing]:
    drawings: list[Drawing] = [
        (partial(plot.predicted, own), "Observed against predicted shares. A good fit lies on the line.")
    ]
    types = own.study.types
    if types.graded:
        drawings.append((partial(plot.sensitivity, own), "Sensitivity against strength, with 95% intervals."))
    if not in_full:
        return drawings
    drawings.append((partial(plot.residuals, own), "Residuals. Beyond about 2 either way, a cell fits poorly."))
    if types.graded:
        caption = "Responses to a stimulus at {}: data, and the model with its 95% band."
        drawings += [(partial(plot.psychometric, own, name), caption.format(name)) for name in own.alternatives[:8]]
    if np.count_nonzero(types.strengths, 1).max() > 1:
        drawings += [
            (partial(plot.grid, own, name), "Responses when both alternatives may show a stimulus.")
            for name in own.alternatives
        ]
    caption = "The decision space. Rings show the evidence on catch trials (grey) and at each strongest stimulus."
    return [*drawings, (partial(plot.decision_space, own), caption)]


def _pictures(drawings: Sequence[Drawing]) -> list[Picture]:
    return list(_drawn(drawings))


def _drawn(drawings: Sequence[Drawing]) -> Iterator[Picture]:
    for draw, caption in drawings:
        figure, buffer = Figure((5.2, 3.7), layout="constrained"), io.BytesIO()
        # A figure that does not suit this model is left out. Text stays text, and the browser finds its letters.
        with (
            suppress(MadcError),
            warnings.catch_warnings(),
            matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "madc"}),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing")
            draw(ax=figure.subplots())
            figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None})
            yield Picture(_address("image/svg+xml", buffer.getvalue()), caption)


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _html(document: Document) -> Markup:
    return Markup(to_html(document))  # it escapes all text itself
