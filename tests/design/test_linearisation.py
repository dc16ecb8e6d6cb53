"""Exact readings, per-result unknowns and long predictions, against conditioning a normal's covariance."""

import numpy as np
import pytest

from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.criterion import PRED_ROW
from engine.design.criteria.valuation import Valuation
from engine.workers.executor import InProcess

CLOSE = 0.005  # a prior's width is taken from its quantiles, which makes its variance 0.3% too small
LINE = """budget = 1
noise.absolute = 0.5
parameters.a = { median = 1, log10_sd = 1 }
parameters.b = { median = 1, log10_sd = 0.5 }
assays.read = { price = 1, observe = ["y"], times = [1, 2] }
"""


@pytest.fixture
def errors_of(campaign_from, rival_of):
    def errors(text, moves):
        campaign = campaign_from("x' = -x; x = 1", text)
        valuation = Valuation([rival_of(campaign, count=64)], Aim(), (0,), InProcess())
        return valuation.linear(list(campaign.problem.experiments.values()), GROUP).errors([moves])[0, :, 0]

    return errors


def conditioned(prior, rows, noise):
    shared = prior @ rows.T
    return prior - shared @ np.linalg.solve(rows @ shared + np.diag(noise), shared.T)


def test_an_exact_reading_leaves_the_others_their_conditional_variance(errors_of):
    text = LINE + 'observables.y = "log10(a) + time * log10(b)"\nassays.told = { price = 1, reveal = ["b"] }'
    exact = conditioned(np.diag([1, 0.25]), np.array([[1, 1], [1, 2], [0, 1]]), [0.25, 0.25, 0])
    assert errors_of(text, (0, 1))[:2] == pytest.approx(np.diag(exact), rel=CLOSE, abs=1e-8)


@pytest.mark.parametrize("count", [1, 4])
def test_results_with_gains_of_their_own_leave_what_their_joint_normal_does(errors_of, count):
    """Any two results' gains correlate by a half."""
    text = f"""{LINE}parameters.gain = {{ median = 1, log10_sd = 0.7, per = "result" }}
    observables.y = "log10(gain) + log10(a) + time * log10(b)" """
    prior = np.diag([1, 0.25, *[0] * count])
    prior[2:, 2:] = 0.7**2 * (1 + np.eye(count)) / 2
    rows = np.array([[1, time, *own] for own in np.eye(count) for time in (1, 2)])
    exact = conditioned(prior, rows, [0.25] * len(rows))
    assert errors_of(text, (0,) * count)[:2] == pytest.approx(np.diag(exact)[:2], rel=CLOSE)


def test_a_long_prediction_of_many_unknowns_loses_next_to_nothing_by_being_compressed(errors_of):
    """A polynomial with twelve coefficients has few directions that matter."""
    powers, times = np.arange(12), np.linspace(0, 1, 41)
    text = f"""budget = 1
    noise.absolute = 0.5
    parameters = {{ {", ".join(f"k{k} = {{ median = 1, log10_sd = 1 }}" for k in powers)} }}
    observables.y = "log10(k0) + {" + ".join(f"log10(k{k}) * time^{k}" for k in powers[1:])}"
    predictions.curve = {{ observe = ["y"], times = {times.tolist()} }}
    assays.read = {{ price = 1, observe = ["y"], times = [0.5, 1] }}"""
    covariance = conditioned(np.eye(12), np.array([[0.5], [1]]) ** powers, [0.25, 0.25])
    predicted = times[:, None] ** powers
    exact = np.diag(predicted @ covariance @ predicted.T).mean() / 0.5**2
    assert errors_of(text, (0,))[PRED_ROW] == pytest.approx(exact, rel=CLOSE)
