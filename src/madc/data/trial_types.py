"""The distinct kinds of trial in an experiment: the rows of its table of counts."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from madc.arrays import Array
from madc.data.column import Column, label, numeric_column

CATCH = "catch"
LOCATION, STRENGTH, CUED, CHOSEN_LAST = "location", "strength", "cued", "chosen_last"


@dataclass(frozen=True, eq=False)
class TrialTypes:
    alternatives: tuple[str, ...]
    strengths: Array
    """Trial types x alternatives, with 0 where there is no stimulus."""
    graded: bool = False
    """Whether the data gave strengths. If not, every stimulus has strength 1."""
    columns: dict[str, Column] = field(default_factory=dict)
    """Conditions, with one code per trial type, or one per trial type and alternative."""

    def __len__(self) -> int:
        return len(self.strengths)

    def variable(self, name: str) -> Column:
        """A variable that formulas can use, with a code for each trial type and alternative."""
        codes: Array
        if name == LOCATION:
            codes, levels = np.arange(len(self.alternatives)), np.array(self.alternatives, object)
        elif name == STRENGTH:
            codes, levels = self._coded_strengths
        else:
            codes, levels = self.columns[name].codes.reshape(len(self), -1), self.columns[name].levels
        return Column(np.broadcast_to(codes, self.strengths.shape), levels)

    @cached_property
    def _coded_strengths(self) -> Column:
        return numeric_column(self.strengths)

    def varies_by_alternative(self, name: str) -> bool:
        return name in (LOCATION, STRENGTH) or self.columns[name].codes.ndim == 2

    def take(self, rows: Array) -> "TrialTypes":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return TrialTypes(self.alternatives, self.strengths[rows], self.graded, columns)

    def describe(self, row: int) -> str:
        """One trial type in words, such as 'left 0.5, laser=1'."""
        shown = [
            f"{name} {label(strength)}" if self.graded else name
            for name, strength in zip(self.alternatives, self.strengths[row], strict=True)
            if strength
        ]
        words = [" + ".join(shown) or CATCH]
        for name, column in self.columns.items():
            values = column.levels[column.codes[row]]
            if column.codes.ndim == 2:
                values = " + ".join(np.array(self.alternatives)[values != 0]) or "none"
            words.append(f"{name}={label(values)}")
        return ", ".join(words)


def condition_label(name: str, value: object) -> str:
    """One variable's value inside a parameter's name: left, 0.25, cued or laser=1."""
    if name == CUED:
        return CUED if value else "uncued"
    return label(value) if name in (LOCATION, STRENGTH) else f"{name}={label(value)}"
