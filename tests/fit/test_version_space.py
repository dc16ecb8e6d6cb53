import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from edentui.cli.fit import fit
from engine.errors import SolveError
from engine.fit.belief import Belief
from engine.fit.lambda_test import LambdaTest
from engine.fit.learner import learn
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.model.expr import apply, number
from engine.problem.observation import Noise
from engine.problem.problem import Density, Unknown
from engine.record.settings import Settings
from engine.workers.executor import InProcess, Work

NOISE = Noise(absolute=number(0.1))


def learned(posterior, previous=None, seed=0, members=2000):
    return learn(posterior, previous, Settings(version_space=members), (seed,), Work(InProcess()))


def line(t, a, b, c):
    return a + b * t + c * t * t


@pytest.mark.parametrize("in_two_rounds", [False, True])
def test_members_are_distinct_and_spread_like_a_posterior_known_in_closed_form(curve_fit, in_two_rounds):
    unknowns = [Unknown(name, -50, 50, False, Density("norm", (), 0, 1)) for name in "abc"]
    readings = [([0.0, 0.1], [0.5, 0.6]), ([0.3], [0.9])]
    previous = learned(curve_fit(line, unknowns, NOISE, readings[0])) if in_two_rounds else None
    members = learned(curve_fit(line, unknowns, NOISE, *readings), previous, seed=1).members
    design = np.vander([0.0, 0.1, 0.3], 3, increasing=True) / 0.1
    covariance = np.linalg.inv(np.eye(3) + design.T @ design)
    mean = covariance @ design.T @ np.array([0.5, 0.6, 0.9]) / 0.1
    whitened = (members - mean) @ np.linalg.cholesky(np.linalg.inv(covariance))
    assert len(np.unique(members, axis=0)) == 2000
    assert np.abs(whitened.mean(axis=0)).max() < 0.12
    assert np.abs(np.cov(whitened.T) - np.eye(3)).max() < 0.15


def test_members_fill_a_curved_ridge_as_the_prior_says(curve_fit):
    unknowns = [Unknown(name, 0.01, 100, True) for name in "ab"]
    members = learned(curve_fit(lambda t, a, b: a + b, unknowns, NOISE, ([1], [5.0]))).members
    grid = np.logspace(-2, 2, 3000)
    density = stats.norm(5, 0.1).pdf(grid[:, None] + grid).sum(axis=1)
    expected = np.interp(np.sort(members[:, 0]), grid, np.cumsum(density) / density.sum())
    assert np.abs(expected - np.linspace(0, 1, len(members))).max() < 0.12


def test_every_member_passes_the_lambda_test_on_every_data_set(curve_fit):
    unknowns = [Unknown(name, -5, 5, False) for name in "abc"]
    posterior = curve_fit(line, unknowns, NOISE, ([0], [1.0]), ([1, 2, 3, 4], [2.2, 2.8, 4.1, 5.0]))
    belief = learned(posterior)
    limits = LambdaTest.around(posterior, belief.best_fit, threshold=2.0).limits
    errors = posterior.assess(belief.members)[1]
    assert (errors <= limits * 1.0001).all()
    assert errors[:, 0].max() > 6  # the reading that is fitted exactly does not cut tighter than its noise


def test_both_of_two_explanations_are_kept_and_the_estimate_is_not_between_them(curve_fit):
    posterior = curve_fit(lambda t, a: a * a, [Unknown("a", -5, 5, False)], NOISE, ([1, 2], [4.0, 4.05]))
    belief = learned(posterior)
    assert np.mean(belief.members > 0) == pytest.approx(0.5, abs=0.05)
    estimate = summarise(posterior, belief).summary["estimate"]["a"]
    assert (((estimate**2 - np.array([4.0, 4.05])) / 0.1) ** 2).sum() < stats.chi2(2).isf(1e-4)


def test_many_blots_with_their_own_scales_leave_an_amount_open(curve_fit):
    unknowns = [Unknown("amount", 0.1, 10, True), Unknown("gel", 1e-4, 1e4, True, per_result=True)]
    noise, blots = Noise(scale="log10", absolute=number(0.05)), [([1, 2], [1.0, 2.1])] * 12
    posterior = curve_fit(lambda t, amount, gel: gel * amount * t, unknowns, noise, *blots)
    summary = summarise(posterior, learned(posterior)).summary
    assert np.log10(summary["interval90"]["amount"]) == pytest.approx([-0.9, 0.9], abs=0.15)
    assert summary["undetermined"][0]["powers"] == {"amount": 1.0}


def test_data_that_no_parameters_explain_are_named_and_widen_the_intervals(curve_fit):
    unknowns, agreeing = [Unknown("a", -50, 50, False)], (range(8), [1.0, 1.1, 0.9, 1.0] * 2)
    sound = curve_fit(lambda t, a: a, unknowns, NOISE, agreeing, ([1], [1.1]))
    wrong = curve_fit(lambda t, a: a, unknowns, NOISE, agreeing, (range(8), [3.0, 3.1, 2.9, 3.0] * 2))
    calm, alarmed = learned(sound), learned(wrong)
    assert calm.noise == {}
    assert {each["data_set"] for each in summarise(wrong, alarmed).summary["misfits"]} == {"set0", "set1"}
    assert alarmed.members.std() > 10 * calm.members.std()


def test_a_prior_under_which_nothing_can_be_computed_ends_with_a_message(curve_fit):
    unknowns = [Unknown("a", -5, -1, False)]
    with pytest.raises(SolveError, match="every solve failed"):
        learned(curve_fit(lambda t, a: apply("log", a), unknowns, NOISE, ([1], [1.0])))


