"""The description of a model, checked as soon as it is made."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Real
from typing import Any

from madc.data.trial_types import LOCATION, STRENGTH
from madc.errors import ModelError, listing, require_choice
from madc.model.curves import CURVES, Curve, Parameter, against_standard
from madc.model.formula import variables
from madc.model.group_terms import GroupTerm, split_formula
from madc.rules.catalogue import RULES, choose_rule
from madc.rules.rule import Rule

Setting = bool | float | str

# Each option's bounds, which exclude mirror images of one solution, and the range of its starting values.
OPTIONS = {
    "interaction": (Parameter("interaction", formula="~ 1", low=-1, high=1), (-0.7, 0.7)),
    "doubt": (Parameter("doubt", formula="~ 1", low=0), (0.0, 0.8)),
    "correlation": (Parameter("correlation", formula="~ 1", low=0, high=0.95), (0.0, 0.7)),
    "finger": (Parameter("finger", formula="~ 1", low=0, high=0.5), (0.0, 0.08)),
    "lapse": (Parameter("lapse", formula="~ 1", low=0, high=0.99), (0.0, 0.12)),
}
_CURVE_FIELDS = ("dmax", "n", "x50", "slope")


@dataclass(frozen=True, kw_only=True)
class Model:
    """What to fit. The default is the m-ADC model, with a d per alternative and strength and a c per alternative.

    Each parameter takes a formula, or a number at which it is held. The options from `lapse` to `doubt`
    also take True, for one fitted value.
    """

    rule: str = "detection"
    """detection, forced, weighted, indecision, hybrid, discrimination, identification or logit."""
    psychophysical: str = "free"
    """How d grows with strength: free, naka-rushton, linear or power."""
    d: str | float | None = None
    """Formula for sensitivity, such as '~ location * laser'. It covers each parameter of a curve."""
    c: str | float = "~ location"
    """Formula for the criterion. '~ 1' is the no-bias model."""
    dmax: str | float | None = None
    """Formula or value for the height of a Naka-Rushton curve."""
    n: str | float | None = None
    """Formula or value for the exponent of a Naka-Rushton or power curve."""
    x50: str | float | None = None
    """Formula or value for the strength at half height."""
    slope: str | float | None = None
    """Formula or value for the factor of a linear or power curve."""
    standard: float | None = None
    """Strength of the standard, in a task where each trial compares a test stimulus with it."""
    lapse: Setting = False
    """Share of trials on which the observer ignores the evidence."""
    lapse_to: str = "uniform"
    """Where lapses go: uniform (any response) or nogo."""
    finger: Setting = False
    """Share of Go responses that land on another key."""
    interaction: Setting = False
    """Share of each channel's mean that leaks into the others (2-ADCX)."""
    correlation: Setting = False
    """Correlation of the noise between channels."""
    doubt: Setting = False
    """Lead that the winner needs under the hybrid rule, which fits it by default."""
    noise: str = "gaussian"
    """gaussian, logistic or gumbel."""
    fixed: Mapping[str, float] = field(default_factory=dict)
    """Single parameters or coefficients to hold, by name: {'c[left]': 0.5}."""
    nonnegative: bool = False
    """Keep d at 0 or above."""

    def __post_init__(self) -> None:
        require_choice("psychophysical", self.psychophysical, CURVES)
        if self.standard is not None:
            if not _is_number(self.standard) or self.standard <= 0:
                raise ModelError(f"standard must be a strength above 0, and is {self.standard!r}.")
            if self.psychophysical not in ("free", "linear"):
                raise ModelError(f"With a standard the curve is linear, so it cannot be {self.psychophysical}.")
            if self.nonnegative or self.rule == "weighted":
                raise ModelError(
                    "A test that is weaker than the standard has a negative d, so a standard goes with neither "
                    "nonnegative nor the weighted rule."
                )
        own = [parameter.name for parameter in self.curve.parameters]
        for name in _CURVE_FIELDS:
            if getattr(self, name) is not None and name not in own:
                owners = [key for key, curve in CURVES.items() if name in (p.name for p in curve.parameters)]
                raise ModelError(f"{name} belongs to another curve. Set psychophysical to {' or '.join(owners)}.")
        if _is_number(self.d) and own != ["d"]:
            raise ModelError(f"With a curve, d is not one number. Hold {listing(own)} one by one.")
        if self.lapse_to == "nogo" and self.lapse is False:
            raise ModelError("lapse_to says where lapses go, and this model has none. Turn lapse on as well.")
        if not isinstance(self.fixed, Mapping) or not all(map(_is_number, self.fixed.values())):
            raise ModelError("fixed must give a finite number for each name, such as {'c[left]': 0.5}.")
        object.__setattr__(self, "fixed", {str(name): float(value) for name, value in self.fixed.items()})
        self.decision_rule  # noqa: B018 - checks the combination
        for term in (term for terms in self.group_terms.values() for term in terms):
            variables(term.formula)
        for parameter in self.parameters:
            used = variables(parameter.formula)
            if parameter.name in OPTIONS and LOCATION in used:
                raise ModelError(f"{parameter.name} belongs to a whole trial, so it cannot depend on location.")
            if parameter.name not in own and STRENGTH in used:
                raise ModelError(
                    f"{parameter.name} cannot depend on strength, which the observer does not know in advance. "
                    "If strengths came in blocks, use a column that names the block."
                )

    @cached_property
    def curve(self) -> Curve:
        return CURVES[self.psychophysical] if self.standard is None else against_standard(self.standard)

    @cached_property
    def options(self) -> tuple[str, ...]:
        needed = RULES[self.rule].needs if self.rule in RULES else None
        return tuple(name for name in OPTIONS if getattr(self, name) is not False or name == needed)

    @cached_property
    def decision_rule(self) -> Rule:
        return choose_rule(self.rule, self.noise, self.lapse_to, set(self.options))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Each kind of parameter, with its bounds and the part of its formula that all groups share."""
        return tuple(kind._replace(formula=split_formula(kind.formula)[0]) for kind in self._as_written)

    @cached_property
    def group_terms(self) -> dict[str, tuple[GroupTerm, ...]]:
        return {kind.name: terms for kind in self._as_written if (terms := split_formula(kind.formula)[1])}

    @cached_property
    def _as_written(self) -> tuple[Parameter, ...]:
        kinds = []
        for kind in [*self.curve.parameters, Parameter("c"), *(OPTIONS[name][0] for name in self.options)]:
            setting, of_curve = getattr(self, kind.name, None), kind in self.curve.parameters
            setting = self.d if setting is None and of_curve else setting
            if not (setting is None or isinstance(setting, str | bool) or _is_number(setting)):
                raise ModelError(f"{kind.name} must be a formula or a finite number, and is {setting!r}.")
            low = 0.0 if self.nonnegative and of_curve and not kind.logged else kind.low
            kinds.append(kind._replace(formula=setting if isinstance(setting, str) else kind.formula, low=low))
        return tuple(kinds)

    @cached_property
    def held(self) -> dict[str, float]:
        """All that is fixed, whether by name or by a number in place of a formula."""
        settings = {kind.name: getattr(self, kind.name, None) for kind in self.parameters}
        return {name: float(value) for name, value in settings.items() if _is_number(value)} | dict(self.fixed)  # type: ignore[arg-type]

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The conditions that the formulas need from the data."""
        used = (name for kind in self.parameters for name in variables(kind.formula))
        return tuple(name for name in dict.fromkeys(used) if name not in (LOCATION, STRENGTH))

    @property
    def fits_slips(self) -> bool:
        """Whether a lapse or finger rate is free, which rules out Jeffreys's penalty."""
        return any(name in self.options and name not in self.held for name in ("lapse", "finger"))

    @property
    def concave(self) -> bool:
        return self.decision_rule.concave and self.curve.concave and not self.options

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The arguments that differ from the defaults."""
        given = {entry.name: (getattr(self, entry.name), entry.default) for entry in fields(self)}
        return {name: value for name, (value, usual) in given.items() if repr(value) not in (repr(usual), "{}")}

    def but(self, changes: Mapping[str, Any]) -> "Model":
        """This model with some settings changed."""
        return Model(**self.settings | dict(changes))

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.settings,)


def _rebuilt(settings: dict[str, Any]) -> Model:
    return Model(**settings)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
