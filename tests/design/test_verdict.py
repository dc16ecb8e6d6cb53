"""The design where a verdict on the models is wanted. The models differ in `shift`, 0 against 1."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from engine.design.advise import advise
from engine.design.criteria.aim import Aim
from engine.design.criteria.distance import VerdictDistance
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Situation
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

VERDICT, BOTH = Aim(learning=0, decide_at=0.99), Aim(models=3, decide_at=0.99)
HEAD = """budget = 100
noise = { absolute = 1 }
parameters.a = { median = 1, log10_sd = 1 }
"""


def assay(name, formula, price=1):
    reads = f'observe = ["y_{name}"], times = [0], repeat = 9'
    return f'observables.y_{name} = "{formula}"\nassays.{name} = {{ price = {price}, {reads} }}\n'


@pytest.fixture
def rivals_of(campaign_from, rival_of):
    def rivals(menu, first=0.5):
        campaigns = [campaign_from(f"x' = -a * x; x = 1; shift = {shift}", HEAD + menu) for shift in (0, 1)]
        return list(map(rival_of, campaigns, "AB", (first, 1 - first)))

    return rivals


def bought(rivals, aim, count=1, workers=1, **settings):
    situation, work = Situation(100, count=count), Work(InProcess(workers))
    advice = advise(rivals, situation, lambda: Settings(walks=40, **settings), (1,), work, aim)
    return [option["experiment"].removeprefix("wild_type/") for option in advice["chosen"]]


@pytest.mark.parametrize("first", [0.5, 0.97])
def test_the_distance_to_a_verdict_falls_as_quadrature_says(rivals_of, first):
    """Under one model y is N(0, 2), and under the other N(3, 2)."""

    def distance(p):
        to_go = 0.98 * np.log(99) - (2 * p - 1) * special.logit(np.clip(p, 1e-9, 1 - 1e-9))
        return np.where(np.abs(p - 0.5) < 0.49, to_go + 2, 0)

    rivals = rivals_of(assay("same", "log10(a)") + assay("apart", "log10(a) + 3 * shift"), first)
    menu = list(rivals[0].posterior.problem.experiments.values())
    simulated = Valuation(rivals, VERDICT, (0,), InProcess()).simulated(menu)
    found = VerdictDistance(simulated, np.array([first, 1 - first]), 0.99)
    y = np.arange(-9, 12, 0.002)
    one, other = first * stats.norm.pdf(y, 0, 2**0.5), (1 - first) * stats.norm.pdf(y, 3, 2**0.5)
    exact = (one + other) @ distance(one / (one + other)) * 0.002
    assert found.now == pytest.approx(distance(first))
    same, apart = found.after([[]], [(0, 0), (1, 0)]).distance[0] @ found.chances
    assert same == pytest.approx(found.now, abs=0.05) and apart == pytest.approx(exact, abs=0.35)


def test_a_verdict_that_is_near_is_not_bought_dearly(rivals_of):
    """The cheap one decides nine times in ten at 0.98, and three times in ten at even odds."""
    menu = assay("enough", "2.5 * shift", price=1) + assay("certain", "30 * shift", price=1.7)
    assert bought(rivals_of(menu, 0.98), VERDICT) == ["enough"]
    assert bought(rivals_of(menu, 0.5), VERDICT) == ["certain"]


def test_two_results_that_tell_only_together_are_bought(rivals_of):
    """Either alone is lost in the unknown offset. Their difference decides."""
    menu = assay("weak", "0.9 * shift") + assay("blank", "20 * log10(a)")
    rivals = rivals_of(menu + assay("treated", "20 * log10(a) + 8 * shift"))
    assert bought(rivals, VERDICT, horizon=1) == ["weak"]
    batch = bought(rivals, VERDICT, count=2)
    assert sorted(batch) == ["blank", "treated"] and bought(rivals, VERDICT, count=2, workers=3) == batch


def test_results_too_sharp_for_the_particles_do_not_pass_for_telling(rivals_of):
    menu = assay("sharp", "1e5 * log10(a)") + assay("weak", "0.7 * shift")
    assert bought(rivals_of(menu), VERDICT) == ["weak"]
    assert bought(rivals_of(menu + assay("both", "1e5 * (log10(a) + 9 * shift)")), VERDICT) == ["both"]


def test_with_both_aims_the_verdict_comes_first_unless_it_is_out_of_reach(rivals_of):
    learning = assay("learns", "100 * log10(a)")
    assert bought(rivals_of(learning + assay("tells", "1.5 * shift")), BOTH) == ["tells"]
    assert bought(rivals_of(learning + assay("tells", "0.1 * shift")), BOTH) == ["learns"]


@pytest.mark.parametrize("aim", [VERDICT, BOTH])
def test_a_long_menu_keeps_what_tells_the_models_apart(rivals_of, aim):
    """It has no slope, and five cheaper assays tell a little."""
    menu = "".join(assay(f"learns{k}", f"{30 + k} * log10(a)") for k in range(28))
    menu += "".join(assay(f"cheap{k}", "shift", price=1) for k in range(5))
    assert bought(rivals_of(menu + assay("tells", "8 * shift", price=4.2)), aim) == ["tells"]


def test_the_family_that_tells_is_tuned_though_many_others_teach_more(rivals_of):
    """Its signal peaks at time 3, and is lost in the noise elsewhere."""
    menu = "".join(assay(f"learns{k}", f"{k + 2} * log10(a) * x") for k in range(5))
    menu += assay("tells", "5 * shift * exp(-(time - 3)^2)")
    menu = menu.replace("times = [0], repeat = 9", "times = { start = 0, stop = 8 }, choose_times = 1")
    [chosen] = bought(rivals_of(menu), VERDICT)
    assert float(chosen.removeprefix("tells@")) == pytest.approx(3, abs=0.2)


def test_a_verdict_out_of_reach_is_said_to_be(rivals_of):
    for size, is_said in (0.3, True), (1, False):
        rivals = rivals_of(assay("tells", f"{size} * shift"))
        advice = advise(rivals, Situation(20), Settings, (1,), Work(InProcess()), VERDICT)
        assert any("would not settle" in note for note in advice["notes"]) == is_said


def test_models_that_differ_only_in_a_spread_are_told_apart(campaign_from, rival_of):
    text = """budget = 100
    noise = {{ absolute = 0.05 }}
    parameters.a = {{ bounds = [0.5, 2], between = "subject", sd = {} }}
    parameters.b = {{ bounds = [0.5, 2] }}
    observables = {{ varies = "log(a)", steady = "b" }}
    assays.steady = {{ price = 1, observe = ["steady"], times = [0], subjects = 20 }}
    assays.varies = {{ price = 1, observe = ["varies"], times = [0], subjects = 20 }}"""
    campaigns = [campaign_from("x' = -x; x = 1", text.format(sd)) for sd in (0.1, 0.4)]
    rivals = list(map(rival_of, campaigns, "AB", (0.5, 0.5)))
    advice = advise(rivals, Situation(100), Settings, (1,), Work(InProcess()), VERDICT)
    [option] = advice["chosen"]
    assert option["experiment"].endswith("varies") and option["gain_models"] > 0.8


def test_an_unlikely_model_keeps_a_particle_in_the_smallest_version_space(rivals_of):
    rivals = [
        replace(rival, belief=replace(rival.belief, members=rival.belief.members[:2], lineage=None))
        for rival in rivals_of(assay("apart", "log10(a) + 3 * shift"), 0.97)
    ]
    particles = Valuation(rivals, VERDICT, (0,), InProcess()).particles(1_000, 256)
    assert set(particles.rivals[particles.scenarios]) == {0, 1}
