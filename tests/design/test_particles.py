"""The particles and their simulated results, against closed forms."""

import numpy as np
import pytest

from engine.design.candidates.contrasts import Contrasts
from engine.design.criteria.aim import Aim
from engine.design.criteria.criterion import PRED_ROW
from engine.design.criteria.valuation import Valuation
from engine.workers.executor import InProcess


@pytest.fixture
def valuation(campaign_from, rival_of):
    campaign = campaign_from(
        "x' = -x; x = 1; a = 1; b = 1",
        """budget = 1
        targets = ["a"]
        noise = { absolute = 0.5 }
        parameters = { a = { median = 1, log10_sd = 1 }, b = { median = 1, log10_sd = 0.5 } }
        predictions.far = { observe = ["line"], times = [0, 2] }
        assays.one = { price = 1, observe = ["A", "B", "even"], choose = 1, times = [1] }
        [observables]
        A = "log10(a)"
        B = "log10(b)"
        line = "log10(a) + time * log10(b)"
        even = "log10(a)^2"
        """,
    )
    return Valuation([rival_of(campaign)], Aim(), (0,), InProcess())


def test_the_spread_is_the_members_variance_and_their_d_pred(valuation):
    spread = valuation.particles(1024, 256).spread
    assert spread[:2] == pytest.approx(np.log10(valuation.rivals[0].belief.members).var(axis=0))
    assert spread[PRED_ROW] == pytest.approx((1 + (1 + 2**2 * 0.25)) / 2 / 0.5**2, rel=0.08)


def test_the_scenarios_are_distinct_particles_and_an_even_sample_of_them(valuation):
    particles = valuation.particles(1024, 256)
    assert (len(np.unique(particles.members[0], axis=0)), len(set(particles.scenarios))) == (1024, 256)
    standard = particles.features[:, :2] / particles.features[:, :2].std(axis=0)
    axis = np.linalg.eigh(standard.T @ standard)[1][:, -1]
    assert abs((standard[particles.scenarios] @ axis).mean()) < 0.02  # at random it would be about 0.06


def test_a_log_ratio_is_that_of_two_normal_densities_at_the_scenarios_result(valuation):
    criterion = valuation.simulated([valuation.problem.experiments["wild_type/one:A"]], [2])
    [results], particles = criterion.results, criterion.particles
    means = np.log10(particles.members[0][:, 0])
    truths = means[particles.scenarios]
    exact = -2 * ((results.lead[:, None] - means) ** 2 - (results.lead - truths)[:, None] ** 2)
    assert np.allclose(results.log_ratios[0], exact, rtol=1e-4, atol=1e-4)
    assert (results.lead - truths).std() == pytest.approx(0.5, rel=0.12)
    assert not np.allclose(*results.log_ratios, atol=0.1)  # a repeat has noise of its own
    assert abs(results.components[:, 0]) == pytest.approx(abs(results.lead) / 0.5, abs=0.2)


def test_contrasts_are_squared_correlations_and_see_a_reading_that_varies_without_any(valuation):
    experiments = list(valuation.problem.experiments.values())
    contrasts = Contrasts(valuation, experiments)
    by_aim, by_doubt = contrasts.by_aim(Aim()), contrasts.by_aim(Aim(learning=0.0))
    by_all, variety = contrasts.of_unknowns, contrasts.variety
    assert by_doubt == pytest.approx([0, 0, 0])  # there is one model
    assert by_all == pytest.approx([1 / 1.25, 0.25 / 0.5, 0], abs=0.07)
    assert variety == pytest.approx([1 / 1.25, 0.25 / 0.5, 2 / 2.25], abs=0.07)
    assert by_aim.argmax() == 0
