"""Nonlinear campaigns that a linear value gets wrong, from the search to what the operator reads."""

import json
from dataclasses import replace

import numpy as np
import pytest

import edentui
from benchmarks.exact_designs import play, player_of
from benchmarks.small_problems import CASES, problems
from campaigns.catalogue import locate
from edentui.cli.status import status_of
from edentui.report.page import render
from engine.design.advise import advise
from engine.design.preview import undeterminable
from engine.design.situation import Situation
from engine.fit.posterior import Posterior
from engine.fit.undetermined import undetermined
from engine.problem.campaign import load_campaign
from engine.record.run import RunDirectory
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work


def case(name):
    return load_campaign(CASES / name / "campaign.toml")


@pytest.fixture
def ask(rival_of):
    def advice(campaign, count=1, workers=1, **settings):
        situation = Situation(campaign.problem.budget, count=count)
        return advise(
            [rival_of(campaign)], situation, lambda: Settings(**settings), (1,), Work(InProcess(workers))
        )

    return advice


def test_an_oscillator_is_read_before_its_phase_is_lost(ask):
    advice = ask(case("oscillator"))
    gains = {o["experiment"]: o["gain_param"] for o in advice["chosen"] + advice["runners_up"]}
    assert advice["chosen"][0]["experiment"] == "wild_type/t10"
    assert (gains["wild_type/t10"], gains["wild_type/t50"]) == pytest.approx((0.965, 0.086), abs=0.03)


def test_all_or_none_doses_are_bisected_and_the_review_knows_what_follows(ask):
    [option] = ask(case("all-or-none"))["chosen"]
    assert (option["experiment"], option["gain_param"]) == ("d1/a", pytest.approx(0.75, abs=0.02))
    assert [(f["level"], f["experiment"]) for f in option["follow_ups"]] == [
        ("low", "d0.1/a"),
        ("high", "d10/a"),
    ]


@pytest.mark.parametrize("campaign", [CASES / "pilot" / "campaign.toml", locate("range_finding")])
def test_a_pilot_is_bought_only_by_looking_ahead_and_only_if_its_result_can_come_first(ask, campaign):
    def first(**options):
        return ask(load_campaign(campaign), **options)["chosen"][0]

    pilot = first()
    assert pilot["experiment"] in ("wild_type/pilot", "wild_type/screen")
    assert len({each["experiment"] for each in pilot["follow_ups"]}) >= 5
    if campaign.parent.name == "pilot":
        for blind in ({"policy": "greedy"}, {"horizon": 1}, {"count": 2}):
            assert first(**blind)["experiment"] != pilot["experiment"]


@pytest.mark.parametrize("name", ["bistable", "frequency ladder"])
def test_the_error_left_is_near_that_of_dynamic_programming(tmp_path, name):
    [small] = [each for each in problems() if each.name == name]
    best, record = play(player_of(small, tmp_path), Settings(), 2)
    assert np.mean(record.regrets) < 0.2 * best
    assert all(abs(shown - exact) < 0.1 for shown, exact in record.gains)


def test_any_number_of_workers_gives_the_same_advice(ask):
    assert ask(case("bistable"), walks=200) == ask(case("bistable"), walks=200, workers=12)


def test_screening_keeps_an_experiment_that_has_no_slope(ask, campaign_from):
    weak = "\n".join(
        f'weak{k} = {{ price = 1, observe = ["z"], times = [{1 + k / 100}] }}' for k in range(150)
    )
    campaign = campaign_from(
        "x' = -x; x = 1",
        f"""budget = 1
        noise = {{ absolute = 0.05 }}
        parameters.K.bounds = [0.01, 100]
        observables = {{ y = "piecewise(1, time > K, 0)", z = "0.01 * time * log10(K)" }}
        [assays]
        {weak}
        step = {{ price = 1, observe = ["y"], times = [1] }}""",
    )
    assert ask(campaign)["chosen"][0]["experiment"] == "wild_type/step"


DECAY = """budget = 200
noise = { absolute = 0.3 }
parameters.k.bounds = [0.5, 2]
"""


