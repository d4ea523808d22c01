"""Estimates of some quantities on a batch of tables, with infinite and undetermined ones told apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from madc.arrays import Array
from madc.fitting.curvature import HUGE_ERROR, ON_BOUND, covariance, fisher_information, pressed_bounds
from madc.fitting.optimiser import FLAT_PIVOT, Tethers
from madc.fitting.profile import Search, profile_limits
from madc.fitting.solution import Solution
from madc.model.layout import Likelihood
from madc.model.quantities import Quantities

OK, INFINITE, UNDETERMINED, AT_BOUND, FIXED, NOT_CONVERGED = (
    "ok",
    "infinite",
    "undetermined",
    "at bound",
    "fixed",
    "not converged",
)
_FLAT = 1e-5  # a fall in log-likelihood that counts as none
_PROBE = 3.0  # how far past an ordinary value a quantity is pulled, in its units


@dataclass(frozen=True, eq=False)
class Estimates:
    """Every array is tables x quantities. Those called `linked` are logarithms where the quantity is."""

    solution: Solution
    quantities: Quantities

    @cached_property
    def _reached(self) -> Array:
        """Where the optimiser stopped, which for an infinite estimate is merely far out."""
        return self.quantities.values(self.solution.theta)

    @cached_property
    def tethering(self) -> tuple[Likelihood, Array]:
        return self.solution.design.reaching(self.quantities)

    @cached_property
    def _ordinary(self) -> Array:
        return np.nan_to_num(self.quantities.values(self.solution.design.terms.starts[:1])[0])

    def _slices(self, tables: Array) -> Iterator[tuple[Array, Solution, Array]]:
        """Some tables, their solution and the quantities' gradients, in pieces that fit in memory."""
        size = self.quantities.n_parameters + 1
        step = max(1, 1_000_000 // (size * (size + len(self.quantities.names))))
        for first in range(0, len(tables), step):
            part = self.solution.take(tables[first : first + step])
            yield (
                tables[first : first + step],
                part,
                self.quantities.gradients(part.theta) * part.free[:, None],
            )

    def _units(self, gradients: Array) -> Array:
        """How much each quantity changes when the parameters move by about one d."""
        return np.maximum(np.linalg.norm(gradients, axis=-1), self.quantities.curved)

    @cached_property
    def linked(self) -> Array:
        solution, values = self.solution, self._reached.copy()
        if solution.unpenalised is not None:
            values[np.isnan(Estimates(solution.unpenalised, self.quantities).linked)] = np.nan
        elif (flat := solution.summits.pivot < FLAT_PIVOT).any():
            for tables, part, gradients in self._slices(np.flatnonzero(flat & solution.summits.converged)):
                values[tables] = self._probed(part, values[tables], gradients)
        if self.quantities.bounded:
            for bound in self.quantities.bounds:
                values = np.where(
                    np.abs(values - np.where(np.isfinite(bound), bound, np.nan)) < ON_BOUND, bound, values
                )
        values[~solution.summits.converged] = np.nan
        return values

    def _probed(self, part: Solution, values: Array, gradients: Array) -> Array:
        """Pull each quantity that the data barely hold both ways, and see on which sides the likelihood falls."""
        information = fisher_information(part) * part.free[:, None] * part.free[..., None]
        ridge = 1e-13 * np.diagonal(information, axis1=1, axis2=2) + 1e-12
        units, variances = self._units(gradients), []
        with np.errstate(all="ignore"):
            for factor in (1, 10):
                damped = information + np.eye(ridge.shape[1]) * factor * ridge[:, None]
                pushed = np.linalg.solve(damped, gradients.transpose(0, 2, 1))
                variances.append(np.abs(np.einsum("tqp,tpq->tq", gradients, pushed)))
            # Far along a narrow valley, the ridge that guards against rounding is all that limits a variance.
            held = variances[0] <= np.where(variances[0] > 2 * variances[1], 1, HUGE_ERROR**2) * units**2
            table, quantity = np.nonzero(~held & ~np.isnan(values))
        if not len(table):
            return values
        likelihood, nodes = self.tethering
        unit, value, ordinary = units[table, quantity], values[table, quantity], self._ordinary[quantity]
        enough, is_flat = part.summits.value[table] - _FLAT - 1e-12 * part.counts.sum((1, 2))[table], []
        for side, farther in ((-1, np.minimum), (1, np.maximum)):
            target = np.clip(farther(value, ordinary) + side * _PROBE * unit, *self.quantities.bounds[:, quantity])
            tethers = Tethers(nodes[quantity], target, unit**-2.0, enough)
            pulled = part.tethered(likelihood, table, part.theta[table, None], tethers)
            # Where a bound of the model stops the pull, the spring's own energy is no fall in likelihood.
            stopped = (part.design.bounds.values(pulled.theta) < ON_BOUND) & ~pressed_bounds(part)[table]
            energy = 0.5 * ((pulled.position - target) / unit) ** 2
            is_flat.append(pulled.value + energy * stopped.any(1) >= enough)
        below, above = is_flat
        low, high = self.quantities.bounds[:, quantity]
        values[table, quantity] = np.select(
            [above & ~below & np.isinf(high), below & ~above & np.isinf(low)], [np.inf, -np.inf], np.nan
        )
        return values

    @property
    def values(self) -> Array:
        return self.quantities.natural(self.linked)

    @cached_property
    def status(self) -> Array:
        linked = self.linked
        cases = {
            NOT_CONVERGED: ~self.solution.summits.converged[:, None],
            FIXED: self.quantities.constant,
            UNDETERMINED: np.isnan(linked),
            INFINITE: np.isinf(linked),
            AT_BOUND: (linked == self.quantities.bounds[0]) | (linked == self.quantities.bounds[1]),
        }
        return np.select(np.broadcast_arrays(*cases.values()), list(cases), OK)

    @cached_property
    def _errors_and_units(self) -> tuple[Array, Array]:
        errors, units = np.full((2, *self.linked.shape), np.nan)
        for tables, part, gradients in self._slices(np.flatnonzero(self.solution.summits.converged)):
            with np.errstate(all="ignore"):
                errors[tables] = np.sqrt(np.einsum("tqp,tqp->tq", gradients @ covariance(part), gradients))
                units[tables] = self._units(gradients)
        return np.where(self.status == OK, errors, np.where(self.status == FIXED, 0.0, np.nan)), units

    @property
    def errors(self) -> Array:
        """Standard errors from the observed information, by the delta method where need be."""
        with np.errstate(invalid="ignore"):
            return self._errors_and_units[0] * np.where(self.quantities.logged, self.values, 1)

    def linked_limits(self, level: float) -> Array:
        """The lower and upper profile-likelihood limits."""
        limits = np.stack([self.linked, self.linked])
        errors, units = self._errors_and_units
        open_ended = np.stack([self.linked == -np.inf, self.linked == np.inf])
        # Without concavity an undetermined value can still be confined, as a step is between two strengths.
        confinable = ~np.isnan(limits if self.solution.design.terms.concave else self._reached)
        end, table, quantity = np.nonzero(confinable & ~open_ended & (units > 0))
        if len(end):
            likelihood, nodes = self.tethering
            at = table, quantity
            search = Search(
                table=table,
                node=nodes[quantity],
                side=2.0 * end - 1,
                estimate=self._reached[at],
                ordinary=self._ordinary[quantity],
                error=errors[at],
                unit=units[at],
                bound=self.quantities.bounds[end, quantity],
            )
            limits[end, table, quantity] = profile_limits(self.solution, likelihood, search, level)
        whole_range = (limits == self.quantities.bounds[:, None]).all(0)
        return np.where(np.isnan(self.linked) & whole_range, np.nan, limits)

    def limits(self, level: float) -> Array:
        return self.quantities.natural(self.linked_limits(level))
