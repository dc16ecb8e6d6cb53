"""The evidence for serial correlation, against dense Gaussian densities."""

import numpy as np
import pytest
from scipy import special, stats

from engine.fit.likelihood import drift
from engine.fit.likelihood.residuals import Residuals
from engine.model.expr import number
from engine.problem.observation import Noise
from engine.problem.problem import Density, Unknown

UNKNOWNS = [Unknown(name, -np.inf, np.inf, False, Density("norm", (), 1, 2)) for name in "ab"]


def correlations(times, correlation_time):
    return np.exp(-np.abs(np.subtract.outer(times, times)) / correlation_time)


def log_density(offsets, of_unknowns, of_noise, stated):
    """With the noise's size integrated out."""
    sizes = np.append(drift._SIZES, 1)[:, None, None]
    covariances = of_unknowns + sizes**2 * of_noise
    each = -(np.linalg.solve(covariances, offsets) @ offsets + np.linalg.slogdet(covariances)[1]) / 2
    unknown = special.logsumexp(each[:-1]) - np.log(len(drift._SIZES))
    return np.logaddexp(unknown, each[-1]) - np.log(2) if stated else unknown


@pytest.mark.parametrize("stated", [True, False])
def test_the_evidence_has_the_unknowns_and_the_size_of_the_noise_integrated_out(stated):
    """A cost with the slope p and the curvature 1 is a prior centred at −p, less |p|² / 2."""
    rng = np.random.default_rng(0)
    rows, residuals, pull = rng.normal(size=(7, 3)), rng.normal(size=7), rng.normal(size=3)
    expected = log_density(residuals + rows @ pull, rows @ rows.T, np.eye(7), stated) + pull @ pull / 2
    assert drift._log_evidence(np.column_stack([rows, residuals]), pull, stated) == pytest.approx(expected)


@pytest.mark.parametrize("point", [[1.0, 0.3], [-1.0, 0.8]])
def test_the_bayes_factor_of_a_line_is_the_same_from_any_point(curve_fit, point):
    """Another data set has narrowed the prior, and the factor is for the first alone."""
    rng, other = np.random.default_rng(1), (np.array([0.0, 5.0]), np.array([0.7, 2.9]))
    times = np.cumsum(np.resize([1, 0.5, 1, 2], 14))
    values = 1 + 0.3 * times + stats.multivariate_normal(cov=0.5**2 * correlations(times, 4)).rvs(1, rng)
    noise = Noise(absolute=number(0.5))
    fit = Residuals(
        curve_fit(lambda t, a, b: a + b * t, UNKNOWNS, noise, (times, values), other), np.array(point)
    )

    design, others = (np.vander(each, 2, increasing=True) for each in (times, other[0]))
    covariance = np.linalg.inv(others.T @ others / 0.5**2 + np.eye(2) / 2**2)
    offsets = values - design @ covariance @ (others.T @ other[1] / 0.5**2 + 1 / 2**2)

    def evidence(correlation):
        return log_density(offsets, design @ covariance @ design.T, 0.5**2 * correlation, stated=True)

    grid = 2 ** (np.arange(-1, 13) / 2)
    prior = np.exp(-1 / grid) ** 2
    factors = np.exp([evidence(correlations(times, each)) - evidence(np.eye(14)) for each in grid])
    weights = prior * factors / prior.sum()
    log_factor, time = drift._weigh(fit, list(fit.positions)[:1])
    # Few readings get the benefit of the doubt. The prior's width is known from a grid, to 0.2%.
    assert log_factor == pytest.approx(np.log(3 * weights.sum()), abs=1e-3)
    assert time == pytest.approx(np.quantile(grid, 0.5, weights=weights, method="inverted_cdf"))
