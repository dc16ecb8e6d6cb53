"""The error that is stated for a gain, against its scatter about the exact gain over seeds."""

import numpy as np
import pytest

from campaigns.catalogue import locate
from engine.design.criteria.aim import PARAM, Aim
from engine.design.criteria.gains import expected_gains, gain_errors
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Rival
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.problem.campaign import load_campaign
from engine.workers.executor import InProcess


def gains_over_seeds(campaign, experiment, seeds=16):
    """Each seed has members of its own, from the prior."""
    posterior, found = Posterior(campaign.problem, ()), []
    for seed in range(seeds):
        members = posterior.space.vectors(posterior.space.prior.sample(np.random.default_rng(seed), 2000))
        rival = Rival("", 1.0, posterior, Belief.of_members(posterior.names, members, LADDER[1]))
        valuation = Valuation([rival], Aim(), (seed,), InProcess())
        criterion = valuation.simulated([campaign.problem.experiments[experiment]])
        gain, error = expected_gains(criterion, [(0,)]).removed, gain_errors(criterion, [(0,)]).total
        found.append((gain[PARAM, 0], error[PARAM, 0]))
    return np.array(found).T


def gain_of_the_screen():
    """By Bayes' rule on a grid, with the receptor's closed form."""
    rng, doses = np.random.default_rng(0), np.array([0.046, 0.22, 1, 4.6, 22])
    middles = [(np.arange(count) + 0.5) / count for count in (12, 120)]
    n, k = (each.ravel() for each in np.meshgrid(3 * (10 / 3) ** middles[0], 10 ** (4 * middles[1] - 2)))
    tops = 10 ** (0.05 * np.array([-1.4, -0.53, 0, 0.53, 1.4]))  # the means of a normal's fifths
    curves = np.vstack([top / (1 + (k[:, None] / doses) ** n[:, None]) for top in tops]) / 0.15
    results = curves[rng.integers(len(curves), size=2000)] + rng.standard_normal((2000, 5))
    weights = np.exp(results @ curves.T - 0.5 * (curves**2).sum(axis=1))
    target = np.tile(np.log(n), len(tops))
    return (weights @ target / weights.sum(axis=1)).var() / target.var()


def test_the_error_of_a_small_gain_that_slopes_misjudge_covers_its_scatter():
    gains, errors = gains_over_seeds(load_campaign(locate("range_finding")), "wild_type/screen")
    misses = (gains - gain_of_the_screen()) / errors
    assert np.abs(misses).max() < 3
    assert 0.5 < np.sqrt(np.mean(misses**2)) < 1.4


@pytest.mark.parametrize("chance", [0.002, 0.02])
def test_the_error_covers_a_gain_that_comes_from_a_rare_result(campaign_from, chance):
    """Only the lowest K answer. Knowing whether a uniform is in its lowest share c removes 3c(1 - c)."""
    campaign = campaign_from(
        "x' = -x; x = 1",
        f"""budget = 1
        noise = {{ absolute = 0.01 }}
        parameters.K.bounds = [0.01, 100]
        observables.y = "piecewise(1, time > K, 0)"
        assays.low = {{ price = 1, observe = ["y"], times = [{0.01 * 10 ** (4 * chance)}] }}""",
    )
    gains, errors = gains_over_seeds(campaign, "wild_type/low")
    assert np.abs((gains - 3 * chance * (1 - chance)) / errors).max() < 3
    assert errors.mean() < 0.02