def test_with_no_data_the_members_are_the_prior(curve_fit):
    problem = curve_fit(line, [Unknown(name, 0.1, 10, True) for name in "abc"], NOISE).problem
    members = np.log10(learned(Posterior(problem, [])).members)
    assert stats.kstest(members.ravel(), stats.uniform(-1, 2).cdf).statistic < 0.04


def test_a_seed_gives_the_same_belief_also_from_a_stored_one(curve_fit):
    unknowns = [Unknown(name, -5, 5, False) for name in "abc"]
    first = learned(curve_fit(line, unknowns, NOISE, ([0], [1.0])), members=100)
    posterior = curve_fit(line, unknowns, NOISE, ([0], [1.0]), ([1], [2.0]))
    stored = Belief.from_arrays(first.to_arrays())
    assert np.array_equal(
        learned(posterior, first, members=100).members, learned(posterior, stored, members=100).members
    )


def test_eden_fit_finds_the_least_squares_decay(campaign_from):
    campaign = campaign_from(
        "x' = -k * x; x = 1; k = 7",
        """budget = 1
        data = [{ file = "first.csv", perturbation = "wild_type" }]
        parameters = { k = { bounds = [0.001, 100] } }
        noise = { absolute = 0.1 }
        assays = { x = { price = 1, observe = ["x"], times = [1] } }""",
        first="time,x\n2,0.4\n2,0.6\n",
    )
    answer = json.loads(CliRunner().invoke(fit, [str(campaign.path), "--json", "--workers", "1"]).stdout)
    assert answer["estimate"]["k"] == pytest.approx(np.log(2) / 2, rel=1e-3)
    assert answer["nllh"] == pytest.approx(-2 * stats.norm(0, 0.1).logpdf(0.1), abs=1e-5)
    assert answer["interval90"]["k"][0] < np.log(2) / 2 < answer["interval90"]["k"][1]


def test_members_leave_a_mode_that_a_rough_reading_has_ruled_out(curve_fit):
    def square_then_sign(t, a):
        return apply("where", t, a * a, 0.2 * a)

    unknowns, first = [Unknown("a", -1000, 1000, False)], ([1] * 4, [1.0] * 4)
    both = learned(curve_fit(square_then_sign, unknowns, NOISE, first), members=500)
    one = learned(curve_fit(square_then_sign, unknowns, NOISE, first, ([0], [-0.2])), both, members=500)
    assert np.mean(both.members < 0) == pytest.approx(0.5, abs=0.1)
    assert (one.members < 0).sum() == 500


@pytest.mark.parametrize("seed", range(4))
def test_every_alias_of_a_frequency_is_found(curve_fit, seed):
    times = np.arange(1, 9) / 10
    readings = times, np.cos(25.5 * times)
    posterior = curve_fit(lambda t, w: apply("cos", w * t), [Unknown("w", 0.1, 95, True)], NOISE, readings)
    peaks = np.sort(learned(posterior, seed=seed, members=100).optima[1:4, 0])
    assert peaks == pytest.approx([25.5, 20 * np.pi - 25.5, 20 * np.pi + 25.5], abs=0.1)


@pytest.mark.parametrize("level", [1e-3, 1e-9])
def test_a_thin_curved_ridge_is_one_mode_and_is_covered(curve_fit, level):
    unknowns = [Unknown(name, 0.001, 10, True) for name in "ab"]
    belief = learned(curve_fit(lambda t, a, b: a + b, unknowns, Noise(absolute=number(level)), ([1], [0.41])))
    assert np.quantile(belief.members[:, 0], 0.05) < 0.02 < 0.39 < np.quantile(belief.members[:, 0], 0.95)


def test_a_reading_that_no_unknown_can_change_is_named_but_spoils_nothing(curve_fit):
    readings = [0, 1, 2], [0.02, 2.0, 4.0]
    belief = learned(
        curve_fit(lambda t, a: a * t, [Unknown("a", 0.1, 10, True)], Noise(relative=number(0.05)), readings)
    )
    assert [(each["time"], each["value"]) for each in belief.noise["misfits"]] == [(0, 0.02)]
    assert np.quantile(belief.members, [0.05, 0.95]) == pytest.approx([1.88, 2.12], abs=0.03)


def test_many_blots_leave_half_the_variance_of_a_log_normal_scale_in_an_amount(curve_fit):
    gel = Unknown("gel", 1e-4, 1e4, True, Density("norm", (), 0, 0.5, of_log10=True), per_result=True)
    noise, blots = Noise(scale="log10", absolute=number(0.05)), [([1], [1.0])] * 15
    posterior = curve_fit(
        lambda t, amount, gel: gel * amount, [Unknown("amount", 1e-3, 1e3, True), gel], noise, *blots
    )
    assert np.log10(learned(posterior).members[:, 0]).std() == pytest.approx(
        0.5 * (0.5 + 0.5 / 15) ** 0.5, rel=0.12
    )


def test_both_arms_of_a_hyperbola_get_members(curve_fit):
    unknowns, readings = [Unknown(name, 0, 10, False) for name in "ab"], ([1, 2], np.exp([-0.5, -1.0]))
    noise = Noise(absolute=number(0.03))
    a, b = learned(curve_fit(lambda t, a, b: apply("exp", -a * b * t), unknowns, noise, readings)).members.T
    assert np.mean(a > b) == pytest.approx(0.5, abs=0.15)


def test_data_that_give_only_an_upper_limit_give_an_interval_from_the_bound(curve_fit):
    posterior = curve_fit(lambda t, a: a, [Unknown("a", 0, 10, False)], NOISE, ([1], [0.0]))
    low, high = summarise(posterior, learned(posterior)).summary["interval90"]["a"]
    assert (low, high) == (0, pytest.approx(0.1 * stats.halfnorm.ppf(0.9), rel=0.08))
