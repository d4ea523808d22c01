import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtri

import madc
from tests.support import S2B, laser


def test_criteria_and_nested_tests():
    full, plain = madc.fit(S2B), madc.fit(S2B, madc.Model(d="~ 1"))
    result = madc.compare(
        {"full": full, "one d": plain, "logit": madc.fit(S2B, madc.Model(rule="logit", d="~ 1", c="~ 1"))}
    )
    row = result.table.loc["full"]
    assert [row.aic, row.aicc, row.bic] == pytest.approx(
        6817.3076 + np.array([8, 8 + 40 / 3995, 4 * np.log(4000)]), abs=1e-3
    )
    assert row.cv_loglik == pytest.approx(full.loglik - 4, abs=4) and row.cv_loglik < full.loglik
    assert result.best == "one d" and result.table["aic_weight"].sum() == pytest.approx(1)
    assert list(result.tests.index) == [("one d", "full")]
    assert result.tests["p_value"].iloc[0] == pytest.approx(stats.chi2.sf(2 * (full.loglik - plain.loglik), 1))


def test_a_parameter_on_its_bound_is_tested_by_simulation():
    experiment = madc.Experiment(
        strengths=[1, 2],
        trials=4000,
        model=madc.Model(lapse=True),
        parameters={"d[1]": 1, "d[2]": 2, "d[1, 2]": 3, "d[2, 1]": 1, "c": 1, "lapse": 0.02},
    )
    frame = madc.simulate(experiment, output="expected")
    test = madc.compare(
        {"plain": madc.fit(frame), "lapse": madc.fit(frame, experiment.model)}, simulations=3000
    ).tests.iloc[0]
    assert test.method == "simulated" and 0.1 < test.statistic < 4
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2, abs=0.04)


@pytest.mark.parametrize(("top", "true"), [(2.0, True), (1.0, False)])
def test_a_sum_over_subjects_with_few_trials_keeps_its_level(top, true):
    parameters = {"d[1]": 0.5, "d[2]": 1, "d[3]": 1.5, "d[4]": top, "c": 1.2}
    experiment = madc.Experiment(
        alternatives=list("abc"), strengths=[1, 2, 3, 4], trials=192, catch=0.5, subjects=100, parameters=parameters
    )
    frame = madc.simulate(experiment, seed=1)
    fits = {"free": madc.fit(frame), "linear": madc.fit(frame, madc.Model(psychophysical="linear"))}
    test = madc.compare(fits, folds=2, simulations=40).tests.iloc[0]
    assert stats.chi2.sf(2 * (fits["free"].loglik - fits["linear"].loglik).sum(), test.df) < 0.01
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, test.df))
    assert test.method == "corrected chi-square" and (test.p_value > 0.05) == true


def test_per_subject_and_summed_across_different_conditions():
    frame = madc.simulate(laser({"c[laser=on]": 0.6}, subjects=3)).assign(half=lambda own: own.index % 2)
    result = madc.compare(
        {name: madc.fit(frame, madc.Model(c=f"~ location + {name}")) for name in ("laser", "half", "1")}
    )
    assert result.best == "laser" and result.tests.loc[("1", "laser"), "df"] == 3
    assert result.by_group.xs("laser", level="model")["aic"].sum() == pytest.approx(result.table.loc["laser", "aic"])
    assert "summed over 3 groups" in str(result)


def test_different_data_are_refused():
    other = np.array(S2B) + np.array([[1, -1, 0], [0, 0, 0], [0, 0, 0]])
    with pytest.raises(madc.DataError, match="different data"):
        madc.compare({"a": madc.fit(S2B), "b": madc.fit(other)})


@pytest.mark.parametrize(
    ("rule", "criteria", "correct"),
    [("weighted", [0.74459, 0.90683], 0.70998), ("detection", [0.70133, 1.05706], 0.70738)],
)
def test_ideal_observer(rule, criteria, correct):
    best = madc.ideal([2, 0.8], priors=[0.5, 0.2, 0.3], rule=rule)
    assert [*best.criteria, best.proportion_correct] == pytest.approx([*criteria, correct], abs=2e-5)


def test_rewards_move_the_ideal_criteria_as_the_formula_says():
    d, priors, hit = np.array([2, 0.8]), np.array([0.5, 0.2, 0.3]), np.array([1, 3])
    best = madc.ideal(d, priors=priors, hit=hit, correct_rejection=2)
    assert list(best.criteria) == pytest.approx(d / 2 + np.log(2 / hit * priors[2] / priors[:2]) / d, abs=1e-4)


def test_how_far_an_observer_falls():
    result = madc.ideal(madc.fit(S2B))
    assert (
        result.observer_payoff == pytest.approx(np.trace(S2B) / 4000, abs=0.01)
        and result.payoff > result.observer_payoff
    )
    assert (result.observer["upper"] < 0).all() and "excess" in str(result)


def test_one_dimensional_analyses():
    found = madc.one_dimensional(madc.fit(S2B))["one-dimensional"]
    assert found["yes/no", "d[2]"] == pytest.approx(ndtri(0.414) - ndtri(263 / 2000))
    assert found["two-stage", "detection d"] == pytest.approx(ndtri(1 - 227 / 2000) - ndtri(1 - 615 / 2000))


def test_the_ideal_observer_invents_nothing():
    with pytest.raises(madc.ModelError, match="no finite estimate"):
        madc.ideal(madc.fit([[50, 0], [5, 45]]))
    forced = madc.ideal(madc.fit([[99, 1], [1, 99], [100, 100]], madc.Model(rule="forced")))
    assert forced.observer_proportion_correct == pytest.approx(0.99, abs=1e-4)
