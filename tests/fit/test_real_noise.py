from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from engine.fit.likelihood.correlation import independent_shares
from engine.fit.likelihood.future import FutureReadings
from engine.fit.likelihood.settle import settle
from engine.fit.optimise.cooperative import CooperativeSearch, first_guesses
from engine.fit.posterior import Posterior
from engine.model.expr import apply, number, symbol
from engine.problem.observation import Noise
from engine.problem.problem import Unknown
from engine.problem.real_noise import RealNoise
from engine.record.reports import Ruling
from engine.workers.executor import InProcess, Work

TIMES = np.arange(1, 51) / 5
TRUE = 10 * np.exp(-0.3 * TIMES)
UNKNOWNS = [Unknown("a", 0.1, 1000, True), Unknown("k", 0.01, 100, True)]
NOISE = Noise(absolute=number(0.2))


def decay(t, a, k, *_):
    return a * apply("exp", -k * t)


def noisy(seed, rho=0.0):
    correlations = rho ** np.abs(np.subtract.outer(*2 * [np.arange(len(TIMES))]))
    return TRUE + 0.2 * np.linalg.cholesky(correlations) @ np.random.default_rng(seed).normal(size=len(TIMES))


def settled(posterior):
    work = Work(InProcess())
    search = CooperativeSearch(posterior, first_guesses(posterior), (0,), work, centred=True)
    search.advance(0)
    return settle(search.objective.posterior, search.best, (0,), work)


def best_and_errors(found):
    """The best values, and the standard errors of their decimal logarithms."""
    point = found.optima.points[:1]
    curvature = found.posterior.quadratic(point).curvature[0]
    return found.posterior.space.vectors(point)[0], np.sqrt(np.diag(np.linalg.inv(curvature)))


def slips(found):
    return [(each["data_set"], each["time"]) for each in found.noise.get("outliers", [])]


@pytest.mark.parametrize("level", [number(0.2), symbol("s")])
@pytest.mark.parametrize("slipped", [[0], [3, 30], [10, 11]])
def test_slipped_decimal_points_are_named_and_kept_from_the_fit(curve_fit, slipped, level):
    values = noisy(1)
    values[slipped] *= 10
    unknowns = UNKNOWNS + [Unknown("s", 0.01, 100, True)] * (not level.is_number)
    found = settled(curve_fit(decay, unknowns, Noise(absolute=level), (TIMES, values)))
    assert slips(found) == [("set0", time) for time in TIMES[slipped]]
    assert set(found.noise) == {"outliers"}
    assert best_and_errors(found)[0][:2] == pytest.approx([10, 0.3], rel=0.03)


def test_clean_data_keep_their_stated_noise_even_if_it_is_overstated(curve_fit):
    for seed in range(12):
        values = TRUE + (noisy(seed) - TRUE) * [1, 0.3, 0][seed % 3]
        assert settled(curve_fit(decay, UNKNOWNS, NOISE, (TIMES, values))).noise == {}


@pytest.mark.parametrize("readings", [18, 100])
def test_noise_that_grows_with_the_value_does_not_look_like_drift(curve_fit, readings):
    """Its width moves the best fit off the readings' mean, and under drift only the prior would hold that."""
    times, noise, found = np.arange(readings), Noise(absolute=number(0.1), relative=number(0.2)), 0
    for seed in range(12):
        values = 5 + np.hypot(0.1, 1.0) * np.random.default_rng(seed).normal(size=readings)
        fit = settled(curve_fit(lambda t, a: a + 0 * t, UNKNOWNS[:1], noise, (times, values)))
        found += "correlation" in fit.noise
        assert best_and_errors(fit)[0] == pytest.approx([5], rel=0.2)
    assert found <= 1


def test_replicates_in_order_of_size_do_not_look_like_drift(curve_fit):
    values = np.sort([noisy(seed) for seed in range(3)], axis=0).T.ravel()
    assert settled(curve_fit(decay, UNKNOWNS, NOISE, (TIMES.repeat(3), values))).noise == {}


def test_of_two_readings_that_contradict_each_other_neither_is_called_the_slip(curve_fit):
    def step(t, a, k):
        return apply("where", t, a, k)

    readings = [0, 0, 1, 1, 1, 1, 1, 1], [1, 10, 5, 5.1, 4.9, 5.2, 4.8, 5]
    found = settled(curve_fit(step, UNKNOWNS, NOISE, readings))
    assert not slips(found)
    assert found.noise["misfits"]


def test_drifting_noise_gives_intervals_that_hold(curve_fit):
    held = []
    for seed in range(30):
        found = settled(curve_fit(decay, UNKNOWNS, NOISE, (TIMES, noisy(seed, 0.9))))
        best, errors = best_and_errors(found)
        held += (np.abs(np.log10(best / [10, 0.3])) < stats.norm.ppf(0.95) * errors).tolist()
        assert "misfits" not in found.noise
    assert 0.8 <= np.mean(held) <= 0.99


def test_few_drifting_readings_do_not_get_a_correlation_time_that_narrows_the_rate(curve_fit):
    """The longer the time, the finer the differences between readings whose noise level is stated."""
    times, ratios = TIMES[::4], []
    for seed in range(20):
        values = 10 * np.exp(-0.3 * times) + (noisy(seed, 0.9) - TRUE)[: len(times)]
        found = settled(curve_fit(decay, UNKNOWNS, NOISE, (times, values)))
        ratios += [time * -np.log(0.9) / 0.8 for time in found.noise.get("correlation", {}).values()]
    assert len(ratios) >= 14
    assert 0.5 < np.median(ratios) < 1.3


