"""The forms of the likelihood that searches and designs use, and their curvatures."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from engine.fit.likelihood.sums import StretchSums
from engine.fit.posterior import Posterior
from engine.model.expr import apply, number, symbol
from engine.problem.observation import DataSet, Noise
from engine.problem.problem import Unknown

TIMES, VALUES = np.array([0.0, 1.0, 1.5, 4.0, 8.0]), np.array([3.1, 1.7, 9.0, 0.5, 0.2])
UNKNOWNS = [Unknown(name, 0.01, 100, log=True) for name in ("a", "k", "s", "r")]
POINTS = np.log10([[3.0, 0.4, 0.3, 0.1], [2.0, 0.2, 0.5, 0.3]])
BOTH_UNKNOWN = Noise(absolute=symbol("s"), relative=symbol("r"))


def decay(t, a, k, *_):
    return a * apply("exp", -k * t)


def means_and_widths(point):
    a, k, s, r = 10**point
    return a * np.exp(-k * TIMES), np.hypot(s, r * a * np.exp(-k * TIMES))


@pytest.mark.parametrize(("view", "noise"), [("working", stats.norm()), ("robust", stats.t(4))])
def test_the_working_view_is_gaussian_and_the_robust_one_is_students(curve_fit, view, noise):
    costs = curve_fit(decay, UNKNOWNS, BOTH_UNKNOWN, (TIMES, VALUES)).cost(POINTS, view)
    expected = [-np.sum(noise.logpdf((VALUES - m) / w) - np.log(w)) for m, w in map(means_and_widths, POINTS)]
    assert np.diff(costs) == pytest.approx(np.diff(expected), rel=1e-9)


@pytest.mark.parametrize(
    ("noise", "fixed"),
    [
        (BOTH_UNKNOWN, []),
        (Noise(absolute=symbol("s"), relative=number(0.1)), [3]),
        (Noise(absolute=number(0.3), relative=symbol("r")), [2]),
        (Noise(absolute=number(0.3), relative=number(0.1)), [2, 3]),
    ],
)
def test_one_width_from_the_model_the_curvature_is_fishers_information(curve_fit, noise, fixed):
    """Which is the curvature of the Kullback-Leibler divergence."""
    means, widths = means_and_widths(POINTS[0])
    steps = 1e-4 * np.diag(~np.isin(range(4), fixed))

    def divergence(step):
        m, w = means_and_widths(POINTS[0] + step)
        return np.sum(np.log(w / widths) + (widths**2 + (m - means) ** 2) / (2 * w**2) - 0.5)

    def second(u, v):
        return (divergence(u + v) - divergence(u - v) - divergence(v - u) + divergence(-u - v)) / 4e-8

    found = curve_fit(decay, UNKNOWNS, noise, (TIMES, means + widths)).quadratic(POINTS[:1]).curvature[0]
    assert found == pytest.approx(np.array([[second(u, v) for u in steps] for v in steps]), rel=1e-4)


def test_under_drift_the_curvature_is_that_of_generalised_least_squares(curve_fit):
    posterior = curve_fit(decay, UNKNOWNS, Noise(absolute=number(0.3)), (TIMES, VALUES))
    slopes = optimize.approx_fprime(POINTS[0], lambda point: means_and_widths(point)[0])
    covariance = 0.3**2 * np.exp(-np.abs(np.subtract.outer(TIMES, TIMES)) / 2)
    found = posterior.allowing({"correlation": {"y": 2.0}}).quadratic(POINTS[:1]).curvature[0]
    assert found == pytest.approx(slopes.T @ np.linalg.solve(covariance, slopes), rel=1e-5)


def test_the_rough_gradient_is_that_of_the_rough_cost(curve_fit):
    posterior = curve_fit(decay, UNKNOWNS, BOTH_UNKNOWN, (TIMES, VALUES))
    expected = optimize.approx_fprime(POINTS[0], lambda point: posterior.cost(point[None], "rough")[0])
    assert posterior.quadratic(POINTS[:1], "rough").gradient[0] == pytest.approx(expected, rel=1e-4)


def test_the_working_view_trusts_no_reading_beyond_five_digits(curve_fit):
    posterior = curve_fit(lambda t, a: a, UNKNOWNS[:1], Noise(absolute=number(1e-9)), ([0], [10]))
    errors = [posterior.assess(np.log10([[10.0002]]), view)[1].item() for view in ("working", "exact")]
    assert errors == pytest.approx([2**2, 2e5**2])


def test_a_mean_of_several_readings_has_their_standard_error(curve_fit):
    single, counts = curve_fit(decay, UNKNOWNS, BOTH_UNKNOWN, (TIMES, VALUES)), np.array([1, 4, 2, 9, 3])
    posterior = Posterior(
        single.problem, [DataSet("means", (replace(single.data[0].measured[0], mean_of=counts),))]
    )
    means, widths = means_and_widths(POINTS[0])
    expected = -stats.norm(means, widths / np.sqrt(counts)).logpdf(VALUES).sum()
    assert posterior.cost(POINTS[:1])[0] + posterior.constant == pytest.approx(expected)


def test_the_kernel_sums_stretches_of_any_length_and_nothing_beside_them():
    rng, x, y = np.random.default_rng(0), symbol("x"), symbol("y")
    edges = np.cumsum([0, *rng.permutation(20)])
    solutions, fixed = rng.normal(size=(3, edges[-1] + 5)), rng.uniform(1, 2, edges[-1])
    found = StretchSums([x / y, x + 1], [x, y]).bind(edges, [slice(2, -3), fixed])(solutions)
    terms = np.array([solutions[:, 2:-3] / fixed, solutions[:, 2:-3] + 1])
    assert found == pytest.approx(np.stack([p.sum(axis=2) for p in np.split(terms, edges[1:-1], axis=2)], 2))
