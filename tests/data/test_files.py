import tempfile
from pathlib import Path

import hdf5storage
import numpy as np
import pandas as pd
import polars
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import madc
from tests.support import FITS, REFERENCE, assert_matches, real_data

CLEAN = (
    "stimulus,strength,response,note\nlinks,0.25,links,é\nlinks,0.5,nogo,x\nrécht,0.25,récht,x\ncatch,0,nogo,x\n"
    "catch,0,links,x\n"
)
FORMS = {
    "semicolons with decimal commas": CLEAN.replace(",", ";").replace("0.", "0,").encode(),
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"').encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "title": f"Experiment 2, response times\n\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("x\n", "x\n\n,,,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "letter case": CLEAN.replace("stimulus", "Stimulus")
    .replace("\nlinks", "\nLINKS", 1)
    .replace("nogo", "NoGo")
    .encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "rounding noise": CLEAN.replace("0.25", "0.25000000000000006", 1).encode(),
    "anything in unused columns": CLEAN.replace(",x", ',"a, ""b""\nc"').encode(),
}


def table_of(folder, content, name="trials.csv", **options):
    (folder / name).write_bytes(content)
    return madc.read(folder / name, **options).table()


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it(form, tmp_path):
    clean = table_of(tmp_path, CLEAN.encode())
    assert clean.to_numpy().tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 1]]
    pd.testing.assert_frame_equal(table_of(tmp_path, FORMS[form]), clean)


def written(counts, levels, layout, folder):
    """A source and its options."""
    m = len(counts) - 1
    labels = ["left", "right", "up"][:m]
    cells = [
        ([*labels, "catch"][i], level * (i < m), [*labels, "nogo"][j], counts[i, j, k])
        for i in range(m + 1)
        for j in range(m + 1)
        for k, level in enumerate(levels[: None if i < m else 1])
    ]
    long = pd.DataFrame(cells, columns=["stimulus", "strength", "response", "count"])
    trials = long.loc[long.index.repeat(long["count"])].drop(columns="count").sample(frac=1, random_state=0)
    path = folder / f"data.{layout.split()[0]}"
    if layout in ("csv", "parquet", "xlsx"):
        getattr(trials, "to_excel" if layout == "xlsx" else f"to_{layout}")(path, index=False)
    elif layout == "xlsx table":
        wide = long.pivot_table(
            "count", ["stimulus", "strength"], "response", "sum", margins=True, margins_name="Total"
        )
        wide.iloc[::-1, ::-1].reset_index().to_excel(path, index=False, startrow=2, startcol=1)
    elif layout == "mat":
        scipy.io.savemat(path, {"ctable": counts, "cvals": levels})
        return path, {"alternatives": labels}
    elif layout == "mat 7.3":
        hdf5storage.savemat(str(path), {"ctable": counts * 1.0, "cvals": np.array(levels)}, store_python_metadata=False)
        return path, {"alternatives": labels}
    own = trials.assign(**{name: trials.strength.where(trials.stimulus == name) for name in labels}).drop(
        columns="stimulus"
    )
    signed = trials.assign(strength=np.where(trials.stimulus == "left", -1, 1) * trials.strength).drop(
        columns="stimulus"
    )
    coded = trials.replace(
        {
            "response": {name: f"key{k}" for k, name in enumerate(labels)} | {"nogo": "None"},
            "stimulus": {"catch": "-"},
        }
    )
    return {
        "counts": (long, {}),
        "polars": (polars.from_pandas(trials), {}),
        "array": (counts, {"strength": levels, "alternatives": labels}),
        "columns": (own, {"strength": {name: name for name in labels}}),
        "signed": (signed if m == 2 else trials, {}),
        "codes": (
            coded,
            {"catch": "-", "nogo": "None", "answer": {name: f"key{k}" for k, name in enumerate(labels)}},
        ),
    }.get(layout, (path, {}))


@pytest.mark.parametrize(
    "layout",
    [
        "csv",
        "parquet",
        "xlsx",
        "xlsx table",
        "mat",
        "mat 7.3",
        "counts",
        "polars",
        "array",
        "columns",
        "signed",
        "codes",
    ],
)
@given(m=st.integers(1, 3), n_levels=st.integers(2, 3), seed=st.integers(0, 999))
def test_any_table_in_any_layout_reads_back(layout, m, n_levels, seed):
    counts = np.random.default_rng(seed).integers(0, 5, (m + 1, m + 1, n_levels)) + np.eye(m + 1, dtype=int)[..., None]
    counts[-1] = counts[-1, :, :1]
    with tempfile.TemporaryDirectory() as folder:
        source, options = written(counts, [0.3, 2.0, 1500.0][:n_levels], layout, Path(folder))
        found = madc.read(source, **options).table().to_numpy()
    assert found.tolist() == [
        *counts[:-1].transpose(0, 2, 1).reshape(-1, m + 1).tolist(),
        counts[-1, :, 0].tolist(),
    ]


def test_the_authors_array():
    fit = madc.fit(madc.read(REFERENCE / "lab_table.mat", alternatives=["left", "right"]))
    assert_matches(fit.summary(), FITS["steinmetz_one_stimulus"])
    assert fit.n_trials == 6634
    with pytest.raises(madc.DataError, match="catch rows differ"):
        madc.read(np.arange(18).reshape(3, 3, 2))


