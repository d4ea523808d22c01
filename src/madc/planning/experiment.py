"""An experiment that is described, not yet run: its trials, its observers and how they differ."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from madc import limits
from madc.arrays import Array
from madc.data.new_trials import types_of
from madc.data.options import several
from madc.data.trial_types import CATCH, CHOSEN_LAST, CUED, LOCATION
from madc.errors import DataError, MadcError, ModelError, choices
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits
from madc.model.design import Design
from madc.model.model import Model
from madc.model.named_values import assumed, matching, stem
from madc.model.terms import Terms, build_terms
from madc.planning.pilot import settings_of
from madc.seeds import require_whole

_MOST_TYPES = 200_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment:
    parameters: Mapping[str, float]
    """Assumed values. 'd' sets every d, 'd[left]' those at one alternative, 'd[laser=1]' those in one condition;
    the more specific name wins. Coefficients such as 'c:trial' work too."""
    alternatives: int | Sequence[str] = 2
    strengths: Sequence[float] | Mapping[str, Sequence[float]] | None = None
    """The same at all alternatives, or by alternative."""
    catch: float = 0.25
    """Share of trials with no stimulus."""
    cue_validity: float | None = None
    """If there is a cue: the share of stimuli that appear where it points."""
    conditions: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Each condition's values, which get equal shares of the trials."""
    layout: pd.DataFrame | None = None
    """In place of strengths, catch, cue_validity and conditions: one row per kind of trial, in the standard columns,
    with its relative frequency in `count`."""
    trials: int = 400
    """For each subject, over all conditions."""
    subjects: int = 1
    spread: Mapping[str, float] = field(default_factory=dict)
    """Standard deviations across subjects, named as in `parameters`. Each name has its own draw at each alternative."""
    model: Model | None = None
    """By default the m-ADC model. Where it gives no formula, d and c may differ between all the conditions."""

    def __post_init__(self) -> None:
        require_whole("trials", self.trials, 1, limits.TRIALS)
        require_whole("subjects", self.subjects, 1, limits.GROUPS)
        for name, share in (("catch", self.catch), ("cue_validity", self.cue_validity or 0)):
            if not isinstance(share, Real) or not 0 <= share <= 1 or (name, share) == ("catch", 1):
                raise MadcError(f"{name} is a share of trials between 0 and 1, such as 0.25. Got {share!r}.")
        for name, values in (("parameters", self.parameters), ("spread", self.spread)):
            if not isinstance(values, Mapping) or not all(
                isinstance(v, Real) and np.isfinite(v) for v in values.values()
            ):
                raise MadcError(f"{name} must give a finite number for each name, such as {{'d': 1.5, 'c': 0.8}}.")
        if not isinstance(self.conditions, Mapping) or not all(map(several, self.conditions.values())):
            raise MadcError("conditions must list the values of each, such as {'laser': [0, 1]}.")
        self.theta, self.variation  # noqa: B018 - checks the names and values

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Experiment":
        """From a TOML file whose keys are this class's arguments, with the model's in a table [model]."""
        try:
            given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError, RecursionError) as error:
            raise DataError(f"{path} cannot be read as a design: {error}. It must be TOML, saved as UTF-8.") from None
        try:
            for keys, kind in ((given, cls), (given.get("model", {}), Model)):
                valid = [entry.name for entry in fields(kind)]
                for name in keys.keys() - set(valid):
                    raise DataError(f"{name!r} is not a setting. {choices(name, valid, 'settings')}")
            given |= {"layout": pd.DataFrame(given["layout"])} if "layout" in given else {}
            given["model"] = Model(**given.get("model", {}))
            given.setdefault("parameters", {})
            return cls(**given)
        except MadcError as error:
            raise type(error)(f"{path}: {error}") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise DataError(f"{path}: a setting has the wrong kind of value ({error}).") from None

    @classmethod
    def like(cls, pilot: Fit | Fits, **changes: Any) -> "Experiment":
        """The pilot's kinds of trial and median estimates, with any arguments changed. `parameters` adds to them.

        With several subjects, the spread is that of their estimates less what sampling error explains.
        """
        return cls(**(settings_of(pilot, changes.pop("parameters", {})) | changes))

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    @cached_property
    def labels(self) -> list[str]:
        if isinstance(self.alternatives, Integral):
            require_whole("alternatives", self.alternatives, 1, limits.ALTERNATIVES)
            return [str(k + 1) for k in range(int(self.alternatives))]
        return several(self.alternatives)

    @cached_property
    def kinds(self) -> pd.DataFrame:
        """Each kind of trial, and its relative frequency in `count`."""
        if self.layout is not None:
            frame = self.layout if "count" in self.layout else self.layout.assign(count=1.0)
            frame = frame.drop(columns=["response", CHOSEN_LAST], errors="ignore")
            return (
                frame.groupby([c for c in frame if c != "count"], sort=False, dropna=False)["count"].sum().reset_index()
            )
        m, rows = len(self.labels), []
        for name in self.labels:
            levels = self.strengths.get(name, []) if isinstance(self.strengths, Mapping) else self.strengths
            levels = [1.0] if levels is None else list(levels)
            if not levels:
                raise MadcError(f"strengths gives none for {name!r}. Give each alternative at least one.")
            rows += [(name, level, (1 - self.catch) / m / len(levels)) for level in levels]
        frame = pd.DataFrame([*rows, (CATCH, 0.0, self.catch)], columns=["stimulus", "strength", "count"])
        if self.cue_validity is not None:
            frame = pd.DataFrame({"cue": self.labels}).merge(frame, how="cross")
            valid, invalid = self.cue_validity * m, (1 - self.cue_validity) * m / max(m - 1, 1)
            frame["count"] *= np.select([frame.stimulus == CATCH, frame.stimulus == frame.cue], [1, valid], invalid)
        for name, values in self.conditions.items():
            if (
                name in (*frame, "strength", "subject", "response", LOCATION, CUED)
                or len(frame) * len(values) > _MOST_TYPES
            ):
                raise MadcError(
                    f"The condition {name!r} has a reserved name, or makes over {_MOST_TYPES:,} kinds of trial."
                )
            frame = pd.DataFrame({name: list(values)}).merge(frame, how="cross")
        return frame[frame["count"] > 0].drop(columns=["strength"] * (self.strengths is None)).reset_index(drop=True)

    @cached_property
    def variables(self) -> list[str]:
        standard = r"stimulus|strength(_.*)?|count"
        return [CUED if name == "cue" else name for name in self.kinds if not re.fullmatch(standard, name)]

    @cached_property
    def terms(self) -> Terms:
        model, frame = self.model or Model(), self.kinds
        if self.variables and (self.layout is None or self.model is None):
            full = "~ " + " * ".join([LOCATION, *(name if name == CUED else f"C(`{name}`)" for name in self.variables)])
            model = model.but({name: full for name in ("d", "c") if name not in model.settings})
        if CHOSEN_LAST in model.variables:
            frame = pd.DataFrame({CHOSEN_LAST: ["none", *self.labels]}).merge(frame, how="cross")
        return build_terms(
            model, types_of(frame, self.labels, list(dict.fromkeys([*self.variables, *model.variables])))
        )

    @cached_property
    def design(self) -> Design:
        """With history, it runs over all kinds of trial for each previous choice in turn."""
        return Design(self.terms, np.arange(len(self.terms.types)))

    def allocation(self, trials: int | None = None, among: Array | bool = True) -> Array:
        """Whole numbers of trials of each kind, as near their shares as can be."""
        shares = self.kinds["count"].to_numpy(float) * among
        exact = (trials or self.trials) * shares / shares.sum()
        whole = np.floor(exact + 1e-9).astype(np.int64)
        # Among equal claims the order is scattered, so that no condition gets all of the odd trials.
        scattered = np.arange(len(exact)) * 0.6180339887 % 1
        whole[np.lexsort((scattered, np.round(whole - exact, 9)))[: (trials or self.trials) - whole.sum()]] += 1
        return whole

    @cached_property
    def theta(self) -> Array:
        self._check_names(self.parameters)
        theta = np.concatenate([assumed(family, self.parameters) for family in self.terms.families.values()])
        broken = self.design.bounds.values(theta[None])[0] < -1e-8
        if broken.any():
            limit = np.array(self.design.bounds.names)[broken][0]
            raise ModelError(f"The assumed parameters lie past a bound of the model ({limit}). Change them.")
        return theta

    @cached_property
    def variation(self) -> Array:
        """Draws x θ: how a standard normal draw moves a subject's parameters."""
        self._check_names(self.spread)
        moves = [np.zeros((0, self.terms.n_parameters))]
        for name, deviation in self.spread.items():
            family = self.terms.families[stem(name)]
            cells = matching(family, name) * deviation
            by_alternative = LOCATION in family.cells.conditions
            wanted = (
                cells * (family.cells.alternative == np.arange(len(self.labels))[:, None])
                if by_alternative
                else cells[None]
            )
            moves.append(np.zeros((len(wanted), self.terms.n_parameters)))
            moves[-1][:, self.terms.owned(stem(name))] = family.nearest(wanted + family.by_cell.offset)
        return np.concatenate(moves)

    def observers(self, count: int, random: np.random.Generator) -> Array:
        """θ for some subjects. Any that would lie past a bound of the model are drawn again."""
        theta, wanted = np.empty((count, len(self.theta))), np.arange(count)
        for _ in range(1000):
            theta[wanted] = self.theta + random.standard_normal((len(wanted), len(self.variation))) @ self.variation
            wanted = wanted[(self.design.bounds.values(theta[wanted]) < -1e-8).any(1)]
            if not len(wanted):
                return theta
        raise ModelError("With this spread, nearly all subjects would lie past a bound of the model. Reduce it.")

    def _check_names(self, values: Mapping[str, float]) -> None:
        families = self.terms.families
        for name in values:
            family = families.get(stem(name))
            coefficient = family is not None and values is self.parameters and name in family.coefficient_names
            if not coefficient and (family is None or not matching(family, name).any()):
                raise ModelError(
                    f"{name!r} names no parameter. {choices(name, self.terms.parameters.names, 'parameters')}"
                )
