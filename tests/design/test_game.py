"""The game that the tree searches, and the rules that walk it."""

import numpy as np
import pytest

from engine.design.candidates.budget import per_credit, times_affordable
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.screening import candidates
from engine.design.criteria.aim import PARAM, Aim
from engine.design.criteria.valuation import Valuation
from engine.design.policies.game import Game
from engine.design.policies.selection import TREE_POLICIES, Statistics
from engine.design.situation import Situation
from engine.workers.executor import InProcess

PRICES, PRECISIONS = np.array([1, 1, 2, 2, 3]), np.array([9, 1, 4, 0.25, 16])


@pytest.fixture
def offered(campaign_from, rival_of):
    """Each assay reads an unknown of its own, whose variance then falls from 1 to 1 / (1 + precision)."""
    lines = ["budget = 5"]
    for k, (price, precision) in enumerate(zip(PRICES, PRECISIONS, strict=True)):
        lines += [
            f"parameters.k{k} = {{ median = 1, log10_sd = 1 }}",
            f'observables.y{k} = "log10(k{k})"',
            f'assays.a{k} = {{ price = {price}, observe = ["y{k}"], times = [1], '
            f"noise.absolute = {precision**-0.5} }}",
        ]
    campaign = campaign_from("x' = -x; x = 1; " + "; ".join(f"k{k} = 1" for k in range(5)), "\n".join(lines))
    menu = OpenMenu(campaign.problem, Situation(5))
    return candidates(Valuation([rival_of(campaign)], Aim(), (0,), InProcess()), menu, menu.within(None)[0])


def test_a_move_is_worth_the_error_left_once_all_the_money_is_spent(offered):
    game, everyone = Game(offered, 3, 5, 1), np.arange(offered.space.criterion.scenario_count)
    assert sorted(offered.plan) == [0, 1, 4]
    root = game.expand(game.start, everyone)
    # The second time round, values come from what was kept of the root's.
    for found in (root, *(game.expand(state, everyone[::3]) for state in root.states)):
        for state, losses in zip(found.states, found.losses[PARAM], strict=True):
            bought = [*state.path, *state.rest]
            assert len(set(bought)) == len(bought)
            assert PRICES[bought].sum() <= 5
            exact = 1 / (1 + PRECISIONS * np.isin(range(5), bought))
            assert losses.mean() == pytest.approx(exact.mean(), rel=0.05)


def test_the_step_budget_and_the_horizon_bound_a_path(offered):
    game = Game(offered, 2, 2, 1)
    root = game.expand(game.start, np.arange(8))
    assert {move: game.moves(state) for move, state in zip(root.moves, root.states, strict=True)} == {
        0: [1], 1: [0], 2: [], 3: [],
    }  # fmt: skip
    short = Game(offered, 1, 5, 1)
    assert not any(map(short.moves, short.expand(short.start, np.arange(8)).states))


def test_of_tied_moves_that_with_the_most_gain_per_credit_comes_first(offered):
    some = np.arange(100)
    assert Game(offered, 3, 5, 1).most_telling([0], [(some, [4, 1, 2]), (some, [3, 4])]) == [1, 4]


@pytest.mark.parametrize("policy", TREE_POLICIES)
def test_a_tree_policy_visits_the_best_move_most_and_still_returns_to_the_others(policy):
    node, rng = Statistics(3), np.random.default_rng(0)
    node.values[:] = 0.5, 1, 0
    for choice in range(3):
        node.visit(choice)
    for _ in range(2000):
        node.visit(TREE_POLICIES[policy](node, 1.0, rng))
    assert node.visits[1] > 1600
    assert node.visits.min() > 5
    if policy == "uct":  # the upper bounds end level
        assert np.ptp(node.values + np.sqrt(2 * np.log(2003) / node.visits)) < 0.05


def test_free_moves_rank_first_by_their_gains_and_rounding_loses_no_purchase():
    assert np.argsort(-per_credit(np.array([9, 0.1, 0.2]), [1, 0, 0], 10)).tolist() == [2, 1, 0]
    assert [times_affordable(price, 0.3, 5) for price in (0.1, 0.2, 0.01, 0)] == [3, 1, 5, 5]
