"""From parameters to the rule's inputs on each trial type, and the bounds that they must keep."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from madc.arrays import Array
from madc.data.trial_types import STRENGTH
from madc.errors import ModelError, listing
from madc.model.expression import Expression
from madc.model.family import Cells, find_cells
from madc.model.layout import Likelihood, likelihood_on
from madc.model.quantities import Quantities, Run
from madc.model.recorder import Recorder
from madc.model.tape import read
from madc.model.terms import Terms, examples
from madc.rules.probabilities import respond_to
from madc.rules.response import Responder, wire

_NARROWEST_ZONE = 1e-9  # at exactly 0, one NoGo response would have no likelihood to climb from
_LEAST_WEIGHT = 1e-3
_LONG_TABLE, _MOST_COMMON_TERMS = 1000, 128  # trial types, and terms in all inputs, of a long regression


@dataclass(frozen=True, eq=False)
class Design:
    terms: Terms
    rows: Array
    """The trial types, of those in `terms`, that the counts run over."""
    tested: Array | None = None
    """The trial types that the observer was given, if not just these."""

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.reaching(Quantities(self.terms.n_parameters, []))[0]

    def reaching(self, quantities: Quantities) -> tuple[Likelihood, Array]:
        """The likelihood on a tape that also holds some quantities, and their nodes."""
        responder, inputs = self._wiring
        recorder = Recorder(self.terms.n_parameters)
        first_bound = recorder.add_together([run.expression for run in self.bounds.runs])
        n_bounds, nodes = recorder.size - first_bound, quantities.record(recorder)
        first = recorder.add_alike(inputs, _MOST_COMMON_TERMS) if len(self.rows) >= _LONG_TABLE else None
        alike = first is not None
        tape = recorder.finish(first if alike else recorder.add_together(inputs))
        return likelihood_on(tape, responder, len(self.rows), alike, first_bound, n_bounds), nodes

    @property
    def input_nodes(self) -> Array:
        """Trial types x the rule's inputs."""
        likelihood = self.likelihood
        return np.arange(likelihood.first_input, len(likelihood.tape.operation)).reshape(-1, len(self.rows)).T

    def probabilities(self, theta: Array, *, log: bool = False, seen: Array | None = None) -> Array:
        """Rows of θ x trial types x responses. Given counts, only the responses `seen` are followed into far tails."""
        tape, responder = self.likelihood[:2]
        inputs = read(tape, self.input_nodes.ravel(), theta)[0].reshape(-1, responder.n_inputs)
        wanted = 1.0 if seen is None else seen.reshape(len(inputs), -1)
        return respond_to(responder, inputs, log=log, wanted=wanted).reshape(len(theta), len(self.rows), -1)

    def _marked(self, rows: Array) -> Array:
        n_types, m = self.terms.types.strengths.shape
        return (np.bincount(rows, minlength=n_types) > 0).repeat(m).reshape(n_types, m)

    def _places(self, alternative: int) -> tuple[Array, Array]:
        return self.rows, np.full(len(self.rows), alternative)

    @cached_property
    def _wiring(self) -> tuple[Responder, list[Expression]]:
        terms, model = self.terms, self.terms.model
        alternatives = range(len(terms.types.alternatives))
        stimuli, places = terms.stimuli(self._marked(self.rows))
        d = terms.sensitivity(places) if len(stimuli) else Expression((), np.zeros(1))
        mean = [d[index] * (index >= 0) for index in stimuli.index[self.rows].T]
        options: dict[str, object] = {name: terms.at(name, self._places(0)) for name in model.options}
        if model.decision_rule.needs == "weights":
            conditions, weights = self.weights
            options["weights"] = [weights[index] for index in conditions.index[self.rows].T]
        criterion = [terms.criterion(self._places(k)) for k in alternatives]
        return wire(model.decision_rule, mean, criterion, options, model.noise, model.lapse_to)

    def tested_stimuli(self, conditions: Cells) -> tuple[Array, tuple[Array, Array], Array]:
        """The conditions that had a stimulus, a place for each stimulus, and which of those conditions it is in."""
        shown = (self.terms.types.strengths != 0) & (conditions.index >= 0)
        tested = shown & self._marked(self.rows if self.tested is None else self.tested)
        # Where this observer never met a condition's stimuli, the other observers' strengths stand in.
        tested |= shown & ~np.isin(conditions.index, conditions.index[tested])
        stimuli = find_cells(self.terms.types, (*conditions.conditions, *self.terms.d_variables, STRENGTH), tested)
        places = examples(stimuli)
        present, groups = np.unique(conditions.index[places], return_inverse=True)
        return present, places, groups

    @cached_property
    def weights(self) -> tuple[Cells, Expression]:
        """For the weighted rule: the conditions, and the mean d of each."""
        conditions = find_cells(self.terms.types, self.terms.d_variables)
        present, places, groups = self.tested_stimuli(conditions)
        if len(present) < len(conditions):
            missing = np.delete(conditions.names("d"), present)
            raise ModelError(
                "The weighted rule weights each alternative by its mean d, and no stimulus was shown for "
                f"{listing(missing, most=4)}. Use the detection rule, or a simpler formula for d."
            )
        return conditions, self.terms.sensitivity(places).averaged(groups)

    @cached_property
    def bounds(self) -> Quantities:
        """What must not be negative, named by what it means when it is 0."""
        runs, terms = [], self.terms
        for name, family in terms.families.items():
            for sign, limit in ((1.0, family.kind.low), (-1.0, family.kind.high)):
                if np.isfinite(limit) and family.size:
                    cells = np.setdiff1d(family.cells.index[self.rows], -1)
                    names = np.array(family.names)[cells].tolist() if family.cells.few else [name] * len(cells)
                    runs.append(Run([f"{n} = {limit:g}" for n in names], (family.values[cells] - limit) * sign))
        if terms.model.decision_rule.nogo_zone:
            keys = np.hstack(
                [f.cells.index[self.rows] for name, f in terms.families.items() if name[:2] in ("c", "c ")]
            )
            distinct = np.unique(keys, axis=0, return_index=True)[1]
            width = (terms.criterion(self._places(0)) + terms.criterion(self._places(1)))[distinct]
            runs.append(Run(["the two criteria sum to 0"] * len(width), width - _NARROWEST_ZONE))
        if terms.model.decision_rule.needs == "weights":
            conditions, weights = self.weights
            runs.append(Run([f"{name} = 0" for name in conditions.names("mean d")], weights - _LEAST_WEIGHT))
        return Quantities(terms.n_parameters, runs)
