"""Named columns from any source, fetched only when they are used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from madc.arrays import Array, lookup
from madc.data.cleaning import MISSING, ambiguous_thousands, as_labels, key, parse_numbers, rounded, tidy
from madc.data.column import Column, code_type, label
from madc.errors import DataError, choices, listing

FILE = "file"


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str
    names: list[str]
    n_rows: int
    fetch: Callable[[int, Array | None], Column]
    """A column by its position, for the given rows or all."""
    locate: Callable[[int], str]
    """Where a user would find a row."""
    thousands: str = ","
    """The marks that could group thousands here."""
    notes: tuple[str, ...] = ()
    rows: Array | None = None
    """Which of the source's rows these are, if not all."""

    @cached_property
    def _keys(self) -> list[str]:
        return [key(name) for name in self.names]

    def has(self, name: str) -> bool:
        return key(name) in self._keys

    def position(self, name: str, remedy: str = "") -> int:
        found = [i for i, other in enumerate(self._keys) if other == key(name)]
        if not found:
            valid = choices(name, filter(None, self.names), "columns")
            raise DataError(f"{self.source} has no column {name!r}. {valid} {remedy}".strip())
        exact = [i for i in found if self.names[i] == name]
        if len(found) > 1 and len(exact) != 1:
            places = listing(i + 1 for i in found)
            raise DataError(f"{self.source} has more than one column {name!r} (numbers {places}). Rename all but one.")
        return (exact or found)[0]

    def title(self, name: str) -> str:
        """A column's name as the source spells it."""
        return self.names[self.position(name)]

    def take(self, rows: Array) -> "Sheet":
        return replace(self, n_rows=len(rows), rows=rows if self.rows is None else self.rows[rows])

    def raw(self, name: str) -> Column:
        return self.fetch(self.position(name), self.rows)

    def refusal(self, name: str, wrong: Array, cause: str) -> DataError:
        """An error that points at the first of the rows that `wrong` marks."""
        row, others = int(wrong.argmax()), int(np.count_nonzero(wrong)) - 1
        place = self.locate(row if self.rows is None else int(self.rows[row]))
        more = f" (and {others:,} more)" if others else ""
        return DataError(f"{place}{more}, column {self.title(name)!r}: {cause}")

    def labels(self, name: str, *, codes: bool = False) -> Column:
        return as_labels(self.raw(name), codes=codes)

    def numbers(self, name: str, *, whole: bool = False) -> Column:
        """A column that must hold numbers or nothing. If they are likely `whole`, 1.234 may mean 1234."""
        return self._as_numbers(name, self.raw(name).pruned(), whole)

    def _as_numbers(self, name: str, column: Column, whole: bool = False) -> Column:
        numbers, bad = parse_numbers(column)
        if bad.any():
            text = column.labels[column.codes[bad[column.codes].argmax()]]
            raise self.refusal(
                name,
                bad[column.codes],
                f"{text!r} is not a number. Correct it, or leave such rows out with --where.",
            )
        mostly_whole = whole and not column.numeric and any(text.strip().isdigit() for text in column.levels)
        doubtful = ambiguous_thousands(column, ".," if mostly_whole else self.thousands)
        if doubtful.any():
            text = column.levels[column.codes[doubtful[column.codes].argmax()]].strip()
            raise self.refusal(
                name,
                doubtful[column.codes],
                f"{text!r} could mean {text[:-4]}{text[-3:]} or {text[:-4]}.{text[-3:]}. Save the file without "
                "thousands separators, or with a different number of decimals.",
            )
        levels, recoded = np.unique(rounded(numbers), return_inverse=True)
        return Column(lookup(recoded.astype(code_type(len(levels))), column.codes), levels)

    def condition(self, name: str, *, as_text: bool = False) -> Column:
        """A column that tells trials apart: numbers if it holds numbers, else labels. None may be missing."""
        raw = self.raw(name).pruned()
        numbers, bad = parse_numbers(raw)
        n_numbers = np.count_nonzero(~np.isnan(numbers))
        # A stray word among many numbers is a slip, and must not turn a covariate into a factor.
        numeric = not as_text and n_numbers > 0 and (not bad.any() or n_numbers > max(4, 2 * bad.sum()))
        numeric &= raw.numeric or n_numbers > 4 or not any(key(text) == "none" for text in raw.levels)
        column = self._as_numbers(name, raw) if numeric else as_labels(raw)
        if column.blank.any():
            words = sorted({tidy(text) for text in raw.labels if key(text) in (MISSING if numeric else {""})})
            raise self.refusal(
                name,
                column.blank[column.codes],
                "the value is missing. Fill it in, or leave such trials out with "
                f"""--where '{self.title(name)} != "{words[-1]}"'.""",
            )
        return column


