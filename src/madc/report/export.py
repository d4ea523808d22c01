"""Tidy tables for spreadsheets."""

import io
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from madc.errors import MadcError
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits
from madc.report.writing import write


def tidy_fits(result: Fit | Fits) -> pd.DataFrame:
    return result.summary().reset_index(allow_duplicates=True)


def export_fits(result: Fit | Fits, path: str | PathLike[str]) -> None:
    export(tidy_fits(result), path, result.account.files)


def check_kind(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".xlsx"):
        raise MadcError(f"{path}: tables are written as .csv or .xlsx. End the name with one of those.")
    return suffix


def export(table: pd.DataFrame, path: str | PathLike[str], inputs: Iterable[str] = ()) -> None:
    write(
        path,
        as_csv(table).encode("utf-8-sig") if check_kind(path) == ".csv" else _as_workbook(table, path),
        inputs,
    )


def as_csv(table: pd.DataFrame) -> str:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    safe = table.rename(columns=_defused)
    for j, kind in enumerate(table.dtypes):
        if kind.kind == "O":
            column = safe.iloc[:, j]
            safe.isetitem(j, column.map({value: _defused(value) for value in column.unique()}))
    # Spelled as in JSON, which pandas and R read back as numbers.
    return str(safe.replace({np.inf: "Infinity", -np.inf: "-Infinity"}).to_csv(index=False, lineterminator="\n"))


def _defused(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


def _as_workbook(table: pd.DataFrame, path: str | PathLike[str]) -> bytes:
    if len(table) >= 2**20:
        raise MadcError(f"{path}: {len(table):,} rows are more than a worksheet holds. Write a .csv file.")
    buffer, options = (
        io.BytesIO(),
        {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True},
    )
    with pd.ExcelWriter(buffer, engine="xlsxwriter", engine_kwargs={"options": options}) as book:
        sheet = book.book.add_worksheet("madc")
        # Even with those options, XlsxWriter takes {=...} for a formula.
        sheet.add_write_handler(
            str, lambda page, row, column, *rest: page.write_string(row, column, *rest) if rest[0] else None
        )
        table.to_excel(book, sheet_name="madc", index=False, inf_rep="Infinity")
    return buffer.getvalue()
