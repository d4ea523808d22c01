import os
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import madc
from madc.planning.power import PowerJob
from tests.support import CEILING, S2B, laser

DESIGN = """
alternatives = ["left", "right"]
catch = 0.3
trials = 200
subjects = 8
conditions = { laser = ["off", "on"] }
parameters = { d = 1.5, c = 0.9, "c[left, laser=on]" = 0.6 }
spread = { d = 0.2 }
"""
SIZES = {"trials": [200, 300, 400, 500], "simulations": 40, "robust": False}


@pytest.fixture
def design(tmp_path):
    (tmp_path / "design.toml").write_text(DESIGN)
    return tmp_path / "design.toml"


def test_simulated_trials_follow_the_design():
    experiment = madc.Experiment(
        alternatives=4, cue_validity=0.7, catch=0.2, trials=40_000, parameters={"d": 1, "d[cued]": 2, "c": 1}
    )
    frame = madc.simulate(experiment, seed=1)
    shown = frame.query("stimulus != 'catch'")
    assert (len(shown), (shown.cue == shown.stimulus).sum()) == (32_000, pytest.approx(22_400, abs=4))
    assert (shown.query("cue == stimulus").eval("response == stimulus")).mean() == pytest.approx(
        madc.probabilities([2, 0, 0, 0], 1)[0], abs=0.01
    )
    assert frame.equals(madc.simulate(experiment, seed=1)) and not frame.equals(madc.simulate(experiment, seed=2))


def test_an_experiment_from_a_pilot():
    again = madc.simulate(madc.fit(S2B), output="expected")
    assert list(madc.fit(again).params) == pytest.approx(list(madc.fit(S2B).params), abs=1e-5) and again[
        "count"
    ].sum() == pytest.approx(4000)
    group = madc.Experiment.like(madc.fit(madc.simulate(laser(subjects=60, trials=600, spread={"d": 0.3}))), subjects=5)
    assert group.spread == pytest.approx({"d": 0.3, "c": 0}, abs=0.06) and group.subjects == 5
    with pytest.raises(madc.ModelError, match="no finite estimate of d"):
        madc.Experiment.like(madc.fit(CEILING))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials", "trails", "Did you mean 'trials'"),
        ("0.3", "30", "share of trials"),
        ("c = 0.9, ", "", "no value for c"),
        ("laser=on", "laser=up", "names no parameter"),
        ("subjects = 8", "subjects = ", "must be TOML"),
        ('["off", "on"]', "3", "design.toml"),
    ],
)
def test_bad_designs(design, old, new, message):
    design.write_text(DESIGN.replace(old, new))
    with pytest.raises(madc.MadcError, match=message):
        madc.Experiment.read(design)


@pytest.mark.parametrize(("subjects", "trials", "n"), [(1, 1200, 150), (8, 200, 60)])
def test_predicted_power_is_that_of_effect(subjects, trials, n):
    experiment = laser({"c[left, laser=on]": 0.6}, subjects=subjects, trials=trials)
    predicted = madc.power(experiment, simulations=4 * n).table.iloc[0]
    seen = np.mean(
        [madc.effect(madc.simulate(experiment, seed=seed), condition="laser").bias.claimed for seed in range(n)]
    )
    assert 0.25 < predicted["bias"] < 0.85
    assert seen == pytest.approx(predicted["bias"], abs=3 * predicted["bias_error"] * 5**0.5)
    assert predicted["sensitivity"] < 0.05 + 2 * (0.05 * 0.95 / (4 * n)) ** 0.5


def test_the_batch_form_gives_effects_own_p_values():
    experiment = laser({"c[left, laser=on]": 0.7}, trials=600)
    frame = madc.simulate(experiment, output="counts")
    decision = PowerJob(experiment, 0, "laser", madc.Model(), False, True, 0.05).decide(
        frame["count"].to_numpy(float).reshape(1, -1, 3), None, ()
    )
    assert decision.p_value("bias")[0] == pytest.approx(madc.effect(frame, condition="laser").bias.p_value, rel=1e-4)


def test_smallest_design_and_groups(design):
    result = madc.power(design, trials=[20, 1000, 2000], subjects=[2, 10], simulations=30, robust=False)
    assert result.smallest("bias") == (10, 1000) and result.smallest("sensitivity") is None
    assert (
        madc.power(design, trials=1000, subjects=16, between=True, simulations=10, robust=False).table["bias"].iloc[0]
        > 0.7
    )