@pytest.mark.parametrize("policy", ["mcts", "greedy", "random"])
@pytest.mark.parametrize("menu", [(1, 200), (120, 1)])
def test_a_batch_of_96_has_96(ask, campaign_from, policy, menu):
    assays = (
        f'assays.a{k} = {{ price = 1, observe = ["x"], times = [{1 + k / 99}], repeat = {menu[1]} }}'
        for k in range(menu[0])
    )
    campaign = campaign_from("x' = -k * x; x = 1; k = 1", DECAY + "\n".join(assays))
    assert len(ask(campaign, 96, policy=policy)["chosen"]) == 96


def test_a_step_budget_does_not_end_a_campaign_that_a_dearer_experiment_would_serve(ask, campaign_from):
    campaign = campaign_from(
        "x' = -k * x; x = 1; k = 1",
        DECAY
        + """assays.useless = { price = 1, observe = ["x"], times = [0] }
        assays.dear = { price = 50, observe = ["x"], times = [1] }""",
    )
    advice = ask(campaign, step_budget=10)
    assert advice["chosen"][0]["experiment"] == "wild_type/dear"
    assert "step budget of 10" in advice["notes"][0]


@pytest.mark.parametrize("members", [1, 3])
def test_a_fit_that_left_next_to_no_members_does_not_end_the_campaign(campaign_from, rival_of, members):
    assay = 'assays.a = { price = 1, observe = ["x"], times = [1] }'
    campaign = campaign_from("x' = -k * x; x = 1; k = 1", DECAY.replace("0.3", "0.03") + assay)
    rivals = [rival_of(campaign, count=members)]
    advice = advise(rivals, Situation(200), Settings, (1,), Work(InProcess()))
    assert advice["chosen"][0]["gain_param"] > 0.8


def test_a_stop_names_what_no_assay_reads_and_what_cannot_be_afforded(ask, campaign_from):
    campaign = campaign_from(
        "x' = -k * x; y' = -x; x = 1; y = 1; z' = -z; z = 1; k = 1",
        DECAY
        + """assays.useless = { price = 1, observe = ["z"], times = [1] }
        assays.dear = { price = 500, observe = ["y"], times = [3] }""",
    )
    named = [(remedy["kind"], remedy["name"]) for remedy in ask(campaign)["stop"]["remedies"]]
    assert named == [("experiment", "wild_type/dear"), ("observable", "x"), ("unknown", "k")]


def test_a_campaign_with_nothing_to_learn_spends_nothing_says_why_and_can_be_overruled(tmp_path):
    campaign = edentui.load_campaign(CASES / "nothing-to-learn" / "campaign.toml")
    with campaign.start(tmp_path / "run", seed=1, workers=1, version_space=1000) as study:
        assert study.ask() is None
    run = RunDirectory(tmp_path / "run")
    result = json.loads((run.path / "result.json").read_text())
    assert (result["spent"], sorted(result["stop"]["unknown"])) == (0, ["k1", "k2"])
    for notes in (result["notes"], status_of(run, run.snapshot())["notes"], [render(run)]):
        assert "Nothing more is worth buying" in " ".join(notes)
        assert "a direct measurement of k1" in " ".join(notes)

    with campaign.start(tmp_path / "more", seed=1, workers=1, version_space=1000, least_gain=0) as study:
        proposal = study.ask()
    run = RunDirectory(tmp_path / "more")
    [order] = status_of(run, run.snapshot())["orders"]
    assert 0 <= proposal.gain == order["gain"] < 0.005
    assert proposal.gain_pred is order["gain_pred"] is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [("all-or-none", []), ("bistable", []), ("pilot", []), ("nothing-to-learn", ["k1", "k2"])],
)
def test_check_calls_undeterminable_only_what_no_result_could_tell(name, expected):
    assert undeterminable(replace(case(name).problem, data=())) == expected


@pytest.mark.parametrize(("decades", "expected"), [(0.25, []), (4, [{"K": 1}])])
def test_a_threshold_that_has_been_bisected_is_not_called_undetermined(decades, expected):
    members = np.random.default_rng(0).uniform(-decades / 2, decades / 2, (200, 1))
    found = undetermined(Posterior(case("all-or-none").problem, ()), members)
    assert [each["powers"] for each in found] == expected
