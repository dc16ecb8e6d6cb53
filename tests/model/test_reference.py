import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.model.expr import ONE, OPERATIONS, ZERO, symbol
from engine.model.lower import lower
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.solve.reference import solve_reference
from engine.solve.reference.ranges import RANGES
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request, Simulator

# Rates of x, from x(0) = 0 and with y = time as a state, each with its integral over 0..100.
INPUTS = {
    "piecewise(1, time > 40 && time < 40.001, 0)": 0.001,
    "piecewise(1, rem(time, 7) < 0.01, 0)": 0.15,
    "piecewise(1, time / 8 - floor(time / 8) > 0.999, 0)": 0.096,
    "piecewise(1, sin(time) > 0.9999, 0)": 32 * math.acos(0.9999),
    "piecewise(1, (time - 60)^2 < 1e-6, 0)": 0.002,
    "piecewise(1, time == 5, 0)": 0,
    "ceil(time)": 5050,
    "max(0, 1 - 100 * abs(time - 70))": 0.01,
    "exp(-((time - 70) / 0.01)^2)": 0.01 * math.sqrt(math.pi),
    "exp(-(rem(time, 25) - 12)^2 / 1e-4)": 0.04 * math.sqrt(math.pi),
    "tanh((time - 50) * 1000) - tanh((time - 50.1) * 1000)": 0.2,
    "piecewise(1, y > 40 && y < 40.001, 0)": 0.001,
    "piecewise(1, abs(y - 40) < 0.01, 0)": 0.02,
    "piecewise(1, (y - 60)^2 < 1e-4, 0)": 0.02,
    "piecewise(1, sin(y) > 0.9999, 0)": 32 * math.acos(0.9999),
    "piecewise(1, sin(time) > 0.9999 + x * 1e-30, 0)": 32 * math.acos(0.9999),
    "floor(y / 10)": 450,
    "piecewise(sqrt(4 - time), time < 4, 0)": 16 / 3,
    "piecewise(sqrt(1 - x), x < 1, 0)": 1,
}


@pytest.mark.parametrize(("rate", "integral"), INPUTS.items(), ids=INPUTS)
def test_no_pulse_is_stepped_over(load, curve, rate, integral):
    model = load(f"x' = {rate}; x = 0; y' = 1; y = 0")
    assert curve(model, "x", [100]) == pytest.approx([integral], rel=1e-5, abs=1e-12)


def test_a_state_slides_along_a_threshold_and_leaves_it(load, curve):
    model = load(
        "x' = time / 4 - piecewise(1, x > 0, 0); x = 0.875; out' = piecewise(0, x <= 0, 1); out = 0\n"
        "y' = piecewise(-1, y > 1, 1e-3); y = 3"
    )
    assert curve(model, "x", [0.5, 3, 6]) == pytest.approx([0.40625, 0, 0.5], abs=1e-7)
    assert curve(model, "x + out", [3, 6]) == pytest.approx([2, 5.375])
    assert curve(model, "y", [1, 3, 6]) == pytest.approx([2, 1, 1])


def test_a_state_follows_a_threshold_that_jumps(load, curve):
    model = load("x' = piecewise(-1, x > piecewise(1, time < 3, 4), 1); x = 0")
    assert curve(model, "x", [2, 4, 9]) == pytest.approx([1, 2, 4])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x' = 1; at x > 0.3: x = 0, n = n + 1", 33),
        ("x' = 1; at sin(50 * time) > 0.99: n = n + 1", 80),
        ("at time >= 0: n = 1", 0),
        ("at time >= 0, t0 = false: n = 1", 1),
        ("at time > 1: x = 1\nat x > 0: n = 5", 5),
        ("at time > 1, priority = 1: n = 1\nat time > 1, priority = 2: n = 2", 1),
        ("at time > 1, priority = 2: x = 7\nat time > 1, priority = 1: n = x", 0),
        ("at time > 1, priority = 2: x = 7\nat time > 1, priority = 1, fromTrigger = false: n = x", 7),
        ("at time > 1, priority = 2: x = 7\nat time > 1 && x < 1, priority = 1: n = 1", 1),
        (
            "at time > 1, priority = 2: x = 7\nat time > 1 && x < 1, priority = 1, persistent = false: n = 1",
            0,
        ),
    ],
)
def test_events(load, curve, text, expected):
    assert curve(load(f"x = 0; n = 0; {text}"), "n", [10]) == [expected]


def test_a_threshold_crossed_slowly_fires_once(load, curve):
    model = load("a' = -0.3 * a; b' = 0.1 * a; a = 3; b = 0; n = 0; at a + b < 1.1: n = n + 1")
    assert curve(model, "n", [50]) == [1]


