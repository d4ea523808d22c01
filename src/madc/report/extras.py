"""What `madc fit` can add to each fit on request, as text or JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

import madc
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits, each_fit
from madc.report.document import Document, Grid, Heading, number, to_text
from madc.report.fit_printout import estimate_grid, fit_document, fits_document
from madc.report.printouts import document_of
from madc.report.records import unpacked
from madc.report.saving import document
from madc.report.writing import as_json


@dataclass(frozen=True)
class Extras:
    measures: bool
    contrasts: list[str]
    threshold: float | None
    bootstrap: int | None
    resample: str
    seed: int
    ideal: bool
    one_dimensional: bool

    def _of(self, fit: Fit) -> Iterator[tuple[str, Any, Document]]:
        """Each extra's name, its data and its printout."""
        if not (fit.converged and fit.n_trials):
            return
        if self.measures:
            yield "measures", (table := fit.measures()), [Heading("Derived measures"), estimate_grid(table)]
        if self.contrasts:
            table = pd.DataFrame([fit.contrast(text) for text in self.contrasts]).rename_axis("parameter")
            yield "contrasts", table, [Heading("Contrasts"), estimate_grid(table)]
        if self.threshold is not None:
            table = fit.thresholds(self.threshold)
            yield (
                "thresholds",
                table,
                [Heading(f"Strength at which d = {self.threshold:g}"), estimate_grid(table)],
            )
        if self.bootstrap is not None:
            replicates = fit.bootstrap(self.bootstrap, seed=self.seed, resample=self.resample)
            yield "bootstrap", replicates.summary(), document_of(replicates)
        if self.ideal:
            yield "ideal", (best := madc.ideal(fit)), document_of(best)
        if self.one_dimensional:
            table = madc.one_dimensional(fit)
            rows = [[*name, *map(number, row)] for name, row in table.iterrows()]
            title = "One-dimensional analyses, which are wrong for this task"
            yield "one_dimensional", table, [Heading(title), Grid(["", "", *table.columns], rows, (0, 1))]

    def _printed(self, fit: Fit) -> Document:
        return [block for *_, printout in self._of(fit) for block in printout]

    def as_text(self, result: Fit | Fits) -> str:
        if isinstance(result, Fits):
            return to_text(fits_document(result, extras=self._printed))
        return to_text(fit_document(result) + self._printed(result))

    def as_json(self, result: Fit | Fits) -> str:
        whole = document(result, with_data=False)
        for entry, fit in zip(whole["fits"], each_fit(result), strict=True):
            entry |= {name: unpacked(value) for name, value, _ in self._of(fit)}
        return as_json(whole)
