"""Doses at a steady state, and many runs with columns of their own."""

import numpy as np
import pytest

from engine.model.expr import number, symbol
from engine.model.protocol import Change, Protocol, Step, TimedStep
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request

DRUG = "A -> urine; k * A; A = 0; urine = 0; k = 0.05; lag = 2"
DOSE = (Change("A", "add", number(100)),)
TIMES = np.array([3, 11, 13, 40])


def trough(k):
    return 100 / np.expm1(12 * k)


REGIMENS = {
    "bolus": (
        Protocol(steps=(Step(0, DOSE), Step(12, DOSE)), cycle=12),
        lambda k, lag: (trough(k) + 100) * np.exp(-k * (TIMES - 12 * (TIMES > 12))),
    ),
    "lagged": (
        Protocol(timed=(TimedStep(symbol("lag"), DOSE),), cycle=12),
        lambda k, lag: (trough(k) + 100) * np.exp(-k * (TIMES - lag)),
    ),
    "infused": (
        Protocol(timed=(TimedStep(number(0), DOSE, number(1)),), cycle=12),
        lambda k, lag: (trough(k) + 100) * np.expm1(k) / k * np.exp(-k * TIMES),
    ),
}


@pytest.mark.parametrize("stiff", ["", "; z' = 1e7 * (A - z); z = 0"])
@pytest.mark.parametrize("regimen", REGIMENS)
def test_repeated_doses_reach_their_closed_form(case, regimen, stiff):
    protocol, exact = REGIMENS[regimen]
    dosed = case(DRUG + stiff, "A", TIMES, protocol)
    assert dosed.values() == pytest.approx(exact(0.05, 2), rel=1e-6)
    assert dosed.reference() == pytest.approx(exact(0.05, 2), rel=1e-6)
    assert dosed.slopes("k") == pytest.approx(
        (exact(0.05 + 1e-7, 2) - exact(0.05 - 1e-7, 2)) / 2e-7, rel=1e-4
    )
    assert dosed.slopes("lag") == pytest.approx(0.05 * exact(0.05, 2) * (regimen == "lagged"), rel=1e-4)


@pytest.mark.parametrize("accuracy", [Accuracy(), Accuracy(relative=True)])
def test_a_long_half_life_takes_many_cycles_and_no_clearance_fails(case, accuracy):
    dosed = case("A' = -k * A; A = 0; k = 1", "A", [1], Protocol(steps=(Step(0, DOSE),), cycle=12))
    k = np.array([3, 1e-3])
    values = dosed.plan.solve(np.append(k, 0)[:, None], accuracy).values[:, 0]
    assert values[:2] == pytest.approx((trough(k) + 100) * np.exp(-k), rel=1e-5)
    assert np.isnan(values[2])


def test_a_sink_that_is_read_has_no_steady_state(case):
    assert np.isnan(case(DRUG, "urine", [1], REGIMENS["bolus"][0]).values()).all()


@pytest.mark.parametrize("rate", ["k * x", "k * x + 0.001 * floor(x / 9)"])  # the second needs the reference
@pytest.mark.parametrize("observe", ["x", "x / V"])
def test_gradients_by_unknown_are_those_of_each_runs_own_columns(case, rate, observe):
    made = case(f"x' = -({rate}); x = 1; k = 1; V = 2", observe, [1], compiled=False)
    (formula,), k = made.simulator._readouts, made.names.index("k")
    columns = np.random.default_rng(0).permutation(6).reshape(3, 2)
    requests = [Request(Protocol(), formula, np.array([1.0 + n]), own) for n, own in enumerate(columns)]
    vectors = np.linspace(0.2, 1.3, 12).reshape(2, 6)
    dense, own = (
        made.simulator.plan(requests, 6, each).solve(vectors, gradients=True) for each in (False, True)
    )
    assert own.gradients == pytest.approx(np.take_along_axis(dense.gradients, columns[None], axis=2))
    assert own.gradients[..., k] == pytest.approx(-own.values * [1, 2, 3], rel=1e-4)
