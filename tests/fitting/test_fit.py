import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import ndtri

import madc
from studies import sturdiness
from tests.support import CEILING, FITS, S2B, STEINMETZ, assert_matches, real_data, trials_of


@pytest.mark.parametrize("name", [name for name in FITS if "counts" in FITS[name]])
def test_reference_tables(name):
    fit = madc.fit(FITS[name]["counts"])
    assert_matches(fit.summary(), FITS[name])
    assert fit.loglik == pytest.approx(FITS[name]["loglik"], abs=1e-4)


def test_steinmetz():
    data = madc.read(real_data("steinmetz2019.csv"), **STEINMETZ)
    assert_matches(madc.fit(data).summary(), FITS["steinmetz_all_trials"])
    frame = pd.read_csv(real_data("steinmetz2019.csv")).query("contrast_left == 0 or contrast_right == 0")
    assert_matches(madc.fit(madc.read(frame, **STEINMETZ)).summary(), FITS["steinmetz_one_stimulus"])
    assert np.isinf(madc.fit(madc.read(frame, **STEINMETZ), by="session").params).any(axis=1).sum() >= 27


def test_each_steinmetz_recording_gets_a_curve_or_a_reason():
    fits = madc.fit(
        madc.read(real_data("steinmetz2019.csv"), **STEINMETZ),
        madc.Model(psychophysical="naka-rushton"),
        by="session",
    )
    assert len(fits) == 39 and fits.converged.all()
    assert all(set(fit.params.index[~np.isfinite(fit.params)]) <= fit.reasons.keys() for fit in fits)


def test_yes_no_is_the_textbook_formula():
    assert list(madc.fit([[80, 20], [15, 85]]).params) == pytest.approx(
        [ndtri(0.8) - ndtri(0.15), -ndtri(0.15)], abs=1e-6
    )


@pytest.mark.parametrize(
    ("counts", "wanted", "reason"),
    [
        (CEILING, [np.inf, 1, 1, 1], "all 50 trials with stimulus 1 had the response '1'"),
        ([[0, 10, 40], [5, 35, 10], [8, 6, 36]], [-np.inf, 1, 1, 1], "none of 50 trials with stimulus 1"),
        ([[0, 10, 40], [0, 35, 15], [0, 6, 44]], [np.nan, 1, np.inf, 1], "the response '1' was never given"),
        ([[0, 0, 0], [5, 35, 10], [8, 6, 36]], [np.nan, 1, 1, 1], "no trials"),
        ([[30, 5, 15], [0, 35, 15], [0, 6, 44]], [np.inf, 1, np.inf, 1], "moves with c[1]"),
    ],
)
def test_boundary_cases(counts, wanted, reason):
    fit = madc.fit(counts)
    np.testing.assert_array_equal(np.where(np.isfinite(fit.params), 1, fit.params), wanted)
    assert reason in fit.reasons["d[1]"]
    penalised = madc.fit(counts, penalty="jeffreys").params
    assert list(np.isfinite(penalised)) == list(~np.isnan(wanted))


def test_jeffreys_estimate_maximises_the_penalised_likelihood():
    counts = np.array(CEILING)

    def probabilities(theta):
        return madc.probabilities(np.eye(3, 2) * theta[:2], theta[2:])

    def loss(theta):
        p = probabilities(theta)
        slopes = (
            np.array([probabilities(theta + step) - probabilities(theta - step) for step in 1e-4 * np.eye(4)]) / 2e-4
        )
        information = np.einsum("ars,brs,rs->ab", slopes, slopes, counts.sum(1, keepdims=True) / p)
        return -(counts * np.log(p)).sum() - np.linalg.slogdet(information)[1] / 2

    wanted = minimize(loss, [3, 1.5, 1, 1], method="Nelder-Mead", options={"xatol": 1e-6, "fatol": 1e-10}).x
    assert list(madc.fit(counts, penalty="jeffreys").params) == pytest.approx(wanted, abs=1e-3)
    assert madc.fit(counts).bias_reduced["d[1]"] == pytest.approx(wanted[0], abs=1e-3)


