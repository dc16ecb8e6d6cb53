"""On linear problems, each answer against mathematics."""

import numpy as np
import pytest
from pytest import approx

import edentui

EARLY, MIDDLE, LATE = "plain/early", "plain/middle", "plain/late"


@pytest.mark.parametrize("ids", [[EARLY, LATE], [MIDDLE, LATE, LATE], [EARLY] * 5 + [MIDDLE] * 5])
def test_an_assessment_is_bayesian_regression(line, ids):
    found = line.campaign().assess(ids)
    assert found["price"] == line.price(ids)
    assert found["error_now"] == approx({"a": 1, "b": 0.5}, rel=0.05)
    assert found["error_after"] == approx(line.errors(ids), rel=0.05)
    assert found["error_typical"] == approx(line.errors(ids), rel=0.05)
    classical = np.sqrt(np.diag(np.linalg.inv(line.information(ids))))
    assert list(found["standard_error"].values()) == approx(classical, rel=1e-4)
    assert found["gain"] == approx(1 - line.d_param(ids) / line.d_param([]), rel=0.05)
    assert found["gain_pred"] == approx(1 - line.variance_at(6, ids) / line.variance_at(6, []), rel=0.05)


def test_what_the_experiments_alone_leave_open_has_no_standard_error(line):
    campaign = line.campaign()
    assert campaign.assess(EARLY).standard_error == {"a": approx(0.5), "b": None}
    assert campaign.assess(LATE, LATE).standard_error == {"a": None, "b": None}
    assert campaign.assess(LATE).error_after == approx(line.errors([LATE]), rel=0.05)


def test_errors_on_a_log_scale_are_of_the_natural_logarithm(write):
    text = """
    model = "model.ant"
    budget = 10
    parameters.k = { median = 3, log10_sd = 0.3 }
    parameters.other = { median = 1, log10_sd = 0.2 }
    noise = { log10_sd = 0.1 }
    perturbations.plain = {}
    assays.read = { price = 1, observe = ["y"], times = [1, 2] }
    assays.weigh = { price = 5, reveal = ["other"] }
    """
    campaign = edentui.load_campaign(write(text, "y' = k; y = 0; z' = other; z = 0; k = 1; other = 1"))
    found, ln10 = campaign.assess("plain/read", "weigh"), np.log(10)
    assert found.error_now == approx({"k": 0.3 * ln10, "other": 0.2 * ln10}, rel=0.05)
    assert found.error_after == approx({"k": ln10 * (0.3**-2 + 2 / 0.1**2) ** -0.5, "other": 0}, rel=0.05)
    assert found.standard_error == approx({"k": 0.1 * ln10 / 2**0.5, "other": 0}, rel=1e-3)


@pytest.mark.parametrize("budget", [None, 35, 250])
def test_a_plan_is_the_best_of_all_designs(line, budget):
    def reward(ids):
        return -np.log(line.d_param(ids)) - 0.6 * np.log(line.variance_at(6, ids))

    found = line.campaign().plan(budget)
    ids = [each["id"] for each in found.experiments]
    best = max((each for each in line.every_design() if line.price(each) <= (budget or 100)), key=reward)
    assert found.price == line.price(ids) <= (budget or 100)
    assert reward(ids) > reward(best) - 0.05
    assert found.error_after == approx(line.errors(ids), rel=0.05)
    sums = [point["price"] for point in found.curve]
    assert sums == sorted(set(sums)) and (sums[0], sums[-1]) == (0, found.price)
    for point in found.curve:
        assert point["price"] == line.price(point["experiments"])
        assert point["error_after"] == approx(line.errors(point["experiments"]), rel=0.05)


def test_the_curve_flattens_where_the_useful_repeats_run_out(write):
    text = """
    model = "model.ant"
    budget = 1000
    parameters.a = { median = 1, log10_sd = 0.43429 }
    perturbations.plain = {}
    assays.sharp = { price = 50, observe = ["y"], times = [0], noise = { absolute = 0.1 }, repeat = 2 }
    assays.blunt = { price = 50, observe = ["y"], times = [0], noise = { absolute = 1 }, repeat = 99 }
    """
    campaign = edentui.load_campaign(write(text, "y' = 0; y = ln(a); a = 1"))
    assert campaign.plan().flat_at == 100
    assert campaign.plan(100).flat_at is None


