"""Trials that have been read and checked, with an account of every row."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from madc.arrays import Array, distinct_rows
from madc.data.cleaning import key, parse_numbers
from madc.data.column import FLAG, Column
from madc.data.relabel import cued_alternatives
from madc.data.sheet import FILE, Sheet
from madc.data.stimuli import Stimuli
from madc.data.trial_types import CHOSEN_LAST, CUED
from madc.errors import DataError, counted, listing, option

if TYPE_CHECKING:
    import pandas as pd


class Account(NamedTuple):
    """Where the trials came from, and what became of every row."""

    source: str
    rows_read: int = 0
    left_out: tuple[tuple[str, int], ...] = ()
    notes: tuple[str, ...] = ()
    pooled_over: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def rows_used(self) -> int:
        return self.rows_read - sum(n for _, n in self.left_out)

    def sentences(self) -> list[str]:
        lines = []
        if self.rows_read:
            used = f"{self.rows_used:,}" if self.left_out else "all"
            lines.append(f"Read {counted(self.rows_read, 'row')} from {self.source}, and used {used}.")
        return [
            *lines,
            *(f"Left out {counted(n, 'row')}: {reason}." for reason, n in self.left_out),
            *self.notes,
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `madc.read` returns. Its rows are trials, or cells with a count."""

    sheet: Sheet
    stimuli: Stimuli
    response: Array
    """An alternative's position, m for 'both', or m + 1 for NoGo."""
    count: Array | None
    roles: dict[str, str]
    """The columns for subject and cue, and others that have been spoken for."""
    account: Account
    history: tuple[Sheet, Column]
    """All trials, even those left out, and their responses before any relabelling."""
    positions: Column | None = None
    """After relabelling: where each of the original alternatives went."""

    @property
    def alternatives(self) -> tuple[str, ...]:
        return self.stimuli.alternatives

    @property
    def n_trials(self) -> float:
        return float(self.sheet.n_rows if self.count is None else self.count.sum())

    @property
    def subject(self) -> str | None:
        return self.roles.get("subject")

    def __repr__(self) -> str:
        opening = f"{counted(self.n_trials, 'trial')} with the alternatives {listing(self.alternatives)}."
        return "\n".join([opening, *self.account.sentences()])

    def table(self, by: str | list[str] | None = None) -> "pd.DataFrame":
        """The counts of each response to each kind of trial."""
        from madc.data.tabulate import tabulate

        return tabulate(self, conditions=[by] if isinstance(by, str) else by or []).frame()

    def column_for(self, name: str) -> str:
        """A column's own name, given that or the role that it plays."""
        return self.sheet.title(self.roles[name] if name in ("subject", "cue") and name in self.roles else name)

    def grouping(self, name: str) -> Column:
        return self.sheet.condition(self.column_for(name), as_text=True)

    def variable(self, name: str, by: tuple[str, ...] = ()) -> Column:
        """A variable of a formula, with a value for each trial, or for each trial and alternative."""
        if name == CHOSEN_LAST:
            return Column(self._chosen_last(by), FLAG)
        if name != CUED:
            return self.sheet.condition(self.column_for(name), as_text=self.column_for(name) == self.subject)
        if self.positions is not None:
            raise DataError(
                "These alternatives were relabelled by the cue, so location already tells the cued one from the "
                "rest. To test the cue, or to use cued in a formula, leave out relabel."
            )
        if "cue" not in self.roles:
            raise DataError(
                f"'cued' means that the cue pointed at an alternative, and {self.sheet.source} has no column 'cue'. "
                f"Name the column that says where it pointed with {option('cue', 'COLUMN')}."
            )
        return Column(cued_alternatives(self.sheet, self.roles["cue"], self.alternatives), FLAG)

    def _chosen_last(self, by: tuple[str, ...]) -> Array:
        if self.count is not None:
            raise DataError(f"chosen_last needs one row per trial, in order, and {self.sheet.source} holds counts.")
        trials, responses = self.history[0], self.history[1].values
        runs = {self.column_for(name) for name in (*by, "session", FILE) if name in by or trials.has(name)}
        runs |= {self.subject} if self.subject else set()
        run = distinct_rows([trials.labels(name).codes for name in sorted(runs)], trials.n_rows)[0]
        order, previous = np.argsort(run, kind="stable"), np.full(trials.n_rows, -1)
        previous[order[1:]] = np.where(run[order[1:]] == run[order[:-1]], responses[order[:-1]], -1)
        if self.sheet.rows is not None:
            previous = previous[
                self.sheet.rows if trials.rows is None else np.searchsorted(trials.rows, self.sheet.rows)
            ]
        m = len(self.alternatives)
        chosen = ((previous[:, None] == np.arange(m)) | (previous[:, None] == m)).astype(np.int8)
        return chosen if self.positions is None else np.take_along_axis(chosen, np.argsort(self.positions.values), 1)

    def keeping(self, keep: Array, reason: str) -> "Dataset":
        """Only the rows that `keep` marks, with the rest accounted for."""
        if keep.all():
            return self
        rows, left_out = np.flatnonzero(keep), (*self.account.left_out, (reason, int((~keep).sum())))
        return replace(
            self,
            sheet=self.sheet.take(rows),
            stimuli=self.stimuli._replace(shown=self.stimuli.shown[rows]),
            response=self.response[rows],
            count=None if self.count is None else self.count[rows],
            account=self.account._replace(left_out=left_out),
            positions=None if self.positions is None else self.positions.take(rows),
        )

    def pooled_over(self, by: tuple[str, ...], used: tuple[str, ...]) -> tuple[str, ...]:
        """The columns that look like subjects, sessions or conditions, and that an analysis does not tell apart."""
        sample = self.sheet.take(np.arange(0, self.sheet.n_rows, 1 + self.sheet.n_rows // 20_000))
        named = [name for name in (*by, *used) if name not in (CUED, CHOSEN_LAST)]
        spoken_for = {key(name) for role, name in self.roles.items() if role not in ("subject", "cue")}
        spoken_for |= {key(self.column_for(name)) for name in named}
        spoken_for |= {key(self.roles["cue"])} if CUED in used or self.positions is not None else set()
        group, example = distinct_rows([sample.labels(self.column_for(name)).codes for name in named], sample.n_rows)
        found = []
        for name in dict.fromkeys(sample.names):
            if not name or key(name) in spoken_for:
                continue
            try:
                column = sample.raw(name).pruned()
            except DataError:  # its name is not unique, or some file lacks it
                continue
            n_levels = np.count_nonzero(~column.blank)
            if n_levels < 2 or (column.codes == column.codes[example][group]).all():
                continue
            in_blocks = 10 * np.count_nonzero(np.diff(column.codes)) < sample.n_rows
            repeats = self.count is not None or sample.n_rows >= 10 * n_levels
            if name == self.subject or (repeats and (in_blocks or n_levels <= 12 or parse_numbers(column)[1].any())):
                found.append(name)
        return tuple(found)
