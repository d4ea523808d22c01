"""Named functions of the parameters: everything that gets an estimate and an interval."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from madc.arrays import Array
from madc.errors import ModelError, choices
from madc.model.expression import EXP, Expression
from madc.model.recorder import Recorder
from madc.model.tape import Tape, read


class Run(NamedTuple):
    """Quantities of one kind. If `logged`, the expression is their logarithm."""

    names: list[str]
    expression: Expression
    logged: bool = False
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True, eq=False)
class Quantities:
    n_parameters: int
    runs: Sequence[Run]

    def __add__(self, other: "Quantities") -> "Quantities":
        return Quantities(self.n_parameters, [*self.runs, *other.runs])

    @cached_property
    def names(self) -> list[str]:
        return [name for run in self.runs for name in run.names]

    @cached_property
    def logged(self) -> Array:
        return self._each("logged").astype(bool)

    @cached_property
    def bounds(self) -> Array:
        return np.array([self._each("low"), self._each("high")])

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    @cached_property
    def constant(self) -> Array:
        tape, nodes = self._recorded
        return tape.span[nodes + 1] == tape.span[nodes]

    @cached_property
    def curved(self) -> Array:
        tape, nodes = self._recorded
        return tape.curved[nodes]

    def _each(self, attribute: str) -> Array:
        return np.repeat([getattr(run, attribute) for run in self.runs], [len(run.names) for run in self.runs])

    def record(self, recorder: Recorder) -> Array:
        return np.concatenate([np.empty(0, int), *(recorder.add(run.expression) for run in self.runs)])

    @cached_property
    def _recorded(self) -> tuple[Tape, Array]:
        recorder = Recorder(self.n_parameters)
        nodes = self.record(recorder)
        return recorder.finish(), nodes

    def values(self, theta: Array) -> Array:
        """At each row of θ, on the scale on which they are fitted."""
        return read(*self._recorded, theta)[0]

    def gradients(self, theta: Array) -> Array:
        return read(*self._recorded, theta, gradients=True)[1]

    def natural(self, values: Array) -> Array:
        if not self.logged.any():
            return values
        with np.errstate(over="ignore"):
            return np.where(self.logged, np.exp(values), values)

    def expression(self, name: str) -> Expression:
        """One quantity, on its natural scale."""
        run = next(self._single(name))
        return run.expression.through(EXP) if run.logged else run.expression

    def only(self, names: Sequence[str]) -> "Quantities":
        return Quantities(self.n_parameters, [next(self._single(name)) for name in names])

    def _single(self, name: str) -> Iterator[Run]:
        if name not in self.names:
            raise ModelError(f"There is no parameter {name!r}. {choices(name, self.names, 'parameters')}")
        for run in self.runs:
            if name in run.names:
                yield run._replace(names=[name], expression=run.expression[[run.names.index(name)]])
