"""How fast money nears a verdict, against quadrature. The models differ in the mean of one normal reading."""

import numpy as np
import pytest
from scipy import special, stats

from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.screening import candidates
from engine.design.criteria.aim import Aim
from engine.design.criteria.valuation import Valuation
from engine.design.policies.policy import Question
from engine.design.policies.verdict import VerdictSearch
from engine.design.situation import Situation
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

NOW = 0.98 * np.log(99) + 2  # nats to go at even odds


@pytest.fixture
def search_of(campaign_from, rival_of):
    def search(assays, horizon):
        text = "budget = 100\nnoise.absolute = 1\nparameters.a = { median = 1, log10_sd = 1 }\n"
        for k, (formula, price) in enumerate(assays):
            text += f'observables.y{k} = "{formula}"\n'
            text += f'assays.a{k} = {{ price = {price}, observe = ["y{k}"], times = [0] }}\n'
        campaigns = [campaign_from(f"x' = -a * x; x = 1; shift = {shift}", text) for shift in (0, 1)]
        rivals = list(map(rival_of, campaigns, "AB", (0.5, 0.5)))
        valuation = Valuation(rivals, Aim(learning=0, decide_at=0.99), (0,), InProcess())
        menu = OpenMenu(campaigns[0].problem, Situation(100))
        found = candidates(valuation, menu, menu.within(None)[0], 3)
        question = Question(found, 1, 100, lambda: Settings(horizon=horizon), (0,), Work(InProcess()))
        return VerdictSearch(question, np.array([0.5, 0.5]), 0.99)

    return search


def gained(apart):
    """By a result whose means are so many widths apart. Its log-odds are then normal."""
    odds = np.linspace(-np.log(99), np.log(99), 2001)
    to_go = NOW - (2 * special.expit(odds) - 1) * odds
    return NOW - np.trapezoid(to_go * stats.norm.pdf(odds, apart**2 / 2, apart), odds)


def test_a_move_alone_is_rated_by_the_nats_that_it_gains_per_credit(search_of):
    """The third is the fastest, and only the first is within a fifth of it."""
    assays = [(30, 4), (2, 5), (30, 3.5), (30, 5)]
    search = search_of([(f"{apart} * shift", price) for apart, price in assays], horizon=1)
    rates = {each.moves[0]: each.rate for each in search._openings([])}
    assert rates[1] == pytest.approx(gained(2) / 5, rel=0.2)
    assert [rates[k] for k in (0, 2, 3)] == pytest.approx([NOW / 4, NOW / 3.5, NOW / 5], rel=0.02)
    assert search.fastest() == [2, 0]


def test_two_moves_that_tell_only_together_are_rated_by_what_both_cost(search_of):
    search = search_of([("20 * log10(a)", 1), ("20 * log10(a) + 12 * shift", 3)], horizon=2)
    best = search._openings([])[0]
    assert (sorted(best.moves), best.rate) == ([0, 1], pytest.approx(gained(12 / 2**0.5) / 4, rel=0.05))
