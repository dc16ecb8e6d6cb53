"""Stiff jobs in single precision, against closed forms."""

import numpy as np
import pytest
from scipy.linalg import expm

from engine.model.expr import number
from engine.model.protocol import Change, Protocol, Step
from engine.solve.runs import Accuracy

ROUGH = Accuracy(3e-4, 1e-7, single=True)
TIMES = [0.5, 3, 20, 55, 100]
EXCHANGE = "x' = k * (y - x); y' = k * (x - y) - 0.02 * y; x = 1; y = 0; k = 1"


def exchange(k, time, start=(1, 0)):
    return expm(np.array([[-k, k], [k, -k - 0.02]]) * time) @ start


def test_every_stiffness_is_solved_whatever_its_neighbours_are(case):
    plan, rates = case(EXCHANGE, "x", TIMES).plan, np.geomspace(1, 1e9, 37)[:, None]
    found = plan.solve(rates, ROUGH).values
    np.testing.assert_allclose(found, [[exchange(k, t)[0] for t in TIMES] for (k,) in rates], rtol=1e-3)
    for row in (6, 12, 30):
        assert plan.solve(rates[[row]], ROUGH).values[0].tolist() == found[row].tolist()


def test_a_mildly_stiff_job_needs_no_double_precision(case):
    plan = case(EXCHANGE, "x", TIMES).plan
    plan.solve(np.array([[10.0]]), ROUGH)
    assert list(plan.solver.integration(False)._stages) == [(False, True, False), (True, True, False)]


@pytest.mark.parametrize("fast", [1e7, 1e9, 1e11])
def test_a_sudden_stiffness_does_not_freeze_a_slow_decay(case, fast):
    faster = Protocol(steps=(Step(40.0, (Change("k", "set", number(fast)),)),))
    found = case(EXCHANGE, "x + y", [100], faster).plan.solve(np.array([[10.0]]), ROUGH).values
    assert found[0, 0] == pytest.approx(exchange(10, 40).sum() * np.exp(-0.01 * 60), rel=1e-3)


def test_a_steady_state_and_an_event_after_it(case):
    text = "x' = k * (y - x); y' = 0.1 * (feed - y); x = 0; y = 0; k = 50; feed = 1; at (y > 2): feed = 0"
    fed = Protocol(steps=(Step(0.0, (Change("feed", "set", number(3)),)),), preequilibrate=True)
    made, switched = case(text, "y", [0, 5, 30], fed), 10 * np.log(2)
    expected = [1, 3 - 2 * np.exp(-0.5), 2 * np.exp(-0.1 * (30 - switched))]
    assert made.plan.solve(made.vector[None], ROUGH).values[0] == pytest.approx(expected, rel=2e-3)
