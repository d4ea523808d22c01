"""Posteriors as versioned JSON. Draws are stored exactly, as little-endian doubles in base 64."""

import base64
from os import PathLike
from typing import Any

import numpy as np

from madc.arrays import Array
from madc.bayes.posterior import Posterior
from madc.fitting.study import Study
from madc.report.posterior_printout import verdict
from madc.report.saving import header, require, rows_of
from madc.report.writing import as_json, plain, write

_ARRAYS = ("counts", "values", "theta", "group_theta")


def document(posterior: Posterior, *, with_data: bool) -> dict[str, Any]:
    fields = {name: getattr(posterior, name) for name in ("method", "seed", "priors", "groups")}
    fields |= {"verdict": verdict(posterior), "diagnosis": posterior.diagnosis._asdict()}
    fields |= {"predictive_p_value": posterior.check.p_value, "parameters": rows_of(posterior.summary())}
    for name in _ARRAYS if with_data else ():
        array = getattr(posterior, name)
        fields[name] = {
            "shape": array.shape,
            "base64": base64.b64encode(array.astype("<f8").tobytes()).decode(),
        }
    return dict(plain(header(posterior.study, "posterior", with_data) | fields))


def save(posterior: Posterior, path: str | PathLike[str]) -> None:
    write(path, as_json(document(posterior, with_data=True), indent=None).encode(), posterior.account.files)


def _array(stored: dict[str, Any]) -> Array:
    return (
        np.frombuffer(base64.b64decode(stored["base64"], validate=True), "<f8").reshape(stored["shape"]).astype(float)
    )


def restore(study: Study, saved: dict[str, Any]) -> Posterior:
    counts, values, theta, group_theta = (_array(saved[name]) for name in _ARRAYS)
    groups = [{str(name): str(value) for name, value in group.items()} for group in saved["groups"]]
    names, priors = (
        [str(row["name"]) for row in saved["parameters"]],
        {str(k): str(v) for k, v in saved["priors"].items()},
    )
    require(counts.shape == (len(groups), len(study.types), len(study.responses)), "the counts")
    require(values.shape == (*theta.shape[:2], len(names)), "the draws")
    require(group_theta.shape == (*theta.shape[:2], len(groups), theta.shape[2]), "the draws")
    run = int(saved["diagnosis"]["divergences"]), priors, str(saved["method"]), int(saved["seed"])
    return Posterior(study, counts, groups, names, values, theta, group_theta, *run)
