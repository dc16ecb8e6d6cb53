"""The tree search and its arithmetic, with no model."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.design.cholesky import GROUP, ROWS, in_lanes, pack, variances
from engine.design.criterion import Aim, Criterion
from engine.design.market import Basket, Offer
from engine.design.portfolio import Shop, fill, optimise
from engine.design.rewards import REWARDS
from engine.design.selection import RECOMMENDATIONS, TREE_POLICIES
from engine.design.tree import Tree
from engine.record import settings
from engine.workers.executor import InProcess


def random_information(rng, size, rank):
    rows = rng.standard_normal((GROUP, rank, size))
    return rows.transpose(0, 2, 1) @ rows


@given(st.integers(1, 30), st.integers(0, 2), st.integers(0, 1000))
def test_variances_are_those_of_the_inverse(size, aim_blocks, seed):
    rng = np.random.default_rng(seed)
    first, second = (random_information(rng, size, 3) for _ in range(2))
    base, aims = np.eye(size) + second, rng.standard_normal((GROUP, ROWS * aim_blocks, size))
    table = np.array([pack(first), pack(second)])
    found = variances(pack(base), table, in_lanes(aims.reshape(GROUP, -1)), size, [(), (0, 0, ~1)])
    for answer, precision in zip(found[:, 0], [base, np.eye(size) + 2 * first], strict=True):
        covariance = np.linalg.inv(precision)
        assert pytest.approx(np.einsum("nii->ni", covariance), rel=1e-8) == answer[:-1].T
        assert answer[-1] == pytest.approx(np.einsum("nri,nij,nrj->n", aims, covariance, aims), rel=1e-8)


def test_the_papers_reward_is_never_positive_when_both_scores_get_worse():
    assert REWARDS["product"](np.array([0.5, 2.0]), np.array([0.2, 3.0])) == pytest.approx([0.4, 0])


def test_every_setting_has_its_rule():
    offered = settings.REWARDS, settings.TREE_POLICIES, settings.RECOMMENDATIONS
    assert offered == (tuple(REWARDS), tuple(TREE_POLICIES), tuple(RECOMMENDATIONS))


@given(st.integers(0, 1000))
def test_a_portfolio_keeps_to_budget_and_stock_and_is_never_worse_than_greedy(seed):
    rng = np.random.default_rng(seed)
    offers = [
        Offer(float(rng.integers(0, 6)), (("strain", 3.0),) * (k % 3 == 0), str(k // 2), 1 + k // 2 % 2)
        for k in range(10)
    ]
    aim = Aim(np.full(GROUP, 1 / GROUP), np.ones(4), in_lanes(np.empty((GROUP, 0))), "log")
    table = np.array([pack(random_information(rng, 4, 1)) for _ in offers])
    base = pack(np.tile(np.eye(4), (GROUP, 1, 1)))
    shop = Shop(Criterion(aim, base, table, [(k,) for k in range(10)]), offers, float(rng.integers(8, 16)))
    best = optimise(shop, 96, InProcess())
    spent = sum(offers[move].price for move in best.moves) + 3 * any(move % 3 == 0 for move in best.moves)
    assert spent <= shop.budget
    assert all(sum(move // 2 == name for move in best.moves) <= 1 + name % 2 for name in range(5))
    assert best.reward >= shop.criterion.rewards([fill(shop)])[0] - 1e-9


def test_a_set_up_is_paid_once_along_a_path():
    offers = [Offer(1.0, (("strain", 10.0),), name, 1) for name in "ab"]
    assert [Basket(offers, 20, moves).price(1) for moves in ([], [0])] == [11, 1]


class Hidden:
    """One set of three moves is worth most, though each of its moves alone is the worst."""

    horizon, scale = 3, 0.3

    def moves(self, path):
        return [move for move in range(9) if move not in path] if len(path) < 3 else []

    def rewards(self, paths):
        return [1.0 if path == (6, 7, 8) else 0.5 - sum(path) / 100 for path in paths]


@pytest.mark.parametrize("policy", TREE_POLICIES)
def test_every_tree_policy_finds_a_hidden_best_set_and_shares_nodes_between_orders(policy):
    tree = Tree(Hidden(), policy)
    tree.walk((0, 0), 20_000, np.random.default_rng(0))
    assert tree.root.moves[int(np.argmax(tree.root.best))] in (6, 7, 8)
    assert max(tree.root.best) == 1
    assert len(tree.nodes) <= sum(len(list(itertools.combinations(range(9), k))) for k in range(4))


def test_a_tree_rebuilt_from_messages_in_any_order_walks_on_alike():
    one, other = Tree(Hidden(), "uct"), Tree(Hidden(), "uct")
    first = one.walk((0, 0), 50, np.random.default_rng(0))
    second = other.walk((0, 1), 70, np.random.default_rng(1))
    one.hear(second)
    other.hear(first)
    assert one.root.walks == 120
    assert one.walk((1, 0), 99, np.random.default_rng(2)) == other.walk((1, 0), 99, np.random.default_rng(2))
