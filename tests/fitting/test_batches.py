"""Tables share the processor's vector lanes, and must not affect one another."""

import numpy as np
import pytest

import madc
from madc.fitting.first_guess import first_guesses
from madc.fitting.optimiser import evaluate
from madc.fitting.solution import solve
from madc.fitting.study import plain_design
from madc.model import design as design_module
from studies.sturdiness import awkward_tables
from tests.support import S2B, trials_of


@pytest.mark.parametrize("settings", [{}, {"lapse": True}, {"rule": "weighted"}, {"noise": "gumbel"}], ids=repr)
def test_a_table_gets_the_same_bits_in_any_company(settings):
    random, design = np.random.default_rng(0), plain_design(madc.Model(**settings), 3, 4)
    tables, order = awkward_tables(random, 60, 3, 4), random.permutation(60)
    together = solve(design, tables).theta
    np.testing.assert_array_equal(solve(design, tables[order]).theta, together[order])
    np.testing.assert_array_equal(np.vstack([solve(design, table[None]).theta for table in tables]), together)


def test_a_long_batch_starts_nearer_and_ends_at_the_same_maxima():
    random, design = np.random.default_rng(0), plain_design(madc.Model(), 3, 4)
    p = madc.probabilities(random.uniform(0.5, 2, (300, 1, 3)) * np.eye(4, 3), random.uniform(0.2, 1.2, (300, 1, 3)))
    tables, usual = random.multinomial(300, p / p.sum(-1, keepdims=True)).astype(float), design.terms.starts[None]
    maxima = solve(design, tables, starts=usual).theta
    guesses = first_guesses(design, tables, np.ones((1, 6)))[:, 0]
    assert np.abs(guesses - maxima).mean() < np.abs(usual[0] - maxima).mean() / 4
    assert solve(design, tables).theta == pytest.approx(maxima, abs=1e-5)


def test_a_long_regression_is_summed_as_a_short_one_is(monkeypatch):
    model = madc.Model(d="~ location + pupil", c="~ location * pupil", lapse=True)
    frame = trials_of(S2B).assign(pupil=lambda own: np.random.default_rng(0).normal(size=len(own)))
    long = madc.fit(frame, model).solution
    monkeypatch.setattr(design_module, "_LONG_TABLE", np.inf)
    short = design_module.Design(long.design.terms, long.design.rows).likelihood
    assert long.design.likelihood.common_terms and not short.common_terms
    arguments = long.counts, np.zeros(3, int), long.theta + np.array([[0], [0.1], [0.3]]), long.free
    for found, wanted in zip(evaluate(long.design.likelihood, *arguments), evaluate(short, *arguments), strict=True):
        assert found == pytest.approx(wanted, rel=1e-9, abs=1e-8)
