"""The elementary functions and the quadrature under every rule, against SciPy."""

import numpy as np
import pytest
from scipy import special as scipy_special
from scipy.stats import norm

import madc
from madc.compiled import entry
from madc.lanes import lane, lanes
from madc.rules.special import exp, expm1, log, log1p, mills, normal_tail


@entry
def _elementary(x):
    out = np.empty((6, len(x)))
    for i in range(len(x)):
        own = lanes(x[i])
        for row, value in enumerate((exp(own), expm1(own), log(own), log1p(own), mills(own), normal_tail(own)[0])):
            out[row, i] = lane(value, i % 8)
    return out


SIZES = 10 ** np.linspace(-200, 2.8, 4000)
EVEN = np.linspace(0, 24, 4000)


@pytest.mark.parametrize(
    ("row", "wanted", "x", "tolerance"),
    [
        (0, np.exp, np.r_[SIZES, -SIZES, EVEN, -np.inf], 1e-13),
        (1, np.expm1, np.r_[SIZES, -SIZES, EVEN - 12], 1e-13),
        (2, np.log, np.r_[SIZES, 1 / SIZES, EVEN[1:], np.inf], 1e-14),
        (3, np.log1p, np.r_[SIZES, -SIZES[SIZES < 1], EVEN], 1e-14),
        (4, lambda x: scipy_special.erfcx(x / np.sqrt(2)) * np.sqrt(np.pi / 2), np.r_[SIZES, EVEN, 1e20], 1e-14),
        (5, norm.sf, EVEN[EVEN < 5.5], 1e-10),
    ],
    ids=["exp", "expm1", "log", "log1p", "mills", "normal_tail"],
)
def test_elementary_functions(row, wanted, x, tolerance):
    np.testing.assert_allclose(_elementary(x)[row], wanted(x), rtol=tolerance)


def dense_detection(margins):
    nodes, weights = np.polynomial.legendre.leggauss(12)
    t = (np.arange(80)[:, None] + (nodes + 1) / 2).ravel() / 4
    log_below = scipy_special.log_ndtr(t - margins[:, None])
    wins = np.exp(norm.logpdf(t - margins[:, None]) + log_below.sum(0) - log_below) @ np.tile(weights, 80) / 8
    return np.append(wins, scipy_special.ndtr(-margins).prod())


@pytest.mark.parametrize("m", [1, 2, 3, 5, 8, 16, 64])
def test_the_grids_match_dense_integration(m):
    random = np.random.default_rng(m)
    margins = random.uniform(-3, 9, (150, 1)) - random.uniform(0, 4, (150, 1)) * random.exponential(1, (150, m))
    wanted = np.array([dense_detection(row) for row in margins])
    assert np.abs(madc.probabilities(margins, 0) - wanted).max() < 2e-11