def test_a_batch_is_its_single_fits_and_survives_a_bad_table():
    fits = madc.fit_many([S2B, np.zeros((3, 3)), CEILING])
    assert list(fits.params.columns) == ["d[1]", "d[2]", "c[1]", "c[2]"]
    assert fits.params.iloc[1].isna().all() and "no trials" in str(fits[1])
    pd.testing.assert_frame_equal(fits.summary().loc[2], madc.fit(CEILING).summary())


def test_subjects_are_kept_apart_unless_pooled():
    frame = pd.concat([trials_of(S2B, subject="s10"), trials_of(CEILING, subject="s2")])
    fits = madc.fit(frame)
    assert list(fits.index) == ["s2", "s10"]
    assert list(fits["s10"].params) == pytest.approx(list(madc.fit(S2B).params))
    pooled = madc.fit(frame, pool=True)
    assert list(pooled.params) == pytest.approx(list(madc.fit(np.add(S2B, CEILING)).params))
    assert "pooled over the column subject" in str(pooled)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[5, -1, 2], [1, 5, 2], [1, 1, 5]], "row 1, column 2.*negative"),
        ([[5, 1, 2], [1, None, 2], [1, 1, 5]], "row 2, column 2.*missing"),
        ([[0.8, 0.1, 0.1], [0.2, 0.6, 0.2], [0.1, 0.1, 0.8]], "proportions"),
        ([[5, 1, 2], [1, 5], [1, 1, 5]], "ragged"),
        (np.zeros((3, 3)), "no trials"),
        ([[5, 1, 2], [1, 5, 2]], "2 rows and 3 columns"),
        ([[5, 1, 0], [1, 5, 0], [3, 3, 0]], "forced"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(madc.MadcError, match=message):
        madc.fit(table)


def test_a_batch_refuses_the_authors_array():
    stacked = np.repeat(np.array(S2B)[..., None], 3, 2)
    with pytest.raises(madc.DataError, match="catch row"):
        madc.fit_many(stacked)
    assert madc.fit(stacked).n_trials == 8000


def test_a_fit_that_did_not_converge_shows_no_numbers():
    fit = madc.fit(S2B)
    failed = replace(fit.solution, summits=fit.solution.summits._replace(converged=np.array([False])))
    fit = madc.Fit.solved(fit.study, failed, {})
    assert fit.summary()[["estimate", "se", "lower", "upper"]].isna().all(axis=None) and np.isnan(fit.loglik)
    assert "did not converge" in str(fit) and "1.07" not in str(fit)


@pytest.mark.parametrize("model", sturdiness.MODELS, ids=repr)
def test_awkward_tables(model):
    outcome = sturdiness.survey(model, 2, 30)
    assert outcome.unexplained == outcome.beaten == outcome.not_converged == 0


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (madc.Model(rule="indecision"), [[1342, 3109, 665], [4789, 72, 113], [72, 3568, 74]]),
        (madc.Model(lapse=True), [[226679, 974, 735], [40962, 872, 192557], [50112, 44804, 215885]]),
    ],
    ids=["the first step shuts the NoGo zone", "a narrow summit at a lapse rate of 0.006"],
)
def test_hard_tables(model, table):
    start = np.array([[3.9, -1.9, 0.9, 1, 0.006][: 4 + len(model.options)]])
    assert madc.fit(table, model).loglik > sturdiness.best_by_scipy(np.array(table), model, start) - 1e-5


def test_the_independent_optimiser_can_beat_a_poor_fit():
    assert sturdiness.best_by_scipy(np.array(S2B), madc.Model(), np.ones((1, 4))) == pytest.approx(-3408.6538, abs=1e-3)


def test_curves_reach_the_global_maximum():
    assert sturdiness.global_maxima(20) >= 0.95


def test_same_answer_on_one_core_in_threads_and_after_pickling():
    code = "import madc; print(madc.fit(%r).bootstrap(5000, seed=3).samples.to_numpy().tobytes().hex())" % S2B  # noqa: UP031
    alone = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"NUMBA_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    with ThreadPoolExecutor(3) as pool:
        found = set(
            pool.map(lambda _: madc.fit(S2B).bootstrap(5000, seed=3).samples.to_numpy().tobytes().hex(), range(3))
        )
    assert found == {alone.stdout.strip()}
    assert str(pickle.loads(pickle.dumps(madc.fit(CEILING)))) == str(madc.fit(CEILING))
