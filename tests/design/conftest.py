import numpy as np
import pytest

from engine.design.criteria.aim import Aim
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Rival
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
