"""From the chains' draws to the members, and to the one point that stands for them."""

import numpy as np
import pytest
from scipy import stats

from engine.fit.effort import Cost
from engine.fit.lambda_test import LambdaTest
from engine.fit.sampler.state import Draws
from engine.fit.version_space import central_estimate, choose_members
from engine.model.expr import number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown
from engine.workers.executor import InProcess

UNKNOWNS = [Unknown(name, -9, 9, False) for name in "ab"]


def passing_within(curve_fit, formula, reading, distance):
    posterior = curve_fit(formula, UNKNOWNS, Noise(absolute=number(1)), ([0], [reading]))
    return LambdaTest(posterior, np.array([distance**2]))


def members_of(points, count, test):
    draws, rng = Draws(points, *np.zeros((2, *points.shape[:2]))), np.random.default_rng(1)
    return choose_members(draws, count, test, Cost(1e-6, 1e-6, 2), rng, InProcess())


def test_members_are_the_posterior_cut_by_the_test_and_know_their_chains(curve_fit):
    points = np.random.default_rng(0).normal(size=(50, 100, 2))
    points[..., 1] = np.arange(50)[:, None] / 10
    members = members_of(points, 2_000, passing_within(curve_fit, lambda t, a, b: a, 0, 1))
    assert len(np.unique(members.points, axis=0)) == 2_000
    assert stats.kstest(members.points[:, 0], stats.truncnorm(-1, 1).cdf).pvalue > 1e-3
    assert members.failing == pytest.approx(2 * stats.norm.sf(1), abs=0.025)
    assert members.chains / 10 == pytest.approx(members.points[:, 1])


def test_chains_that_stay_put_keep_their_share_of_the_members(curve_fit):
    points = np.random.default_rng(0).uniform(0, 1, (40, 100, 2))
    points[:10] = -points[:10, :1]
    members = members_of(points, 800, passing_within(curve_fit, lambda t, a, b: a, 0, 5))
    assert np.mean(members.points[:, 0] < 0) == pytest.approx(0.25)


def test_the_estimate_of_an_arc_is_the_point_on_it_that_is_nearest_to_the_mean(curve_fit):
    """No member is there."""
    test = passing_within(curve_fit, lambda t, a, b: 100 * (a * a + b * b), 400, 4)
    angles = 0.5 + np.array([-1.2, -1, -0.8, 0.8, 1, 1.2])
    members = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    assert central_estimate(members, test) == pytest.approx(
        2 * np.array([np.cos(0.5), np.sin(0.5)]), abs=0.011
    )
    assert central_estimate(members[:2], LambdaTest(test.posterior, 4 * test.limits)) == pytest.approx(
        members[:2].mean(axis=0)
    )