@pytest.mark.parametrize(
    ("text", "steady"),
    [
        ("x' = 1 - x; x = 0", 1),
        ("x' = 1e-9 * (1 - x); x = 0", 1),
        ("x' = 1e3 * (y - x); y' = 1e-7 * (2 - y); x = 0; y = 1", 2),
        ("x' = 3 * y - x; y' = x - 3 * y; x = 0; y = 4", 3),
        ("x' = piecewise(1, time > 500, 0) - x; x = 0", 1),
        ("x' = x; x = 1", math.nan),
        ("x' = 1; x = 0", math.nan),
        ("x' = y; y' = -x; x = 0; y = 1", math.nan),
    ],
)
def test_steady_states(load, curve, text, steady):
    model, accuracy = load(text), Accuracy(max_steps=5000)
    expected = pytest.approx([steady], rel=1e-4, nan_ok=True)
    assert curve(model, "x", [math.inf], accuracy=accuracy) == expected
    assert curve(model, "x", [0], Protocol(preequilibrate=True), accuracy) == expected


def test_a_root_of_a_state_that_decays_to_zero(load, curve):
    model = load("x' = -50 * x; y' = x^0.5; x = 1; y = 0")
    assert curve(model, "y + sqrt(x)", [10], accuracy=Accuracy(1e-8, 1e-16)) == pytest.approx(
        [0.04], rel=1e-4
    )


def test_times_in_any_order_and_a_model_without_states(load, curve):
    times = [3, 0, 3, 1, 1 + 1e-16, 1e-300]
    assert curve(load("y := 2 * time"), "y", times) == pytest.approx(2 * np.array(times))
    assert curve(load("y' = 2; y = 0"), "y", times) == pytest.approx(2 * np.array(times))


def solve(model, times, readout="x"):
    system, (schedule,) = lower(model, [], [Protocol()], [symbol(readout)])
    return solve_reference(
        system, schedule, [], np.array(times, float), np.zeros(len(times), int), Accuracy()
    )


@pytest.mark.parametrize(
    ("text", "when"),
    [
        ("x' = x^2; x = 1", 1),
        ("x' = sqrt(1.5 - time); x = 0", 1.5),
        ("x' = -1 / x; x = 0", 0),
        ("x = 0; at time > 1: x = 1\nat x == 1: x = 2\nat x == 2: x = 1", 1),
        ("x' = 1; x = 0; at x > 1: x = 1", 1),
    ],
)
def test_a_failure_is_a_silent_value_that_says_when(load, capfd, text, when):
    model = load(text)
    with ThreadPoolExecutor(2) as threads:
        for values, failed_at in threads.map(lambda _: solve(model, [0, 2]), range(2)):
            assert np.isnan(values).all()
            assert failed_at == pytest.approx(when, abs=1e-3)
    print("data")
    assert capfd.readouterr() == ("data\n", "")


def test_a_large_model_is_solved_and_fails_cleanly(capfd):
    x = [symbol(f"x{k}") for k in range(150)]
    initial = {each.name: ZERO for each in x} | {"x0": ONE}
    rates = {each.name: before - each for before, each in zip([ZERO, *x], x, strict=False)}
    values, _ = solve(Model.from_equations("chain", initial, rates), [100], "x99")
    assert values == pytest.approx([stats.poisson.pmf(99, 100)], rel=1e-3)
    _, failed_at = solve(Model.from_equations("chain", initial, rates | {"x0": x[0] * x[0]}), [100], "x99")
    assert failed_at == pytest.approx(1, abs=1e-3)
    assert capfd.readouterr() == ("", "")


BINARY = ("add", "sub", "mul", "div", "pow", "min", "max", "lt", "le", "eq")
TRIPLES = st.lists(st.floats(-8, 8) | st.integers(-3, 3).map(float), min_size=3, max_size=3).map(sorted)


@given(st.lists(TRIPLES, min_size=3, max_size=3))
def test_ranges_hold_every_value(triples):
    for op in OPERATIONS.keys() - {"digamma"}:
        count = 3 if op == "where" else 2 if op in BINARY else 1
        with np.errstate(all="ignore"):
            value = OPERATIONS[op](*(middle for _, middle, _ in triples[:count]))
            low, high = RANGES[op](*((low, high) for low, _, high in triples[:count]))
        assert not (value < low - 1e-12 * abs(low) or value > high + 1e-12 * abs(high)), op


def test_a_landmark_leaves_gradients_alone(load):
    model = load("x' = exp(-((time - middle) / 0.01)^2) - x; x = 0; middle = 5")
    plan = Simulator(model, ["middle"], [Protocol()], [symbol("x")]).plan(
        [Request(Protocol(), symbol("x"), np.array([6.0]))], 1
    )
    solution = plan.solve(np.array([[5.0]]), Accuracy(1e-9, 1e-12), gradients=True)
    expected = 0.01 * math.sqrt(math.pi) * math.exp(-1 + 0.01**2 / 4)
    assert [solution.values.item(), solution.gradients.item()] == pytest.approx([expected] * 2, rel=1e-4)
