"""MATLAB files: the authors' array of counts, or one vector per column of trials."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from madc.arrays import Array
from madc.data.cleaning import key
from madc.data.count_arrays import as_counts, stacked_sheet
from madc.data.options import ReadOptions, several
from madc.data.sheet import Sheet, from_columns
from madc.errors import DataError, choices, listing, option


def read_matlab(path: Path, options: ReadOptions) -> tuple[Sheet, bool]:
    """The sheet, and whether it was made from an array of counts."""
    from pymatreader import read_mat

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about objects that it cannot read; those are no data of ours
        variables = _flattened(read_mat(str(path)))
    vectors = {name: value for name, value in variables.items() if value.ndim == 1}
    for name, value in vectors.items():
        holder, _, field = name.rpartition(".")
        if key(field) == key(options.column("response")) and options.sheet in (None, holder):
            columns = [
                (other.rpartition(".")[2], column)
                for other, column in vectors.items()
                if other.rpartition(".")[0] == holder and len(column) == len(value)
            ]
            return from_columns(str(path), columns, lambda row: f"{path}, trial {row + 1}"), False

    numeric = {name: value for name, value in variables.items() if value.dtype != object}
    tables = [name for name, value in numeric.items() if value.ndim in (2, 3) and value.shape[0] == value.shape[1]]
    if options.sheet is not None:
        tables = [_named(path, options.sheet, numeric)]
    if len(tables) != 1:
        found = listing(f"{name} ({' x '.join(map(str, value.shape)) or '1'})" for name, value in variables.items())
        raise DataError(
            f"{path} should hold one (m+1) x (m+1) x K array of counts, or vectors of trials with one for the "
            f"response. It holds {found or 'nothing that can be read'}. Name the array with {option('sheet', 'NAME')}, "
            f"or the responses with {option('response', 'NAME')}. Save a MATLAB table with writetable."
        )
    source = f"{path}, variable {tables[0]!r}"
    counts = as_counts(numeric[tables[0]], source)
    strengths: Any = options.strength
    if isinstance(strengths, str):
        strengths = numeric[_named(path, strengths, numeric)]
    elif strengths is None and counts.ndim == 3:
        strengths = numeric.get(f"{tables[0].rpartition('.')[0]}.cvals".lstrip("."))
    return stacked_sheet(counts, strengths, several(options.alternatives), source), True


def _named(path: Path, name: str, variables: dict[str, Array]) -> str:
    if name not in variables:
        raise DataError(f"{path} has no numeric variable {name!r}. {choices(name, variables, 'variables')}")
    return name


def _flattened(contents: dict[str, Any], prefix: str = "") -> dict[str, Array]:
    variables: dict[str, Array] = {}
    for name, value in contents.items():
        if isinstance(value, dict):
            variables |= _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list):  # a cell array, where [] is an empty cell
            cells = [None if isinstance(cell, np.ndarray) and not cell.size else cell for cell in value]
            variables[prefix + name] = np.fromiter(cells, object, len(cells))
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "biuf":
            variables[prefix + name] = np.asarray(value)
    return variables