def from_values(values: Any) -> Column:
    """A column from anything that pandas can factorise."""
    import pandas as pd

    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # cells that hold lists or arrays
        codes, distinct = pd.factorize(np.array([str(value) for value in values], object))
    return coded(codes, np.asarray(distinct))


def coded(codes: Array, distinct: Array) -> Column:
    """A column from codes, where -1 is an empty cell, into distinct values of any type."""
    kind = distinct.dtype.kind
    if kind == "f" and distinct.itemsize < 8:  # by way of text, so that 0.1 stays 0.1
        distinct = distinct.astype(str)
    if kind == "f" or (kind in "iu" and np.abs(distinct).max(initial=0) < 2**53):
        levels = np.append(distinct.astype(float), np.nan)
    else:
        levels = np.array([*map(label, distinct), ""], object)
    if codes.min(initial=0) < 0:
        return Column(np.where(codes < 0, len(distinct), codes), levels)
    return Column(codes, levels[:-1])


def from_columns(source: str, columns: Sequence[tuple[str, Any]], locate: Callable[[int], str]) -> Sheet:
    def fetch(position: int, rows: Array | None) -> Column:
        values = columns[position][1]
        return from_values(values if rows is None else values.take(rows))

    return Sheet(source, [tidy(name) for name, _ in columns], len(columns[0][1]) if columns else 0, fetch, locate)


def arrow_column(values: Any, rows: Array | None) -> Column:
    import pyarrow as pa

    few = rows is not None and 10 * len(rows) < len(values) and not pa.types.is_string_view(values.type)
    try:
        encoded = (values.take(rows) if few else values).dictionary_encode().combine_chunks()
        codes = encoded.indices.cast(pa.int32())
        codes = (codes.fill_null(-1) if codes.null_count else codes).to_numpy()
        column = coded(codes, encoded.dictionary.to_numpy(zero_copy_only=False))
    except pa.ArrowNotImplementedError:  # nested cells
        column, few = from_values(values.to_numpy()), False
    return column if few or rows is None else column.take(rows)


def from_arrow(source: str, table: Any, locate: Callable[[int], str]) -> Sheet:
    names = [tidy(name) for name in table.column_names]
    return Sheet(source, names, table.num_rows, lambda j, rows: arrow_column(table.column(j), rows), locate)


def stacked(sheets: dict[str, Sheet]) -> Sheet:
    """Several files end to end, with each one's name in the column `file`."""
    parts = list(sheets.values())
    names = list({key(name): name for sheet in parts for name in sheet.names if name}.values())
    names += [FILE] * (FILE not in map(key, names))
    starts = np.cumsum([0, *(sheet.n_rows for sheet in parts)])

    def piece(stem: str, name: str) -> Column:
        if name == FILE and not sheets[stem].has(FILE):
            return Column(np.zeros(sheets[stem].n_rows, np.int32), np.array([stem], object))
        return sheets[stem].raw(name)

    def fetch(position: int, rows: Array | None) -> Column:
        pieces = [piece(stem, names[position]) for stem in sheets]
        offsets = np.cumsum([0, *(len(column.levels) for column in pieces)])
        merged = from_values(np.array([text for column in pieces for text in column.labels], object))
        codes = np.concatenate(
            [column.codes.astype(np.int64) + offset for column, offset in zip(pieces, offsets, strict=False)]
        )
        return Column(merged.codes[codes if rows is None else codes[rows]], merged.levels)

    def locate(row: int) -> str:
        which = int(np.searchsorted(starts, row, side="right")) - 1
        return parts[which].locate(row - int(starts[which]))

    thousands = "".join({mark for sheet in parts for mark in sheet.thousands})
    notes = tuple(dict.fromkeys(note for sheet in parts for note in sheet.notes))
    return Sheet(
        listing((sheet.source for sheet in parts), most=3),
        names,
        int(starts[-1]),
        fetch,
        locate,
        thousands,
        notes,
    )
