import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest

import madc
from tests.support import S2B

CODE = "import madc; print(madc.probabilities([1.0], 1.0, rule='logit').tolist())"


def test_several_first_runs_at_once_say_so_and_fill_the_cache(tmp_path):
    settings = {
        "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    runs = [
        process.communicate()
        for process in [subprocess.Popen([sys.executable, "-c", CODE], **settings) for _ in range(3)]
    ]
    assert {output for output, _ in runs} == {"[0.5, 0.5]\n"} and any("compiling" in errors for _, errors in runs)
    assert subprocess.run([sys.executable, "-c", CODE], **settings).stderr == ""


@pytest.mark.parametrize(
    "broken", ["numba.core.caching._CacheLocator.ensure_cache_path", "numba.core.caching.IndexDataCacheFile.save"]
)
def test_an_unwritable_or_full_cache_costs_only_time(broken, tmp_path):
    code = f"from unittest import mock\nwith mock.patch({broken!r}, side_effect=OSError(28, 'No space')): {CODE}"
    run = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.stdout == "[0.5, 0.5]\n", run.stderr
    assert ("NUMBA_CACHE_DIR" in run.stderr) == broken.endswith("ensure_cache_path")


@pytest.mark.skipif(sys.platform != "linux", reason="fork is Linux's")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers():
    tables = np.tile(S2B, (3000, 1, 1))
    wanted = madc.fit_many(tables).params
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.apply_async(_fit, [tables]).get(60).equals(wanted)


def _fit(tables):
    return madc.fit_many(tables).params


def test_code_filed_under_the_wrong_types_is_not_run(tmp_path):
    (tmp_path / "halving.py").write_text("from madc.compiled import entry\n@entry\ndef half(x): return x[0] / 2\n")
    code = "import numpy as np; from halving import half; print(half(np.array([3])), half(np.array([5.0])))"

    def printed():
        settings = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True}
        return subprocess.check_output([sys.executable, "-c", code], **settings)

    assert printed() == "1.5 2.5\n"
    first, second = tmp_path.rglob("*.nbc")
    contents = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(contents)
    assert printed() == "1.5 2.5\n"
