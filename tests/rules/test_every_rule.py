"""One table of rules and options, crossed with the same tests. A new rule joins it through the catalogue."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import madc
from madc.fitting.optimiser import evaluate
from madc.fitting.study import plain_design
from madc.rules.catalogue import RULES
from tests.rules import observer

VALUES = {"lapse": 0.06, "finger": 0.04, "interaction": -0.25, "correlation": 0.35, "doubt": 0.4}
MODELS = [
    *(madc.Model(rule=name) for name in RULES),
    *(madc.Model(rule=name, lapse=True) for name in RULES),
    *(madc.Model(rule=name, noise=law) for name in RULES if RULES[name].any_noise for law in ("logistic", "gumbel")),
    *(madc.Model(**{name: True}) for name in ("finger", "interaction", "correlation")),
    madc.Model(lapse=True, lapse_to="nogo", finger=True),
    madc.Model(rule="discrimination", interaction=True),
    madc.Model(rule="indecision", finger=True),
]


@pytest.fixture(params=MODELS, ids=repr, scope="module")
def model(request):
    return request.param


def size(model):
    return 2 if model.decision_rule.pair_only else 3


def truth(model):
    return np.array([1.9, 1.1, 1.5])[: size(model)], np.array([0.4, 0.9, 0.7])[: size(model)]


def arguments(model, weights):
    options = {name: VALUES[name] for name in model.options} | (
        {"weights": weights} if model.rule == "weighted" else {}
    )
    return {"rule": model.rule, "noise": model.noise, "lapse_to": model.lapse_to, **options}


def expected_counts(model, order):
    """Two strengths, so that every option can be identified."""
    d, c = (values[order] for values in truth(model))
    m, labels = len(d), [str(k + 1) for k in range(len(d))]
    rows = [(labels[k], x, np.eye(m)[k] * d * x) for k in range(m) for x in (0.5, 1.5)] + [("catch", 0, 0 * d)]
    responses = labels + list(model.decision_rule.other_responses)
    p = madc.probabilities([mean for *_, mean in rows], c, **arguments(model, d))
    cells = [
        (*row[:2], name, 1000 * share)
        for row, own in zip(rows, p, strict=True)
        for name, share in zip(responses, own, strict=True)
    ]
    return dict(zip(("stimulus", "strength", "response", "count"), map(list, zip(*cells, strict=True)), strict=True))


@given(seed=st.integers(0, 10**6))
def test_probabilities_sum_to_one(model, seed):
    random, m = np.random.default_rng(seed), size(model)
    p = madc.probabilities(
        random.normal(0, 3, (20, m)), random.uniform(0, 3, m), **arguments(model, random.uniform(0.2, 3, m))
    )
    assert p.min() >= 0
    assert p.sum(1) == pytest.approx(1, abs=1e-9)


@given(seed=st.integers(0, 10**6))
def test_jacobian_matches_finite_differences(model, seed):
    random, m = np.random.default_rng(seed), size(model)
    design = plain_design(model, m, m + 1)
    theta = design.terms.spread(5, random)[-1]
    theta[design.terms.owned("d")] *= random.choice([1, 3])  # reaches the tails
    n_cells, steps = (m + 1) * len(design.terms.responses), 1e-5 * np.eye(len(theta))
    one_trial_each = np.eye(n_cells).reshape(n_cells, m + 1, -1)
    analytic = evaluate(
        design.likelihood,
        one_trial_each,
        np.arange(n_cells),
        np.tile(theta, (n_cells, 1)),
        np.ones((1, len(theta))),
    )[1]
    numeric = (design.probabilities(theta + steps, log=True) - design.probabilities(theta - steps, log=True)) / 2e-5
    assert analytic == pytest.approx(numeric.reshape(len(theta), -1).T, rel=1e-4, abs=2e-4)


def test_simulated_trials_match(model):
    (d, c), n = truth(model), 200_000
    mean = d * [1, 0.3, 0][: len(d)]
    seen = observer.shares(mean, c, n, **arguments(model, d))

    def worst(p):
        return np.abs((seen - p) / np.sqrt(p * (1 - p) / n)).max()

    assert worst(madc.probabilities(mean, c, **arguments(model, d))) < 4
    assert worst(madc.probabilities(mean * 1.1, c, **arguments(model, d))) > 4


def test_parameters_come_back_from_expected_counts(model):
    d, c = truth(model)
    wanted = [
        *np.outer(d, [0.5, 1.5]).ravel(),
        *(c - c.mean() * model.decision_rule.forced),
        *map(VALUES.get, model.options),
    ]
    found = madc.fit(expected_counts(model, np.arange(len(d))), model).params
    assert list(found[: len(wanted)]) == pytest.approx(wanted, abs=1e-4)


def test_relabelling_permutes_the_result(model):
    m = size(model)
    data = expected_counts(model, np.arange(m))
    data["count"] = np.random.default_rng(0).poisson(data["count"])
    labels = [str(k + 1) for k in range(m)]
    plain, turned = (madc.fit(madc.read(data, alternatives=order), model) for order in (labels, np.roll(labels, 1)))
    shared = [name for name in plain.params.index if not name.startswith("b[")]
    assert turned.params.index[0] == f"d[{m}, 0.5]"
    assert list(turned.params[shared]) == pytest.approx(list(plain.params[shared]), abs=2e-4, nan_ok=True)
