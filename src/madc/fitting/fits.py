"""Fits of one model to several tables, subjects or groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from madc.arrays import Array
from madc.errors import choices
from madc.fitting.estimates import Estimates
from madc.fitting.fit import Fit
from madc.fitting.solution import Solution
from madc.fitting.study import Result
from madc.fitting.tables import index_of, summarise


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Result):
    """Indexed by group, as in `fits['s01']`. Looping over it gives each `Fit`."""

    index: pd.Index
    batches: Sequence[tuple[Array, Solution]]
    """The groups that were solved together. A result that was loaded has none, and all of `opened`."""
    opened: dict[int, Fit] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Fit]:
        return map(self._at, range(len(self)))

    def __contains__(self, group: Any) -> bool:
        return group in self.index

    def keys(self) -> pd.Index:
        return self.index

    def items(self) -> Iterator[tuple[Any, Fit]]:
        return zip(self.index, self, strict=True)

    def __getitem__(self, group: Any) -> Fit:
        position = self._positions.get(tuple(map(str, group)) if isinstance(group, tuple) else (str(group),))
        if position is None:
            raise KeyError(f"There is no group {group!r}. {choices(group, self.index[:1000], 'groups')}")
        return self._at(position)

    @cached_property
    def _positions(self) -> dict[tuple[str, ...], int]:
        return {tuple(map(str, group.values())): i for i, group in enumerate(self._groups)}

    @cached_property
    def _groups(self) -> list[dict[str, Any]]:
        return list(self.index.to_frame(index=False).to_dict("records"))

    @cached_property
    def _order(self) -> Array:
        return np.argsort(np.concatenate([members for members, _ in self.batches]))

    def _at(self, position: int) -> Fit:
        if position not in self.opened:
            members, solution = next(batch for batch in self.batches if position in batch[0])
            table = int(np.searchsorted(members, position))
            self.opened[position] = Fit.solved(
                self.study, solution.take(slice(table, table + 1)), self._groups[position]
            )
        return self.opened[position]

    @cached_property
    def _estimates(self) -> list[Estimates]:
        return [Estimates(solution, self.study.terms.parameters) for _, solution in self.batches]

    def _gather(self, of_batch: Callable[[Estimates], Array], of_fit: str) -> Array:
        if not self.batches:
            return np.array([getattr(fit, of_fit) for fit in self])
        parts = [of_batch(estimates) for estimates in self._estimates]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)[self._order]

    @cached_property
    def params(self) -> pd.DataFrame:
        """One row of estimates per group."""
        names = index_of(self.study.terms.parameters).view() if self.batches else self._at(0).params.index
        return pd.DataFrame(self._gather(lambda estimates: estimates.values, "params"), self.index, names)

    @cached_property
    def se(self) -> pd.DataFrame:
        return pd.DataFrame(self._gather(lambda estimates: estimates.errors, "se"), self.index, self.params.columns)

    @cached_property
    def loglik(self) -> pd.Series:
        return pd.Series(self._gather(lambda estimates: estimates.solution.loglik, "loglik"), self.index, name="loglik")

    @cached_property
    def converged(self) -> pd.Series:
        flags = self._gather(lambda estimates: estimates.solution.summits.converged, "converged")
        return pd.Series(flags, self.index, name="converged")

    @cached_property
    def n_trials(self) -> pd.Series:
        totals = self._gather(lambda estimates: estimates.solution.counts.sum((1, 2)), "n_trials")
        return pd.Series(totals, self.index, name="n_trials")

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each group's `Fit.summary`, one below the other."""
        if not self.batches:
            return self._stacked([fit.summary(level=level) for fit in self])
        table, size = (
            pd.concat([summarise(estimates, level) for estimates in self._estimates]),
            self.params.shape[1],
        )
        return self._stacked([table.iloc[(self._order[:, None] * size + np.arange(size)).ravel()]], size)

    def measures(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each group's `Fit.measures`, one below the other."""
        return self._stacked([fit.measures(level=level) for fit in self])

    def _stacked(self, tables: list[pd.DataFrame], size: int | None = None) -> pd.DataFrame:
        table = pd.concat(tables)
        groups = self.index.repeat(size or [len(part) for part in tables]).to_frame(index=False)
        return table.set_axis(pd.MultiIndex.from_arrays([*(column for _, column in groups.items()), table.index]))

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything to a JSON file that `madc.load` reads."""
        self._report("saving").save(self, path)

    def export(self, path: str | PathLike[str]) -> None:
        """Write the estimates as a tidy .csv or .xlsx table."""
        self._report("export").export_fits(self, path)

    __reduce__ = Fit.__reduce__


def each_fit(result: Fit | Fits) -> list[Fit]:
    return list(result) if isinstance(result, Fits) else [result]
