import numpy as np
import pytest

from engine.design.candidates.menu import OpenMenu
from engine.design.criteria.aim import Aim
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Rival, Situation
from engine.design.tuning.safety import members_of
from engine.design.tuning.tuner import Tuner
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.workers.executor import InProcess


@pytest.fixture
def rival_of():
    """A campaign with no data as a rival, whose members are draws from its prior."""

    def rival(campaign, name="", probability=1.0, count=4000):
        posterior = Posterior(campaign.problem, ())
        members = posterior.space.vectors(posterior.space.prior.sample(np.random.default_rng(0), count))
        return Rival(name, probability, posterior, Belief.of_members(posterior.names, members, LADDER[1]))

    return rival


@pytest.fixture
def criterion_of(campaign_from, rival_of):
    """The simulated criterion for a whole menu, from the text of a campaign with a trivial model."""

    def criterion(text, reward="log", repeats=None, model="x' = -x; x = 1"):
        campaign = campaign_from(model, f"budget = 1\n{text}")
        valuation = Valuation([rival_of(campaign)], Aim(reward), (0,), InProcess())
        return valuation.simulated(list(campaign.problem.experiments.values()), repeats)

    return criterion


@pytest.fixture
def bench_of(campaign_from, rival_of):
    """What a search for settings starts from: the bench, and the menu's one family.

    The model has a `dose`, and log10 of the unknowns a and b have the variances 1 and 1/4.
    """

    def bench(text, reward="information", pending=()):
        campaign = campaign_from(
            "x' = -x; x = 1; dose = 1; a = 1; b = 1",
            f"""budget = 100
            noise.absolute = 0.5
            parameters = {{ a = {{ median = 1, log10_sd = 1 }}, b = {{ median = 1, log10_sd = 0.5 }} }}
            {text}""",
        )
        rivals, menu = [rival_of(campaign)], OpenMenu(campaign.problem, Situation(100, pending=pending))
        valuation = Valuation(rivals, Aim(reward), (0,), InProcess(), menu.pending)
        [family] = (each for each in campaign.problem.experiments.values() if each.free)
        return Tuner(valuation, menu, members_of(rivals))._bench, [family]

    return bench
