"""Small campaigns in which the right purchase is known."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.play import play
from engine.design.advise import advise
from engine.design.preview import undeterminable
from engine.design.situation import Rival, Situation
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.record.settings import RECOMMENDATIONS, REWARDS, Settings
from engine.workers.executor import InProcess, Work

SMALL = Settings(version_space=300)
DECAY = "x' = -k * x; x = 1; k = 1"


def advice(campaign, settings=SMALL, left=None, **situation):
    problem, work = campaign.problem, Work(InProcess(2))
    posterior = Posterior(problem, problem.data)
    belief = learn(posterior, None, SMALL, (0,), work)
    read = settings if callable(settings) else lambda: settings
    return advise(
        [Rival("", 1.0, posterior, belief)], Situation(left or problem.budget, **situation), read, (1,), work
    )


def chosen(*arguments, **options):
    return [option["experiment"] for option in advice(*arguments, **options)["chosen"]]


@pytest.fixture
def sums(campaign_from):
    """Three exact sums of pairs fix a, b and c. A rough look at all three beats any one of them."""
    return campaign_from(
        "a = 0; b = 0; c = 0",
        """budget = 3
        parameters = { "?" = { bounds = [-1, 1] } }
        observables = { ab.formula = "a + b", bc.formula = "b + c", ac.formula = "a + c" }
        simulated_lab = { truth = { a = 0.3, b = -0.2, c = 0.1 } }
        [assays]
        ab = { price = 1, observe = ["ab"], times = [1], noise = { absolute = 0.001 } }
        bc = { price = 1, observe = ["bc"], times = [1], noise = { absolute = 0.001 } }
        ac = { price = 1, observe = ["ac"], times = [1], noise = { absolute = 0.001 } }
        rough = { price = 1, observe = ["a", "b", "c"], times = [1], noise = { absolute = 0.3 } }""",
    )


def test_the_search_buys_readings_that_pin_the_parameters_only_together_and_greedy_does_not(sums):
    searched, greedy = (play(sums, replace(SMALL, policy=policy)) for policy in ("mcts", "greedy"))
    assert sorted(searched.bought) == ["wild_type/ab", "wild_type/ac", "wild_type/bc"]
    assert greedy.bought[0] == "wild_type/rough"
    assert searched.d_param < greedy.d_param / 100


@pytest.mark.parametrize("reward", REWARDS)
@pytest.mark.parametrize("recommend", RECOMMENDATIONS)
def test_every_reward_and_rule_chooses_the_set_as_one_batch(sums, reward, recommend):
    settings = replace(SMALL, reward=reward, recommend=recommend, walks=400)
    assert sorted(chosen(sums, settings, count=3)) == ["wild_type/ab", "wild_type/ac", "wild_type/bc"]


def test_the_next_proposal_allows_for_those_pending_and_rejected(sums):
    assert chosen(sums, left=1, pending=("wild_type/ab", "wild_type/bc")) == ["wild_type/ac"]
    assert chosen(sums, left=1) == ["wild_type/rough"]
    assert chosen(sums, left=1, excluded=frozenset(["wild_type/rough"])) != ["wild_type/rough"]
    assert advice(sums, left=0.99) is None


def test_a_changed_horizon_and_walk_count_apply_to_the_search_in_progress(sums):
    reads = iter([replace(SMALL, walks=10**6)] * 4)
    tree = advice(sums, lambda: next(reads, replace(SMALL, horizon=1, walks=77)))["tree"]
    assert (tree["depth"], tree["walks"]) == (1, 77)


@pytest.mark.parametrize("policy", ["mcts", "greedy"])
@pytest.mark.parametrize("reads", [2, 3])
def test_a_step_budget_that_is_lowered_during_the_search_holds(campaign_from, rival_of, policy, reads):
    campaign = campaign_from(
        DECAY,
        """budget = 3
        parameters.k.bounds = [0.5, 2]
        assays.rough = { price = 1, observe = ["x"], times = [1], noise = { absolute = 0.3 } }
        assays.sharp = { price = 3, observe = ["x"], times = [1], noise = { absolute = 0.01 } }""",
    )
    rivals, before = [rival_of(campaign, count=300)], iter([Settings(policy=policy)] * reads)
    lowered, work = Settings(policy=policy, step_budget=1), Work(InProcess())
    found = advise(rivals, Situation(3), lambda: next(before, lowered), (0,), work)
    assert found["chosen"][0]["experiment"] == "wild_type/rough"


def test_a_rough_reading_that_tells_explanations_apart_beats_a_precise_one(campaign_from):
    campaign = campaign_from(
        "A' = -k1 * A; B' = -k2 * B; A = 1; B = 1; k1 = 1; k2 = 1",
        """budget = 1
        data = [{ file = "first.csv", perturbation = "wild_type" }]
        parameters = { "k?" = { bounds = [0.01, 100] } }
        observables = { total.formula = "A + B" }
        noise = { absolute = 0.02 }
        [assays]
        precise = { price = 1, observe = ["total"], times = [0.2, 1, 3, 9], noise = { absolute = 0.001 } }
        rough = { price = 1, observe = ["A"], times = [1.5], noise = { absolute = 0.15 } }
        [predictions]
        shared = { observe = ["total"], times = [0.5, 3] }""",
        first="time,total\n"
        + "".join(f"{t},{np.exp(-3 * t) + np.exp(-0.2 * t)}\n" for t in (0.2, 0.5, 1, 2, 5, 9)),
    )
    posterior = Posterior(campaign.problem, campaign.problem.data)
    k1, k2 = learn(posterior, None, SMALL, (0,), Work(InProcess())).members.T
    assert 0.3 < np.mean(k1 > k2) < 0.7
    assert chosen(campaign) == ["wild_type/rough"]


def sampling(campaign_from, count, stop):
    return campaign_from(
        DECAY,
        f"""budget = {count}
        parameters = {{ k = {{ median = 0.25, log10_sd = 0.02 }} }}
        noise = {{ absolute = 0.01 }}
        [assays.x]
        price = 0
        observe = ["x"]
        times = {{ start = 0.25, stop = {stop}, step = 0.25 }}
        choose_times = {count}
        price_per_time = 1""",
    )


def test_the_best_time_to_sample_a_decay_is_one_over_its_rate(campaign_from):
    assert chosen(sampling(campaign_from, 1, 25)) == ["wild_type/x@4"]


def test_eight_times_are_chosen_out_of_a_hundred(campaign_from):
    assert chosen(sampling(campaign_from, 8, 25)) == ["wild_type/x@3.25,3.5,3.75,4,4.25,4.5,4.75,5"]


def test_a_repeat_is_bought_when_it_is_the_best_use_of_the_money(campaign_from):
    campaign = campaign_from(
        DECAY,
        """budget = 3
        parameters = { k = { bounds = [0.5, 2] } }
        noise = { absolute = 0.1 }
        simulated_lab = { truth = { k = 1 } }
        [assays]
        good = { price = 1, observe = ["x"], times = [1], repeat = 2 }
        late = { price = 1, observe = ["x"], times = [5], repeat = 3 }""",
    )
    # A late reading would remove about 0.5%.
    assert play(campaign, replace(SMALL, least_gain=0.05)).bought == ["wild_type/good"] * 2
    assert play(campaign, replace(SMALL, least_gain=0)).bought == [*["wild_type/good"] * 2, "wild_type/late"]


def test_a_strain_is_built_only_if_enough_experiments_share_its_price(campaign_from):
    campaign = campaign_from(
        "a = 0; b = 0; gain = 1",
        """budget = 7
        parameters = { "?" = { bounds = [-1, 1] } }
        observables = { A.formula = "gain * a", B.formula = "gain * b" }
        noise = { absolute = 0.7 }
        perturbations = { plain.price = 0, bright = { price = 0, setup_price = 5, set = { gain = 99 } } }
        assays = { look = { price = 1, observe = ["A", "B"], choose = 1, times = [1], repeat = 7 } }""",
    )
    options = advice(campaign, count=2)["chosen"]
    assert sorted(option["experiment"] for option in options) == ["bright/look:A", "bright/look:B"]
    assert [option["price"] for option in options] == [6, 1]
    assert chosen(campaign, left=6)[0].startswith("plain")


def test_the_design_expects_nothing_of_blots_about_an_absolute_amount(campaign_from):
    campaign = campaign_from(
        DECAY,
        """budget = 20
        [parameters]
        x = { bounds = [0.1, 10] }
        k = { bounds = [0.1, 10] }
        gel = { bounds = [0.01, 100], per = "result" }
        [observables]
        blot = { formula = "gel * x", noise = { log10_sd = 0.05 } }
        [assays]
        blot = { price = 1, observe = ["blot"], times = [0, 0.5], repeat = 20 }""",
    )
    assert undeterminable(campaign.problem) == ["x"]
    assert {name for option in advice(campaign, count=20)["chosen"] for name in option["pins"]} == {"k"}


def test_changing_the_truth_while_the_data_stay_the_same_changes_no_advice(sums):
    other = replace(sums, simulated=replace(sums.simulated, truth={"a": -0.9, "b": 0.9, "c": 0.5}))
    assert advice(sums) == advice(other)


def test_free_experiments_and_revealing_everything_end_the_campaign(campaign_from):
    campaign = campaign_from(
        DECAY,
        """budget = 5
        parameters = { k = { bounds = [0.5, 2] } }
        noise = { absolute = 0.1 }
        simulated_lab = { truth = { k = 1.3 } }
        assays.free = { price = 0, observe = ["x"], times = [1] }
        assays.exact = { price = 1, reveal = ["k"] }""",
    )
    played = play(campaign, SMALL)
    assert (played.bought, played.d_param) == (["wild_type/free", "exact"], 0)


def test_a_model_in_molar_units_is_designed_for_and_predicted_without_any_start_data(campaign_from):
    campaign = campaign_from(
        "x' = -k * x; x = 1e-9; k = 1",
        """budget = 1
        parameters = { k = { bounds = [0.1, 10] } }
        noise = { relative = 0.01 }
        simulated_lab = { truth = { k = 2 } }
        assays = { x = { price = 1, observe = ["x"], times = [0.5, 1] } }
        predictions.late = { observe = ["x"], times = [2] }""",
    )
    played = play(campaign, SMALL)
    assert played.bought == ["wild_type/x"]
    assert played.d_pred < 30  # a reading 1% off at t = 1 is 2% off at t = 2


def test_triage_of_a_huge_menu_keeps_the_best_experiment(campaign_from, monkeypatch):
    starts = ", ".join(f"x{k} = {{ price = 0, set = {{ x = {1 + (k * 7) % 300} }} }}" for k in range(300))
    campaign = campaign_from(
        DECAY,
        f"""budget = 1
        parameters = {{ k = {{ bounds = [0.5, 2] }} }}
        noise = {{ absolute = 30 }}
        perturbations = {{ {starts} }}
        assays = {{ x = {{ price = 1, observe = ["x"], times = {{ start = 0, stop = 3, step = 0.1 }} }} }}""",
    )
    monkeypatch.setattr("engine.design.effort.screened_size", lambda unknowns: 5)
    assert chosen(campaign) == ["x257/x"]  # the largest start, 300


def test_a_step_budget_under_every_price_rises_to_the_lowest_and_says_so(sums):
    found = advice(sums, replace(SMALL, step_budget=0.5))
    assert found["tree"]["depth"] == 1
    assert "step budget of 0.5, so the search used 1." in found["notes"][0]


@pytest.mark.parametrize("steepness", [10, 100, 1000, 10_000, 100_000])
def test_a_steep_but_smooth_switch_is_not_called_undeterminable(campaign_from, steepness):
    """A reading half-way up pins K. Only the product of a and b is ever seen."""
    campaign = campaign_from(
        "x' = -x; x = 1; K = 1; a = 1; b = 1",
        f"""budget = 5
        parameters = {{ K.bounds = [0.001, 1000], a.bounds = [0.1, 10], b.bounds = [0.1, 10] }}
        noise = {{ absolute = 0.05 }}
        observables = {{ y = "tanh({steepness} * log10(K / 70))", z = "a * b" }}
        assays.one = {{ price = 1, observe = ["y", "z"], times = [1] }}""",
    )
    assert undeterminable(campaign.problem) == ["a", "b"]
