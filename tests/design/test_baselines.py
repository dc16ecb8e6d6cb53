"""The policies that do not look ahead, against enumeration and the distributions they should draw from."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from engine.design.advise import advise
from engine.design.candidates.menu import OpenMenu
from engine.design.criteria.aim import Aim
from engine.design.criteria.valuation import Valuation
from engine.design.policies.baselines import at_random
from engine.design.situation import Situation
from engine.design.tuning.orderable import Orderable
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

HEAD = """budget = 100
noise.absolute = 1
parameters = { a = { median = 1, log10_sd = 1 }, b = { median = 1, log10_sd = 1 } }
observables.y = "dose * (log10(a) + (time - 2) * log10(b))"
"""
MODEL = "x' = -x; x = 1; dose = 1"


def test_greedy_buys_the_most_gain_per_credit_each_time(campaign_from, rival_of):
    times, prices = np.array([0, 2, 3, 5]), np.array([2, 1.5, 1, 4])
    menu = "\n".join(
        f'assays.t{time} = {{ price = {price}, observe = ["y"], times = [{time}] }}'
        for time, price in zip(times, prices, strict=True)
    )

    def error(moves):
        rows = np.vander(times[moves] - 2, 2)
        return np.trace(np.linalg.inv(np.eye(2) + rows.T @ rows))

    bought = []
    for _ in range(3):
        rates = {k: np.log(error(bought) / error([*bought, k])) / prices[k] for k in {*range(4)} - {*bought}}
        bought.append(max(rates, key=rates.get))
    rivals, settings = (
        [rival_of(campaign_from(MODEL, HEAD + menu))],
        Settings(policy="greedy", reward="param"),
    )
    advice = advise(rivals, Situation(100, count=3), lambda: settings, (1,), Work(InProcess()))
    assert [each["experiment"] for each in advice["chosen"]] == [f"wild_type/t{times[k]}" for k in bought]


@pytest.fixture
def drawn(campaign_from, rival_of):
    def batches(text, money, count, repeats):
        campaign, rng = campaign_from(MODEL, HEAD + text), np.random.default_rng(0)
        menu = OpenMenu(campaign.problem, Situation(money, count=count))
        orderable = Orderable(Valuation([rival_of(campaign, count=64)], Aim(), (0,), InProcess()), menu)
        return [at_random(menu.within(None)[0], menu, orderable, rng) for _ in range(repeats)]

    return batches


def test_random_draws_evenly_from_what_the_money_left_allows(drawn):
    menu = "\n".join(f'assays.p{k} = {{ price = {k}, observe = ["y"], times = [1] }}' for k in (1, 2, 3))
    counts = Counter("".join(each.id[-1] for each in batch) for batch in drawn(menu, 4, 2, 900))
    chances = {"12": 1 / 6, "13": 1 / 6, "21": 1 / 3, "31": 1 / 3}
    assert {batch: count / 900 for batch, count in counts.items()} == pytest.approx(chances, abs=0.045)


def test_random_doses_are_even_in_the_logarithm_up_to_what_can_be_paid(drawn):
    menu = """perturbations.p = { price = "dose", vary.dose = { bounds = [0.01, 100] } }
    assays.a = { price = 0, observe = ["y"], times = [1], repeat = 9 }"""
    batches = [[each.settings["dose"] for each in batch] for batch in drawn(menu, 10, 4, 150)]
    assert stats.kstest(np.log10([batch[0] for batch in batches]), stats.uniform(-2, 3).cdf).pvalue > 0.01
    assert 9.5 < max(map(sum, batches)) <= 10
