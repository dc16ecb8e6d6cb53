"""When residuals are a misfit, and how much less their readings then count."""

import numpy as np
import pytest
from scipy import signal, stats

from engine.fit.likelihood import misfits
from engine.fit.likelihood.residuals import Residuals
from engine.model.expr import number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown

FIRST = ("set0", "y")


@pytest.fixture
def with_residuals(curve_fit):
    """Each argument is a data set's residuals in noise widths, at the times 0, 1, 2 and so on."""

    def build(*residuals, distribution="normal"):
        readings = [(np.arange(len(each)), 3 + 0.5 * each) for each in residuals]
        noise = Noise(distribution, absolute=number(0.5))
        return Residuals(
            curve_fit(lambda t, a: a, [Unknown("a", -9, 9, False)], noise, *readings), np.array([3.0])
        )

    return build


def alternating(count, squares):
    return np.resize([1.0, -1.0], count) * np.sqrt(squares / count)


@pytest.mark.parametrize(("share", "expected"), [(0.99, []), (1.01, [FIRST])])
def test_a_misfit_is_what_any_of_the_data_sets_would_show_once_in_10_000(with_residuals, share, expected):
    fit = with_residuals(alternating(10, share * stats.chi2(10).isf(1e-4 / 2)), alternating(30, 20))
    assert misfits.missed(fit, {}) == expected


@pytest.mark.parametrize(("share", "expected"), [(0.99, []), (1.01, [FIRST])])
def test_laplace_noise_is_judged_by_the_sum_of_its_distances(with_residuals, share, expected):
    fit = with_residuals(np.full(10, share * stats.gamma(10).isf(1e-4) / 10), distribution="laplace")
    assert misfits.missed(fit, {}) == expected


@pytest.mark.parametrize(("share", "expected"), [(0.97, []), (1.03, [FIRST])])
def test_drifting_readings_have_satterthwaites_degrees_of_freedom(with_residuals, share, expected):
    correlations = np.exp(-np.abs(np.subtract.outer(*2 * [np.arange(100)])) / 3)
    degrees = np.trace(correlations) ** 2 / np.trace(correlations @ correlations)
    fit = with_residuals(alternating(100, share * 100 * stats.chi2(degrees).isf(1e-4) / degrees))
    assert misfits.missed(fit, {"y": 3.0}) == expected
    assert misfits.missed(fit, {}) == [FIRST]


def test_a_fault_that_is_spread_thinly_is_found_in_the_sum(with_residuals):
    each = alternating(10, 25)
    assert misfits.missed(with_residuals(each), {}) == []
    assert len(misfits.missed(with_residuals(each, each, each), {})) == 3


@pytest.mark.parametrize("rho", [0, 0.6])
def test_the_widened_variance_gives_a_mean_the_error_that_it_has_under_an_autoregression(with_residuals, rho):
    """Factors are rounded up by as much as 19%."""
    count = 5_000
    fit = with_residuals(signal.lfilter([3], [1, -rho], np.random.default_rng(0).normal(size=count)))
    assert 0.92 < misfits.inflation(fit, FIRST, drifts=False) / (3 / (1 - rho)) ** 2 < 1.28
    assert 0.95 < misfits.inflation(fit, FIRST, drifts=True) / (3**2 / (1 - rho**2)) < 1.25