def test_one_core_a_kill_and_a_resume_change_nothing(design, tmp_path, monkeypatch):
    checkpoint, sizes = tmp_path / "study.jsonl", SIZES | {"simulations": 1000}
    code = f"import madc; madc.power({str(design)!r}, checkpoint={str(checkpoint)!r}, **{sizes})"
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"NUMBA_NUM_THREADS": "1"}) as process:
        while process.poll() is None and (not checkpoint.exists() or checkpoint.read_text().count("\n") < 3):
            time.sleep(0.01)
        process.kill()
    finished = checkpoint.read_text().count("\n") - 1
    checkpoint.write_text(checkpoint.read_text() + "[7, [1")
    whole, calls, original = madc.power(design, **sizes), [], PowerJob.__call__
    monkeypatch.setattr(PowerJob, "__call__", lambda job, chunk: calls.append(chunk) or original(job, chunk))
    pd.testing.assert_frame_equal(
        madc.power(design, checkpoint=checkpoint, **sizes).table, whole.table, check_exact=True
    )
    assert finished >= 2 and calls and len(calls) + finished == checkpoint.read_text().count("\n") - 1 == 20
    with pytest.raises(madc.MadcError, match="other settings"):
        madc.power(design, checkpoint=checkpoint, seed=1, **sizes)
    with pytest.raises(madc.MadcError, match="not a checkpoint"):
        madc.power(design, checkpoint=design, **sizes)
    assert design.read_text() == DESIGN


@pytest.mark.filterwarnings("ignore")  # Dask's own, about the worker that is killed
def test_a_cluster_gives_the_same_even_if_a_worker_dies(design, run):
    from distributed import Client, LocalCluster

    sizes = SIZES | {"simulations": 600}
    wanted = madc.power(design, **sizes)
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        options = [
            "--trials",
            "200,300,400,500",
            "--simulations",
            600,
            "--main-only",
            "--scheduler",
            cluster.scheduler_address,
        ]
        assert run("power", design, *options)[1].strip() == str(wanted)
        victim, pid = next(iter(client.run(os.getpid).items()))

        def kill_once_busy():
            while not client.processing().get(victim):
                time.sleep(0.005)
            os.kill(pid, 9)

        killer = threading.Thread(target=kill_once_busy, daemon=True)
        killer.start()
        pd.testing.assert_frame_equal(madc.power(design, client=client, **sizes).table, wanted.table, check_exact=True)
        assert not killer.is_alive()


def test_recovery_matches_the_information():
    experiment = madc.Experiment(trials=2000, parameters={"d[1]": 2.5, "d[2]": 0.7, "c": 0.3})
    result = madc.recovery(
        experiment, trials=[40, 2000], rivals={"weighted": madc.Model(rule="weighted")}, simulations=600
    )
    table, expected = result.table.loc[2000], madc.fit(madc.simulate(experiment, output="expected"))
    assert list(table["rmse"]) == pytest.approx(list(expected.se), rel=0.12)
    assert list(table["coverage"]) == pytest.approx([0.95] * 4, abs=0.03) and (table["bias"].abs() < 0.03).all()
    together = (expected.se["d[2]"] ** 2 + expected.se["c[2]"] ** 2 - expected.contrast("d[2] - c[2]")["se"] ** 2) / 2
    assert table.loc["d[2]", "correlation"] == pytest.approx(
        together / expected.se["d[2]"] / expected.se["c[2]"], abs=0.1
    )
    assert result.boundary_fits[40] > 0.3 > result.boundary_fits[2000]
    assert result.chosen.loc[2000, "true model"] > 0.9 > result.chosen.loc[40, "true model"] and "RMSE" in str(result)


def test_advice_for_yes_no_has_a_closed_form():
    experiment = madc.Experiment(alternatives=1, catch=0.1, trials=2000, parameters={"d": 2, "c": 1.8})
    advice = madc.advise(experiment, "d[1]")
    p = madc.probabilities([[0], [2]], 1.8)[:, 0]
    noise = np.sqrt(p * (1 - p)) / np.exp(-0.5 * np.array([1.8, 0.2]) ** 2)  # Neyman's allocation
    assert advice.shares.loc["catch", "advised"] == pytest.approx(noise[0] / noise.sum(), abs=1e-3)
    assert list(advice.errors["simulated"]) == pytest.approx(list(advice.errors["predicted"]), rel=0.15)
    assert (madc.simulate(replace(advice.experiment, trials=1000)).stimulus == "catch").mean() == pytest.approx(
        0.655, abs=0.01
    )
