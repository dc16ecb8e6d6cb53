"""The density of a population of parameter sets, against scipy's Gaussians."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from engine.fit.mixture import Mixture

WEIGHTS, MEANS = np.array([0.7, 0.3]), np.array([[0.0, 1.0], [3.0, -1.0]])
COVARIANCES = np.array([[[1, 0.6], [0.6, 0.8]], [[0.3, -0.4], [-0.4, 2]]])
MIXTURE = Mixture(10 * WEIGHTS, MEANS, COVARIANCES)
PARTS = [stats.multivariate_normal(*each) for each in zip(MEANS, COVARIANCES, strict=True)]


def density(points):
    return WEIGHTS @ [part.pdf(points) for part in PARTS]


def test_the_cost_and_its_gradient_are_those_of_the_density():
    points = np.random.default_rng(0).normal(1, 1.5, (10, 2))
    assert MIXTURE.cost(points) + np.log(2 * np.pi) == pytest.approx(-np.log(density(points)))
    slopes = [optimize.approx_fprime(point, lambda x: -np.log(density(x))) for point in points]
    assert MIXTURE.gradient(points) == pytest.approx(np.array(slopes), abs=1e-5)


def test_knowing_the_last_column_leaves_a_slice_of_the_density_with_its_moments():
    x = np.linspace(-9, 9, 361)
    expected = density(np.column_stack([x, np.full_like(x, -0.5)]))
    expected /= integrate.trapezoid(expected, x)
    given = MIXTURE.given_last(np.array([-0.5]))
    assert np.exp(-given.cost(x[:, None])) / np.sqrt(2 * np.pi) == pytest.approx(expected)
    mean, square = integrate.trapezoid([x * expected, x**2 * expected], x)
    assert np.ravel(given.moments()) == pytest.approx([mean, np.sqrt(square - mean**2)])


@pytest.mark.parametrize("direction", [[1, 0], [0, 1], [1, 1], [1, -1]])
def test_draws_have_the_right_distribution_in_each_direction(direction):
    drawn = MIXTURE.sample(np.random.default_rng(0), 5_000) @ direction
    parts = stats.norm(MEANS @ direction, np.sqrt(COVARIANCES @ direction @ direction))
    assert stats.kstest(drawn, lambda x: parts.cdf(x[:, None]) @ WEIGHTS).pvalue > 1e-3


def test_a_fit_finds_two_clusters_that_overlap():
    rng = np.random.default_rng(0)
    points, fresh = (np.vstack([PARTS[0].rvs(700, rng), PARTS[1].rvs(300, rng)]) for _ in range(2))
    fitted = Mixture.fit(points, points.std(axis=0))
    assert np.mean(fitted.cost(fresh) + np.log(2 * np.pi * density(fresh))) == pytest.approx(0, abs=0.02)


def test_a_fit_to_one_cluster_is_the_gaussian_of_greatest_likelihood():
    points = PARTS[0].rvs(300, np.random.default_rng(0))
    best = stats.multivariate_normal(*stats.multivariate_normal.fit(points))
    costs = Mixture.fit(points, points.std(axis=0)).cost(points)
    assert costs + np.log(2 * np.pi) == pytest.approx(-best.logpdf(points), abs=2e-3)
