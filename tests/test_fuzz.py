"""Whatever is typed gives a result or our own error."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

import madc
from tests.support import laser

TRIALS = madc.simulate(laser(trials=120, subjects=3)).assign(rt=lambda own: own.index % 7)


def typed(*pieces):
    return st.lists(st.sampled_from([*pieces, *"() ,`'\"[]1"]), max_size=7).map("".join)


@settings(max_examples=300)
@given(typed("rt", "laser", "on", " < ", "==", "!=", " and ", " or ", "-3", "1e999"))
def test_where(text):
    with suppress(madc.MadcError):
        assert 0 < madc.read(TRIALS, where=f"rt{text}").n_trials <= 360


@settings(max_examples=300)
@given(
    typed(
        "location",
        "laser",
        "rt",
        " + ",
        "*",
        ":",
        "/",
        "-",
        "0",
        "~",
        "|",
        "C(",
        "log(",
        "(1 | subject)",
        "{",
        "}",
        ".",
    )
)
def test_formulas(text):
    with suppress(madc.MadcError):
        assert madc.fit(TRIALS, madc.Model(c=f"~ {text}"), pool=True).loglik < 0


@settings(max_examples=200)
@given(
    st.sampled_from(
        ["alternatives", "strengths", "catch", "cue_validity", "conditions", "layout", "trials", "spread", "model"]
    ),
    st.sampled_from(
        [
            "0",
            "-1",
            "1.5",
            "true",
            "'a'",
            "nan",
            "[]",
            "[0]",
            "[-1, 1]",
            "['a', 'a']",
            "[[1]]",
            "{}",
            "{a = 1}",
            "{d = []}",
        ]
    ),
)
def test_design_files(tmp_path_factory, name, value):
    path = tmp_path_factory.getbasetemp() / "design.toml"
    path.write_text(f"parameters = {{ d = 1, c = 1 }}\n{name} = {value}\n")
    with suppress(madc.MadcError):
        assert len(madc.simulate(path)) > 0
