"""One kind of parameter, such as c, in each condition that its formula tells apart.

Each such condition is a cell. The cells' values are linear in the optimiser's own parameters θ, which
are chosen to be well scaled and to leave out whatever is fixed.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from madc import limits
from madc.arrays import Array, blocks, distinct_rows, independent_columns, null_space, triangle
from madc.data.column import FEW_VALUES, Column
from madc.data.trial_types import LOCATION, STRENGTH, TrialTypes, condition_label
from madc.errors import ModelError, listing
from madc.model.curves import Parameter
from madc.model.expression import Expression, linear
from madc.model.formula import Coding, too_large, variables


@dataclass(frozen=True, eq=False)
class Cells:
    index: Array
    """The cell of each trial type and alternative, or -1 where the parameter plays no part."""
    conditions: dict[str, Column]
    alternative: Array
    """For each cell, an alternative at which it occurs."""

    def __len__(self) -> int:
        return len(self.alternative)

    @property
    def few(self) -> bool:
        numbers = (column for name, column in self.conditions.items() if column.numeric and name != STRENGTH)
        return len(self) <= 5 * limits.PARAMETERS and all(len(c.levels) <= FEW_VALUES for c in numbers)

    def names(self, stem: str) -> list[str]:
        words = [
            np.array([condition_label(name, level) for level in column.levels], object)[column.codes]
            for name, column in self.conditions.items()
        ]
        return [f"{stem}[{', '.join(cell)}]" for cell in zip(*words, strict=True)] if words else [stem] * len(self)


def find_cells(types: TrialTypes, names: tuple[str, ...], where: Array | None = None) -> Cells:
    """The distinct values of some variables, over the trial types and alternatives that `where` marks."""
    index: Array = np.full(types.strengths.shape, -1)
    places = np.arange(index.size) if where is None else np.flatnonzero(where)
    ordered = sorted(dict.fromkeys(names), key=lambda name: (name != LOCATION, name != STRENGTH))
    columns = {name: types.variable(name) for name in ordered}
    # Column by column, since NumPy is slow to copy what is repeated along a short last axis.
    columns = {name: Column(np.stack([*own.codes.T], 1).take(places), own.levels) for name, own in columns.items()}
    index.ravel()[places], example = distinct_rows([column.codes for column in columns.values()], len(places))
    return Cells(
        index, {name: column.take(example) for name, column in columns.items()}, places[example] % index.shape[1]
    )


@dataclass(frozen=True, eq=False)
class Affine:
    """`matrix @ θ + offset`."""

    matrix: Array
    offset: Array

    def expression(self, first: int) -> Expression:
        product = linear(self.matrix, first=first)
        return product + self.offset if self.offset.any() else product

    def restricted(self, directions: Array, origin: Array) -> "Affine":
        return Affine(self.matrix @ directions, self.matrix @ origin + self.offset)


@dataclass(frozen=True, eq=False)
class Stratum:
    """The cells that share one set of the formula's coefficients: all of them, or those of one strength."""

    strength: float | None
    kept: Array  # the formula's columns that these cells can tell apart
    unseen: Array  # combinations of columns that are 0 in all of these cells


