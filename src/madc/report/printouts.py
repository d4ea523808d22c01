"""Which printout each kind of result gets."""

from importlib import import_module
from typing import Any

from madc.report.document import Document, to_html, to_text

# By name, so that printing a fit does not load every analysis.
_PRINTOUTS = {
    "Fit": "fit_printout.fit_document",
    "Fits": "fit_printout.fits_document",
    "Bootstrap": "fit_printout.bootstrap_document",
    "Effect": "effect_printout.effect_document",
    "Comparison": "analysis_printout.comparison_document",
    "Ideal": "analysis_printout.ideal_document",
    "Posterior": "posterior_printout.posterior_document",
    "BayesianEffect": "posterior_printout.bayesian_effect_document",
    "LooComparison": "posterior_printout.loo_document",
    "Power": "planning_printout.power_document",
    "Recovery": "planning_printout.recovery_document",
    "Advice": "planning_printout.advice_document",
}


def document_of(result: Any) -> Document:
    module, function = _PRINTOUTS[type(result).__name__].split(".")
    return list(getattr(import_module(f"madc.report.{module}"), function)(result))


def as_text(result: Any) -> str:
    return to_text(document_of(result))


def as_html(result: Any) -> str:
    return to_html(document_of(result))
