"""The simulated lab's noise, and the scores."""

import numpy as np
import pytest
from scipy import stats

from campaigns.catalogue import locate
from engine.errors import InputError
from engine.lab.simulated import SimulatedLab
from engine.model.expr import number, symbol
from engine.problem.binding import to_data_set
from engine.problem.campaign import load_campaign
from engine.problem.observation import Noise
from engine.problem.problem import Density, Unknown
from engine.problem.scores import error_scale, prediction_variance

LINE = "x' = a; y' = b; x = 0; y = 0; a = 1; b = 1"
CAMPAIGN = """
    model = "model.ant"
    budget = 1
    noise = { absolute = 0.3, relative = 0.1 }
    simulated_lab.truth = { a = 2, b = -1, gel = 5, sigma = 0.2 }
    [parameters]
    a = { bounds = [0.1, 100] }
    b = { bounds = [-5, 5] }
    gel = { bounds = [0.01, 1000], per = "result" }
    sigma = { bounds = [0.01, 1] }
    [perturbations]
    one = { price = 0 }
    two = { price = 0, scale = { a = 2 } }
    [observables]
    blot = { formula = "gel * x", noise = { log10_sd = 1e-9 } }
    [assays]
    plain = { price = 1, observe = ["x"], times = [2], replicates = 4000 }
    log = { price = 1, observe = ["x"], times = [0, 2], replicates = 4000, noise = { log10_sd = "sigma" } }
    cut = { price = 1, observe = ["x"], times = [2], replicates = 4000, noise = { absolute = 1, floor = 4 } }
    gel = { price = 1, observe = ["blot"], times = [1], together = ["one", "two"] }
    exact = { price = 1, reveal = ["a", "b"] }
    rough = { price = 1, reveal = ["a"], replicates = 4000, noise = { relative = 0.25 } }
    [predictions]
    curve = { observe = ["x"], times = [1, 2] }
    exposure = { observe = ["x"], times = [0, 1, 3], summary = ["auc", "max"], noise = { absolute = 2 } }
"""


@pytest.fixture
def campaign(write):
    return load_campaign(write(CAMPAIGN, LINE))


def buy(campaign, name, purchase=0, seed=0):
    return SimulatedLab(campaign, seed).run(campaign.problem.experiments[name], purchase)


def is_normal(values, mean, sd):
    return stats.kstest(values, "norm", (mean, sd)).pvalue > 0.001


def test_each_noise_has_its_stated_distribution(campaign):
    assert is_normal(buy(campaign, "one/plain").value, 4, 0.5)
    assert is_normal(buy(campaign, "rough").value, 2, 0.5)
    assert buy(campaign, "exact").value.tolist() == [2, -1]
    log = buy(campaign, "one/log")
    assert set(log.time) == {2}  # 0 has no logarithm, so those readings are missing
    assert is_normal(np.log10(log.value), np.log10(4), 0.2)


def test_readings_under_the_floor_are_censored_there(campaign):
    experiment = campaign.problem.experiments["one/cut"]
    (measured,) = to_data_set(campaign.problem, experiment, buy(campaign, "one/cut"), "cut").measured
    assert measured.values.min() == 4
    assert np.mean(measured.censored == -1) == pytest.approx(0.5, abs=0.03)


def test_a_result_depends_on_seed_experiment_and_purchase_alone(campaign):
    lab, menu = SimulatedLab(campaign, seed=0), campaign.problem.experiments
    lab.run(menu["two/plain"], 0)
    assert lab.run(menu["one/plain"], 0) == buy(campaign, "one/plain")
    assert buy(campaign, "one/plain", purchase=1) != buy(campaign, "one/plain")
    assert buy(campaign, "one/plain", seed=1) != buy(campaign, "one/plain")
    assert abs(np.corrcoef(buy(campaign, "one/plain").value, buy(campaign, "two/plain").value)[0, 1]) < 0.06


def test_the_lanes_of_a_gel_share_a_scale_that_varies_between_gels(campaign):
    gels = np.array([buy(campaign, "one+two/gel", purchase).value for purchase in range(100)])
    assert gels[:, 1] / gels[:, 0] == pytest.approx(2, rel=1e-6)
    assert is_normal(np.log10(gels[:, 0] / 2), np.log10(5), 0.3)


