"""A model set on data, ready to fit: what all the fits of one call share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.data.count_arrays import NUMBERED, plain_types
from madc.data.dataset import Account, Dataset
from madc.data.tabulate import Tabulation, tabulate
from madc.data.trial_types import TrialTypes
from madc.errors import DataError, ModelError, counted, option, require_choice
from madc.model.design import Design
from madc.model.model import Model
from madc.model.terms import Change, Terms, build_terms
from madc.presentable import Presentable
from madc.rules.rule import BOTH

_PADDED_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Study:
    model: Model
    types: TrialTypes
    penalty: str | None
    accounting: Callable[[], Account]
    by: tuple[str, ...] = ()
    data: Dataset | None = None
    """The trials themselves, which a saved result does not keep."""
    change: Change | None = None

    def __post_init__(self) -> None:
        if self.penalty is not None:
            require_choice("penalty", self.penalty, ["jeffreys"])
            if self.model.fits_slips:
                raise ModelError(
                    "Jeffreys's penalty grows without limit as a lapse or finger rate nears 0, so it gives no "
                    "estimate. Fix the rate at a value, or leave out the penalty."
                )

    def given(self, terms: Terms) -> "Study":
        """With its terms built already."""
        vars(self)["terms"] = terms
        return self

    @cached_property
    def account(self) -> Account:
        return self.accounting()

    @cached_property
    def terms(self) -> Terms:
        return build_terms(self.model, self.types, self.change)

    @property
    def responses(self) -> tuple[str, ...]:
        return self.types.alternatives + self.model.decision_rule.other_responses


@dataclass(frozen=True, eq=False, repr=False)
class Result(Presentable):
    """What a fit, a collection of fits and a posterior have in common."""

    study: Study

    @property
    def model(self) -> Model:
        return self.study.model

    @property
    def account(self) -> Account:
        """How many rows were read, used and left out, and why."""
        return self.study.account


@lru_cache(maxsize=64)
def plain_design(model: Model, m: int, n_rows: int) -> Design:
    if model.variables:
        raise ModelError(
            f"The formulas use {model.variables[0]!r}, and a bare array has no such column. Give a DataFrame or a file."
        )
    return Design(build_terms(model, plain_types(m, n_rows)), np.arange(n_rows))


def groups_of(data: Dataset, by: str | Sequence[str] | None, pool: bool) -> tuple[str, ...]:
    """The columns to fit separately by. Subjects are kept apart unless `pool` says otherwise."""
    names = [data.column_for(name) for name in ([by] if isinstance(by, str) else by or [])]
    if data.subject and not pool and data.subject not in names:
        names.insert(0, data.subject)
    return tuple(dict.fromkeys(names))


def count_for(
    model: Model, data: Dataset, by: tuple[str, ...], *, also: str | None = None, clusters: str | None = None
) -> tuple[Tabulation, Array]:
    """The tabulation that a model needs, and its counts of the rule's responses."""
    table = tabulate(data, by=by, conditions=[*model.variables, *filter(None, [also])], clusters=clusters)
    rule, m, source = model.decision_rule, len(data.alternatives), data.sheet.source
    both, nogo = (column.sum() for column in table.counts.T[m:])
    if both and BOTH not in rule.other_responses:
        raise ModelError(f"{source} has {counted(both, 'response')} of 'both', which needs the identification rule.")
    if nogo and rule.forced:
        raise ModelError(
            f"{source} has {counted(nogo, 'NoGo response')}, which the forced rule cannot give. Use the detection "
            f"rule, or leave those trials out with {option('where', 'CONDITION')}."
        )
    require_nogo(model, m, nogo, source)
    if np.bincount(table.group, table.trials).max() > limits.TRIALS:
        raise DataError(f"{source} has more than the limit of {limits.TRIALS:,.0f} trials in one fit.")
    if model.curve.log_threshold is None:
        _require_levels(table, source)
    elif NUMBERED in data.account.notes:
        raise ModelError(f"A curve needs the real strengths of {source}. Give them with {option('strength', 'NAME')}.")
    return table, table.of_responses(data.alternatives + rule.other_responses)


def require_nogo(model: Model, m: int, nogo: float, source: str) -> None:
    if not nogo and m > 1 and not model.decision_rule.forced and BOTH not in model.decision_rule.other_responses:
        raise ModelError(
            f"{source} has no NoGo responses, which the {model.rule} rule needs to place the criteria. If the task "
            "forced a choice, use --rule forced (in Python, Model(rule='forced')). If one of the responses means "
            f"NoGo, as 0 often does, name it with {option('nogo', 'CODE')}, and no stimulus with --catch CODE."
        )


def _require_levels(table: Tabulation, source: str) -> None:
    trials = np.bincount(table.row, table.trials)
    for name, strengths in zip(table.types.alternatives, table.types.strengths.T, strict=True):
        n_levels = len(np.unique(strengths[strengths != 0]))
        if n_levels > limits.LEVELS or (n_levels > 20 and trials[strengths != 0].sum() < 4 * n_levels):
            raise ModelError(
                f"{source} has {n_levels:,} different strengths at {name!r}, too many to give each its own d. For a "
                "staircase or other continuous strengths, fit a curve with --psychophysical naka-rushton (in Python, "
                "Model(psychophysical='naka-rushton')), or with linear or power."
            )


def blocks(terms: Terms, table: Tabulation, counts: Array) -> Iterator[tuple[Array, Design, Array]]:
    """Groups that can share one design: their numbers, the design, and their tables of counts."""
    n_rows, weighted = len(terms.types), terms.model.decision_rule.needs == "weights"
    if len(counts) == table.n_groups * n_rows:  # every group has every trial type
        yield np.arange(table.n_groups), Design(terms, np.arange(n_rows)), counts.reshape(table.n_groups, n_rows, -1)
        return
    if not weighted and table.n_groups * n_rows <= max(_PADDED_CELLS // counts.shape[1], 2 * len(counts)):
        alike = {b"": list(range(table.n_groups))}
    else:
        alike = {}
        for group, rows in enumerate(np.split(table.row, np.flatnonzero(np.diff(table.group)) + 1)):
            alike.setdefault(rows.tobytes(), []).append(group)
    starts = np.searchsorted(table.group, np.arange(table.n_groups + 1))
    for members in alike.values():
        lines = np.concatenate([np.arange(starts[group], starts[group + 1]) for group in members])
        present = np.bincount(table.row[lines], minlength=n_rows) > 0
        tables = np.zeros((len(members), np.count_nonzero(present), counts.shape[1]))
        tables[np.searchsorted(members, table.group[lines]), (np.cumsum(present) - 1)[table.row[lines]]] = counts[lines]
        yield np.array(members), Design(terms, np.flatnonzero(present)), tables
