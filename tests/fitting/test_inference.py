import numpy as np
import pandas as pd
import pytest
from scipy import stats

import madc
from studies import calibration
from tests.support import CEILING, S2B, laser, trials_of


def test_goodness_of_table_s2b():
    fit = madc.fit(S2B)
    test = fit.goodness_of_fit(4000, seed=1)
    assert (test.g, test.df) == (pytest.approx(3.484, abs=5e-4), 2)
    assert test.p_value == pytest.approx(stats.chi2.sf(3.484, 2), abs=0.02)
    assert test.pearson == pytest.approx(
        stats.chisquare(fit.observed.to_numpy().ravel(), fit.expected.to_numpy().ravel()).statistic
    )
    assert (fit.residuals**2).to_numpy().sum() == pytest.approx(test.pearson)


def test_goodness_keeps_its_level_and_detects_a_wrong_model():
    assert 0.02 <= calibration.rejections(2, 500, 300) <= 0.085
    assert calibration.rejections(4, 500, 40, lapse=0.3, lapse_to="nogo") > 0.7


def test_goodness_keeps_its_level_with_few_trials_for_each_parameter(monkeypatch):
    experiment = madc.Experiment(
        alternatives=4, strengths=[1, 2, 3, 4], trials=128, catch=0.5, subjects=200, parameters={"d": 1.5, "c": 1.3}
    )
    fits = madc.fit(madc.simulate(experiment, seed=1))

    def p_values():
        return np.array([fit.goodness_of_fit(39, seed=i).p_value for i, fit in enumerate(fits)])

    corrected = p_values()
    monkeypatch.setattr("madc.fitting.goodness._THIN", 0)
    assert (corrected <= 0.05).mean() < 0.08 < (p_values() <= 0.05).mean()
    assert corrected.mean() == pytest.approx(0.5, abs=0.06)


def test_goodness_bins_trials_that_are_all_different():
    random = np.random.default_rng(0)
    side, strength = random.integers(3, size=3000), random.uniform(0.1, 1, 3000)
    p = madc.probabilities(np.eye(3, 2)[side] * 3 * strength[:, None] ** 3, 0.8)
    response = random.multinomial(1, p / p.sum(1, keepdims=True)).argmax(1)
    frame = {
        "stimulus": np.array(["a", "b", "catch"])[side],
        "response": np.array(["a", "b", "nogo"])[response],
        "strength": strength,
    }
    right, wrong = (madc.fit(frame, madc.Model(psychophysical=name)) for name in ("power", "linear"))
    assert right.summary().loc["n[a]", "lower"] < 3 < right.summary().loc["n[a]", "upper"]
    assert not right.goodness_of_fit(59).rejected
    assert wrong.goodness_of_fit(59).rejected and wrong.goodness_of_fit(59).binned


def test_intervals_cover():
    assert calibration.coverage(2, 50, 800) == pytest.approx([0.95, 0.95], abs=0.02)
    assert calibration.coverage(2, 50, 800, level=0.8).max() < 0.85


@pytest.mark.parametrize("resample", ["parametric", "trials"])
def test_bootstrap_agrees_with_the_curvature(resample):
    fit = madc.fit(S2B)
    replicates = fit.bootstrap(3000, seed=1, resample=resample)
    assert list(replicates.summary()["se"]) == pytest.approx(list(fit.se), rel=0.08)
    assert list(replicates.measures()["se"]) == pytest.approx(list(fit.measures()["se"]), rel=0.1)
    assert replicates.of(lambda p: p["d[1]"] - p["d[2]"])["se"] == pytest.approx(
        fit.contrast("d[1] - d[2]")["se"], rel=0.08
    )


def test_bootstrap_counts_infinite_replicates_in():
    row = madc.fit([[49, 0, 1], *CEILING[1:]]).bootstrap(1000).summary().loc["d[1]"]
    assert row["upper"] == np.inf and row["infinite"] == pytest.approx(0.98**50, abs=0.06)


def test_cluster_bootstrap_sees_differences_between_subjects():
    fit = madc.fit(madc.simulate(laser(subjects=12, spread={"c": 0.4})), pool=True)
    by_cluster, by_trial = (
        fit.bootstrap(400, resample=unit).summary().loc["c[left]", "se"] for unit in ("subject", "trials")
    )
    assert by_cluster > 4 * by_trial and by_cluster == pytest.approx(0.4 / 12**0.5, rel=0.5)


def test_measures_follow_their_formulas():
    frame = pd.concat([trials_of(S2B, strength=1), trials_of([[60, 5, 5], [9, 50, 9], [0, 0, 0]], strength=2)])
    fit = madc.fit(frame)
    d, c = fit.params[["d[left, 1]", "d[left, 2]"]].to_numpy(), fit.params["c[left]"]
    wanted = [d.mean(), c - d.mean() / 2, 1 / np.exp(d * (c - d / 2)).mean()]
    table = fit.measures().loc[["mean d[left]", "centred c[left]", "lr bias[left]"]]
    assert list(table["estimate"]) == pytest.approx(wanted)
    assert ((table["lower"] < wanted) & (table["upper"] > wanted)).all()


@pytest.mark.parametrize("relabel", [None, "cued"])
def test_cue_modulation(relabel):
    experiment = madc.Experiment(
        cue_validity=0.75, trials=4000, parameters={"d": 1, "d[cued]": 1.6, "c": 1, "c[cued]": 0.7}
    )
    data = madc.read(madc.simulate(experiment, output="expected"), relabel=relabel)
    model = None if relabel else madc.Model(d="~ location * cued", c="~ location * cued")
    found, place = madc.fit(data, model).measures()["estimate"], "uncued" if relabel else "1"
    assert [found[f"cue effect on {name}[{place}]"] for name in ("mean d", "c", "centred c")] == pytest.approx(
        [0.6, -0.3, -0.6], abs=1e-4
    )


def test_a_profile_interval_is_where_the_deviance_says():
    frame = madc.simulate(laser(trials=300), seed=2)
    fit = madc.fit(frame, madc.Model(c="~ location + laser"))
    for end in fit.coefficients.loc["c:laser[T.on]", ["lower", "upper"]]:
        held = madc.fit(frame, madc.Model(c="~ location + laser", fixed={"c:laser[T.on]": end}))
        assert 2 * (fit.loglik - held.loglik) == pytest.approx(3.8415, abs=5e-3)
    assert fit.contrast("c[left, laser=on] - c[left, laser=off]")["upper"] == pytest.approx(end, abs=1e-3)
