"""Estimates as labelled tables."""

import numpy as np
import pandas as pd

from madc.fitting.estimates import Estimates


def summarise(estimates: Estimates, level: float) -> pd.DataFrame:
    """One row per table and quantity: estimate, se, lower, upper and status."""
    lower, upper = estimates.limits(level)
    columns = {"estimate": estimates.values, "se": estimates.errors, "lower": lower, "upper": upper}
    columns["status"] = estimates.status
    index = pd.Index(np.tile(estimates.quantities.names, len(estimates.solution)), name="parameter")
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
