from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import madc
from madc.fitting.solution import solve
from studies import paper
from tests.support import CEILING, REFERENCE, S2B, laser, trials_of

CURVES = {
    "naka-rushton": ({"dmax": 2.5, "n": 2.0, "x50": 300.0}, lambda x: 2.5 * x**2 / (x**2 + 300**2)),
    "linear": ({"slope": 0.003}, lambda x: 0.003 * x),
    "power": ({"slope": 0.05, "n": 0.6}, lambda x: 0.05 * x**0.6),
}


def counts_of(d, strengths=(0, 100, 200, 400, 900)):
    rows = [(k, x) for k in range(2) for x in strengths]
    p = madc.probabilities([np.eye(2)[k] * d(x) for k, x in rows], [0.5, 0.9])
    cells = [
        ("ab"[k], x, name, 300 * own[i])
        for (k, x), own in zip(rows, p, strict=True)
        for i, name in enumerate(["a", "b", "nogo"])
    ]
    return pd.DataFrame(cells, columns=["stimulus", "strength", "response", "count"])


@pytest.mark.parametrize("name", CURVES)
def test_curves_in_the_users_units(name):
    truth, d = CURVES[name]
    fit = madc.fit(counts_of(d), madc.Model(psychophysical=name))
    assert [fit.params[f"{key}[b]"] for key in truth] == pytest.approx(list(truth.values()), rel=1e-4)
    threshold = fit.thresholds(1.2).loc["threshold[a]"]
    assert (
        d(threshold["estimate"]) == pytest.approx(1.2, abs=1e-4)
        and threshold["lower"] < threshold["estimate"] < threshold["upper"]
    )
    predicted = fit.predict([650]).query("stimulus == 'a'")
    assert list(predicted["probability"]) == pytest.approx(madc.probabilities([d(650), 0], [0.5, 0.9]), abs=1e-5)
    assert (predicted["lower"] < predicted["probability"]).all() and (
        predicted["upper"] > predicted["probability"]
    ).all()


def test_a_threshold_that_is_never_reached_and_a_curve_that_never_levels_off():
    model = madc.Model(psychophysical="naka-rushton")
    assert madc.fit(counts_of(CURVES["naka-rushton"][1]), model).thresholds(3)["estimate"].tolist() == [np.inf] * 2
    fit = madc.fit(counts_of(lambda x: 0.002 * x + 2e-6 * x**2), model)
    assert fit.params["dmax[a]"] == np.inf and "does not level off" in fit.reasons["dmax[a]"]


def test_free_levels_do_not_predict_at_new_strengths():
    with pytest.raises(madc.ModelError, match="says nothing of d\\[a, 650\\]"):
        madc.fit(counts_of(CURVES["linear"][1])).predict([650])


def test_sensr_values():
    fit = madc.fit([[6, 2, 2], [0, 0, 0], [0, 0, 0]], madc.Model(rule="indecision", d="~ 1", c="~ 1"))
    assert [*fit.params, *fit.se] == pytest.approx([0.77426, 0.41597, 0.54167, 0.26743], abs=2e-5)


@pytest.mark.parametrize(("correct", "d"), [(0.3, 0.8680), (0.5, 1.4748), (0.7, 2.0872), (0.9, 2.9829)])
def test_palamedes_values(correct, d):
    table = 900 * np.where(np.eye(10), correct, (1 - correct) / 9)
    assert madc.fit(table, madc.Model(rule="forced", d="~ 1", c="~ 1")).params["d"] == pytest.approx(d, abs=1e-4)


def test_table_s3():
    with_bias, without = paper.table_s3_fits()
    assert list(with_bias.params) == pytest.approx([2.5, 2.5, 2, 2, 0.35, 0.35, 0.1, 0.7], abs=1e-4)
    assert list(without.params) == pytest.approx([3.06, 1.86, 1.67, 2.91, 0.334, 0.385, 0.35], abs=0.006)


@pytest.mark.parametrize("name", paper.TABLE_1)
def test_table_1(name):
    (counts, model), (_, printed, pse) = paper.discrimination_counts(name, None), paper.TABLE_1[name]
    found = madc.fit(counts, model).params
    assert list(found[["beta_s", "beta_t", "c[A]", "c[B]", *model.options]]) == pytest.approx(printed, abs=1e-4)
    assert found["pse"] == pytest.approx(pse, abs=0.25)  # the printed slopes have three digits


def test_a_saturated_formula_is_separate_fits():
    frame = pd.concat([trials_of(S2B, laser=0), trials_of(CEILING, laser=1)])
    fit = madc.fit(frame, madc.Model(d="~ location * laser", c="~ location * laser"))
    assert list(fit.params.filter(like="laser=1")) == pytest.approx(list(madc.fit(CEILING).params), abs=1e-4)
    assert fit.coefficients.loc["c:laser", "estimate"] == pytest.approx(0.88957 + 0.26614, abs=1e-4)
    assert fit.coefficients.loc["d:laser", "estimate"] == np.inf


