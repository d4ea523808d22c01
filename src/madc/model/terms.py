"""A model applied to trial types: its parameters, their names and their starting values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.data.trial_types import LOCATION, STRENGTH, TrialTypes
from madc.errors import ModelError, choices, option
from madc.model.curves import Parameter
from madc.model.expression import EXP, RECIPROCAL, Expression
from madc.model.family import Cells, Family, build_family, find_cells
from madc.model.formula import variables
from madc.model.model import OPTIONS, Model
from madc.model.quantities import Quantities, Run
from madc.rules.catalogue import check_alternatives

D_CHANGE, C_CHANGE, PSE_SHIFT = "d change", "c change", "shift of appearance"
SHIFT, GAIN, SEPARATE = "shift", "gain", "separate"


@dataclass(frozen=True)
class Change:
    """Extra parameters that act where the 0/1 variable `marker` is 1.

    The change in d is a shift or a gain that is common to all strengths, or a separate shift at each.
    """

    marker: str
    form: str


@dataclass(frozen=True, eq=False)
class Terms:
    model: Model
    types: TrialTypes
    families: dict[str, Family]
    change: Change | None = None

    @cached_property
    def n_parameters(self) -> int:
        return sum(family.size for family in self.families.values())

    @property
    def concave(self) -> bool:
        return self.model.concave and not (self.change and self.change.form == GAIN)

    @property
    def responses(self) -> tuple[str, ...]:
        return self.types.alternatives + self.model.decision_rule.other_responses

    def owned(self, *names: str) -> Array:
        """Which θ belong to the named families."""
        sizes = [family.size for family in self.families.values()]
        return np.repeat([name in names for name in self.families], sizes)

    @cached_property
    def d_variables(self) -> tuple[str, ...]:
        """What sensitivity depends on, apart from strength."""
        used = [name for kind in self.model.curve.parameters for name in self.families[kind.name].cells.conditions]
        used += [self.change.marker] if self.change else []
        return tuple(name for name in dict.fromkeys([LOCATION, *used]) if name != STRENGTH)

    def at(self, name: str, places: tuple[Array, Array]) -> Expression:
        """A family's values at some trial types and alternatives; 0 where it plays no part."""
        family = self.families[name]
        index = family.cells.index.take(places[0] * family.cells.index.shape[1] + places[1])
        if not len(family.cells):
            return Expression((), np.zeros(len(index)))
        return family.values[index] if index.min(initial=0) >= 0 else family.values[index] * (index >= 0)

    def curve_at(self, places: tuple[Array, Array]) -> dict[str, Expression]:
        return {kind.name: self.at(kind.name, places) for kind in self.model.curve.parameters}

    def sensitivity(self, places: tuple[Array, Array], *, changed: bool = True) -> Expression:
        d = self.model.curve.d(self.curve_at(places), self.types.strengths[places])
        if self.change is None or not changed:
            return d
        change = self.at(D_CHANGE, places)
        d = d * change.through(EXP) if self.change.form == GAIN else d + change
        return d + self.at(PSE_SHIFT, places) if PSE_SHIFT in self.families else d

    def criterion(self, places: tuple[Array, Array]) -> Expression:
        return self.at("c", places) + self.at(C_CHANGE, places) if self.change else self.at("c", places)

    def stimuli(self, where: Array) -> tuple[Cells, tuple[Array, Array]]:
        """The distinct stimuli among the marked trial types and alternatives, and a place that shows each."""
        cells = find_cells(self.types, (*self.d_variables, STRENGTH), where & (self.types.strengths != 0))
        return cells, examples(cells)

    def on(self, types: TrialTypes) -> "Terms":
        """The same parameters on other trial types."""
        families = {
            name: f.on(types, _where(name, self.model, types, self.change)) for name, f in self.families.items()
        }
        return replace(self, types=types, families=families)

    @cached_property
    def parameters(self) -> Quantities:
        """Each kind's value in each condition, or its coefficients if it follows a covariate."""
        runs = [
            Run(family.names, family.values, family.kind.logged, family.kind.low, family.kind.high)
            if family.cells.few
            else Run(family.coefficient_names, family.coefficients)
            for family in self.families.values()
        ]
        criteria = self.families["c"]
        by_alternative = [name for name in criteria.cells.conditions if self.types.varies_by_alternative(name)]
        if self.model.decision_rule.forced and criteria.cells.few and by_alternative == [LOCATION]:
            last = criteria.cells.index[examples(criteria.cells)[0], -1]
            own = np.flatnonzero(last != np.arange(len(last)))
            names = np.array(criteria.cells.names("b"))[own].tolist()
            runs.append(Run(names, criteria.values[last[own]] - criteria.values[own]))
        if self.model.standard is not None:
            used = tuple(self.families["beta_t"].cells.conditions | self.families["beta_s"].cells.conditions)
            cells = find_cells(self.types, used, self.types.strengths != 0)
            if cells.few:
                beta = self.curve_at(examples(cells))
                runs.append(
                    Run(
                        cells.names("pse"),
                        beta["beta_s"] * beta["beta_t"].through(RECIPROCAL) * self.model.standard,
                    )
                )
        return Quantities(self.n_parameters, runs)

    @cached_property
    def coefficients(self) -> Quantities:
        runs = [Run(family.coefficient_names, family.coefficients) for family in self.families.values()]
        return Quantities(self.n_parameters, runs)

    @cached_property
    def starts(self) -> Array:
        """Starting values, the most ordinary first. They are the same on every run."""
        count = 1 if self.concave else 8 if self.model.curve.concave else 48
        return self.spread(min(count, max(6, self._affordable)), np.random.default_rng(0))

    @property
    def _affordable(self) -> int:
        return 200_000 // self.types.strengths.size

    @cached_property
    def far_starts(self) -> Array:
        """Implausible starting values, for data that the model describes badly."""
        generator, count = np.random.default_rng(1), min(96, self._affordable)
        starts = self.spread(count + 1, generator)[1:]
        starts += generator.normal(0, 1, starts.shape) * np.where(
            self.owned("d", "c"), np.linspace(1, 5, count)[:, None], 1
        )
        for name in self.model.options:
            family = self.families[name]
            wanted = generator.uniform(family.kind.low, min(family.kind.high, 4), (count, 1)) + np.zeros(
                len(family.cells)
            )
            starts[:, self.owned(name)] = family.nearest(wanted)
        return starts

    @cached_property
    def option_ladder(self) -> Array:
        """Rows of θ in which the options step from near 0 toward their limits, and the rest is ordinary."""
        kinds = {name: self.families[name].kind for name in self.model.options}
        shares = np.geomspace(0.001, 0.6, 12)[:, None]  # further out a fit is slow, and the far starts serve
        shares = np.vstack([-shares[::-1], shares]) if any(kind.low < 0 for kind in kinds.values()) else shares
        rungs = self.starts[:1].repeat(len(shares), 0)
        for name, kind in kinds.items():
            wanted = np.maximum(shares * min(kind.high, 4), kind.low) + np.zeros(len(self.families[name].cells))
            rungs[:, self.owned(name)] = self.families[name].nearest(wanted)
        return rungs

    def spread(self, count: int, generator: np.random.Generator) -> Array:
        """Plausible θ: the middle of each range, then a Latin hypercube."""
        m, strengths = len(self.types.alternatives), np.abs(self.types.strengths)
        ladder = np.broadcast_to(
            (np.arange(count - 1)[:, None] + 0.5) / max(count - 1, 1), (4 + len(OPTIONS), count - 1, m)
        )
        u = np.concatenate([np.full((len(ladder), 1, m), 0.5), generator.permuted(ladder, axis=1)], axis=1)
        high = np.array([own.max() or 1.0 for own in strengths.T])
        low = np.array([np.where(own > 0, own, top).min() for own, top in zip(strengths.T, high, strict=True)])
        wanted = dict(zip(self.families, self.model.curve.start(low, high, u), strict=False))
        wanted["c"] = 0.1 + 1.4 * u[3]
        for row, (name, (_, (least, most))) in enumerate(OPTIONS.items(), 4):
            wanted[name] = least + (most - least) * u[row]
        unchanged = np.zeros((count, m))
        return np.hstack(
            [f.nearest(wanted.get(name, unchanged).take(f.cells.alternative, 1)) for name, f in self.families.items()]
        )


