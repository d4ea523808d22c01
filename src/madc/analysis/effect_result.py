"""What `madc.effect` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from madc.data.dataset import Account
from madc.fitting.goodness import Goodness
from madc.model.model import Model
from madc.presentable import Presentable


@dataclass(frozen=True, eq=False)
class Finding:
    """About sensitivity, or about bias."""

    p_value: float
    """Of a change at any alternative: the largest under the variants that fit the data about as well."""
    claimed: bool
    changes: pd.DataFrame
    """By alternative: estimate, lower and upper under the reported model; p_value, Holm-corrected, and the
    least and most that any of those variants allows; for a group, n and the standardised effect."""
    is_ratio: bool = False
    """Whether the changes are factors, with 1 for no change."""
    bound: float | None = None
    equivalence_p_value: float | None = None
    """Of the hypothesis that some alternative's change reaches the bound."""


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Presentable):
    condition: str
    levels: tuple[str, str]
    """Changes run from the first to the second."""
    design: str
    """'one observer', 'within subjects' or 'between subjects'."""
    sensitivity: Finding
    bias: Finding
    centred: pd.DataFrame | None
    """The change in the centred criterion, c − mean d / 2."""
    models: pd.DataFrame | None
    """The four models and their Akaike weights, summed over subjects. None between subjects."""
    variants: pd.DataFrame
    """Each variant's AIC, whether it counts, and its p values."""
    reported: str
    """The variant that the estimates come from: the main model, unless another fits clearly better."""
    goodness: dict[str, Goodness]
    """Of the reported model, for each subject."""
    model: Model
    account: Account
    alpha: float
    seed: int
    swapped: bool
    n_units: int = 1
    unit: str = "subject"
    by_subject: pd.DataFrame | None = None
    """Each subject's changes, with profile intervals."""
    subject_tests: pd.DataFrame | None = None
    """Each subject's own tests, where there are too few subjects for a test across them."""
    too_few: bool = False
    left_out: tuple[tuple[str, str], ...] = ()
    """Subjects, and the change that their data leave undetermined."""

    @property
    def sentence(self) -> str:
        return str(self._report("effect_printout").sentence(self))

    def summary(self) -> pd.DataFrame:
        """The changes in sensitivity, bias and the centred criterion, by alternative."""
        tables = {"sensitivity": self.sensitivity.changes, "bias": self.bias.changes, "centred": self.centred}
        return pd.concat(tables, names=["aspect"])

    def to_dict(self) -> dict[str, Any]:
        """Everything, as strict JSON allows."""
        return dict(self._report("records").record(self) | {"sentence": self.sentence})
