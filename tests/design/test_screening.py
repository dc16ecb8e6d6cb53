"""The sieves, on a menu whose best plan is known, and the same advice from any workers."""

from dataclasses import replace

import numpy as np
import pytest

from engine.design.advise import advise
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.sifting import long_list, short_list
from engine.design.candidates.triage import triage, with_variety
from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Situation
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work
from engine.workers.pool import open_executor

DOSES = 60


@pytest.fixture
def campaign(campaign_from, monkeypatch):
    """Every dose reads a well, and b and c badly. Only the last dose, which is dear, reads d at all."""
    monkeypatch.setattr("engine.design.criteria.blocks._TASK_NUMBERS", 2**12)  # so that there are many tasks
    doses = "\n".join(
        f"dose{k} = {{ price = {k // DOSES / 2}, set = {{ u = {1 + k / 100}, last = {k // DOSES} }} }}"
        for k in range(1, DOSES + 1)
    )
    return campaign_from(
        "x' = -x; x = 1; u = 1; last = 0; a = 1; b = 1; c = 1; d = 1",
        f"""budget = 6
        noise = {{ absolute = 1 }}
        parameters = {{ {", ".join(f"{name} = {{ median = 1, log10_sd = 1 }}" for name in "abcd")} }}
        assays.one = {{ price = 1, observe = ["A", "B", "C"], choose = 1, times = [1] }}
        [observables]
        A = "10 * u * log10(a)"
        B = "u * log10(b)"
        C = "(1 - last) * u * log10(c) + last * log10(d)"
        [perturbations]
        {doses}""",
    )


def test_a_block_counts_for_less_each_time_that_it_is_taken():
    assert with_variety([{0: 10, 1: 1}, {0: 10, 2: 0.5}, {3: 9}, {4: 1}], 3) == [0, 2, 1]


@pytest.mark.parametrize(("sieve", "count"), [(long_list, 96), (short_list, 12)])
def test_a_sieve_keeps_a_way_to_read_each_unknown(campaign, rival_of, sieve, count):
    valuation = Valuation([rival_of(campaign)], Aim(), (0,), InProcess())
    menu = OpenMenu(campaign.problem, Situation(6))
    experiments = [e for e in menu.within(None)[0] if sieve is short_list or e.id.endswith((":A", ":C"))]
    kept = [experiments[move].id for move in sieve(valuation, menu, experiments, count)]
    assert len(kept) == count
    assert {f"dose{DOSES - 1}/one:A", f"dose{DOSES - 1}/one:C"} <= set(kept)
    if sieve is short_list:
        assert {f"dose{DOSES - 1}/one:B", f"dose{DOSES}/one:C"} <= set(kept)


@pytest.mark.parametrize("order", ["ABCD", "BCDA"])
def test_many_ways_to_read_one_thing_do_not_crowd_out_the_rest(campaign_from, rival_of, order):
    """A is by far the best buy, and any of 120 dishes gives it. A dear assay alone reads e."""
    campaign = campaign_from(
        "x' = -x; x = 1; u = 1; a = 1; b = 1; c = 1; d = 1; e = 1",
        f"""budget = 14
        noise = {{ absolute = 1 }}
        parameters = {{ {", ".join(f"{name} = {{ median = 1, log10_sd = 1 }}" for name in "abcde")} }}
        assays.one = {{ price = 1, observe = {list(order)}, choose = 1, times = [1] }}
        assays.dear = {{ price = 4, observe = ["E"], times = [1] }}
        [observables]
        A = "30 * log10(a)"
        B = "0.2 * log10(b)"
        C = "0.2 * log10(c)"
        D = "0.2 * log10(d)"
        E = "3 * log10(e)"
        [perturbations]
        """
        + "\n".join(f"dish{k} = {{ price = {k / 1000}, set.u = {k} }}" for k in range(120)),
    )
    valuation = Valuation([rival_of(campaign)], Aim(), (0,), InProcess())
    menu = OpenMenu(campaign.problem, Situation(14))
    experiments = menu.within(None)[0]
    kept = {experiments[move].id for move in long_list(valuation, menu, experiments, 96)}
    assert {"dish0/one:A", "dish0/dear"} <= kept


def test_a_reading_with_no_slope_is_not_crowded_out_by_many_that_have_one(campaign_from, rival_of):
    """Any of 60 dishes tells a, and one of them is enough. All that tells K is whether it is over 1."""
    campaign = campaign_from(
        "x' = -x; x = 1; u = 0; a = 1; K = 1",
        """budget = 2.2
        noise = { absolute = 0.05 }
        parameters = { a = { median = 1, log10_sd = 1 }, K = { median = 1, log10_sd = 1 } }
        observables = { A = "30 * log10(a)", over = "piecewise(1, K > 1, 0)" }
        assays.sharp = { price = 1, observe = ["A"], times = [1] }
        assays.step = { price = 1.1, observe = ["over"], times = [1] }
        [perturbations]
        """
        + "\n".join(f"dish{k} = {{ price = {k / 1000}, set.u = {k} }}" for k in range(60)),
    )
    advice = advise([rival_of(campaign)], Situation(2.2, count=2), Settings, (0,), Work(InProcess()))
    assert sorted(option["experiment"].split("/")[1] for option in advice["chosen"]) == ["sharp", "step"]


def test_triage_ranks_single_readings_as_the_inverse_of_the_precision_does(campaign, rival_of):
    valuation = Valuation([rival_of(campaign)], Aim(), (0,), InProcess())
    menu = OpenMenu(campaign.problem, Situation(6))
    experiments = menu.within(None)[0]
    exact = valuation.linear(experiments, GROUP).rewards([(k,) for k in range(len(experiments))])
    worth = exact / [e.price for e in experiments]
    kept = triage(valuation.linearisations(GROUP)[0], experiments, menu.budget(experiments), 70, InProcess())
    assert worth[kept].min() >= np.delete(worth, kept).max() - 1e-9


def test_worker_processes_give_the_same_advice(campaign, rival_of):
    def advice(executor):
        return advise([rival_of(campaign)], Situation(6), lambda: Settings(walks=100), (0,), Work(executor))

    with open_executor(2) as pool:
        assert advice(pool) == advice(InProcess())


def test_a_long_menu_is_sifted_for_rivals_of_which_one_has_nothing_to_learn(campaign_from, rival_of):
    doses = "\n".join(f"dose{k} = {{ price = 0, set.u = {k / 100} }}" for k in range(1, 121))
    menu = f"""budget = 1
    noise = {{ absolute = 1 }}
    observables.y = "u * a"
    assays.one = {{ price = 1, observe = ["y"], times = [1] }}
    [perturbations]
    {doses}"""
    model = "x' = -x; x = 1; u = 1; a = 0"
    free = rival_of(campaign_from(model, f"parameters.a.bounds = [1, 3]\n{menu}"), "free", 0.5)
    known = campaign_from(model, f"parameters.x.bounds = [1, 3]\n{menu}")
    fixed = rival_of(replace(known, problem=replace(known.problem, unknowns=(), targets=())), "fixed", 0.5, 1)
    advice = advise([free, fixed], Situation(1), Settings, (0,), Work(InProcess()))
    assert int(advice["chosen"][0]["experiment"].removeprefix("dose").removesuffix("/one")) > 100
