"""The linear value against matrices written out by hand, and its matching to the members."""

from dataclasses import replace

import numpy as np
import pytest

from engine.design.criteria.aim import PARAM, Aim
from engine.design.criteria.blocks import split_into_blocks, total_information
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.coordinates import marginalise
from engine.design.criteria.criterion import INFORMATION_ON_ALL, PRED_ROW
from engine.design.criteria.linear import InformationTable, LinearCriterion
from engine.design.criteria.valuation import Valuation
from engine.workers.executor import InProcess

TIMES = np.array([0.5, 1, 2])


@pytest.fixture
def decay(campaign_from):
    return campaign_from(
        "x' = -k * x; x = 1; k = 1",
        """budget = 1
        noise = { absolute = 0.1 }
        parameters = { x = { median = 1, log10_sd = 0.2 }, k = { median = 1, log10_sd = 0.3 } }
        observables = { one = "x", two = "2 * x", three = "3 * x" }
        predictions.late = { observe = ["one"], times = [3] }
        assays.pair = { price = 1, observe = ["one", "two", "three"], choose = 2, times = [0.5, 1, 2] }""",
    )


def slopes(member, times):
    """Of x exp(-k t), by log10 x and log10 k, in noise widths."""
    x, k = member
    return np.log(10) * (x * np.exp(-k * times))[:, None] * np.stack([times**0, -k * times], axis=1) / 0.1


@pytest.mark.parametrize("in_blocks", [False, True])
def test_each_member_is_left_the_inverse_of_its_own_precision(decay, rival_of, in_blocks, monkeypatch):
    monkeypatch.setattr("engine.design.criteria.linearisation._TASK_COORDINATES", 2)  # a group to a task
    rival, menu = rival_of(decay), list(decay.problem.experiments.values())
    valuation = Valuation([rival], Aim(), (0,), InProcess(), given=menu[:1])
    criterion, [linear] = valuation.linear(menu, 2 * GROUP), valuation.linearisations(2 * GROUP)
    if in_blocks:
        blocks = split_into_blocks(linear, menu)
        assert (len(blocks.blocks), sorted(map(len, blocks.parts))) == (3, [2, 2, 2])
        criterion = LinearCriterion.of_one_rival(InformationTable.of_blocks(linear, blocks, InProcess()))
    [found], prior = criterion.errors([(2, ~1)], held=[1, 2]), np.diag([0.2**-2, 0.3**-2])
    for member, own in zip(rival.belief.members, found.T, strict=False):
        rows, [late] = slopes(member, TIMES), slopes(member, np.array([3.0]))
        precision = prior + (1 + 4 + 2 * (4 + 9)) * rows.T @ rows
        covariance = np.linalg.inv(precision)
        assert own[:2] == pytest.approx(np.diag(covariance), rel=2e-3)
        assert own[PRED_ROW] == pytest.approx(late @ covariance @ late, rel=5e-3, abs=1e-8)
        assert own[INFORMATION_ON_ALL] == pytest.approx(
            np.linalg.slogdet(precision @ np.linalg.inv(prior))[1] / 2, rel=2e-3
        )


def test_the_whole_menus_information_counts_each_curve_once(decay, rival_of):
    [linear] = Valuation([rival_of(decay)], Aim(), (0,), InProcess()).linearisations(GROUP)
    blocks, rows = (
        split_into_blocks(linear, list(decay.problem.experiments.values())),
        slopes(linear.members[0], TIMES),
    )
    assert total_information(linear, blocks.blocks)[0] == pytest.approx(14 * rows.T @ rows, rel=2e-3)


def test_marginalising_a_precision_is_cutting_its_covariance():
    rows = np.random.default_rng(0).standard_normal((3, 9, 5))
    precision = rows.mT @ rows
    assert np.linalg.inv(marginalise(precision, 2)) == pytest.approx(np.linalg.inv(precision)[:, :2, :2])


@pytest.mark.parametrize("members_width", [0.5, 1.0, 1.3])
def test_the_matched_value_starts_from_the_members_variance_and_ends_at_the_linear_one(
    campaign_from, rival_of, members_width
):
    """Members narrower than the local Gaussian are as if a reading had been made: precisions add."""
    campaign = campaign_from(
        "x' = -x; x = 1; a = 1",
        """budget = 1
        parameters.a = { median = 1, log10_sd = 1 }
        observables.y = "log10(a)"
        assays.rough = { price = 1, observe = ["y"], times = [1], noise.absolute = 1 }
        assays.sharp = { price = 1, observe = ["y"], times = [1], noise.absolute = 0.01 }""",
    )
    rival = rival_of(campaign)
    rival = replace(rival, belief=replace(rival.belief, members=rival.belief.members**members_width))
    simulated = Valuation([rival], Aim(), (0,), InProcess()).simulated(
        list(campaign.problem.experiments.values())
    )
    now, rough, sharp = simulated.matched.losses([(), (0,), (1,)])[PARAM].mean(axis=1)
    assert now == pytest.approx(np.log10(rival.belief.members).var(), rel=1e-6)
    assert rough == pytest.approx(1 / (1 / now + 1), rel=0.08 if members_width > 1 else 0.01)
    assert sharp == pytest.approx(1e-4, rel=0.01)