def examples(cells: Cells) -> tuple[Array, Array]:
    """A trial type and alternative for each cell."""
    place = np.empty(len(cells) + 1, int)
    place[cells.index.ravel()] = np.arange(cells.index.size)
    rows, alternatives = np.divmod(place[:-1], cells.index.shape[1])
    return rows, alternatives


def build_terms(model: Model, types: TrialTypes, change: Change | None = None) -> Terms:
    rule, of_curve = model.decision_rule, [kind.name for kind in model.curve.parameters]
    check_alternatives(rule, len(types.alternatives), set(model.options))
    _check_strengths(model, types)
    kinds = list(model.parameters)
    if change:
        d_formula = "~ location" if any(LOCATION in variables(k.formula) for k in kinds[: len(of_curve)]) else "~ 1"
        # In a forced choice, a cue's effects at each alternative cannot be told from a standing bias.
        shared = rule.forced and types.varies_by_alternative(change.marker)
        kinds += [
            Parameter(D_CHANGE, logged=change.form == GAIN, formula=d_formula),
            Parameter(C_CHANGE, formula="~ 1" if shared else "~ location"),
        ]
        # A test that merely looks larger moves the point of subjective equality, and must not pass for a gain.
        kinds += [Parameter(PSE_SHIFT, formula="~ 1")] * (model.standard is not None and change.form == GAIN)
    families, found, first = {}, set[str](), 0
    for kind in kinds:
        if kind.name in OPTIONS and (wrong := [v for v in variables(kind.formula) if types.varies_by_alternative(v)]):
            raise ModelError(f"{kind.name} belongs to a whole trial, so it cannot depend on {wrong[0]}.")
        span = model.curve.span(types.strengths) if kind.name in of_curve else np.ones(1)
        span = span * (10 if kind.name in ("lapse", "finger") else 1)  # a few per cent matter as much as half a d
        by_strength = kind.name == "d" or (kind.name == D_CHANGE and change is not None and change.form == SEPARATE)
        family = build_family(kind, types, _where(kind.name, model, types, change), span, by_strength and types.graded)
        family, own = family.holding(model.held)
        if rule.forced and kind.name in ("c", C_CHANGE) and family.size:
            family = family.centred()
        families[kind.name] = replace(family, first=first)
        first, found = first + family.size, found | own
    terms = Terms(model, types, families, change)
    for name in model.held.keys() - found:
        raise ModelError(
            f"There is no parameter {name!r} to fix. {choices(name, terms.parameters.names, 'parameters')}"
        )
    if first > limits.PARAMETERS:
        raise ModelError(f"This model has {first:,} parameters, and the limit is {limits.PARAMETERS:,}. Simplify it.")
    return terms


def _where(name: str, model: Model, types: TrialTypes, change: Change | None) -> Array | None:
    """The trial types and alternatives on which a family acts, if not all."""
    if change and name in (D_CHANGE, C_CHANGE, PSE_SHIFT):
        marked = types.variable(change.marker).values != 0
        return marked & (types.strengths != 0) if name != C_CHANGE else marked
    return types.strengths != 0 if any(kind.name == name for kind in model.curve.parameters) else None


def _check_strengths(model: Model, types: TrialTypes) -> None:
    if model.curve.log_threshold is not None and not types.graded:
        raise ModelError(
            f"A model with {model.curve.title} needs the strength of each stimulus, and these data have none. "
            f"Name the column with {option('strength', 'COLUMN')}."
        )
    if model.standard is not None and np.count_nonzero(types.strengths, 1).max() > 1:
        raise ModelError("With a standard, give each trial one stimulus: where the test was, and its strength.")