def test_drift_and_history():
    model = madc.Model(c="~ location + chosen_last + time")
    truth = {"d": 1.5, "c:Intercept": 0.2, "c:chosen_last": -0.4, "c:time": 0.0005}
    frame = madc.simulate(
        madc.Experiment(
            conditions={"time": range(1000, 2000, 20)},
            trials=20_000,
            model=replace(model, d="~ location"),
            parameters=truth,
        )
    )
    table = madc.fit(frame, model).summary()
    for name in ("c:chosen_last", "c:time"):
        assert abs(table.loc[name, "estimate"] - truth[name]) < 3 * table.loc[name, "se"] < abs(truth[name])
    shuffled = madc.fit(frame.sample(frac=1, random_state=0), model).summary().loc["c:chosen_last"]
    assert shuffled["lower"] < 0 < shuffled["upper"]
    spline = madc.fit(frame, madc.Model(c="~ location + chosen_last + bs(time, df=4)")).at({"time": 1500})
    assert spline.loc["c[1, chosen_last=0, time=1500]", "estimate"] == pytest.approx(0.95, abs=0.07)


def test_bounds_are_reached_cleanly():
    table = [[8, 12, 80], [5, 35, 10], [15, 6, 79]]
    assert madc.fit(table).params["d[1]"] < 0
    bounded, held = (
        madc.fit(table, madc.Model(nonnegative=True)),
        madc.fit(table, madc.Model(fixed={"d[1]": 0})),
    )
    assert list(bounded.params) == pytest.approx(list(held.params), abs=1e-5) and list(bounded.se[1:]) == pytest.approx(
        list(held.se[1:]), abs=1e-4
    )
    assert list(bounded.summary().loc["d[1]", ["estimate", "lower", "status"]]) == [0, 0, "at bound"]
    lapse = madc.fit(CEILING, madc.Model(lapse=True))
    assert lapse.params["lapse"] == 0 and "lapse = 0" in str(lapse)


def test_an_unidentified_model_is_refused_with_a_remedy():
    with pytest.raises(madc.ModelError, match=r"cannot tell d\[1\], d\[2\], c\[1\].*add catch trials.*d='~ 1'"):
        madc.fit([[80, 20], [30, 70]], madc.Model(rule="forced"))
    shared = madc.fit([[80, 20], [30, 70]], madc.Model(rule="forced", d="~ 1")).params
    assert [shared["d"], shared["b[1]"]] == pytest.approx([0.96592, 0.22431], abs=1e-4)  # (z(0.8) ± z(0.7)) / √2


@pytest.mark.parametrize("rule", ["detection", "weighted"])
def test_a_subject_who_lacks_a_condition(rule):
    frame = madc.simulate(laser(subjects=2)).query("subject == 's1' or laser == 'off'")
    fits = madc.fit(frame, madc.Model(rule=rule, d="~ location * laser", c="~ location * laser"))
    assert list(fits.params.columns[fits.params.isna().any()]) == list(fits.params.filter(like="=on").columns)
    alone = madc.fit(frame.query("subject == 's2'"), madc.Model(rule=rule), pool=True)
    assert list(fits["s2"].params.dropna()) == pytest.approx(list(alone.params), abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rule": "logit", "noise": "gumbel"}, "noise built in"),
        ({"rule": "forced", "correlation": True}, "cancels"),
        ({"rule": "forced", "lapse": True, "lapse_to": "nogo"}, "no NoGo"),
        ({"doubt": True}, "hybrid"),
        ({"x50": "~ 1"}, "naka-rushton"),
        ({"c": "~ strength"}, "cannot depend on strength"),
        ({"c": "location"}, "starts with ~"),
        ({"c": "~ location +"}, "cannot be read"),
        ({"c": "~ I(open('x'))"}, "not allowed"),
        ({"c": "~ I(laser.__class__)"}, "not allowed"),
        ({"c": "~ lazer"}, "Did you mean 'laser'"),
        ({"c": "~ laser + twin"}, "cannot be told"),
        ({"c": "~ C(trial)"}, "bs\\(trial"),
        ({"c": "~ 1 + (1 | laser)"}, "for sample"),
        ({"fixed": {"c[lft]": 1}}, "Did you mean 'c\\[left\\]'"),
        ({"psychophysical": "linear"}, "needs the strength"),
    ],
)
def test_refusals(settings, message):
    frame = madc.simulate(laser(trials=300)).assign(twin=lambda own: own.laser, trial=range(300))
    with pytest.raises(madc.MadcError, match=message):
        madc.fit(frame, madc.Model(**settings))


