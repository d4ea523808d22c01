"""From named values, such as {'d': 1.5, 'd[laser=1]': 1}, to a model's parameters."""

import re
from collections.abc import Mapping

import numpy as np

from madc.arrays import Array
from madc.data.cleaning import key
from madc.errors import ModelError, listing
from madc.model.family import Family


def stem(name: str) -> str:
    return re.split(r"[\[:]", name)[0].removeprefix("log ").strip()


def _words(name: str) -> set[str]:
    words = name.partition("[")[2].removesuffix("]").split(",")
    return {"=".join(map(key, word.split("="))) for word in words if word.strip()}


def specificity(name: str) -> int:
    return len(_words(name))


def matching(family: Family, name: str) -> Array:
    """The cells that a name covers."""
    if name.strip() == family.kind.name:
        return np.ones(len(family.cells), bool)
    if name in family.names:
        return np.array(family.names) == name
    wanted = _words(name)
    return np.array([name.endswith("]") and wanted <= _words(cell) for cell in family.names], bool)


def assumed(family: Family, parameters: Mapping[str, float]) -> Array:
    given = {name: value for name, value in parameters.items() if stem(name) == family.kind.name}
    if not family.size:
        return np.empty(0)
    if given.keys() & set(family.coefficient_names):
        if mixed := given.keys() - set(family.coefficient_names):
            raise ModelError(
                f"Give {family.kind.name} by its coefficients or by its values, not both: {listing(mixed)}."
            )
        wanted = np.array([given.get(name, 0.0) for name in family.coefficient_names])
        return np.linalg.lstsq(family.by_coefficient.matrix, wanted - family.by_coefficient.offset)[0]
    fixed = ~family.by_cell.matrix.any(1)
    wanted = np.where(fixed, family.by_cell.offset, np.nan)
    for name, value in sorted(given.items(), key=lambda item: specificity(item[0])):
        if family.kind.logged and value <= 0:
            raise ModelError(f"{name} must be above 0, and is {value:g}.")
        wanted[matching(family, name) & ~fixed] = np.log(value) if family.kind.logged else value
    if np.isnan(wanted).any():
        missing = listing(np.array(family.names)[np.isnan(wanted)], most=4)
        raise ModelError(f"parameters has no value for {missing}. Add them, or one value for {family.kind.name!r}.")
    theta = family.nearest(wanted[None])[0]
    misses = np.append(family.by_cell.matrix @ theta + family.by_cell.offset - wanted, 0)[family.cells.index]
    # In a forced choice the criteria are centred, which moves all of a trial's alike.
    if np.abs(misses - misses[:, :1] if family.is_centred else misses).max() > 1e-6:
        raise ModelError(
            f"The values given for {family.kind.name} do not follow its formula, {family.kind.formula!r}. "
            "Change one or the other."
        )
    return theta