def test_psychopy_export():
    columns = {
        "stimulus": "target_side",
        "response": "key_resp.keys",
        "catch": "none",
        "answer": {"left": "f", "right": "j"},
    }
    data = madc.read(REFERENCE / "psychopy_export.csv", nogo="None", **columns)
    assert data.table().to_numpy().tolist() == FITS["no_false_alarms_yet_finite"]["counts"]
    assert (data.account.rows_read, data.account.rows_used) == (202, 200)
    with pytest.raises(madc.DataError, match="--empty-response nogo"):
        madc.read(pd.read_csv(REFERENCE / "psychopy_export.csv"), **columns)


def test_ibl():
    path = real_data("ibl_trials.csv")
    options = {"response": "choice", "answer": {"left": 1, "right": -1}}
    by_side = madc.read(path, strength={"left": "contrastLeft", "right": "contrastRight"}, **options)
    pd.testing.assert_frame_equal(by_side.table(), madc.read(path, strength="signed_contrast", **options).table())
    assert by_side.n_trials == len(pd.read_csv(path))
    assert (madc.fit(by_side, madc.Model(rule="forced")).params.filter(like="d[") > 0).all()


def test_oude_lohuis():
    path = real_data("oudelohuis2022_audiovisual.csv")
    for session, own in pd.read_csv(path).groupby("session_ID"):
        sound = "audioOctChange" if own.audioOctChange.notna().any() else "audioFreqChange"
        options = {
            "strength": {"sound": sound, "vision": "visualOriChange"},
            "response": "vecResponse",
            "nogo": 3,
        }
        data = madc.read(
            path, answer={"sound": 1, "vision": 2}, magnitudes=True, where={"session_ID": session}, **options
        )
        assert data.n_trials == len(own)
        assert (madc.fit(data).params["c[sound]"] == np.inf) == (1 not in set(own.vecResponse))


def test_one_file_per_subject(tmp_path):
    for name in ("s1", "s2"):
        (tmp_path / f"{name}.csv").write_text(CLEAN + "links,0.5,links,x\n" * (name == "s2"), encoding="utf-8")
    assert madc.fit(madc.read(tmp_path / "*.csv")).n_trials.to_dict() == {"s1": 5, "s2": 6}
    with pytest.raises(madc.DataError, match="twice"):
        madc.read([tmp_path / "s1.csv"] * 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "stimulus,response\n", "no trials"),
        ("a.csv", CLEAN + "links,0.5\n", "a.csv, row 7: it has 2 cells"),
        ("a.csv", CLEAN.replace(",é", ',"é'), "quotation mark"),
        ("a.csv", CLEAN.replace("0.5", "o.5"), "row 3, column 'strength': 'o.5' is not a number"),
        ("a.csv", CLEAN.replace("0.5", '"1,500"'), "could mean 1500 or 1.500"),
        ("a.csv", CLEAN.replace("note", "Response").replace("response", "RESPONSE"), "more than one column"),
        (
            "a.csv",
            ",a,b,nogo,total\na,5,1,1,7\nb,1,5,1,8\ncatch,1,1,5,7\n",
            "row 3.*total is 8, but the counts add up to 7",
        ),
        ("a.xlsx", "not a workbook", "cannot be read as a .xlsx"),
        ("a.mat", "not MATLAB", "cannot be read as a .mat"),
        ("a.parquet", "not Parquet", "cannot be read as a .parquet"),
    ],
)
def test_bad_files(name, content, message, tmp_path):
    with pytest.raises(madc.DataError, match=message):
        table_of(tmp_path, content.encode(), name)


@given(seed=st.integers(0, 10**6))
def test_a_mangled_file_gives_a_result_or_our_own_error(seed):
    random = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        for content in [*FORMS.values(), b",a,b,nogo\na,5,1,1\nb,1,5,1\ncatch,1,1,5\n"]:
            mangled = bytearray(content)
            for at in random.integers(len(content) - 3, size=3):
                mangled[at : at + random.integers(2)] = bytes([random.choice(list(b',;\t\n\r"-e9 \x00\xff'))])
            try:
                assert table_of(Path(folder), bytes(mangled)).to_numpy().sum() > 0
            except madc.MadcError as error:
                assert "trials.csv" in str(error)


@pytest.mark.parametrize("name", ["лево", "αριστερά", "שמאל", "左", "Ä", "µ°±§"])
def test_a_label_in_utf_8_keeps_its_letters(name, tmp_path):
    (path := tmp_path / "trials.csv").write_text(f"stimulus,response\n{name},{name}\ncatch,nogo\n", encoding="utf-8")
    assert madc.fit(path).alternatives == (name,)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252") + CLEAN.partition("\n")[2].encode(), "UTF-8 and Windows-1252 are joined"),
        (CLEAN.replace("é", "e").encode("utf-16-le") * 50, "byte-order mark"),
    ],
    ids=["joined", "unmarked"],
)
def test_a_doubtful_encoding_is_named(content, cause, tmp_path):
    with pytest.raises(madc.DataError, match=cause):
        table_of(tmp_path, content)