def test_scores_by_hand(campaign):
    summary = {
        "estimate": {"a": 20, "b": 1, "sigma": 1},
        "predictions": {
            "curve": {"time": [1, 2], "x": [2, 5]},
            "exposure": {"time": [0, 1, 3], "x": [9, 9, 9], "auc": {"x": 13}, "max": {"x": 6}},
        },
    }
    members = np.array([[-1, 2, 0.5], [1, 20, 0.5]])
    predicted = np.array([[2.0, 4, 0, 2, 6], [2, 4, 0, 2, 8]])
    scores = SimulatedLab(campaign, 0).score(summary, ["b", "a", "sigma"], members, predicted)
    assert scores["d_param"] == pytest.approx((1 + 0.2**2) / 2)
    assert scores["members_param"]["mean"] == pytest.approx(scores["d_param"] / 2)
    assert scores["d_pred"] == pytest.approx((0 + 1 / 0.25 + 4**2 / 4 + 0) / 4)
    assert scores["members_pred"]["mean"] == pytest.approx((0 + (1 + 1) / 4) / 2)

    unsolved = SimulatedLab(campaign, 0).score(summary, ["b", "a", "sigma"], members, predicted * np.nan)
    assert (unsolved["d_pred"], unsolved["members_pred"]) == (scores["d_pred"], None)
    del summary["predictions"]["exposure"]
    assert SimulatedLab(campaign, 0).score(summary, ["b", "a", "sigma"], members, predicted)["d_pred"] is None


def test_the_centre_of_dream7s_prior_scores_as_published():
    campaign = load_campaign(locate("dream7"))
    centre = {unknown.name: 10**unknown.density.loc for unknown in campaign.problem.unknowns}
    zeros = {name: [0] * 30 for name in ("p3", "p5", "p8")}
    summary = {"estimate": centre, "predictions": {"challenge": zeros}}
    scores = SimulatedLab(campaign, 0).score(summary, list(centre), np.ones((1, 45)), np.zeros((1, 90)))
    assert scores["d_param"] == pytest.approx(0.158, abs=5e-4)
    assert scores["d_pred"] == pytest.approx(1 / 0.04, rel=0.01)


def test_an_unbounded_unknown_is_scored_by_its_priors_width():
    normal = Density("norm", loc=3, scale=2)
    assert error_scale(Unknown("a", -np.inf, np.inf, False, normal)) == pytest.approx(4 * 1.644854)
    assert error_scale(Unknown("a", 3, np.inf, False, normal)) == pytest.approx(2 * (1.959964 - 0.062707))


def test_prediction_variance_is_on_the_natural_scale_and_never_zero():
    values = np.array([0.0, 10.0])
    log = Noise(scale="log10", absolute=symbol("sd"))
    scattered = 10 * 10 ** np.random.default_rng(0).normal(0, 0.01, 100_000)
    assert prediction_variance(log, values, {"sd": 0.01})[1] == pytest.approx(scattered.var(), rel=0.02)
    for noise in (None, Noise(), Noise(relative=number(0.1)), log):
        assert prediction_variance(noise, values, {"sd": 0.01}).min() > 0


def test_a_truth_that_cannot_be_simulated_is_refused(write):
    campaign = load_campaign(write("preequilibrate = true" + CAMPAIGN, LINE))
    with pytest.raises(InputError, match=r"simulated_lab\.truth: .* no steady state"):
        SimulatedLab(campaign, 0).check()


@pytest.mark.parametrize(("start", "time"), [(1e-12, 10), (1, 45)])
def test_tiny_true_values_keep_their_relative_accuracy(campaign_from, start, time):
    campaign = campaign_from(
        f"x' = -k * x; y' = k * x - 2 * y; x = {start}; y = 0; k = 3",
        f"""
        budget = 1
        parameters.k.bounds = [0.1, 10]
        assays.a = {{ price = 1, observe = ["x", "y"], times = [{time}], noise.log10_sd = 1e-12 }}
        simulated_lab.truth.k = 1
        """,
    )
    readings = SimulatedLab(campaign, 0).run(campaign.problem.experiments["wild_type/a"], 0)
    exact = start * np.array([np.exp(-time), np.exp(-time) - np.exp(-2 * time)])
    assert readings.value / exact == pytest.approx(1, rel=1e-7)
