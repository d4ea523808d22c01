"""Results as versioned JSON. Loading takes the file as plain data, and evaluates nothing in it."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from madc.data.column import Column
from madc.data.dataset import Account
from madc.data.trial_types import TrialTypes
from madc.errors import DataError
from madc.fitting.fit import Fit
from madc.fitting.fits import Fits, each_fit
from madc.fitting.goodness import Goodness
from madc.fitting.study import Study
from madc.model.formula import MOST_TERMS
from madc.model.model import Model
from madc.model.terms import Change
from madc.progress import tracked
from madc.report.verdict import pooling, verdict
from madc.report.writing import as_json, plain, write
from madc.version import __version__

FORMAT = 1
_NUMBERS = ["estimate", "se", "lower", "upper"]


def rows_of(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{"name": name, **row} for name, row in zip(table.index, table.to_dict("records"), strict=True)]


def _record(fit: Fit, with_data: bool) -> dict[str, Any]:
    parameters = rows_of(fit.default_summary)
    for row in parameters:
        row |= {"reason": fit.reasons[row["name"]]} if row["name"] in fit.reasons else {}
        row |= {} if fit.bias_reduced is None else {"bias_reduced": fit.bias_reduced[row["name"]]}
    scalars = ("group", "n_trials", "loglik", "converged", "n_parameters", "aic", "aicc", "bic", "on_bounds")
    record = {name: getattr(fit, name) for name in scalars}
    record |= {"verdict": verdict(fit) + pooling(fit.account), "goodness_of_fit": fit.goodness._asdict()}
    record["parameters"] = parameters
    if fit.model.variables:
        record["coefficients"] = rows_of(fit.coefficients)
    return record | ({"rows": fit.rows, "counts": fit.counts, "expected": fit.expected_counts} if with_data else {})


def header(study: Study, kind: str, with_data: bool) -> dict[str, Any]:
    """What every saved result begins with."""
    types, account = study.types, study.account._asdict()
    top = {
        "format": FORMAT,
        "kind": kind,
        "madc": __version__,
        "model": study.model.settings,
        "penalty": study.penalty,
    }
    top |= {
        "by": study.by,
        "alternatives": types.alternatives,
        "responses": study.responses,
        "account": account,
    }
    if not with_data:
        del account["files"]
        return top
    columns = {name: column._asdict() for name, column in types.columns.items()}
    top |= {} if study.change is None else {"change": vars(study.change)}
    return top | {"trial_types": {"strengths": types.strengths, "graded": types.graded, "columns": columns}}


def document(result: Fit | Fits, *, with_data: bool) -> dict[str, Any]:
    fits = each_fit(result)
    records = [_record(fit, with_data) for fit in tracked(fits, len(fits), "Testing fits")]
    return dict(
        plain(header(result.study, "fits" if isinstance(result, Fits) else "fit", with_data) | {"fits": records})
    )


def save(result: Fit | Fits, path: str | PathLike[str]) -> None:
    write(path, as_json(document(result, with_data=True), indent=None).encode(), result.account.files)


def load(path: str | PathLike[str]) -> Any:
    """Open a result that was saved with `.save` or `--save`."""
    try:
        saved = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise DataError(f"{path} cannot be opened: {error.strerror}. Check its name and folder.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not a saved result: it is not whole JSON ({error}).") from None
    if not isinstance(saved, dict) or not isinstance(saved.get("format"), int) or "trial_types" not in saved:
        raise DataError(f"{path} is not a saved result. Make one with --save; the output of --json has no counts.")
    if saved["format"] > FORMAT:
        raise DataError(f"{path} was saved by a later madc ({saved.get('madc')}). Upgrade madc to open it.")
    # Format 1 was first written with no limit on terms. This many would have taken hours to multiply out.
    limit = MOST_TERMS.set(100_000_000)
    try:
        return restore(saved)
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise DataError(f"{path} is damaged ({type(error).__name__}: {error}). Save the result again.") from None
    finally:
        MOST_TERMS.reset(limit)


def restore(saved: dict[str, Any]) -> Any:
    study = _study(saved)
    if saved["kind"] == "posterior":
        from madc.report import saving_draws

        return saving_draws.restore(study, saved)
    fits = [_fit(study, record) for record in saved["fits"]]
    require(all(fit.params.index.equals(fits[0].params.index) for fit in fits), "the parameters")
    if saved["kind"] == "fit":
        return fits[0]
    index = pd.DataFrame([fit.group for fit in fits]).set_index(list(fits[0].group)).index
    return Fits(study, index, [], dict(enumerate(fits)))


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} do not match the rest")


def _study(saved: dict[str, Any]) -> Study:
    stored, alternatives = saved["trial_types"], tuple(map(str, saved["alternatives"]))
    strengths, columns = np.array(stored["strengths"], float), {}
    require(strengths.shape[1:] == (len(alternatives),) and np.isfinite(strengths).all(), "the strengths")
    for name, column in stored["columns"].items():
        codes, text = np.array(column["codes"], int), isinstance(column["levels"][0], str)
        levels = np.array([(str if text else float)(level) for level in column["levels"]], object if text else float)
        require(codes.shape in (strengths.shape, strengths.shape[:1]), "the conditions")
        require(codes.min() >= 0 and codes.max() < len(levels), "the conditions")
        columns[name] = Column(codes, levels)
    told = saved["account"]
    account = Account(
        str(told["source"]),
        int(told["rows_read"]),
        tuple((str(reason), int(n)) for reason, n in told["left_out"]),
        *(tuple(map(str, told[name])) for name in ("notes", "pooled_over", "files")),
    )
    model, types = (
        Model(**saved["model"]),
        TrialTypes(alternatives, strengths, bool(stored["graded"]), columns),
    )
    require(set(model.variables) <= columns.keys(), "the formulas")
    change = Change(**saved["change"]) if "change" in saved else None
    return Study(model, types, saved["penalty"], lambda: account, tuple(map(str, saved["by"])), change=change)


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    numbers = np.array([[row[name] for name in _NUMBERS] for row in rows], float).reshape(len(rows), len(_NUMBERS))
    index = pd.Index([str(row["name"]) for row in rows], name="parameter")
    require(index.is_unique, "the names")
    return pd.DataFrame(numbers, index, _NUMBERS).assign(status=[str(row["status"]) for row in rows])


def _fit(study: Study, record: dict[str, Any]) -> Fit:
    rows, counts, expected = (
        np.array(record["rows"], int),
        *(np.array(record[n], float) for n in ("counts", "expected")),
    )
    require(counts.shape == expected.shape == (len(rows), len(study.responses)), "the counts")
    require(
        (counts >= 0).all() and np.isfinite(counts).all() and 0 <= rows.min() <= rows.max() < len(study.types),
        "the counts",
    )
    parameters, test = record["parameters"], record["goodness_of_fit"]
    table = _table(parameters)
    names, reduced = table.index.rename(None), [row.get("bias_reduced") for row in parameters]
    group = {str(name): value if isinstance(value, int) else str(value) for name, value in record["group"].items()}
    return Fit(study, rows, counts, group).knowing(
        default_summary=table,
        params=table["estimate"].set_axis(names),
        se=table["se"].set_axis(names),
        bias_reduced=pd.Series(np.array(reduced, float), names) if "bias_reduced" in parameters[0] else None,
        reasons={str(row["name"]): str(row["reason"]) for row in parameters if "reason" in row},
        on_bounds=[str(bound) for bound in record["on_bounds"]],
        converged=bool(record["converged"]),
        loglik=float(np.array(record["loglik"], float)),
        n_parameters=int(record["n_parameters"]),
        expected_counts=expected,
        goodness=Goodness(
            **{name: kind(np.array(test[name], float)) for name, kind in Goodness.__annotations__.items()}
        ),
        **({"coefficients": _table(record["coefficients"])} if "coefficients" in record else {}),
    )
