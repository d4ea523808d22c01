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
    "write_report": "report.page",
}
__all__ = ["DataError", "MadcError", "ModelError", "plot", *_HOMES]

if TYPE_CHECKING:
    from madc import plot as plot
    from madc.analysis.compare import compare as compare
    from madc.analysis.effect import effect as effect
    from madc.analysis.ideal import ideal as ideal
    from madc.analysis.one_dimensional import one_dimensional as one_dimensional
    from madc.bayes.sample import sample as sample
    from madc.data.dataset import Dataset as Dataset
    from madc.data.read import read as read
    from madc.fitting.api import fit as fit
    from madc.fitting.api import fit_many as fit_many
    from madc.fitting.fit import Fit as Fit
    from madc.fitting.fits import Fits as Fits
    from madc.model.model import Model as Model
    from madc.planning.advice import advise as advise
    from madc.planning.experiment import Experiment as Experiment
    from madc.planning.power import power as power
    from madc.planning.recovery import recovery as recovery
    from madc.planning.simulate import simulate as simulate
    from madc.report.page import write_report as write_report
    from madc.report.saving import load as load
    from madc.rules.probabilities import probabilities as probabilities


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("madc.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'madc' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"madc.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
