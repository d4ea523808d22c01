import json
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest

import madc
from madc.model.formula import Coding
from tests.support import CEILING, REFERENCE, S2B, laser, trials_of

HOSTILE = ["=1+1", "+a", "-b", "@c", "{=2}", "<script>x</script>"]


def test_printout_of_a_boundary_fit():
    text = " ".join(str(madc.fit(CEILING)).split())
    assert (
        text.index("G = 0.23 on 2 degrees")
        < text.index("d[1] inf - 2.736 to inf 3.457")
        < text.index("c[1] 0.890")
        < text.index("150 trials")
    )
    assert "last row was read as catch trials and its last column as NoGo" in text
    assert "not testable" in str(madc.fit([[8, 2], [3, 7]])) and "does not fit" in str(
        madc.fit(S2B, madc.Model(c="~ 1"))
    )


@pytest.mark.parametrize("subjects", [1, 3])
def test_a_result_loads_whole_and_evaluates_nothing(subjects, tmp_path, monkeypatch):
    model = madc.Model(c="~ location * laser", lapse=True)
    result = madc.fit(madc.simulate(laser({"d[left]": 9}, subjects=subjects, trials=300)), model)
    result.save(tmp_path / "fit.json")
    with monkeypatch.context() as patch:
        patch.setattr(Coding, "matrix", None)
        loaded = madc.load(tmp_path / "fit.json")
        assert str(loaded) == str(result) and loaded.model == model and loaded.account == result.account
        pd.testing.assert_frame_equal(loaded.summary(), result.summary(), check_exact=True)
    pd.testing.assert_frame_equal(loaded.measures(), result.measures(), atol=1e-3)


@pytest.mark.parametrize("name", ["fits", "posterior"])
def test_format_1_still_opens(name):
    loaded = madc.load(REFERENCE / f"format_1_{name}.json")
    stored = json.loads((REFERENCE / f"format_1_{name}.json").read_text())
    if name == "fits":
        assert loaded["b"].params["d[left]"] == np.inf and loaded["a"].counts.tolist() == S2B
    else:
        assert list(loaded.summary()["mean"]) == pytest.approx([row["mean"] for row in stored["parameters"]])
    assert "Sensitivity" in str(loaded)


def test_a_damaged_file_gives_our_own_error_or_a_result(tmp_path):
    saved, path, refused = (
        json.loads((REFERENCE / "format_1_fits.json").read_text()),
        tmp_path / "fit.json",
        0,
    )
    for part in (
        saved,
        saved["fits"][0],
        saved["trial_types"],
        saved["account"],
        saved["fits"][0]["parameters"][0],
    ):
        for name, original in part.items():
            for part[name] in (None, "x", [], [[1]], -1, {}):
                path.write_text(json.dumps(saved))
                try:
                    str(madc.load(path))
                except madc.DataError:
                    refused += 1
            part[name] = original
    assert refused > 100
    path.write_text(json.dumps(saved | {"model": {"c": "~ I(__import__('os'))"}}))
    with pytest.raises(madc.DataError, match="not allowed"):
        madc.load(path)
    path.write_text(json.dumps(saved | {"format": 2}))
    with pytest.raises(madc.DataError, match="later madc"):
        madc.load(path)


def test_labels_stay_text(tmp_path):
    fits = madc.fit(pd.concat([trials_of(CEILING, subject=name) for name in HOSTILE]))
    assert "<script>" not in fits._repr_html_() and "&lt;script&gt;" in fits._repr_html_()
    fits.export(tmp_path / "a.xlsx")
    cells = next(openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_cols(min_row=2))
    assert {cell.value for cell in cells} == set(HOSTILE) and {cell.data_type for cell in cells} == {"s"}
    fits.export(tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert {"'=1+1", "'+a", "'-b", "'@c"} < set(table["subject"]) and table["estimate"].iloc[0] == np.inf


def test_writes_are_atomic_and_spare_the_input(tmp_path, monkeypatch):
    trials_of(S2B).to_csv(tmp_path / "in.csv", index=False)
    fit, before = madc.fit(tmp_path / "in.csv"), (tmp_path / "in.csv").read_bytes()
    with pytest.raises(madc.MadcError, match="is an input"):
        fit.export(tmp_path / ".." / tmp_path.name / "in.csv")
    (tmp_path / "old.json").write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(madc.MadcError, match="No space left"):
        fit.save(tmp_path / "old.json")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "in.csv": before,
        "old.json": b"old",
    }
