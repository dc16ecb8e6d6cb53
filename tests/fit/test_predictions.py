"""Centres, intervals and errors of predictions, for members whose curves are known."""

import numpy as np
import pytest
from scipy import stats

from engine.fit.predictions import forecast, relative_errors
from engine.model.expr import number, symbol
from engine.model.protocol import Protocol
from engine.problem.observation import Noise, Series
from engine.problem.problem import Prediction, Problem

TIMES = np.array([1.0, 2.0, 4.0])
SLOPE = stats.lognorm(0.3)
LINES = np.outer(SLOPE.ppf((np.arange(4_000) + 0.5) / 4_000), TIMES)  # the area under each is 7.5 slopes


def predicting(*predictions):
    return Problem("test", None, (), (), predictions=predictions)


def prediction(name, observables="y", summaries=()):
    noise = Noise(absolute=number(0.5))
    return Prediction(
        name, tuple(Series("", Protocol(), y, symbol(y), noise, TIMES) for y in observables), summaries
    )


def test_a_forecast_has_the_mean_the_quantiles_and_the_variance_in_noise_widths():
    found = forecast(predicting(prediction("p")), LINES, {})
    assert found.centres["p"]["y"] == pytest.approx(SLOPE.mean() * TIMES, rel=1e-3)
    assert found.intervals["p"]["y"] == pytest.approx(np.outer(TIMES, SLOPE.interval(0.9)), rel=1e-3)
    assert found.errors.mean() == pytest.approx(SLOPE.var() * np.mean(TIMES**2) / 0.5**2, rel=5e-3)


def test_with_a_summary_the_errors_are_those_of_the_summary_alone():
    found = forecast(predicting(prediction("p", summaries=("auc",))), LINES, {})
    assert found.intervals["p"]["auc"]["y"] == pytest.approx(7.5 * np.array(SLOPE.interval(0.9)), rel=1e-3)
    assert found.errors.mean() == pytest.approx(SLOPE.var() * (7.5 / 0.5) ** 2, rel=5e-3)


def test_a_wild_member_cannot_drag_the_centre_out_of_the_interval_but_a_widened_one_holds_it():
    problem, curves = predicting(prediction("p")), np.vstack([LINES, 1e9 * TIMES])
    found = forecast(problem, curves, {}, widened=True)
    assert found.centres["p"]["y"] == pytest.approx(SLOPE.ppf(0.95) * TIMES, rel=1e-3)
    assert found.intervals["p"]["y"] == pytest.approx(np.column_stack([LINES[0], 1e9 * TIMES]))


def test_members_that_fail_are_counted_and_left_out():
    found = forecast(predicting(prediction("p")), np.vstack([LINES, np.full((1_000, 3), np.nan)]), {})
    assert found.centres["p"]["y"] == pytest.approx(SLOPE.mean() * TIMES, rel=1e-3)
    assert "for 20% of the members" in found.notes[0]


def test_a_relative_error_is_the_root_mean_square_over_observables_whatever_their_units():
    problem = predicting(prediction("two", "yz"), prediction("area", summaries=("auc",)), prediction("lost"))
    level = np.resize([[900.0] * 3, [1100.0] * 3], LINES.shape)
    errors = relative_errors(problem, np.hstack([LINES, level, LINES + 1, np.nan * LINES]))
    assert errors == pytest.approx(
        {
            "two": np.sqrt(((SLOPE.std() / SLOPE.mean()) ** 2 + 0.1**2) / 2),
            "area": 7.5 * SLOPE.std() / (7.5 * SLOPE.mean() + 3),
            "lost": np.inf,
        },
        rel=2e-3,
    )
