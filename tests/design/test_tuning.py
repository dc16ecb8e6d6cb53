"""Chosen settings, where the best ones are known."""

import numpy as np
import pytest

from benchmarks import classics, feature_cases
from benchmarks.classics import loss
from benchmarks.efficiencies import information, proposed
from benchmarks.play import play
from engine.design.advise import advise
from engine.design.situation import Rival, Situation
from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.safety import ModelMembers, margin_at_risk, members_of, verdicts
from engine.design.tuning.search import sample
from engine.design.tuning.tuner import tuning_seconds
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.problem.families import objections
from engine.problem.menu import find_experiment
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

SMALL = Settings(version_space=400)
DRUG = "gut = 0; x = 0; ka = 2; k = 0.2; V = 10; plasma := x / V; gut' = -ka * gut; x' = ka * gut - k * x"
DOSING = """budget = 1000
parameters.ka = { median = 2, log10_sd = 0.15 }
parameters.k = { median = 0.2, log10_sd = 0.15 }
parameters.V = { median = 10, log10_sd = 0.15 }
targets = "*"
noise = { absolute = 2 }
assays.blood = { price = 10, observe = "plasma", times = [0.1, 6, 12] }
"""
DOSE = """[perturbations.run]
price = 1
steps = { at = 0, add = { gut = 'dose' } }
vary.dose = { bounds = [1, 900] }
"""


def peaks(dose, ka, k, volume):
    return dose / volume * (k / ka) ** (k / (ka - k))


def advised(campaign, settings=SMALL, **situation):
    problem, work = campaign.problem, Work(InProcess())
    posterior = Posterior(problem, problem.data)
    belief = learn(posterior, None, settings, (0,), work)
    rivals = [Rival("", 1.0, posterior, belief)]
    return advise(rivals, Situation(problem.budget, **situation), lambda: settings, (1,), work), belief


def test_the_reactors_profile_is_as_good_as_the_best_known():
    found = loss("A", information(classics.REACTOR, "log", seed=5, budget=100))
    assert classics.BEST_KNOWN["reactor", "A"] / found > 0.97


def test_box_and_lucas_times_are_found_in_a_window_and_rounded(campaign_from):
    classic = classics.box_lucas(2)
    campaign = campaign_from(classic.model, classic.campaign().partition("\n")[2])
    (option,) = proposed(campaign, Settings(reward="information", version_space=400))
    assert option["settings"]["times"] == pytest.approx([1.23, 6.86], rel=0.06)
    assert option["experiment"] == "wild_type/samples@{:.3g},{:.3g}".format(*option["settings"]["times"])
    for row in option["falloff"]:
        assert max(row["gains"]) < 1.005
        assert min(row["gains"]) < 0.98


def test_a_batch_shares_out_the_doses_of_michaelis_and_menten(campaign_from):
    campaign = campaign_from(
        "y := V * x / (K + x); x = 1; V = 1; K = 1",
        """budget = 4
        parameters = { V = { median = 212.7, log10_sd = 0.02 }, K = { median = 0.064, log10_sd = 0.02 } }
        noise = { absolute = 0.3 }
        perturbations.p = { price = 0, vary.x = { bounds = [0, 1.1] } }
        assays.a = { price = 1, observe = "y", times = [1], repeat = 4 }""",
    )
    chosen = proposed(campaign, Settings(reward="information", batch=4, version_space=400))
    doses = sorted(option["settings"]["x"] for option in chosen)
    assert doses == pytest.approx([0.0573, 0.0573, 1.1, 1.1], rel=0.15)


def test_an_all_or_none_dose_is_bisected(campaign_from):
    campaign = campaign_from(
        "y := piecewise(1, L > threshold, 0); L = 1; threshold = 1",
        """budget = 10
        parameters = { threshold = { bounds = [1, 1000] } }
        noise = { absolute = 0.05 }
        perturbations.p = { price = 0, vary.L = { bounds = [0.1, 10000] } }
        assays.a = { price = 1, observe = "y", times = [1], repeat = 10 }
        simulated_lab = { truth = { threshold = 37 } }""",
    )
    played = play(campaign, SMALL)
    # Ten halvings leave 3 / 1024 decades.
    assert np.ptp(np.log10(played.belief.members)) < 4 * 3 / 1024
    assert played.belief.members.min() < 37.01 < played.belief.members.max() + 0.02


