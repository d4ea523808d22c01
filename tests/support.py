"""Reference values and small data sets that many tests use."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import madc

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
FITS = json.loads((REFERENCE / "fits.json").read_text())
S2B = FITS["paper_table_s2b"]["counts"]
CEILING = FITS["perfect_hits_at_location_1"]["counts"]
STEINMETZ = {
    "strength": {"left": "contrast_left", "right": "contrast_right"},
    "answer": {"left": 1, "right": -1},
    "nogo": 0,
}


def real_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} came with no licence, so it is not in the repository")
    return path


def trials_of(counts, labels=("left", "right"), **columns):
    """One row per trial of a table."""
    cells = [(s, r) for s in (*labels, "catch") for r in (*labels, "nogo")]
    rows = [cell for cell, n in zip(cells, np.ravel(counts), strict=True) for _ in range(n)]
    return pd.DataFrame(rows, columns=["stimulus", "response"]).assign(**columns)


def laser(changes=(), **settings):
    """Two sides, with the laser off and on."""
    defaults = {
        "alternatives": ["left", "right"],
        "conditions": {"laser": ["off", "on"]},
        "trials": 2400,
        "catch": 1 / 3,
    }
    return madc.Experiment(parameters={"d": 1.5, "c": 0.9} | dict(changes), **defaults | settings)


def assert_matches(summary, case):
    assert list(summary.index) == list(case["parameters"])
    for name, wanted in case["parameters"].items():
        assert summary.loc[name, "estimate"] == pytest.approx(float(wanted["estimate"]), abs=1e-4)
        assert summary.loc[name, "se"] == pytest.approx(wanted.get("se", np.nan), abs=1e-3, nan_ok=True)
        if "profile95" in wanted:
            assert list(summary.loc[name, ["lower", "upper"]]) == pytest.approx(
                list(map(float, wanted["profile95"])), abs=1e-3
            )