@dataclass(frozen=True, eq=False)
class Family:
    kind: Parameter
    cells: Cells
    coding: Coding
    strata: tuple[Stratum, ...]
    by_cell: Affine
    by_coefficient: Affine
    first: int = 0
    """Where its θ start among the model's."""
    is_centred: bool = False

    @property
    def size(self) -> int:
        return self.by_cell.matrix.shape[1]

    @cached_property
    def values(self) -> Expression:
        return self.by_cell.expression(self.first)

    @property
    def coefficients(self) -> Expression:
        return self.by_coefficient.expression(self.first)

    @cached_property
    def names(self) -> list[str]:
        return self.cells.names(self.kind.name)

    @cached_property
    def coefficient_names(self) -> list[str]:
        stem = f"log {self.kind.name}" if self.kind.logged else self.kind.name
        return [
            f"{stem}{'' if stratum.strength is None else f'[{condition_label(STRENGTH, stratum.strength)}]'}:{term}"
            for stratum in self.strata
            for term in np.array(self.coding.terms)[stratum.kept]
        ]

    def nearest(self, wanted: Array) -> Array:
        """The θ whose cells come closest to each row of `wanted`."""
        matrix = self.by_cell.matrix
        pull = (wanted - self.by_cell.offset) @ matrix
        if len(matrix) == self.size == np.count_nonzero(matrix) == np.count_nonzero(np.diag(matrix)):
            return pull / np.diag(matrix) ** 2
        return np.linalg.solve(matrix.T @ matrix, pull.T).T

    def holding(self, held: dict[str, float]) -> tuple["Family", set[str]]:
        """Without the freedom that fixed values take away. Also returns the names that were its own."""
        family, found = self, set()
        for name, value in held.items():
            stem = name.partition(":")[0].partition("[")[0].removeprefix("log ")
            if stem != self.kind.name:
                continue
            if name in self.coefficient_names:
                rows, source = [self.coefficient_names.index(name)], "by_coefficient"
            elif name == stem or (self.cells.few and name in self.names):
                rows, source = (
                    list(range(len(self.cells))) if name == stem else [self.names.index(name)],
                    "by_cell",
                )
                if not self.kind.low <= value <= self.kind.high or (self.kind.logged and value <= 0):
                    span = "above 0" if self.kind.logged else f"between {self.kind.low:g} and {self.kind.high:g}"
                    raise ModelError(f"{name} cannot be fixed at {value:g}: it must be {span}.")
                value = math.log(value) if self.kind.logged else value
            else:
                continue
            affine = getattr(family, source)
            family = family._constrained(affine.matrix[rows], value - affine.offset[rows], name)
            found.add(name)
        return family, found

    def centred(self) -> "Family":
        """Without the changes that move all criteria of a trial alike, which a forced choice cannot show."""
        matrix = np.vstack([self.by_cell.matrix, np.zeros(self.size)])
        patterns = matrix[np.unique(self.cells.index, axis=0)]
        common = self.by_cell.matrix @ null_space((patterns[:, 1:] - patterns[:, :1]).reshape(-1, self.size))
        family = self._constrained(common.T @ self.by_cell.matrix, -common.T @ self.by_cell.offset, self.kind.name)
        return replace(family, is_centred=True)

    def _constrained(self, matrix: Array, target: Array, name: str) -> "Family":
        """Where `matrix @ θ = target`. Solving for some θ, not rotating them, keeps the rest sparse."""
        if not len(matrix):
            return self
        solved = independent_columns(matrix)
        solution = np.linalg.lstsq(matrix[:, solved], np.column_stack([-matrix[:, ~solved], target]))[0]
        directions, origin = np.eye(self.size)[:, ~solved], np.zeros(self.size)
        directions[solved], origin[solved] = _tidied(solution[:, :-1]), solution[:, -1]
        if not np.allclose(matrix @ origin, target, atol=1e-8):
            raise ModelError(f"{name} cannot be fixed there: the formula and the other fixed values forbid it.")
        cells, coefficients = (a.restricted(directions, origin) for a in (self.by_cell, self.by_coefficient))
        return replace(self, by_cell=replace(cells, matrix=_tidied(cells.matrix)), by_coefficient=coefficients)

    def on(self, types: TrialTypes, where: Array | None) -> "Family":
        """The same function of θ on other trial types."""
        cells = find_cells(types, tuple(self.cells.conditions), where)
        full = self.coding.matrix(cells.conditions, len(cells))
        pieces, known = [], np.zeros(len(cells), bool)
        for stratum in self.strata:
            inside = _members(cells, stratum.strength)
            known |= inside & (np.abs(full @ stratum.unseen).sum(1) < 1e-7)
            pieces.append(full[:, stratum.kept] * inside[:, None])
        if not known.all():
            remedy = " A curve, such as naka-rushton, predicts at new strengths." * (self.kind.name == "d")
            missing = np.array(cells.names(self.kind.name))[~known]
            raise ModelError(f"The fit says nothing of {listing(missing)}: the data had no such trials.{remedy}")
        matrix = np.hstack(pieces)
        by_cell = Affine(_tidied(matrix @ self.by_coefficient.matrix), matrix @ self.by_coefficient.offset)
        return replace(self, cells=cells, by_cell=by_cell)


