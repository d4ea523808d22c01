"""Estimates as labelled tables."""

from functools import lru_cache

import numpy as np
import pandas as pd

from madc.fitting.estimates import Estimates
from madc.model.quantities import Quantities


@lru_cache(maxsize=16)
def index_of(quantities: Quantities) -> pd.Index:
    """Kept, since making one takes longer than a fit. Hand out a view, whose name can be changed."""
    return pd.Index(quantities.names)


def summarise(estimates: Estimates, level: float) -> pd.DataFrame:
    """One row per table and quantity: estimate, se, lower, upper and status."""
    lower, upper = estimates.limits(level)
    columns = {"estimate": estimates.values, "se": estimates.errors, "lower": lower, "upper": upper}
    columns["status"] = estimates.status
    index = pd.Index(np.tile(estimates.quantities.names, len(estimates.solution)), name="parameter")
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
