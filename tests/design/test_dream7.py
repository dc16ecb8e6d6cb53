from dataclasses import replace

from benchmarks.play import play
from campaigns.catalogue import locate
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import load_campaign
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work


def test_a_fifth_of_the_dream7_budget_is_spent_far_better_than_at_random():
    whole = load_campaign(locate("dream7"))
    campaign = replace(whole, problem=replace(whole.problem, budget=2000))
    # Fits take most of the time, so both policies start from the same one, and spend all in one batch.
    settings = Settings(seed=3, version_space=200, walks=100, batch=5)
    posterior = Posterior(campaign.problem, SimulatedLab(campaign, settings.seed).start_data())
    first = learn(posterior, None, settings, (settings.seed,), Work(InProcess()))
    designed, random = (play(campaign, replace(settings, policy=p), first=first) for p in ("mcts", "random"))
    assert 1600 < sum(campaign.problem.experiments[name].price for name in designed.bought) <= 2000
    assert designed.d_pred < random.d_pred / 5
    assert designed.d_pred < 0.3
    assert sum(designed.covered) >= 36
