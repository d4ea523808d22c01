import numpy as np
import pandas as pd
import pytest

import madc
from tests.support import S2B, trials_of

TRIALS = trials_of(S2B, rt=np.arange(4000) / 1000, block=np.arange(4000) % 4)


def test_every_row_is_accounted_for():
    frame = TRIALS.copy()
    frame.loc[:9, "response"], frame.loc[:2, "stimulus"] = None, None
    data = madc.read(frame, where="rt < 3 and block == 0, 1, 2", empty_response="skip")
    assert [n for _, n in data.account.left_out] == [3, 1000, 750, 5]
    assert data.n_trials == data.account.rows_used == 2242
    assert "Left out 1,000 rows: not rt < 3" in str(madc.fit(data))
    assert madc.read(frame, empty_response="nogo").table().loc["left", "nogo"] == 63 + 7


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.replace({"response": {"left": "f"}}), {}, r"'f' \(2,415\).*--answer left=f"),
        (lambda f: f.rename(columns={"response": "responses"}), {}, "Did you mean 'responses'"),
        (lambda f: f.replace({"stimulus": {"catch": "none"}}), {}, "--catch none"),
        (lambda f: f.assign(stimulus=["lefy", *f.stimulus[1:]]), {}, "slip for 'left'"),
        (lambda f: f.assign(a=-1, b=1), {"strength": {"left": "a", "right": "b"}}, "--magnitudes"),
        (lambda f: f.assign(strength=np.nan), {}, "strength is missing"),
        (lambda f: f.assign(strength=f.rt + 1), {}, "fit a curve"),
        (lambda f: f.assign(count=f.index), {}, "number the trials"),
        (lambda f: f.assign(subject=f.index), {}, "4,000 groups"),
        (lambda f: f.assign(subject=[None, *"a" * 3999]), {}, "row 0.*missing"),
        (lambda f: f.assign(stimulus=f.rt), {}, "limit is 64"),
        (lambda f: f.value_counts(["stimulus", "response"]).reset_index(name="n"), {}, "--count n"),
        (lambda f: f.value_counts(["stimulus", "response"]).reset_index(name="Anzahl"), {}, "--count Anzahl"),
        (lambda f: f.replace({"catch": 0, "nogo": 0}), {"nogo": 0}, "--catch 0"),
        (lambda f: f.assign(rt=f.rt.where(f.response != "nogo")), {"where": "rt < 2"}, 'or rt == ""'),
        (lambda f: f, {"where": "stimulus != cach"}, "Did you mean 'catch'"),
        (lambda f: f, {"where": "block == 7"}, "no row has"),
        (lambda f: f, {"where": "rt is small"}, "cannot read"),
        (lambda f: f, {"nogo": "left", "answer": {"left": "left"}}, "two meanings"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(madc.MadcError, match=message):
        madc.fit(madc.read(change(TRIALS), **options))


def test_swapped_codes_are_called_out_first():
    swapped = madc.fit(madc.read(TRIALS, answer={"left": "right", "right": "left"}))
    assert "look swapped" in str(swapped).splitlines()[1]
    assert "swapped" not in str(madc.fit(TRIALS))


def test_a_crosstab():
    assert madc.read(pd.crosstab(TRIALS.stimulus, TRIALS.response, margins=True)).table().to_numpy().tolist() == S2B


@pytest.mark.parametrize(
    ("relabel", "alternatives", "cue", "wanted"),
    [
        ("cued", "L R", "R", "uncued cued"),
        ("hemisphere", "L R", "L", "ipsilateral contralateral"),
        ("ring", "N E S W", "E", "-1 cued +1 opposite"),
        ("quadrants", "UL UR LL LR", "UL", "cued contralateral ipsilateral opposite"),
        ("quadrants", "UL UR LL LR", "UR", "contralateral cued opposite ipsilateral"),
        ("quadrants", "UL UR LL LR", "LL", "ipsilateral opposite cued contralateral"),
        ({"x": {"a": "near", "b": "far", "c": "mid"}}, "a b c", "x", "near far mid"),
    ],
)
def test_labels_relative_to_the_cue(relabel, alternatives, cue, wanted):
    old, new = alternatives.split(), wanted.split()
    frame = {"stimulus": old, "response": np.roll(old, -1), "count": range(2, len(old) + 2), "cue": cue}
    table = madc.read(frame, relabel=relabel, alternatives=old).table()
    assert [table.loc[shown, given] for shown, given in zip(new, np.roll(new, -1), strict=True)] == list(frame["count"])


def test_history_stops_at_each_subject_and_sees_trials_that_were_left_out():
    frame = {
        "subject": list("aabab"),
        "stimulus": list("LRLRL"),
        "response": list("LRRLL"),
        "keep": [0, 1, 1, 1, 1],
    }
    chosen = madc.read(frame, where="keep == 1").variable("chosen_last").values
    assert chosen.tolist() == [[1, 0], [0, 0], [0, 1], [0, 1]]


def test_trimming_slow_trials_can_keep_nogos():
    frame = TRIALS.assign(rt=np.where(TRIALS.response == "nogo", "NA", TRIALS.rt.astype(str)))
    kept = madc.read(frame, where='rt < 3 or rt == ""').table()
    assert list(kept["nogo"]) == [63, 164, 615] and kept.to_numpy().sum() == 3000 + 615
    assert madc.read(frame, where='rt != "" and rt < 3').table()["nogo"].sum() == 0


def test_empty_cells_can_mean_catch_and_nogo():
    frame = trials_of(S2B).replace({"catch": None, "nogo": None})
    assert madc.read(frame, catch="", empty_response="nogo").table().to_numpy().tolist() == S2B
