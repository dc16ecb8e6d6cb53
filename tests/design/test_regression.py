"""The regression on simulated results, against least squares."""

import numpy as np
import pytest

from engine.design.criteria.aim import Aim
from engine.design.criteria.regression import TargetRegression, move_counts, regression_information
from engine.design.criteria.valuation import Valuation
from engine.workers.executor import InProcess


@pytest.fixture
def particles(campaign_from, rival_of):
    """The prediction is a sum of two unknowns, so the features are redundant."""
    campaign = campaign_from(
        "x' = -x; x = 1; a = 1; b = 1; c = 1",
        """budget = 1
        noise = { absolute = 1 }
        parameters = { a.bounds = [0.1, 10], b.bounds = [0.01, 100], c.bounds = [0.1, 10] }
        observables.y = "log10(a) + log10(b)"
        predictions.sum = { observe = ["y"], times = [1] }
        assays.one = { price = 1, observe = ["y"], times = [1] }""",
    )
    return Valuation([rival_of(campaign)], Aim(), (0,), InProcess()).particles(1024, 8)


def test_results_leave_what_least_squares_leaves_alone_together_and_after_one_pending(particles):
    features, rng = particles.features, np.random.default_rng(0)
    results = features[:, :3] @ [[1, 0], [1, 2], [0, -3]] + 0.3 * rng.standard_normal((len(features), 2))
    results -= results.mean(axis=0)
    first, second = (regression_information(particles, results[:, [k]]) for k in (0, 1))

    def left(columns):
        fitted = results[:, columns] @ np.linalg.lstsq(results[:, columns], features, rcond=None)[0]
        return (features - fitted).var(axis=0) / features.var(axis=0)

    found = TargetRegression(particles, [], [first, second]).shares([(), (0,), (1,), (0, 1)])[:, :4]
    assert found == pytest.approx(np.array([np.ones(4), left([0]), left([1]), left([0, 1])]), abs=0.02)
    assert TargetRegression(particles, [first], [second]).shares([(0,)])[0, :4] == pytest.approx(found[3])


def test_results_that_are_only_noise_explain_nothing(particles):
    noise = np.random.default_rng(0).standard_normal((len(particles), 12))
    assert not regression_information(particles, noise - noise.mean(axis=0)).any()


def test_moves_are_counted_with_those_held_and_less_those_given_back():
    assert move_counts([(), (0, ~2), (1, 1)], [2, 2, 0], 3).tolist() == [[1, 0, 2], [2, 0, 1], [1, 2, 2]]
