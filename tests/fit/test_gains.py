"""The move along the ridge that a result's gain makes with whatever it multiplies."""

import numpy as np
import pytest

from engine.fit.posterior import Posterior
from engine.fit.sampler.gains import GainRidges

CAMPAIGN = """data = { file = "d.csv" }
noise.absolute = 0.01
observables.y = "gain * x"
parameters = { x.bounds = [1e-4, 1e4], gain = { value = 1, between = "result" } }
"""


def test_it_keeps_the_fit_and_reaches_the_spreads_far_tail(campaign_from):
    """A lone result tells only x · gain. So the spread and the deviation keep their priors."""
    problem = campaign_from("x' = 0; x = 1", CAMPAIGN, d="time,y\n1,5\n2,5.01").problem
    space, rng = Posterior(problem, problem.data).space, np.random.default_rng(0)
    assert space.names == ["x", "sd_gain", "deviation_gain[d.csv]"]

    def level(points):
        return points[:, 0] + 10 ** points[:, 1] * points[:, 2] / np.log(10)

    points = np.c_[np.zeros(4000), rng.normal(-1.5, 0.1, 4000), rng.normal(size=4000)]
    points[:, 0] = np.log10(5) - level(points)
    ridges = GainRidges.of(space, points)
    for _ in range(100):
        proposed = ridges.propose(points, np.full(len(points), 1.5), rng)
        inside = ((proposed > space.prior.lower) & (proposed < space.prior.upper)).all(axis=1)
        gain = np.where(inside, space.prior.cost(points) - space.prior.cost(proposed), -np.inf)
        points = np.where((np.log(rng.random(len(points))) < gain)[:, None], proposed, points)
    assert level(points) == pytest.approx(np.log10(5))
    assert np.quantile(points[:, 1], [0.05, 0.95]) == pytest.approx([-1.99, -0.03], abs=0.06)