@pytest.mark.parametrize("own", [False, True])
def test_the_dose_goes_up_to_a_limit_that_is_met_between_the_readings(campaign_from, own):
    campaign = campaign_from(
        DRUG + "; constraint: plasma < 20" * own,
        DOSING + "constraints.toxic = 'plasma < 20'\n" * (not own) + DOSE,
    )
    advice, belief = advised(campaign)
    (option,) = advice["chosen"]
    share = np.mean(peaks(option["settings"]["dose"], *belief.members.T) > 20)
    assert 0.025 < share <= 0.05
    assert option["limited_by"] == ["plasma < 20" if own else "toxic"]
    (row,) = option["falloff"]
    assert [bool(name) for name in row["barred"]] == [value > row["chosen"] for value in row["values"]]


def test_a_limit_that_is_never_near_is_not_blamed(campaign_from):
    (option,) = advised(campaign_from(DRUG, DOSING + "constraints.toxic = 'plasma < 2000'\n" + DOSE))[0][
        "chosen"
    ]
    assert (option["settings"], option["limited_by"]) == ({"dose": 900}, [])


@pytest.mark.parametrize("policy", ["mcts", "greedy", "random"])
def test_a_fixed_experiment_that_breaks_a_constraint_is_never_proposed(campaign_from, policy):
    doses = "".join(
        f"perturbations.d{d} = {{ price = 1, steps = {{ at = 0, add = {{ gut = {d} }} }} }}\n"
        for d in (50, 500)
    )
    settings = Settings(version_space=400, policy=policy)
    advice, _ = advised(
        campaign_from(DRUG, DOSING + doses + "constraints.toxic = 'plasma < 20'"), settings, count=2
    )
    assert [(o["experiment"], o["limited_by"]) for o in advice["chosen"]] == [("d50/blood", ["toxic"])]
    assert advice["notes"] == ["The constraint 'toxic' rules out d500/blood."]


def test_where_nothing_is_safe_that_is_said(campaign_from):
    advice, _ = advised(campaign_from(DRUG, DOSING + "constraints.toxic = 'plasma < 0.01'\n" + DOSE))
    assert not advice["chosen"]
    assert "keep the constraints for run/blood" in advice["notes"][0]


@pytest.mark.parametrize("policy", ["mcts", "random"])
def test_a_price_formula_is_kept_within_the_budget(campaign_from, policy):
    campaign = campaign_from(DRUG, DOSING + DOSE.replace("price = 1", "price = '3 * dose'"))
    (option,) = advised(campaign, Settings(version_space=400, policy=policy))[0]["chosen"]
    assert option["price"] == pytest.approx(10 + 3 * option["settings"]["dose"])
    assert (980 if policy == "mcts" else 0) < option["price"] <= 1000


def test_a_peak_just_after_a_bolus_at_a_chosen_time_is_seen(campaign_from):
    bolus = "steps = { at = 'start', add = { x = 'dose' } }\nvary.start = { bounds = [0, 5] }\n"
    text = (
        DOSING + "constraints.toxic = 'plasma < 20 && gut >= 0'\n" + DOSE.replace(DOSE.splitlines()[2], bolus)
    )
    problem = campaign_from(DRUG, text).problem
    members = ModelMembers(problem, np.array([[2, 50.0, volume] for volume in np.linspace(9, 11, 100)]))
    (verdict,) = verdicts([members], find_experiment(problem, "run/blood", {"dose": 200, "start": 1.2345}))
    assert verdict.share == 0.5


def test_the_risk_allows_for_what_differs_from_result_to_result(campaign_from):
    """The volume is 10 on a typical day, and under 10 / 1.35 on 16% of them."""
    sections = DOSING.replace("median = 10, log10_sd = 0.15", 'value = 10, between = "result", sd = 0.3')
    bolus = DOSE.replace("gut", "x")
    problem = campaign_from(DRUG, f'constraints.toxic = "plasma < 13.5"\n{sections}{bolus}').problem
    posterior = Posterior(problem, [])
    belief = learn(posterior, None, SMALL, (0,), Work(InProcess()))
    members = members_of([Rival("", 1.0, posterior, belief)])
    (verdict,) = verdicts(members, find_experiment(problem, "run/blood", {"dose": 100}))
    assert verdict.share == pytest.approx(0.16, abs=0.04) and verdict.margin < 0


def test_the_risk_is_that_of_a_new_member():
    draws = np.random.default_rng(0).normal(size=(20_000, 60))
    limits = margin_at_risk([draws[:, 1:]], [1.0], 0.05)
    assert np.mean(draws[:, 0] < limits) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("times", ["{ stop = 4 }", "{ stop = 6, step = 0.3 }", "[0, 0.5, 1, 2.5, 3, inf]"])
