import json

import numpy as np
import pytest
from scipy import stats

import madc
from madc.analysis.statistics import holm, sign_flip_p, two_sample_p
from studies import calibration
from tests.support import laser

BIAS, GAIN = {"c[left, laser=on]": 0.4}, {"d[left, laser=on]": 2.2}


def effect(experiment, model=None, output="trials", **options):
    return madc.effect(madc.simulate(experiment, seed=1, output=output), model, condition="laser", **options)


@pytest.mark.parametrize(
    ("changes", "claims", "best"),
    [(BIAS, (False, True), "c only"), (GAIN, (True, False), "d only"), ({}, (False, False), "nothing")],
)
@pytest.mark.parametrize("subjects", [1, 10])
def test_tells_sensitivity_from_bias(changes, claims, best, subjects):
    result = effect(laser(changes, subjects=subjects, spread={"d": 0.2, "c": 0.2}, trials=6000))
    assert (result.sensitivity.claimed, result.bias.claimed) == claims
    assert result.models["weight"].idxmax() == best
    found = [part.loc["left", "estimate"] for part in (result.sensitivity.changes, result.bias.changes, result.centred)]
    assert found == pytest.approx([0.7 * claims[0], -0.5 * claims[1], -0.35 * claims[0] - 0.5 * claims[1]], abs=0.2)
    assert "no change" not in str(result).lower() and "the data exclude" in result.sentence
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["bias"]["claimed"] == claims[1]


def test_the_main_test_is_the_likelihood_ratio_of_two_fits():
    frame, full = madc.simulate(laser(GAIN, trials=600)), "~ location * laser"
    both, without = (madc.fit(frame, madc.Model(d=d, c=full)) for d in (full, None))
    result = madc.effect(frame, condition="laser", robust=False)
    assert result.sensitivity.p_value == pytest.approx(stats.chi2.sf(2 * (both.loglik - without.loglik), 2), rel=1e-4)
    wanted = both.contrast("d[left, laser=on] - d[left, laser=off]")[["estimate", "lower", "upper"]]
    assert list(result.sensitivity.changes.loc["left"][:3]) == pytest.approx(list(wanted), abs=1e-3)


def test_a_shift_stays_finite_with_one_level_at_ceiling():
    changes = {"d[0.2]": 1, "d[1]": 9, "d[0.2, laser=on]": 1.5}
    frame = madc.simulate(laser(changes, strengths=[0.2, 1]))
    assert madc.fit(frame).params["d[left, 1]"] == np.inf
    assert list(madc.effect(frame, condition="laser").sensitivity.changes["estimate"]) == pytest.approx(
        [0.5, 0.5], abs=0.4
    )


def test_a_cue_and_a_gain():
    model = madc.Model(psychophysical="naka-rushton")
    truth = {"dmax": 2, "dmax[cued]": 3, "n": 2, "x50": 0.3, "c": 1}
    experiment = madc.Experiment(
        strengths=[0.1, 0.2, 0.4, 0.8], cue_validity=0.7, trials=5000, model=model, parameters=truth
    )
    result = madc.effect(madc.simulate(experiment, output="expected"), model, condition="cued")
    assert list(result.sensitivity.changes["estimate"]) == pytest.approx([1.5, 1.5], abs=1e-3)
    assert result.sensitivity.claimed and not result.bias.claimed and "factor of 1.50" in result.sentence


@pytest.mark.parametrize("subjects", [1, 10])
def test_equivalence(subjects):
    wide, narrow = (
        effect(laser(BIAS, trials=40_000 // subjects, subjects=subjects), equivalence=bound) for bound in (0.3, 0.01)
    )
    assert wide.sensitivity.equivalence_p_value < 0.05 < narrow.sensitivity.equivalence_p_value
    assert wide.bias.equivalence_p_value > 0.5


def test_two_monkeys():
    result = effect(laser(BIAS, subjects=2))
    assert result.too_few and not result.bias.claimed and (result.subject_tests["bias_p_value"] < 0.01).all()
    assert "no test across them can reach significance" in result.sentence and "they agree that bias" in result.sentence


def test_between_groups_clusters_and_undetermined_subjects():
    frame = madc.simulate(laser(BIAS, subjects=16, spread={"c": 0.1}))
    between = madc.effect(frame[(frame.subject > "s08") == (frame.laser == "on")], condition="laser")
    assert between.design == "between subjects" and between.bias.claimed and not between.sensitivity.claimed
    assert between.bias.changes.loc["left", "estimate"] == pytest.approx(-0.5, abs=0.15)
    nested = madc.effect(frame.assign(mouse=frame.subject.str[1:].astype(int) % 4), condition="laser", cluster="mouse")
    assert nested.n_units == 4 and nested.too_few
    lacking = madc.effect(frame.query("subject != 's03' or laser == 'off'"), condition="laser")
    assert (
        ("s03", "d[left]") in lacking.left_out
        and list(lacking.bias.changes["n"]) == [15, 15]
        and "c[left] of s03" in " ".join(str(lacking).split())
    )


def test_a_third_level_must_be_named_and_is_accounted_for():
    experiment = laser(conditions={"laser": ["off", "on", "low"]})
    with pytest.raises(madc.DataError, match="--levels"):
        effect(experiment)
    assert effect(experiment, levels=["off", "low"]).account.left_out[0][1] == pytest.approx(800, abs=3)


@pytest.mark.parametrize(
    "case",
    calibration.HARD + calibration.ORDINARY[:2],
    ids=lambda case: f"{case.name} {case.changes} {case.subjects}",
)
def test_false_claims_are_rare(case):
    n = 400 if case.subjects == 1 else 30
    false = calibration.claims(case, n)["c" if case.changes == "d" else "d"]
    assert stats.binom.sf(false * n - 0.5, n, 0.06) > 0.01


@pytest.mark.parametrize(
    "case",
    [case for case in calibration.HARD if case.options and case.subjects == 1],
    ids=lambda case: case.name,
)
def test_without_the_variants_they_are_common(case):
    assert min(calibration.claims(case, 300, robust=False).values()) > 0.15


def test_permutation_tests_match_scipy():
    scores, second = np.random.default_rng(0).normal(0.5, 1, 10), np.arange(10) > 4
    assert sign_flip_p(scores[None])[0] == pytest.approx(
        stats.permutation_test([scores], np.sum, permutation_type="samples").pvalue
    )
    welch = stats.ttest_ind(scores[second], scores[~second], equal_var=False, method=stats.PermutationMethod())
    assert two_sample_p(scores[None], second)[0] == pytest.approx(welch.pvalue)
    assert list(holm(np.array([0.04, np.nan, 0.01, 0.03]))) == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


def test_a_shift_of_appearance_is_no_change_in_sensitivity(tmp_path):
    model, truth = (
        madc.Model(rule="discrimination", standard=1),
        {"beta_t": 2, "beta_s": 2, "beta_s[laser=1]": 2.6, "c": 0.5},
    )
    experiment = madc.Experiment(
        model=model, strengths=[0.5, 0.8, 1.2, 1.5], conditions={"laser": [0, 1]}, trials=6000, parameters=truth
    )
    counts = madc.simulate(experiment, output="expected")
    result = madc.effect(counts, model, condition="laser", robust=False)
    assert result.sensitivity.changes["estimate"].iloc[0] == pytest.approx(1, abs=1e-3)
    madc.write_report(counts, tmp_path / "a.html", model.but({"c": "~ 1"}), condition="laser")
    assert "pse[laser=1]" in (tmp_path / "a.html").read_text(encoding="utf-8")
