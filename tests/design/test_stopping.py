"""The numbers of a stop, in a linear model whose unknowns have the variances 4, 1 and 1/4."""

from dataclasses import replace

import numpy as np
import pytest

from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.screening import candidates
from engine.design.criteria.aim import Aim
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Situation
from engine.design.stopping import reason_to_stop
from engine.workers.executor import InProcess

TOTAL = 5.25
CAMPAIGN = """budget = 1
noise.absolute = 4
parameters.a = {{ median = 1, log10_sd = 2 }}
parameters.b = {{ median = 1, log10_sd = 1 }}
parameters.c = {{ median = 1, log10_sd = 0.5 }}
observables = {{ A = "log10(a)", B = "log10(b)", unread = "3 * log10(a)" }}
predictions.b = {{ observe = ["B"], times = [1] }}
assays.cheap = {{ price = 1, observe = ["B"], times = [1], repeat = {} }}
assays.dear = {{ price = 1000, observe = ["A"], times = [1], noise.absolute = 2 }}"""


@pytest.fixture
def stop_of(campaign_from, rival_of):
    """A function of the least gain. Each purchase that is affordable adds 1/16 to the precision of b."""

    def stop(money=1, stock=1, most=40, reward="log", mixing=None):
        campaign = campaign_from("x' = -x; x = 1; c = 1", CAMPAIGN.format(stock))
        rival, menu = rival_of(campaign), OpenMenu(campaign.problem, Situation(money))
        if mixing:
            members = 10 ** (np.log10(rival.belief.members) @ mixing)
            rival = replace(rival, belief=replace(rival.belief, members=members))
        valuation = Valuation([rival], Aim(reward), (0,), InProcess())
        found = candidates(valuation, menu, menu.within(None)[0], most)
        return lambda least_gain: reason_to_stop(valuation, menu, found, least_gain)

    return stop


def test_a_stop_has_the_gain_of_all_the_money_and_the_shares_still_unknown(stop_of):
    stop = stop_of(money=2, stock=5)(1)
    assert (stop["gain"], stop["gain_pred"]) == pytest.approx((1 / 9 / TOTAL, 1 / 9), rel=0.03)
    assert stop["unknown"] == pytest.approx({"a": 4 / TOTAL, "b": 1 / TOTAL}, abs=0.003)  # c has under 5%


def test_each_remedy_removes_what_bayes_rule_says(stop_of):
    """The observable that no assay reads is given the noise of one that is read."""
    found = {(each["kind"], each["name"]): each["gain"] for each in stop_of()(1)["remedies"]}
    exact = {
        ("experiment", "wild_type/dear"): (4 - 1 / (1 / 4 + 1 / 4)) / TOTAL,
        ("observable", "unread"): (4 - 1 / (1 / 4 + 9 / 16)) / TOTAL,
        ("unknown", "a"): 4 / TOTAL,
        ("unknown", "b"): 1 / TOTAL,
    }
    assert found == pytest.approx(exact, abs=0.02)


def test_a_direct_measurement_also_removes_what_it_correlates_with(stop_of):
    """The members have b - a/2 in place of b: the variances are 4 and 2, and the covariance is -2."""
    remedies = stop_of(mixing=[[1, -0.5, 0], [0, 1, 0], [0, 0, 1]])(1)["remedies"]
    found = {each["name"]: each["gain"] for each in remedies if each["kind"] == "unknown"}
    assert found == pytest.approx({"a": (4 + 1) / 6.25, "b": (2 + 2) / 6.25}, abs=0.03)


@pytest.mark.parametrize(
    ("reward", "gain"),
    [("log", 1 / 17), ("pred", 1 / 17), ("param", 1 / 17 / TOTAL), ("information", 1 / 17)],
)
def test_it_stops_just_where_no_error_that_the_reward_counts_would_fall_by_the_least_gain(
    stop_of, reward, gain
):
    """For the information, that error is the determinant of the covariance."""
    stop = stop_of(reward=reward)
    assert stop(1.05 * gain) and not stop(0.95 * gain)


@pytest.mark.parametrize(("money", "stock", "plans"), [(6, 100, 3), (100, 8, 4)])
def test_a_plan_that_is_cut_short_gains_on_while_the_money_and_the_stock_last(stop_of, money, stock, plans):
    assert stop_of(money, stock, most=2)(1)["gain_pred"] == pytest.approx(plans / 9, rel=0.03)
