"""Did sensitivity change, or only bias? The m-ADC signal detection model and its relatives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from madc.errors import DataError as DataError
from madc.errors import MadcError as MadcError
from madc.errors import ModelError as ModelError
from madc.version import __version__ as __version__

# Loaded on first use, so that `madc --help` waits for neither pandas nor Numba.
_HOMES = {
    "Dataset": "data.dataset",
    "Experiment": "planning.experiment",
    "Fit": "fitting.fit",
    "Fits": "fitting.fits",
    "Model": "model.model",
    "advise": "planning.advice",
    "compare": "analysis.compare",
    "effect": "analysis.effect",
    "fit": "fitting.api",
    "fit_many": "fitting.api",
    "ideal": "analysis.ideal",
    "load": "report.saving",
    "one_dimensional": "analysis.one_dimensional",
    "power": "planning.power",
    "probabilities": "rules.probabilities",
    "read": "data.read",
    "recovery": "planning.recovery",
    "sample": "bayes.sample",
    "simulate": "planning.simulate",
}
__all__ = ["DataError", "MadcError", "ModelError", *_HOMES]

if TYPE_CHECKING:
    pass


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'madc' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"madc.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
