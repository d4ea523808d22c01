"""Figures. Each takes a result and an optional `ax`, returns the axes, and changes no global setting."""

from madc.plot.curves import psychometric, sensitivity
from madc.plot.decision import decision_space
from madc.plot.estimates import effect, estimates
from madc.plot.likelihood import contours, profile
from madc.plot.misfit import grid, predicted, residuals
from madc.plot.studies import comparison, posterior, power, recovery, trace

__all__ = [
    "comparison",
    "contours",
    "decision_space",
    "effect",
    "estimates",
    "grid",
    "posterior",
    "power",
    "predicted",
    "profile",
    "psychometric",
    "recovery",
    "residuals",
    "sensitivity",
    "trace",
]
