import sys

import numpy as np
import pytest
from scipy import stats

import madc
from madc.bayes import samplers
from madc.bayes.pooling import levels_of
from madc.bayes.priors import build_prior
from madc.bayes.sample import dense, grouping_of
from madc.bayes.target import fitted, prior_target
from madc.fitting.api import study_of
from madc.model.design import Design
from studies import simulation_based_calibration as sbc
from tests.support import CEILING, S2B, STEINMETZ, laser, real_data


@pytest.mark.parametrize("method", ["nuts", "metropolis"])
def test_flat_priors_agree_with_maximum_likelihood(method):
    fit, posterior = madc.fit(S2B), madc.sample(S2B, priors="flat", method=method, seed=1)
    table = posterior.summary()
    assert list(table.index) == list(fit.params.index) and posterior.diagnosis.passed
    assert list(table["mean"]) == pytest.approx(list(fit.params), abs=0.01)
    assert list(table["sd"]) == pytest.approx(list(fit.se), rel=0.1)
    assert posterior.loo.elpd == pytest.approx(-fit.aic / 2, abs=0.5)
    assert list(posterior.measures()["sd"]) == pytest.approx(list(fit.measures()["se"]), rel=0.12)


def test_gradient_of_a_nested_model_with_a_curve_and_a_bound():
    frame = madc.simulate(laser(subjects=6, strengths=[1, 2, 4], trials=200), output="counts").assign(
        mouse=lambda own: own.subject > "s3"
    )
    model = madc.Model(
        psychophysical="power",
        lapse="~ 1 + (1 | mouse:subject)",
        c="~ location + laser + (1 + location + laser | mouse/subject)",
    )
    data = madc.read(frame)
    by, stated = grouping_of(data, model, None, False)
    study, table, counts = study_of(data, model, by, None)
    design = Design(study.terms, np.arange(len(study.types)))
    target = fitted(
        prior_target(
            design,
            dense(table, counts)[0],
            build_prior(study.terms, None),
            levels_of(study.terms, table.groups, stated, set()),
        )
    )
    x = target.start(np.random.default_rng(0))
    numeric = [(target(x + step)[0] - target(x - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    assert target(x)[1] == pytest.approx(numeric, abs=1e-5, rel=1e-5)


@pytest.mark.parametrize("subjects", [1, 4])
def test_simulation_based_calibration(subjects):
    assert sbc.uniformity(sbc.ranks(subjects, 40)) > 0.01
    assert sbc.uniformity(sbc.ranks(subjects, 25, wrong=True)) < 0.01


@pytest.mark.parametrize("trials", [30, 3000])
def test_few_trials_and_many(trials):
    experiment = madc.Experiment(
        subjects=12, trials=trials, parameters={"d": 1.5, "c": 0.8}, spread={"d": 0.3, "c": 0.2}
    )
    posterior = madc.sample(madc.simulate(experiment))
    row = posterior.summary().loc["sd(d[1] | subject)"]
    assert posterior.diagnosis.passed and row["lower"] < 0.3 < row["upper"]
    assert posterior.by_group().shape[0] == 48


def test_steinmetz_recordings_within_mice():
    data = madc.read(real_data("steinmetz2019.csv"), subject="session", **STEINMETZ)
    found = madc.sample(data, madc.Model(psychophysical="naka-rushton"), cluster="mouse").diagnosis
    assert found.r_hat < 1.01 and found.divergences == 0


def test_nutpie_samples_a_known_density_and_reports_divergences():
    class Normal:
        centre, wall = np.zeros(2), np.inf

        def start(self, random):
            return -random.random(2)

        def density(self):
            return lambda x: (-0.5 * x @ x if x[0] < self.wall else -np.inf, -x)

    target = Normal()
    draws, divergences = samplers.nuts(target, 2, 1000, 200, 0, 0.8)
    assert draws.shape == (2, 1000, 2) and divergences == 0 and draws.std() == pytest.approx(1, abs=0.08)
    assert (draws == samplers.nuts(target, 2, 1000, 200, 0, 0.8)[0]).all() and (draws[0] != draws[1]).any()
    target.wall = 0.0
    assert samplers.nuts(target, 2, 200, 200, 0, 0.8)[1] > 0


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    with pytest.raises(madc.MadcError, match=r"madc\[bayes\]"):
        madc.sample(S2B)


def test_a_short_run_says_so():
    text = " ".join(str(madc.sample(S2B, method="metropolis", chains=2, draws=50)).split())
    assert "Do not use these results" in text and "--draws 200" in text


def test_priors_are_what_is_printed():
    prior = madc.sample(S2B, madc.Model(lapse=True), method="prior", priors={"d[2]": (3, 0.1)})
    assert prior.priors["d[2]"] == "normal, mean 3, SD 0.1" and "prior alone" in str(prior)
    assert list(prior.summary()["sd"][:3]) == pytest.approx([2, 0.1, 1.5], rel=0.05)
    assert prior.draws["lapse"].median() == pytest.approx(0.03, rel=0.1)
    with pytest.raises(madc.ModelError, match="no posterior"):
        madc.sample(CEILING, priors="flat")


def test_a_predictive_check_detects_a_wrong_model():
    assert madc.sample(S2B, madc.Model(c="~ 1")).check.p_value < 0.01 < madc.sample(S2B).check.p_value


def test_saving_comparing_and_exporting(tmp_path):
    frame = madc.simulate(laser({"c[laser=on]": 0.5}, subjects=3, trials=600))
    right = madc.sample(frame, madc.Model(c="~ location + laser + (1 + laser || subject)"), draws=300)
    right.save(tmp_path / "a.json")
    loaded = madc.load(tmp_path / "a.json")
    assert str(loaded) == str(right) and (loaded.values == right.values).all()
    result = madc.compare({"plain": madc.sample(frame, draws=300), "laser": loaded})
    assert (
        result.best == "laser"
        and result.table.loc["plain", "difference"] < -3 * result.table.loc["plain", "difference_se"]
    )
    assert np.asarray(right.to_arviz()["posterior"]["d[left]"]).shape == (4, 300)


def test_bayesian_effect():
    frame = madc.simulate(laser({"c[left, laser=on]": 0.4}), output="expected")
    result = madc.effect(frame, condition="laser", bayes={"draws": 3000}, equivalence=0.3, robust=False)
    assert result.bias.bayes_factor > 1000 and result.bias.changes.loc["left", "direction"] > 0.999
    # With no change in d and a nearly normal posterior, the Savage-Dickey ratio has a closed form.
    draws = result.posterior.draws.filter(like="d change")
    wanted = stats.norm.pdf(0, 0, 0.5) ** 2 / stats.multivariate_normal(draws.mean(), draws.cov()).pdf([0, 0])
    assert result.sensitivity.bayes_factor == pytest.approx(wanted, rel=0.1) and wanted < 0.2
    assert result.sensitivity.changes["negligible"].min() > 0.95 and "SD 0.5" in str(result)


LAPSING = {"d": 2.5, "c": 1.3, "lapse": 0.05, "c[left, laser=on]": 0.5}
TO_NOGO = madc.Model(lapse=True, lapse_to="nogo")


def test_lapses_do_not_pass_for_a_change_in_sensitivity():
    frame = madc.simulate(laser(LAPSING, model=TO_NOGO, trials=30_000), output="expected")
    assert madc.effect(frame, condition="laser", bayes=True, robust=False).sensitivity.bayes_factor > 1000
    result = madc.effect(frame, condition="laser", bayes=True)
    assert result.reported == "lapses to NoGo" and "favour no change in sensitivity" in result.sentence
    assert result.bias.changes.loc["left", "mean"] == pytest.approx(-0.8, abs=0.02)


def test_variants_that_disagree_decide_nothing():
    result = madc.effect(madc.simulate(laser(LAPSING, model=TO_NOGO, trials=3000)), condition="laser", bayes=True)
    factors = result.variants["sensitivity_bayes_factor"]
    assert factors["lapses to NoGo"] < 0.5 and factors["main"] > 2 and result.sensitivity.bayes_factor == 1
    assert "do not decide whether sensitivity changed (Bayes factors from" in result.sentence


def test_a_variant_is_judged_by_the_chains_of_its_changes():
    frame = madc.simulate(laser({}, trials=3000))
    short, usual = (madc.effect(frame, condition="laser", bayes=own) for own in ({"draws": 50, "chains": 2}, True))
    assert "Do not use the Bayes factors" in str(short) and "Do not use" not in str(usual)


def test_priors_on_a_shift_in_d_are_kept_from_the_variant_that_has_none():
    frame = madc.simulate(laser({"d[0.3]": 0.5}, strengths=[0.3, 1]), output="expected")
    result = madc.effect(frame, condition="laser", bayes={"draws": 200, "priors": {"d change[left]": (0, 1)}})
    assert result.variants.loc["a change in d at each strength", "bias_bayes_factor"] < 1 / 3


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ 1 + (1 | subject", "cannot be read"),
        ("~ 1 + (laser | subject)", "needs an average"),
        ("~ 1 + (1 | subject) + (1 | laser)", "crossed"),
    ],
)
def test_bad_group_terms(formula, message):
    with pytest.raises(madc.ModelError, match=message):
        madc.sample(madc.simulate(laser(subjects=3, trials=100)), madc.Model(c=formula))
