"""The questions with rivals, chosen settings and subjects."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import edentui

DOSED = """
model = "model.ant"
budget = 100
parameters.a = { median = 2.71828, log10_sd = 0.43429 }
noise = { absolute = 10 }
assays.read = { price = 0, observe = ["y"], times = [1] }
constraints.safe = { holds = "dose_given < 45", risk = 0.05 }
[perturbations.fed]
price = "10 + dose"
set = { dose_given = "dose" }
vary.dose = { bounds = [1, 50], step = 1 }
"""
RIVALS = """
budget = 100
parameters.a = { median = 1, log10_sd = 0.43429 }
parameters.c = { median = 20.0855, log10_sd = 0.21715 }
noise = { absolute = 1 }
perturbations.plain = {}
assays.level = { price = 10, observe = ["y"], times = [0], repeat = 9 }
assays.trend = { price = 10, observe = ["z"], times = [1], repeat = 9 }
[models]
flat = { file = "model.ant", weight = 3 }
rising = { file = "rising.ant" }
"""
WARFARIN = """
model = "model.ant"
budget = 1
noise = { relative = "error" }
observables.plasma = "central / V"
perturbations.oral = { price = 0, steps = [{ at = 0, add = { gut = 70 } }] }
assays.cohort = { price = 1, observe = ["plasma"], subjects = 32, times = [0.5, 1, 2, 6, 24, 36, 72, 120] }
[parameters]
CL = { median = 0.15, log10_sd = 0.02, between = "subject", sd = { median = 0.2646, log10_sd = 0.02 } }
V = { median = 8, log10_sd = 0.02, between = "subject", sd = { median = 0.1414, log10_sd = 0.02 } }
ka = { median = 1, log10_sd = 0.02, between = "subject", sd = { median = 0.7746, log10_sd = 0.02 } }
error = { median = 0.1, log10_sd = 0.02 }
"""
ORAL = "gut' = -ka * gut; central' = ka * gut - CL / V * central; gut = 0; central = 0; ka = 1; CL = 1; V = 1"


@pytest.fixture
def dosed(write):
    return edentui.load_campaign(write(DOSED, "y' = ln(a) * dose_given; y = 0; a = 1; dose_given = 0"))


def test_settings_are_given_or_else_chosen(dosed):
    for found in (dosed.assess("fed/read", settings={"dose": 20}), dosed.assess("fed/read@dose=20")):
        assert (found.price, found.standard_error) == (30, {"a": approx(0.5)})
        assert found.error_after["a"] == approx(5**-0.5, rel=0.05)
    assert dosed.assess("fed/read").experiments[0]["settings"] == {"dose": 44}
    assert "breaks the constraint 'safe'" in dosed.assess("fed/read@dose=48").notes[0]
    with pytest.raises(edentui.InputError, match=r"setting 'dos'\. Did you mean 'dose'"):
        dosed.assess("fed/read", settings={"dos": 20})


def test_a_goal_gets_the_least_dose_that_meets_it(dosed):
    found = dosed.plan(goal={"a": 0.5})  # 1 + (dose / 10)² ≥ 4
    assert found.goals_met and found.price == approx(10 + 18, rel=0.05)


def test_a_prediction_needs_a_value_for_each_setting(dosed):
    assert dosed.predict("y", [2], "fed", {"dose": 10}).interval90["y"][0] == approx([-12.9, 52.9], abs=2)
    with pytest.raises(edentui.InputError, match=r"^'fed' varies 'dose', which has no value"):
        dosed.predict("y", [2], "fed")


def test_rivals_have_their_own_errors_and_share_a_prediction(write, tmp_path):
    (tmp_path / "rising.ant").write_text("y' = 0; y = ln(a); z' = ln(c); z = 0; a = 1; c = 1")
    campaign = edentui.load_campaign(write(RIVALS, "y' = 0; y = ln(a); z' = 0; z = 0; a = 1"))
    level, trend = campaign.assess("plain/level"), campaign.assess("plain/trend")
    assert level.error_after == approx({"a": 0.5**0.5}, rel=0.05) and level.gain_models < 0.02
    assert trend.models["rising"]["probability"] == approx(0.25, abs=0.01)
    assert trend.models["rising"]["standard_error"] == {"a": None, "c": approx(1)}

    def doubt(z):
        flat, rising = 0.75 * stats.norm.pdf(z), 0.25 * stats.norm.pdf(z, 3, 1.25**0.5)
        return 2 * flat * rising / (flat + rising)

    assert trend.gain_models == approx(1 - integrate.quad(doubt, -9, 12)[0] / 0.375, rel=0.05)
    predicted = campaign.predict("z", [1])
    assert predicted.predictions["z"] == approx([0.75], rel=0.05)
    assert predicted.interval90["z"][0] == approx([0, stats.norm.ppf(0.8, 3, 0.5)], rel=0.05)
    assert "plain/trend" in [each["id"] for each in campaign.plan().experiments]
    assert campaign.plan(goal={"c": 0.37}).price == 40  # 4 + n ≥ 7.3


def test_warfarin_has_the_standard_errors_of_poped(write):
    """Nyberg et al. (2015), in per cent. A variance's relative error is twice its root's."""
    campaign = edentui.load_campaign(write(WARFARIN, ORAL))
    found = campaign.assess("oral/cohort").standard_error
    typical, variances = {"CL": 4.738, "V": 2.756, "ka": 13.926}, {"sd_CL": 25.627, "sd_V": 30.344}
    variances |= {"sd_ka": 25.777, "error": 11.171}
    assert {name: 100 * found[name] for name in typical} == approx(typical, rel=0.01)
    assert {name: 200 * found[name] for name in variances} == approx(variances, rel=0.01)

    predicted = campaign.predict("gut", [1], "oral")
    ka = np.exp(np.array([1.645, -1.645]) * np.hypot(0.7746, 0.046))
    assert predicted.subject_interval90["gut"][0] == approx(70 * np.exp(-ka), rel=0.1)
    assert np.ptp(predicted.interval90["gut"]) < 0.1 * np.ptp(predicted.subject_interval90["gut"])