def test_a_plan_may_have_hundreds_of_purchases(write):
    text = """
    model = "model.ant"
    budget = 150
    parameters.a = { median = 1, log10_sd = 0.43429 }
    perturbations.plain = {}
    assays.read = { price = 1, observe = ["y"], times = [0], noise = { absolute = 1 }, repeat = 9999 }
    """
    campaign = edentui.load_campaign(write(text, "y' = 0; y = ln(a); a = 1"))
    found = campaign.plan()
    assert (found.price, found.flat_at) == (150, None)
    assert found.error_after["a"] == approx(151**-0.5, rel=0.05)
    assert campaign.plan(goal={"a": 0.06}).price == approx(0.06**-2 - 1, rel=0.05)


@pytest.mark.parametrize("goal", [{"a": 0.3}, {"b": 0.2}, {"a": 0.19, "b": 0.085}, {"far": 0.028}])
def test_the_least_sum_for_a_goal(line, goal):
    def meets(ids):
        errors = line.errors(ids) | {"far": line.variance_at(6, ids) ** 0.5 / 22}
        return all(errors[name] <= goal[name] for name in goal)

    found = line.campaign().plan(goal=goal)
    assert found.goals_met and found.budget is None
    assert found.price == approx(min(map(line.price, filter(meets, line.every_design()))), rel=0.05)
    assert all(own["error_after"] <= own["goal"] for own in found.goals.values())


def test_a_goal_out_of_reach_is_said_to_be(line):
    campaign, everything = line.campaign(), [EARLY, MIDDLE, LATE] * 6
    found = campaign.plan(goal={"b": 0.01})
    assert found.goals_met is False and "No sum is expected to meet the goals: b comes to 0.06" in repr(found)
    assert found.goals["b"]["error_after"] == approx(line.errors(everything)["b"], rel=0.05)
    assert "No sum up to 20 is" in repr(campaign.plan(20, {"b": 0.2}))
    met = campaign.plan(goal={"a": 2})
    assert (met.goals_met, met.price, met.experiments) == (True, 0, [])
    assert campaign.plan(0).error_after == approx({"a": 1, "b": 0.5}, rel=0.05)


def test_a_prediction_after_data_is_that_of_regression(line, tmp_path):
    with line.campaign().start(tmp_path / "run", workers=1, seed=0) as study:
        study.tell(EARLY, {"time": [0], "y": [11.0]})
        study.tell(LATE, {"time": [4], "y": [17.0]})
        found, fixed = study.predict("y", [0, 3, 10]), study.predict(["y"], [3], set={"b": 1})
    covariance = line.covariance([EARLY, LATE])
    mean = covariance @ (np.linalg.solve(line.prior, [10, 2]) + np.array([11 + 17, 4 * 17]) / 0.5**2)
    widths = [2 * 1.645 * line.variance_at(time, [EARLY, LATE]) ** 0.5 for time in found.time]
    assert found.time == [0, 3, 10]
    assert found.predictions["y"] == approx([mean[0] + mean[1] * time for time in found.time], rel=0.005)
    assert np.ptp(found.interval90["y"], axis=1) == approx(widths, rel=0.05)
    assert fixed.predictions["y"] == approx([mean[0]], rel=0.005)


def test_orders_in_the_lab_are_allowed_for_and_not_counted_twice(line, tmp_path):
    with line.campaign().start(tmp_path / "run", workers=1, seed=0) as study:
        [proposal] = study.proposals()
        assert study.assess(proposal).gain == approx(proposal.gain, abs=0.02)
        order = study.approve(proposal, instead=LATE)
        assert study.assess(order).error_after == approx(line.errors([LATE]), rel=0.05)
        other, plan = study.assess(EARLY), study.plan()
    assert other.error_after == approx(line.errors([LATE, EARLY]), rel=0.05)
    assert other.gain == approx(1 - line.d_param([LATE, EARLY]) / line.d_param([LATE]), rel=0.05)
    assert plan.budget == 60 and "on order" in plan.notes[0]


def test_a_goal_that_is_met_already_gains_from_the_plan_for_another(line):
    found = line.campaign().plan(goal={"a": 0.3, "b": 0.6, "far": 0.5})
    ids = [each["id"] for each in found.experiments]
    assert found.goals["b"]["error_after"] == found.error_after["b"]
    assert found.goals["far"]["error_after"] == approx(line.variance_at(6, ids) ** 0.5 / 22, rel=0.03)
