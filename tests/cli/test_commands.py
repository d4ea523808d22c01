import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import madc
from tests.support import CEILING, FITS, assert_matches, laser, real_data, trials_of

STEINMETZ = (
    "--strength left=contrast_left --strength right=contrast_right --response response --answer left=1 --answer "
    "right=-1 --nogo 0"
)


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def trials(tmp_path):
    madc.simulate(laser({"c[left, laser=on]": 0.4}, subjects=2, trials=900)).to_csv(
        tmp_path / "trials.csv", index=False
    )
    return tmp_path / "trials.csv"


def test_steinmetz(run):
    command = ["fit", real_data("steinmetz2019.csv"), *STEINMETZ.split()]
    (fit,) = strict(run(*command, "--json")[1])["fits"]
    assert_matches(pd.DataFrame(fit["parameters"]).set_index("name"), FITS["steinmetz_all_trials"])
    text = run(*command)[1]
    assert "does not fit" in text and "pooled over the columns mouse and session" in text
    assert len(strict(run(*command, "--json", "--by", "session")[1])["fits"]) == 39


def test_json_is_strict(run, tmp_path):
    pd.concat([trials_of(CEILING, subject="s01"), trials_of([[0, 9, 9]] * 3, subject="s02")]).to_csv(tmp_path / "a.csv")
    document = strict(run("fit", tmp_path / "a.csv", "--json")[1])
    assert document["format"] == 1 and [fit["group"] for fit in document["fits"]] == [
        {"subject": "s01"},
        {"subject": "s02"},
    ]
    assert [fit["parameters"][0]["estimate"] for fit in document["fits"]] == ["Infinity", None]
    assert len(strict(run("fit", tmp_path / "a.csv", "--json", "--pool")[1])["fits"]) == 1


@pytest.mark.parametrize(
    ("arguments", "printed", "key"),
    [
        (
            ["fit", "--c", "~ location * laser", "--lapse", "--fix", "d[left]=1.5"],
            "c[left, laser=on]",
            "fits",
        ),
        (
            [
                "fit",
                "--measures",
                "--ideal",
                "--one-dimensional",
                "--bootstrap",
                "50",
                "--contrast",
                "c[left] - c[right]",
            ],
            "centred c",
            "fits",
        ),
        (["effect", "--condition", "laser", "--equivalence", "d=0.5"], "they agree", "sentence"),
        (["effect", "--condition", "laser", "--bayes", "--draws", "100"], "Bayes factor", "bias"),
        (
            ["compare", "--model", "laser: c ~ location * laser", "--model", "rule=weighted; lapse"],
            "'laser' has the best AIC",
            "tests",
        ),
        (
            ["sample", "--draws", "100", "--prior", "d=1.5,0.5", "--prior", "sd d=0.3"],
            "half-normal, scale 0.3",
            "diagnosis",
        ),
    ],
)
def test_analyses(run, trials, arguments, printed, key):
    command = [arguments[0], trials, *arguments[1:]]
    assert printed in " ".join(run(*command)[1].split())
    assert strict(run(*command, "--json", "--export", trials.with_name("out.csv"))[1])[key]
    assert len(pd.read_csv(trials.with_name("out.csv"))) > 2


def test_saved_fits_compare_and_serve_as_pilots(run, trials):
    a, b = trials.with_name("a.json"), trials.with_name("b.json")
    run("fit", trials, "--save", a)
    run("fit", trials, "--save", b, "--c", "~ location * laser")
    assert strict(run("compare", a, b, "--json")[1])["tests"][0]["p_value"] < 0.001
    assert run("simulate", b, "--trials", 10)[1].count("\n") == 21
    assert strict(run("power", b, "--subjects", 1, "--simulations", 20, "--json")[1])["table"][0]["bias"] > 0.5
    assert "RMSE" in run("recovery", a, "--simulations", 20, "--rival", "rule=logit")[1]
    assert strict(run("advise", a, "--contrast", "d[left]", "--json")[1])["shares"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--response", "key"],
        ["--answer", "left"],
        ["--rule", "x"],
        ["--export", "a.txt"],
        ["--fix", "n=x"],
        ["--save", "no/a.json"],
    ],
)
def test_one_clear_error(run, trials, arguments):
    status, output, errors = run("fit", trials, *arguments)
    assert (status, output) == (1, "") and errors.startswith("madc: ") and errors.count("\n") == 1


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from madc.cli import main; main(['fit', '--help']); sys.exit(bool({'pandas', 'numba', "
        "'numpy'} & set(sys.modules)))"
    )
    assert b"--psychophysical" in subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGINT to send")
def test_ctrl_c_stops_cleanly(run, trials):
    pilot, checkpoint = trials.with_name("pilot.json"), trials.with_name("study.jsonl")
    run("fit", trials, "--save", pilot, "--c", "~ location * laser")
    command = [
        sys.executable,
        "-m",
        "madc",
        "power",
        pilot,
        "--simulations",
        "500000",
        "--checkpoint",
        checkpoint,
    ]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while process.poll() is None and (not checkpoint.exists() or checkpoint.read_text().count("\n") < 2):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 130
