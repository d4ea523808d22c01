import json

import numpy as np
import pytest
from scipy.special import log_ndtr

import madc
from tests.support import REFERENCE


@pytest.mark.parametrize("row", json.loads((REFERENCE / "probabilities.json").read_text()))
def test_reference_values(row):
    if "p" in row:
        assert madc.probabilities(**row["arguments"]) == pytest.approx(row["p"], abs=1e-10, rel=0)
    else:
        assert madc.probabilities(**row["arguments"] | {"log": True}) == pytest.approx(row["log_p"], rel=1e-6, abs=1e-9)


def test_broadcasts():
    means, criteria = np.random.default_rng(0).normal(size=(4, 1, 3)), np.array([[0.1, 0.2, 0.3], [1, 0, -1]])
    p = madc.probabilities(means, criteria, lapse=[0.0, 0.1])
    assert p.shape == (4, 2, 4)
    assert p[2, 1] == pytest.approx(madc.probabilities(means[2, 0], criteria[1], lapse=0.1))


def test_yes_no_far_in_the_tails():
    margins = np.array([-200, -30, -8, 0, 8, 30])
    assert madc.probabilities(margins[:, None], 0, log=True) == pytest.approx(
        np.c_[log_ndtr(margins), log_ndtr(-margins)], rel=1e-9
    )


def test_limits_between_rules():
    mean, c = np.array([1.0, 0.2]), np.array([0.3, -0.2])
    assert madc.probabilities(mean, c - 12)[:2] == pytest.approx(madc.probabilities(mean, c, rule="forced"), abs=1e-10)
    assert madc.probabilities(mean, c, rule="hybrid", doubt=0) == pytest.approx(madc.probabilities(mean, c), abs=1e-10)
    undecided = madc.probabilities(mean, 0.6 + c - c[::-1], rule="indecision")
    assert madc.probabilities(mean, c - 12, rule="hybrid", doubt=0.6) == pytest.approx(undecided, abs=1e-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "detecton"}, "Did you mean 'detection'"),
        ({"rule": "weighted"}, "needs a value for weights"),
        ({"rule": "indecision", "criterion": [-1, 0]}, "c1 \\+ c2"),
        ({"mean": [1, np.nan]}, "mean must lie between"),
        ({"mean": [1, 2, 3]}, "shapes do not match"),
        ({"lapse": 1.5}, "between 0 and 1"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(madc.ModelError, match=message):
        madc.probabilities(**{"mean": [1, 0], "criterion": [0, 0]} | options)
