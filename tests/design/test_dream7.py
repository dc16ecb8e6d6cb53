from dataclasses import replace

from benchmarks.play import play
from campaigns.catalogue import locate
from engine.problem.campaign import load_campaign
from engine.record.settings import Settings


def test_a_fifth_of_the_dream7_budget_is_spent_far_better_than_at_random():
    whole = load_campaign(locate("dream7"))
    campaign = replace(whole, problem=replace(whole.problem, budget=2000))
    settings = Settings(seed=3, version_space=200, walks=200, batch=2)
    designed, random = (play(campaign, replace(settings, policy=policy)) for policy in ("mcts", "random"))
    assert sum(campaign.problem.experiments[name].price for name in designed.bought) <= 2000
    assert designed.d_pred < random.d_pred / 5
    assert designed.d_pred < 0.3
    assert sum(designed.covered) >= 36
