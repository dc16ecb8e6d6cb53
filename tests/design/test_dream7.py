"""A large problem, without the sampler, which would take minutes.

`dream7_members.npz` has 256 members of a fit to the start-up data of the simulated lab with seed 0.
"""

from pathlib import Path

import numpy as np
import pytest

from campaigns.catalogue import locate
from engine.design.advise import advise
from engine.design.criteria.aim import PARAM, PRED, Aim
from engine.design.criteria.gains import expected_gains
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Rival, Situation
from engine.fit.accuracy import LADDER
from engine.fit.belief import Belief
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.lab.simulated import SimulatedLab
from engine.problem.binding import to_data_set
from engine.problem.campaign import load_campaign
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work


@pytest.fixture(scope="module")
def campaign():
    return load_campaign(locate("dream7"))


@pytest.fixture(scope="module")
def rival(campaign):
    stored = np.load(Path(__file__).with_name("dream7_members.npz"))
    belief = Belief.of_members(stored["names"].tolist(), stored["members"].astype(float), LADDER[1])
    return Rival("", 1.0, Posterior(campaign.problem, SimulatedLab(campaign, 0).start_data()), belief)


def realised_d_pred(campaign, options, seed):
    """Of the best fit near the truth, once these are bought from a lab with this seed."""
    problem, lab = campaign.problem, SimulatedLab(campaign, seed)
    bought = [problem.experiments[option["experiment"]] for option in options]
    results = [to_data_set(problem, e, lab.run(e, 0), f"{k} {e.id}") for k, e in enumerate(bought)]
    posterior = Posterior(problem, [*lab.start_data(), *results]).tuned(LADDER[2])
    truth = posterior.space.points(np.array([[campaign.simulated.truth[name] for name in posterior.names]]))
    best = posterior.space.vectors(descend(Objective(posterior), truth, Stopping()).points)
    found = summarise(posterior, Belief.of_members(posterior.names, best, LADDER[2]))
    return lab.score(found.summary, posterior.names, best, found.predicted)["d_pred"]


def test_a_fifth_of_the_budget_is_spent_far_better_than_at_random(campaign, rival):
    def chosen(policy, seed):
        settings, situation = Settings(policy=policy, walks=100), Situation(2000, count=5)
        return advise([rival], situation, lambda: settings, (seed,), Work(InProcess()))["chosen"]

    designed, seeds = chosen("mcts", 0), range(7)
    assert 1600 < sum(option["price"] for option in designed) <= 2000
    ours = np.median([realised_d_pred(campaign, designed, seed) for seed in seeds])
    random = np.median([realised_d_pred(campaign, chosen("random", seed), seed) for seed in seeds])
    assert ours < min(random / 5, 0.3)


def test_a_gel_shift_gains_what_a_regression_on_its_two_unknowns_explains(campaign, rival):
    points = np.log10(rival.belief.members) - np.log10(rival.belief.members).mean(axis=0)
    told = points[:, [rival.belief.names.index(name) for name in ("r4_Kd", "r4_h")]]
    explained = np.sum((told @ np.linalg.lstsq(told, points, rcond=None)[0]) ** 2) / np.sum(points**2)
    valuation = Valuation([rival], Aim(), (0,), InProcess())
    gains = expected_gains(valuation.simulated([campaign.problem.experiments["gel_shift4"]]), [(0,)])
    assert gains.removed[[PARAM, PRED], 0] == pytest.approx([explained, 0], abs=0.04)
