"""What the operator is told of the tree, where one normal unknown is read with normal noise."""

import numpy as np
import pytest
from scipy import stats

from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.screening import candidates
from engine.design.criteria.aim import Aim
from engine.design.criteria.valuation import Valuation
from engine.design.policies.account import TreeAccount
from engine.design.policies.game import Game
from engine.design.policies.tree import Tree
from engine.design.situation import Situation
from engine.workers.executor import InProcess


@pytest.fixture
def searched(campaign_from, rival_of):
    """The money buys both assays, which leave a a sixth of its variance. Nothing reads b."""
    campaign = campaign_from(
        "x' = -x; x = 1",
        """budget = 5
        noise.absolute = 1
        parameters = { a = { median = 1, log10_sd = 1 }, b = { median = 1, log10_sd = 1 } }
        observables = { y = "10 + log10(a)", z = "b" }
        predictions.later = { observe = ["y"], times = [2] }
        assays.rough = { price = 2, observe = ["y"], times = [1] }
        assays.fine = { price = 3, observe = ["y"], times = [1], noise.absolute = 0.5 }""",
    )
    menu, rng = OpenMenu(campaign.problem, Situation(5)), np.random.default_rng(0)
    found = candidates(Valuation([rival_of(campaign)], Aim(), (0,), InProcess()), menu, menu.within(None)[0])
    tree = Tree(Game(found, 2, 5, 1), found.space.criterion.scenario_count, "uct")
    tree.grow(10, rng, InProcess())
    return TreeAccount(found, "best"), tree


def test_the_errors_left_are_shares_of_todays_and_the_outcomes_run_from_low_to_high(searched):
    account, tree = searched
    leaders = account.tree(tree, 10)["leaders"]
    assert {each["experiment"]: each["price"] for each in leaders} == {
        "wild_type/rough": 2,
        "wild_type/fine": 3,
    }
    for leader in leaders:
        assert (leader["left_param"], leader["left_pred"]) == pytest.approx((7 / 12, 1 / 6), rel=0.04)
    outcomes = leaders[0]["outcomes"]
    assert [each["level"] for each in outcomes] == ["low", *["middle"] * (len(outcomes) - 2), "high"]
    assert sum(each["chance"] for each in outcomes) == pytest.approx(1, abs=0.005)
    ends = [each[end] for each in outcomes for end in ("low", "high")]
    assert ends == sorted(ends)


def test_results_that_lead_to_one_purchase_have_the_range_of_nine_in_ten(searched):
    account, tree = searched
    choice = tree.root.moves.index(0)
    [only] = account.follow_ups(tree.root, choice, [1] * len(tree.root.branches[choice]))
    assert (only["level"], only["reading"], only["chance"]) == ("any", "y at 1", 1)
    assert (only["low"], only["high"]) == pytest.approx(stats.norm.interval(0.9, 10, 2**0.5), abs=0.25)