@pytest.mark.parametrize("shape", [np.sin(2 * TIMES), np.exp(-((TIMES - 4) ** 2) * 4), np.sign(TIMES - 5.1)])
def test_a_model_that_is_three_noise_widths_off_is_a_misfit_and_has_no_slips(curve_fit, shape):
    found = settled(curve_fit(decay, UNKNOWNS, NOISE, (TIMES, noisy(2) + 0.6 * shape / shape.std())))
    assert [each["observable"] for each in found.noise["misfits"]] == ["y"]
    assert not slips(found)


def test_a_misfit_widens_only_its_own_data_set(curve_fit):
    good = [(TIMES, noisy(seed)) for seed in (3, 4)]
    found = settled(curve_fit(decay, UNKNOWNS, NOISE, *good, (TIMES, 2 * noisy(5))))
    (misfit,) = found.noise["misfits"]
    assert (misfit["data_set"], misfit["time"] < 1) == ("set2", True)
    expected = best_and_errors(settled(curve_fit(decay, UNKNOWNS, NOISE, *good)))
    assert np.hstack(best_and_errors(found)) == pytest.approx(np.hstack(expected), rel=0.01)


def test_two_data_sets_that_contradict_each_other_are_both_distrusted(curve_fit):
    found = settled(
        curve_fit(decay, UNKNOWNS, NOISE, (TIMES, noisy(3)), (TIMES[::3], (noisy(4) + TRUE)[::3]))
    )
    assert sorted(each["data_set"] for each in found.noise["misfits"]) == ["set0", "set1"]
    (a, _), (error, _) = best_and_errors(found)
    assert a * 10 ** (-2 * error) < 10 < 20 < a * 10 ** (2 * error)


def test_the_user_overrules_a_slip_either_way(curve_fit):
    values = noisy(1)
    values[5] += 1.5
    posterior = curve_fit(decay, UNKNOWNS, NOISE, (TIMES, values))
    assert slips(settled(posterior)) == [("set0", 1.2)]
    keep = Ruling(data_set="set0", perturbation=None, observable="y", time=1.2, value=None, slip=False)
    rulings = keep, keep | {"time": 4.0, "slip": True}
    ruled = Posterior(replace(posterior.problem, real_noise=RealNoise(rulings=rulings)), posterior.data)
    assert slips(settled(ruled)) == [("set0", 4.0)]


def test_the_settled_likelihood_is_a_multivariate_normal_and_the_stated_one_stays(curve_fit):
    times, values = np.array([0.5, 1, 2, 2.2, 5]), np.array([8.0, 7.7, 50, 5.0, 2.1])
    noise = Noise(absolute=symbol("s"), relative=number(0.05))
    stated = curve_fit(decay, [*UNKNOWNS, Unknown("s", 0.01, 10, True)], noise, (times, values))
    posterior = stated.allowing(
        {
            "outliers": [{"data_set": "set0", "reading": 2}],
            "inflation": [{"data_set": "set0", "observable": "y", "factor": 4.0}],
            "correlation": {"y": 1.5},
        }
    )
    kept = [0, 1, 3, 4]

    def expected(point):
        a, k, s = 10**point
        mean = a * np.exp(-k * times[kept])
        widths = 2 * np.hypot(s, 0.05 * mean)
        covariance = np.outer(widths, widths) * np.exp(-np.abs(np.subtract.outer(*2 * [times[kept]])) / 1.5)
        slip = np.log(0.01) + stats.cauchy(0, 7.7).logpdf(50)
        return -stats.multivariate_normal(mean, covariance).logpdf(values[kept]) - slip - np.log(1e-4 * 0.2)

    point = np.log10([[9, 0.35, 0.3]])
    differences = [(expected(point[0] + h) - expected(point[0] - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert posterior.cost(point)[0] + posterior.constant == pytest.approx(expected(point[0]))
    assert posterior.quadratic(point).gradient[0] == pytest.approx(differences, rel=1e-5)
    nllh = [each.negative_log_likelihood(10**point, each.accuracy) for each in (stated, posterior)]
    assert nllh[0] == nllh[1]
    assert posterior.fingerprints != stated.fingerprints


def test_design_reckons_dense_readings_of_drifting_noise_at_their_worth(curve_fit):
    times = np.array([0, 0.1, 0.2, 0.25, 1, 3, 3.01])
    worth = np.linalg.inv(np.exp(-np.abs(np.subtract.outer(times, times)) / 0.7)).sum()
    assert independent_shares(times, 0.7).sum() == pytest.approx(worth)
    posterior = curve_fit(lambda t, a, k: a, UNKNOWNS, NOISE, (times, times)).allowing(
        {"correlation": {"y": 0.7}}
    )
    series = posterior.data[0].measured[0].series
    future = FutureReadings(posterior, [series])
    solution = future.plan.solve(np.ones((1, 2)), posterior.accuracy, gradients=True)
    rows = future.information_rows(solution.values, solution.gradients)[series]
    assert (rows[0, :, 0] ** 2).sum() == pytest.approx(worth / 0.2**2)


def test_readings_at_a_detection_limit_do_not_look_like_drift(curve_fit):
    times = np.linspace(0.2, 60, 300)
    values = np.maximum(10 * np.exp(-0.3 * times) + np.random.default_rng(0).normal(0, 0.2, 300), 0)
    noise = Noise(absolute=number(0.2), floor=0.0)
    assert settled(curve_fit(decay, UNKNOWNS, noise, (times, values, -1 * (values == 0)))).noise == {}
