"""The plan and the tree search, with no model."""

from contextvars import copy_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.design.advise import POLICIES
from engine.design.candidates.budget import Spending, StockedQuote
from engine.design.candidates.plan import DesignSpace, best_plan, fill, without
from engine.design.criteria.aim import REWARDS
from engine.design.policies.outcomes import group_results
from engine.design.policies.selection import RECOMMENDATIONS, TREE_POLICIES
from engine.design.policies.tree import Expansion, Tree
from engine.problem.prices import Quote
from engine.record import settings
from engine.workers.executor import InProcess, gate


def test_every_setting_has_its_rule():
    offered = settings.POLICIES, settings.REWARDS, settings.TREE_POLICIES, settings.RECOMMENDATIONS
    assert offered == (tuple(POLICIES), tuple(REWARDS), tuple(TREE_POLICIES), tuple(RECOMMENDATIONS))


class Determinant:
    def __init__(self, rows):
        self.rows = rows

    def rewards(self, changes, held=()):
        sets = ([*without(held, [~k for k in c if k < 0]), *(k for k in c if k >= 0)] for c in changes)
        return np.array([np.linalg.slogdet(np.eye(4) + self.rows[s].T @ self.rows[s])[1] for s in sets])


@given(st.integers(0, 1000))
def test_a_plan_keeps_to_budget_and_stock_and_is_never_worse_than_greedy(seed):
    rng = np.random.default_rng(seed)
    offers = [
        StockedQuote(
            float(rng.integers(0, 6)), (("strain", 3.0),) * (k % 3 == 0), str(k // 2), 1 + k // 2 % 2
        )
        for k in range(10)
    ]
    space = DesignSpace(Determinant(rng.standard_normal((10, 4))), offers, float(rng.integers(8, 16)))
    plan = best_plan(space, 10, InProcess())
    assert sum(offers[move].price for move in plan) + 3 * any(move % 3 == 0 for move in plan) <= space.money
    assert all(sum(move // 2 == name for move in plan) <= 1 + name % 2 for name in range(5))
    assert space.reward(plan) >= space.reward(fill(space)) - 1e-9


@pytest.mark.parametrize("before", [[], [0]])
def test_the_search_pays_a_set_up_once_as_the_desk_does(before):
    quote = Quote(1.0, (("strain", 10.0),))
    budget = Spending([StockedQuote(quote.own, quote.setups, name, 1) for name in "ab"], 20, before)
    assert budget.price(1) == quote.price([quote] * len(before)) == 11 - 10 * len(before)


def test_results_are_grouped_at_their_gaps_and_noise_alone_is_not_split():
    rng = np.random.default_rng(0)
    kinds = rng.choice(3, 256, p=[0.1, 0.3, 0.6])
    noise = rng.standard_normal((256, 5))
    groups = group_results(noise + 12 * kinds[:, None])
    assert sorted(map(list, groups)) == sorted(list(np.flatnonzero(kinds == k)) for k in range(3))
    assert len(group_results(noise)) == 1


class Doors:
    """A prize is behind one of four doors, and there are two moves. Move 4 opens none, but shows which.

    Two guesses lose half the time. A look and a guess never do.
    """

    start, scale = (), 0.1

    def __init__(self, shows=True, seed=0):
        self.prize = np.random.default_rng(seed).permutation(64) % 4
        self.seen = self.prize if shows else np.arange(64) // 8

    def value(self, losses):
        return -losses[0]

    def moves(self, path):
        return [move for move in range(5) if move not in path] if len(path) < 2 else []

    def expand(self, path, scenarios):
        prize, states = self.prize[scenarios], [(*path, move) for move in self.moves(path)]
        seen = (
            np.zeros(len(prize)) if not path else self.seen[scenarios] if path == (4,) else prize == path[0]
        )
        completed = [state if path else (*state, (state[0] + 1) % 4) for state in states]
        losses = np.array([[~np.isin(prize, opened) for opened in completed]], float)
        losses *= np.random.default_rng(1).uniform(1, 1 + 1e-9, losses.shape)  # so that no two moves tie
        return Expansion(
            [np.flatnonzero(seen == kind) for kind in np.unique(seen)], self.moves(path), states, losses
        )


def grown(rules, policy="uct"):
    tree, rng = Tree(rules, 64, policy), np.random.default_rng(0)
    while tree.root.walks < 300:
        tree.grow(300 - tree.root.walks, rng, InProcess())
    return tree.root


@pytest.mark.parametrize("policy", TREE_POLICIES)
@pytest.mark.parametrize("rule", RECOMMENDATIONS)
def test_a_move_that_only_informs_is_found_and_each_result_gets_its_own_next_move(policy, rule):
    root = grown(rules := Doors(), policy)
    best = int(RECOMMENDATIONS[rule](root).argmax())
    assert (root.moves[best], root.values[best], root.blind_values[best]) == pytest.approx((4, 0, -0.75))
    assert all({branch.moves[0]} == set(rules.prize[branch.scenarios]) for branch in root.branches[best])


def test_a_branch_is_not_flattered_by_the_scenarios_that_chose_its_move():
    """The look shows nothing, so the guess after it loses 75% of the time, whatever suits each group."""
    games = [Doors(shows=False, seed=seed) for seed in range(12)]
    valued = np.mean([-root.values[root.moves.index(4)] for root in map(grown, games)])
    fitted = np.mean(
        [1 - np.bincount(group).max() / 8 for game in games for group in game.prize.reshape(8, 8)]
    )
    assert abs(0.75 - valued) < 0.7 * (0.75 - fitted)


def test_a_better_plan_for_the_rest_is_not_taken_for_a_gain_from_results():
    """The look shows nothing, and the prize is always behind door 3, which the first plan does not open."""
    rules = Doors(shows=False)
    rules.prize = np.full(64, 3)
    root = grown(rules)
    look = root.moves.index(4)
    assert (root.values[look], root.blind_values[look], root.blind_states[look]) == (0, 0, (4, 3))


class Batch:
    """Three moves with no results between them. Only the last can mend the plan, by being move 2."""

    start, scale = (), 0.1

    def value(self, losses):
        return -losses[0]

    def moves(self, path):
        return [0, 1, 2] if len(path) < 3 else []

    def expand(self, path, scenarios):
        states = [(*path, move) for move in self.moves(path)]
        losses = np.array([[[float(state[2:] != (2,))] * len(scenarios) for state in states]])
        return Expansion([np.arange(len(scenarios))], self.moves(path), states, losses)


def test_nothing_within_a_batch_is_taken_for_a_gain_from_results():
    root = grown(Batch())
    assert (root.values.tolist(), root.blind_values.tolist()) == ([0, 0, 0], [0, 0, 0])
    assert [state[2] for state in root.blind_states] == [2, 2, 2]


def test_a_tree_that_is_fully_grown_can_still_be_abandoned():
    def abandon():
        raise KeyboardInterrupt

    tree, rng, gated = Tree(Batch(), 64, "uct"), np.random.default_rng(0), copy_context()
    while tree.root.walks < 300:
        tree.grow(100, rng, InProcess())
    gated.run(gate.set, abandon)
    with pytest.raises(KeyboardInterrupt):
        gated.run(tree.grow, 100, rng, InProcess())
