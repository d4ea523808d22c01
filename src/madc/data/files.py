"""Text, spreadsheet and Parquet files as sheets."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from madc.arrays import Array
from madc.data.cleaning import key, tidy
from madc.data.column import Column, label
from madc.data.sheet import Sheet, arrow_column, from_arrow, from_columns
from madc.errors import DataError, choices, listing, option

_SAMPLE = 1 << 22  # bytes from which the encoding is judged
_HEAD_ROWS = 60  # the header is looked for among these
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def _header_row(rows: Sequence[Sequence[str]], landmark: str) -> tuple[int, bool]:
    """The row that names the column `landmark`, or failing that the first that is about as full as the rest."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(width for width in filled if width > 1).most_common(1)
    least = max(2, usual[0][0] - 1) if usual else 1
    for i, row in enumerate(rows):
        if filled[i] >= least and key(landmark) in map(key, row):
            return i, True
    named = [i for i, row in enumerate(rows) if filled[i] > 1 and key(landmark) in map(key, row)]
    return (named[0], True) if named else (next((i for i, width in enumerate(filled) if width >= least), 0), False)


def read_text(path: Path, landmark: str, wanted: Sequence[str]) -> Sheet:
    """`landmark` names a column of the header, and `wanted` those that will probably be needed."""
    import pyarrow as pa
    from charset_normalizer import from_bytes
    from pyarrow import csv as arrow_csv

    # Arrow's threads abort the process if they let go of a Python object while it exits. So Arrow owns the bytes, and
    # a file of one block, whose error could come that soon, is parsed on this thread.
    with pa.OSFile(str(path)) as file:
        content = file.read_buffer()
    data = np.frombuffer(content, np.uint8)
    sample = data[:_SAMPLE].tobytes()
    sample = sample.rstrip(bytes(range(128, 256))) if len(data) > _SAMPLE else sample  # not ending in half a letter
    # The library's own ranking can put Windows-1252 first for Cyrillic in UTF-8.
    matches = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    guess = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if guess is None or "\0" in sample[:8].decode(guess.encoding, "ignore"):
        raise DataError(
            f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Save it as CSV UTF-8, "
            "or as .xlsx."
        )
    head = sample[: 1 << 20].decode(guess.encoding, "ignore").lstrip("\ufeff")
    if not head.strip():
        raise DataError(f"{path} is empty. Check that the export finished.")

    def preview(delimiter: str) -> tuple[tuple[bool, int], str, int, list[list[str]]]:
        rows = list(islice(_records(head, delimiter), _HEAD_ROWS))
        header, named = _header_row(rows, landmark)
        return (
            (named, min(len(row) for row in rows[header : header + 2] if row or not rows[header])),
            delimiter,
            header,
            rows,
        )

    _, delimiter, header, rows = max(map(preview, _DELIMITERS), key=lambda found: found[0])
    names, first = (
        rows[header],
        next((row for row in rows[header + 1 :] if any(map(str.strip, row))), rows[header]),
    )
    # A delimiter that ends the header alone, or the rows alone, is harmless.
    harmless = not any(map(str.strip, names[len(first) :] + first[len(names) :]))
    width, n_named = len(first if harmless else names), len(names)
    lines = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
    list(islice(lines, header + 1))
    names, quoted = (
        [tidy(name) for name in (names + [""] * width)[:width]],
        any((data[i : i + _SAMPLE] == ord('"')).any() for i in range(0, len(data), _SAMPLE)),
    )
    likely = {j for j, name in enumerate(names) if key(name) in map(key, wanted) or j >= n_named}

    def whole_text() -> str:
        return data.tobytes().decode(guess.encoding, "replace")

    def parse(positions: set[int], kind: Any) -> dict[int, Any]:
        chosen = [str(j) for j in sorted(positions)]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(
                    column_names=list(map(str, range(width))),
                    skip_rows=lines.line_num,
                    encoding=guess.encoding,
                    block_size=_SAMPLE,
                    use_threads=len(data) > _SAMPLE,
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=lambda row: "error" if row.text.strip(f'{delimiter}" \t\x1a') else "skip",
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(chosen, kind), include_columns=chosen),
            )
        except pa.ArrowInvalid as error:
            raise _misshapen(path, whole_text(), delimiter, header, width, str(error)) from None
        return {int(name): table[name] for name in table.column_names}

    # Most columns are never looked at, so they wait until one is.
    first_read = parse(likely | {width - 1} if quoted else likely or {0}, pa.dictionary(pa.int32(), pa.string()))
    rest = cache(lambda: parse(set(range(width)) - first_read.keys(), pa.string()))
    n_rows = len(next(iter(first_read.values())))
    spilled = any(cell.strip() for j in range(n_named, width) for cell in first_read[j].unique().to_pylist())
    # A quotation mark with no partner makes the very last cell swallow all the rows after it.
    swallowed = first_read[width - 1][-1].as_py().splitlines()[1:] if quoted and n_rows else []
    if spilled or any(line.count(delimiter) == width - 1 for line in swallowed):
        raise _misshapen(path, whole_text(), delimiter, header, n_named, "a quotation mark is never closed")

    def fetch(j: int, rows: Array | None) -> Column:
        return arrow_column(first_read[j] if j in first_read else rest()[j], rows)

    def locate(row: int) -> str:
        return f"{path}, row {row + header + 2}"

    return Sheet(str(path), names, n_rows, fetch, locate, thousands="." if delimiter == ";" else ",")


