"""The bands, residuals and χ² that are drawn beside the data."""

import numpy as np
import pytest
from scipy import stats

from engine.fit.curves import bands_of, draw_curves
from engine.model.expr import number
from engine.problem.observation import Noise
from engine.problem.problem import Unknown

TIMES = np.array([1.0, 2.0, 3.0, 4.0])
SLOPES = np.random.default_rng(0).permutation(np.linspace(0.1, 0.2, 101))[:, None]


def drawn(curve_fit, noise, *readings, allowances=None):
    """Of a line whose best slope is 0.15."""
    posterior = curve_fit(lambda t, a: a * t, [Unknown("a", 0, 1, False)], noise, (TIMES, *readings))
    [curve] = draw_curves(posterior.allowing(allowances or {}), SLOPES, np.array([0.15]), np.empty((101, 0)))
    return curve


def test_bands_are_the_quantiles_of_the_members_that_were_solved():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((200, 6)) < np.linspace(0, 0.9, 6), np.nan, rng.normal(size=(200, 6)))
    assert (bands_of(values) == np.nanquantile(values, [0.05, 0.5, 0.95], axis=0, method="nearest")).all()


def test_chi2_is_under_the_stated_noise_with_a_limit_and_without_a_slip(curve_fit):
    allowances = {
        "outliers": [{"data_set": "set0", "reading": 0}],
        "inflation": [{"data_set": "set0", "observable": "y", "factor": 4.0}],
    }
    noise, values = Noise(absolute=number(0.1)), [5.15, 0.1, 0.4, 0.7]
    curve = drawn(curve_fit, noise, values, [0, 0, -1, 0], allowances=allowances)
    assert curve.readings[0].tolist() == [2, 3, 4, 1]
    expected = [[0.3, 0.45, 0.6, 0.15], [-2, np.nan, 1, 50], [0, 0, 0, 1]]
    assert curve.residuals == pytest.approx(np.array(expected), nan_ok=True)
    assert (curve.chi2, curve.count) == pytest.approx((4 + 1 - 2 * stats.norm(0.45, 0.1).logcdf(0.4), 3))


def test_successes_are_drawn_as_counts_with_their_deviance_residuals(curve_fit):
    counts, chances = np.array([0, 9, 7, 20]), 0.15 * TIMES
    curve = drawn(curve_fit, Noise("binomial", individuals=20), counts)
    deviances = 2 * (stats.binom.logpmf(counts, 20, counts / 20) - stats.binom.logpmf(counts, 20, chances))
    assert curve.bands == pytest.approx(20 * np.outer([0.105, 0.15, 0.195], curve.times))
    assert curve.residuals[0] == pytest.approx(20 * chances)
    assert curve.residuals[1] == pytest.approx([-1, 1, -1, 1] * np.sqrt(deviances))
    assert curve.chi2 == pytest.approx(deviances.sum())