def test_threshold_limits_are_the_profiles_even_if_never_reached():
    fit = madc.fit(counts_of(CURVES["linear"][1]), madc.Model(psychophysical="linear"))
    wanted = 1.2 / fit.summary().loc["slope[a]", ["upper", "lower"]].to_numpy(float)
    assert list(fit.thresholds(1.2).loc["threshold[a]", ["lower", "upper"]]) == pytest.approx(wanted, rel=1e-3)
    fit = madc.fit(counts_of(CURVES["naka-rushton"][1]), madc.Model(psychophysical="naka-rushton"))
    assert fit.summary().loc["dmax[a]", "lower"] < 2.4 < 2.6 < fit.summary().loc["dmax[a]", "upper"]
    below, above = (fit.thresholds(d).loc["threshold[a]"] for d in (2.4, 2.6))
    assert below["upper"] == above["estimate"] == np.inf and 400 < below["lower"] < above["lower"] < 5000


def test_a_step_has_its_midpoint_confined_and_not_at_infinity():
    table = madc.fit(REFERENCE / "lab_table.mat", madc.Model(psychophysical="naka-rushton")).summary()
    assert table.loc["n[1]", "estimate"] == np.inf and not np.isinf(table.loc["x50[1]", "estimate"])
    assert 0.1 < table.loc["x50[1]", "lower"] < table.loc["x50[1]", "upper"] == pytest.approx(0.25, abs=0.01)


def curves_on_few_trials(m, count):
    model, truth = madc.Model(psychophysical="naka-rushton"), {"dmax": 2.6, "n": 2, "x50": 0.35, "c": 1.1}
    experiment = madc.Experiment(
        alternatives=m, strengths=[0.1, 0.3, 0.55, 0.8, 1], trials=150 * m, model=model, parameters=truth
    )
    fitted = madc.fit(madc.simulate(experiment, seed=1), model).solution
    return fitted.design, fitted.simulate(count, np.random.default_rng(0))[0]


def test_one_awkward_curve_does_not_hold_up_the_others():
    design, tables = curves_on_few_trials(6, 100)
    summits = solve(design, tables, starts=design.terms.starts[None, :1]).summits
    again = solve(design, tables, starts=summits.theta[:, None]).summits
    assert summits.converged.all() and (again.value - summits.value).max() < 1e-5
    assert np.abs(summits.theta).max() > 10  # some curves do run to infinity


def test_jeffreys_penalty_keeps_curves_ordinary():
    design, tables = curves_on_few_trials(2, 30)
    penalised = solve(design, tables, jeffreys=True)
    assert np.abs(penalised.theta).max() < 4 < np.abs(penalised.unpenalised.theta).max()


def drifting():
    frame = madc.simulate(madc.Experiment(trials=600, parameters={"d": 1.5, "c": 0.8}))
    return frame.assign(time=np.arange(600.0))


@pytest.mark.parametrize("power", ["time + time**2", "time^2", "I(time^2)"])
def test_a_power_that_would_be_lost_is_refused(power):
    with pytest.raises(madc.ModelError, match=r"as in I\(trial\*\*2\)"):
        madc.fit(drifting(), madc.Model(c=f"~ {power}"))
    assert madc.fit(drifting(), madc.Model(c="~ (location + time)**2 + I(time**2)")).n_parameters == 7


@pytest.mark.parametrize("spline", ["cr", "cc"])
def test_a_spline_that_spans_the_intercept(spline):
    plain, centred = (
        madc.fit(drifting(), madc.Model(c=f"~ location + {spline}(time, {size})")).at({"time": 200.5})
        for size in ("df=4", "df=3, constraints='center'")
    )
    assert list(plain["estimate"]) == pytest.approx(list(centred["estimate"]), abs=1e-5)


def test_a_saved_fit_with_a_modest_constant_power_opens(tmp_path):
    fit = madc.fit(drifting(), madc.Model(c="~ location + I(time / 2**3**2)"))
    fit.save(tmp_path / "fit.json")
    assert str(madc.load(tmp_path / "fit.json")) == str(fit)
    with pytest.raises(madc.ModelError, match="is not allowed"):
        madc.Model(c="~ I(time / 9**9**9)")


def test_a_saved_fit_past_the_limit_on_terms_opens(tmp_path):
    fit, path = madc.fit(drifting(), madc.Model(c="~ (location + time)**2")), tmp_path / "fit.json"
    fit.save(path)
    path.write_text(path.read_text(encoding="utf-8").replace("time)**2", "time)**17"), encoding="utf-8")
    with pytest.raises(madc.ModelError, match="more than 100,000 terms"):
        madc.Model(c="~ (location + time)**17")
    assert madc.load(path).summary().equals(fit.summary())
    with pytest.raises(madc.ModelError, match="more than 100,000 terms"):
        madc.Model(c="~ (location + time)**18")