@pytest.mark.parametrize("spacing", [0, 0.4, 1])
def test_sampled_times_are_allowed_ones(campaign_from, times, spacing):
    assay = f"times = {times}, choose_times = 4, min_spacing = {spacing}"
    family = campaign_from(DRUG, DOSING.replace("times = [0.1, 6, 12]", assay)).problem.experiments[
        "wild_type/blood"
    ]
    layout = DesignLayout(family)
    for design in sample(layout, 50, np.random.default_rng(0)):
        assert not objections(family, layout.chosen(design))
        assert len(set(design)) == 4


def test_a_quantity_that_merely_touches_zero_holds_no_dose_back(campaign_from):
    limits = "constraints.toxic = 'plasma < 20 && gut >= 0'\nconstraints.real = 'x > 0'\n"
    advice, belief = advised(campaign_from(DRUG, DOSING + limits + DOSE))
    (option,) = advice["chosen"]
    assert 0.025 < np.mean(peaks(option["settings"]["dose"], *belief.members.T) > 20) <= 0.05
    assert option["limited_by"] == ["toxic"]


@pytest.mark.parametrize(
    ("holds", "best"),
    [("dose <= 100", {"dose": 100, "length": 0}), ("dose < 100", {"dose": 50, "length": 0})],
)
def test_an_infusion_of_no_length_is_a_bolus_and_a_strict_limit_is_not_met(campaign_from, holds, best):
    """The readings are early, so the largest dose that is allowed tells most when it is given at once."""
    menu = f"""constraints.label = "{holds}"
[perturbations.run]
price = 1
steps = {{ at = 0, add = {{ gut = "dose" }}, over = "length" }}
vary = {{ dose = {{ values = [10, 50, 100] }}, length = {{ values = [0, 2, 4] }} }}
"""
    early = DOSING.replace("[0.1, 6, 12]", "[0.1, 0.3, 0.6]")
    (option,) = proposed(campaign_from(DRUG, early + menu), SMALL)
    assert option["settings"] == best
    assert option["falloff"][1]["gains"] == sorted(option["falloff"][1]["gains"], reverse=True)


def test_a_dose_that_peaks_after_the_last_reading_is_kept_under_the_limit(campaign_from):
    early = DOSING.replace("[0.1, 6, 12]", "[0.05, 0.1, 0.2]")
    advice, belief = advised(campaign_from(DRUG, f'constraints.toxic = "plasma < 20"\n{early}{DOSE}'))
    dose = advice["chosen"][0]["settings"]["dose"]
    assert 0.01 < np.mean(peaks(dose, *belief.members.T) > 20) <= 0.05


def test_what_only_grows_is_watched_no_longer_than_it_is_read(campaign_from):
    model = DRUG.replace("- k * x", "+ k * x")
    early = DOSING.replace("[0.1, 6, 12]", "[0.05, 0.1, 0.2]")
    advice, _ = advised(campaign_from(model, f'constraints.full = "plasma < 20"\n{early}{DOSE}'))
    assert advice["chosen"][0]["settings"]["dose"] > 200


def test_a_design_that_the_full_check_bars_is_brought_back_close_to_the_limit(campaign_from):
    """The quick watch misses these peaks, which are at the ends of infusions whose times are being chosen."""
    text = """budget = 10
targets = "*"
parameters = { k = { median = 3, log10_sd = 0.1 }, V = { median = 10, log10_sd = 0.1 } }
noise.absolute = 0.5
assays.a = { price = 10, observe = ["y"], times = { start = 0, stop = 3 }, choose_times = 3 }
constraints.c = { holds = "y < 8 && gap >= 0.2", risk = 0 }
[perturbations.p]
price = 0
steps = [{ at = [0, "gap", "2 * gap"], add = { x = "dose" }, over = 0.3 }]
vary = { gap = { bounds = [0, 1] }, dose = { bounds = [0, 300] } }
"""
    campaign = campaign_from("x = 0; k = 3; V = 10; y := x / V; x' = -k * x", text)
    advice, belief = advised(campaign, Settings(version_space=200, walks=10))
    (k, volume), settings = belief.members.T, advice["chosen"][0]["settings"]
    since = (2 * settings["gap"] + 0.3 - settings["gap"] * np.arange(3))[:, None]  # each infusion's start
    peak = settings["dose"] / 0.3 / k / volume * (np.exp(-k * (since - 0.3)) - np.exp(-k * since)).sum(axis=0)
    assert 0.8 * 8 < peak.max() < 8.01


def test_a_long_profile_gets_fewer_searches_than_a_dozen_numbers():
    menus = [feature_cases.settings(count).study.load().problem.experiments for count in (12, 40)]
    dozen, many = (tuning_seconds(list(menu.values())) for menu in menus)
    assert many < dozen / 3