def _records(text: str, delimiter: str) -> Any:
    try:
        yield from csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    except csv.Error:  # an endless cell; the full read says what is wrong
        yield []


def _misshapen(path: Path, text: str, delimiter: str, header: int, width: int, otherwise: str) -> DataError:
    body = (
        (i, row) for i, row in enumerate(_records(text, delimiter), 1) if i > header + 1 and any(map(str.strip, row))
    )
    seen = False
    for number, row in body:
        seen = True
        if len(row) < width or any(map(str.strip, row[width:])):
            return DataError(
                f"{path}, row {number}: it has {len(row)} cells where the header has {width}. Complete or remove "
                f"the row; a cell with {_DELIMITERS[delimiter]} in it needs quotation marks at both ends."
            )
    if not seen:
        return DataError(f"{path} has a header and no trials. Check that the export finished.")
    return DataError(f"{path} cannot be read as a table: {otherwise}. Save it again as CSV UTF-8.")


def read_workbook(path: Path, landmark: str, wanted: str | None) -> Sheet:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(str(path)) as book:
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    heads = {name: [[label(cell) for cell in row] for row in grid[:_HEAD_ROWS]] for name, grid in grids.items() if grid}
    if wanted is not None:
        candidates = [name for name in heads if key(name) == key(wanted)]
        if not candidates:
            raise DataError(f"{path} has no sheet {wanted!r} with anything on it. {choices(wanted, heads, 'sheets')}")
    else:
        candidates = [name for name, head in heads.items() if _header_row(head, landmark)[1]] or list(heads)
    if not candidates:
        raise DataError(f"{path} is empty. Check that the export finished.")
    if len(candidates) > 1:
        raise DataError(
            f"{path} has data on the sheets {listing(map(repr, candidates))}. Choose one with "
            f"{option('sheet', 'NAME')}."
        )
    name = candidates[0]
    header = _header_row(heads[name], landmark)[0]
    body = np.array(grids[name], object)[header + 1 :]
    columns = [(tidy(title), body[:, j]) for j, title in enumerate(heads[name][header])]
    return from_columns(str(path), columns, lambda row: f"{path}, sheet {name!r}, row {row + header + 2}")


def read_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    return from_arrow(str(path), parquet.read_table(path), lambda row: f"{path}, row {row + 1}")