def build_family(kind: Parameter, types: TrialTypes, where: Array | None, span: Array, by_strength: bool) -> Family:
    """Apply a formula. `span` is the effect of a unit of the parameter on each trial type and alternative."""
    used = variables(kind.formula)
    by_strength = by_strength and STRENGTH not in used
    cells = find_cells(types, used + (STRENGTH,) * by_strength, where)
    coding = Coding(kind.formula)
    full = coding.matrix(cells.conditions, len(cells))
    spans = np.full(len(cells) + 1, span.min())
    if span.max() > span.min():
        np.maximum.at(spans, cells.index.ravel(), span.ravel())

    strata, members, triangles = [], [], []
    for strength in np.unique(cells.conditions[STRENGTH].values) if by_strength else [None]:
        members.append(slice(None) if strength is None else np.flatnonzero(_members(cells, strength)))
        factor, kept = _factor_and_kept(full[members[-1]], spans[:-1][members[-1]])
        triangles.append(factor)
        # The columns of these splines add up to the intercept, so one is always spare.
        spare = [term for term, keep in zip(coding.terms, kept, strict=True) if not keep]
        confounded = [term for term in spare if ":" not in term and not term.startswith(("cr(", "cc("))]
        if confounded and not by_strength and len(used) > 1 and LOCATION not in confounded[0]:
            raise ModelError(
                f"In {kind.name} {kind.formula}, the effect of {listing(confounded)} cannot be told from the terms "
                "before it, because on these trials it never varies apart from them. Remove one of them."
            )
        strata.append(
            Stratum(strength, kept, np.empty((len(kept), 0)) if kept.all() else null_space(full[members[-1]]))
        )
    size = sum(int(stratum.kept.sum()) for stratum in strata)
    if size > limits.PARAMETERS or size * len(cells) > limits.DESIGN_CELLS:
        raise too_large(kind.name, size, len(cells))

    # A formula with a coefficient to spare for each cell is fitted by cell, so that a cell at infinity
    # does not drag shared coefficients there with it.
    by_cell, by_coefficient, start = np.zeros((len(cells), size)), np.zeros((size, size)), 0
    for stratum, inside, factor in zip(strata, members, triangles, strict=True):
        part, scale = full[inside] if stratum.kept.all() else full[inside][:, stratum.kept], spans[:-1][inside]
        own = np.arange(start, start + part.shape[1])
        if size == len(cells):
            basis, columns = np.linalg.inv(part) / scale, np.arange(size)[inside]
            by_cell[columns, columns] = 1 / scale
        else:
            basis, columns = _well_scaled(part, scale, factor[:, stratum.kept]), own
            rows = np.arange(len(cells))[inside]
            for block in blocks(len(part), 2048):  # a long product would set BLAS's threads spinning
                by_cell[rows[block] if by_strength else block, start : start + len(own)] = part[block] @ basis
        by_coefficient[own[:, None], columns] = _tidied(basis)
        start += len(own)
    return Family(
        kind,
        cells,
        coding,
        tuple(strata),
        Affine(by_cell, np.zeros(len(cells))),
        Affine(by_coefficient, np.zeros(size)),
    )


def _members(cells: Cells, strength: float | None) -> Array:
    return np.ones(len(cells), bool) if strength is None else cells.conditions[STRENGTH].values == strength


def _factor_and_kept(matrix: Array, scale: Array) -> tuple[Array, Array]:
    """The `triangle` of the scaled rows, and which columns are independent. A sample that keeps all is enough."""
    for stride in (len(matrix) // 5000 + 1, 1):
        factor = triangle(matrix[::stride] * scale[::stride, None])
        kept = independent_columns(factor)
        if stride == 1 or (kept.all() and np.linalg.cond(factor) < 30):
            break
    return factor, kept


def _well_scaled(matrix: Array, scale: Array, factor: Array) -> Array:
    """A change of basis after which columns are of size 1, and not nearly parallel.

    That holds once the rows are multiplied by `scale`. `factor` is the `triangle` of that product.
    """

    def sizes(columns: Array) -> Array:
        return np.array([np.abs(column * scale).max() for column in columns.T])

    basis = np.diag(1 / sizes(matrix))
    scaled = triangle(factor) @ basis
    if scaled.size and np.linalg.cond(scaled) > 30:
        basis = basis @ np.linalg.inv(scaled)
        basis /= sizes(matrix @ basis)
    return basis


def _tidied(matrix: Array) -> Array:
    """With rounding errors set to 0, so that what is fixed or unrelated is exactly so."""
    return np.where(np.abs(matrix) > 1e-12 * np.abs(matrix).max(0, initial=0), matrix, 0.0)
