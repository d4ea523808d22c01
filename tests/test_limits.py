"""Past a stated limit, madc refuses before it has spent much memory or time."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

# The caps are about ten times what a refusal takes, and far below what any of these jobs would.
CAPPED = """
import os, resource, shlex, sys
os.environ["OMP_NUM_THREADS"] = "1"  # each thread reserves memory
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from madc.cli import main
for command in sys.argv[1:]:
    main(shlex.split(command))
"""
REFUSALS = {
    "fit huge.csv": "limit of 4 GiB",
    "fit many_trials.csv": "limit of 1,000,000,000 trials",
    "fit square.csv": "700 alternatives",
    "fit trials.csv --stimulus id": "the limit is 64",
    "fit trials.csv --by id": "120,000 groups",
    "fit trials.csv --strength strong": "too many to give each its own d",
    "fit trials.csv --c '~ id'": "the limit is 200",
    "fit trials.csv --c '~ C(x, contr.sum)'": "the limit is 200",
    "fit trials.csv --c '~ mouse * day'": "would need 36,100 parameters",
    "fit trials.csv --c '~ location * mouse * x * strong'": "100,000,000 of their product",
    "fit trials.csv --c '~ bs(x, df=100000)'": "would need 100,001 parameters",
    "fit trials.csv --c '~ poly(x, 100000)'": "would need 100,001 parameters",
    "fit trials.csv --c '~ (location + x + day) ** 22'": "more than 100,000 terms",
    f"fit trials.csv --c '~ {' * '.join('abcdefghijklmnopqrstuvwxyz')}'": "more than 100,000 terms",
    "fit trials.csv --c '~ I(x * 9**9**9**9)'": "is not allowed",
    "simulate design.toml": "more than 50,000,000 rows",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_each_limit_is_refused_under_a_cap(tmp_path):
    random, n = np.random.default_rng(0), 120_000
    stimulus = random.choice(["a", "b", "catch"], n)
    columns = {name: [f"{name}{i}" for i in random.integers(190, size=n)] for name in ("mouse", "day")}
    columns |= {"id": [f"t{i}" for i in range(n)], "x": random.normal(size=n)}
    columns |= {"strong": random.uniform(0.1, 1, n) * (stimulus != "catch")}
    trials = pd.DataFrame({"stimulus": stimulus, "response": random.choice(["a", "b", "nogo"], n), **columns})
    trials.to_csv(tmp_path / "trials.csv", index=False)
    names = [f"a{i}" for i in range(700)]
    pd.DataFrame(1, names, names).to_csv(tmp_path / "square.csv")
    (tmp_path / "many_trials.csv").write_text(",a,nogo\na,1e15,8\ncatch,5,90\n")
    (tmp_path / "design.toml").write_text("parameters = { d = 1, c = 1 }\ntrials = 1000000000\n")
    with (tmp_path / "huge.csv").open("w") as sparse:
        sparse.truncate(5 << 30)
    run = subprocess.run([sys.executable, "-c", CAPPED, *REFUSALS], cwd=tmp_path, capture_output=True, text=True)
    messages = [line for line in run.stderr.splitlines() if line.startswith("madc: ")]
    for wanted, message in zip(REFUSALS.values(), messages, strict=True):
        assert wanted in message
