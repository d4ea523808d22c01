"""`madc.read`: any source of trials or counts to a dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import Any

from madc import limits
from madc.data.contingency import unfolded
from madc.data.count_arrays import as_counts, stacked_sheet
from madc.data.dataset import Dataset
from madc.data.files import read_parquet, read_text, read_workbook
from madc.data.matlab import read_matlab
from madc.data.options import ReadOptions, several
from madc.data.sheet import FILE, Sheet, from_arrow, from_columns, stacked
from madc.data.trials import read_trials
from madc.errors import DataError, MadcError, choices

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read(
    source: Any,
    *,
    stimulus: str | None = None,
    response: str | None = None,
    strength: str | Mapping[str, str] | Sequence[float] | None = None,
    count: str | None = None,
    subject: str | None = None,
    cue: str | None = None,
    catch: Any = None,
    nogo: Any = None,
    answer: Mapping[str, Any] | None = None,
    alternatives: Sequence[Any] | None = None,
    magnitudes: bool = False,
    empty_response: str | None = None,
    where: str | Sequence[str] | Mapping[str, Any] | None = None,
    relabel: str | Mapping[Any, Mapping[Any, str]] | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read trials or counts. Columns with the standard names need no option.

    Parameters
    ----------
    source
        A file (CSV, TSV, Excel, Parquet or .mat), a list or pattern of files with one subject in each,
        a pandas or polars frame, or an (m+1) x (m+1) x K array.
    stimulus
        Column that says where the stimulus was.
    response
        Column of responses.
    strength
        Column of strengths, which is read as signed if there is no stimulus column; or a column for each
        alternative, by label; or, for an array, the strength of each slice.
    count
        Column with the number of trials in each row.
    subject
        Column that names the subject.
    cue
        Column that says where the cue pointed.
    catch
        Stimulus code, or codes, of trials without a stimulus.
    nogo
        Response code, or codes, for NoGo.
    answer
        Each alternative's response code, where it is not the label itself.
    alternatives
        All the labels, in order.
    magnitudes
        Take the absolute value of each strength.
    empty_response
        What an empty response is: nogo, or skip for an aborted trial.
    where
        Keep the rows that meet a condition, such as 'rt < 2' or 'block == 1, 2'.
    relabel
        Name alternatives relative to the cue: cued, hemisphere, ring, quadrants, or for each cue a map
        from old labels to new.
    sheet
        Which sheet of a workbook, or which variable of a .mat file.
    """
    given = {name: value for name, value in locals().items() if name != "source" and value is not None}
    options, files = ReadOptions(**given), _paths(source)
    parts = {stem: _open(path, options) for stem, path in files.items()} or {"": _in_memory(source, options)}
    if any(from_array for _, from_array in parts.values()):
        first = next(iter(parts.values()))[0]
        labels = several(alternatives) or first.raw("stimulus").labels[:-1]
        options = replace(options, strength=None, alternatives=labels)
    sheets = {stem: _with_cells_as_rows(part, options) for stem, (part, _) in parts.items()}
    whole = stacked(sheets) if len(sheets) > 1 else next(iter(sheets.values()))
    if len(sheets) > 1 and subject is None and not whole.has("subject"):
        options = replace(options, subject=FILE)
    return read_trials(whole, options, tuple(str(path.resolve()) for path in files.values()))


def is_labelled(source: Any) -> bool:
    """Whether a source is files or a frame, and not a bare array."""
    first = source[0] if isinstance(source, list | tuple) and source else source
    return isinstance(first, str | os.PathLike) or isinstance(source, Dataset | Mapping) or hasattr(source, "columns")


def as_dataset(source: Any) -> Dataset:
    return source if isinstance(source, Dataset) else read(source)


def _paths(source: Any) -> dict[str, Path]:
    """The files that a source names, each under the shortest name that tells it from the others."""
    names = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        return {}
    paths = []
    for path in (Path(name).expanduser() for name in names):
        # Windows shells leave patterns to the program.
        found = [path] if os.path.exists(path) else sorted(map(Path, glob(str(path))))  # noqa: PTH110, PTH207
        if not found:
            beside = [other.name for other in path.parent.glob("*.*")] if os.path.isdir(path.parent) else []  # noqa: PTH112
            hint = choices(path.name, beside, "files there").partition("The files")[0]
            raise DataError(f"There is no file {path}. {hint or 'Check its name and folder.'}".strip())
        paths += found
    full = [path.resolve() for path in paths]
    if len(set(full)) < len(full):
        twice = next(path for path, real in zip(paths, full, strict=True) if full.count(real) > 1)
        raise DataError(f"{twice} is named twice, and its trials would count twice. Name each file once.")
    stems = [path.stem for path in paths]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [path.relative_to(os.path.commonpath(full)).as_posix() for path in full]
    return dict(zip(stems, paths, strict=True))


def _open(path: Path, options: ReadOptions) -> tuple[Sheet, bool]:
    """A file's sheet, and whether it was made from an unlabelled array."""
    suffix, landmark = path.suffix.lower(), options.column("response")
    if path.is_dir():
        raise DataError(f"{path} is a folder. To read the files in it, write a pattern such as {path / '*.csv'}.")
    if path.stat().st_size > limits.FILE_BYTES:
        raise DataError(f"{path} is larger than the limit of {limits.FILE_BYTES / 2**30:g} GiB. Split it by subject.")
    try:
        if suffix == ".mat":
            return read_matlab(path, options)
        if suffix in _WORKBOOKS:
            return read_workbook(path, landmark, options.sheet), False
        return (
            read_parquet(path) if suffix in (".parquet", ".pq") else read_text(path, landmark, options.columns)
        ), False
    except (MadcError, MemoryError):
        raise
    except Exception as error:  # each library has its own kinds
        raise DataError(
            f"{path} cannot be read as a {suffix or 'text'} file ({error}). Check that it is complete, that it is "
            "what its name says, and that no other program has it locked."
        ) from None


def _in_memory(source: Any, options: ReadOptions) -> tuple[Sheet, bool]:
    if isinstance(source, Dataset):
        raise DataError("These data have been read already. Give the options to the first madc.read.")
    if not is_labelled(source):
        counts = as_counts(source, "The array")
        return stacked_sheet(counts, options.strength, several(options.alternatives), "the array"), True
    import pandas as pd

    if not isinstance(source, pd.DataFrame | Mapping):
        import pyarrow as pa

        return from_arrow("the DataFrame", pa.table(source), lambda row: f"The DataFrame, row {row}"), False
    try:
        frame = pd.DataFrame(source)
    except ValueError as error:
        raise DataError(f"The columns do not make a table: {error}.") from None
    index = frame.index
    columns = [(str(name), values.array) for name, values in frame.items()]
    for level, name in reversed(list(enumerate(index.names))):
        if name not in frame.columns and (name is not None or not pd.api.types.is_integer_dtype(index)):
            columns.insert(0, (str(name or ""), index.get_level_values(level).array))
    return from_columns("the DataFrame", columns, lambda row: f"The DataFrame, row {index[row]}"), False


def _with_cells_as_rows(sheet: Sheet, options: ReadOptions) -> Sheet:
    return sheet if sheet.has(options.column("response")) else unfolded(sheet, options) or sheet
