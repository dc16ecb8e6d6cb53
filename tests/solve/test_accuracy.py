"""What is observed is right to its own size, on every path, or the solve fails."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.special import gammainc, i0e, ndtr, sici
from scipy.stats import poisson

from engine.model.expr import number
from engine.model.protocol import Change, Protocol, Step
from engine.solve.reference import cvode, solve_reference
from engine.solve.runs import Accuracy

RTOL = 1e-6
TOLERANCE = 100 * RTOL
RELATIVE = Accuracy(RTOL, 1e-8, relative=True)
STIFF = "; fast' = 1e7 * (cos(time) - fast); fast = 0"  # sends a model to the implicit method
PATHS = ["explicit", "implicit", "cvode", "scipy"]


@pytest.fixture
def solve(case, monkeypatch):
    def on(path, text, observe, times, accuracy=RELATIVE, protocol=None):
        made = case(text + STIFF * (path == "implicit"), observe, times, protocol)
        if path in ("explicit", "implicit"):
            return made.plan.solve(made.vector[None], accuracy).values[0]
        if path == "scipy":
            monkeypatch.setattr(cvode, "Multistep", cvode.ScipyBdf)
        (run,), (schedule,), system = made.plan.runs, made.simulator.schedules, made.plan.solver.system
        return solve_reference(system, schedule, made.vector, run.times, run.readouts, accuracy)[0]

    return on


DRUG = "x' = (0.8 - 3 * C / (C + 1)) * x; C' = -0.1 * C; C = 50; x = 1e6"
AFTER_DRUG = 1e6 * math.exp(120 - 30 * math.log(51 / (1 + 50 * math.exp(-15))))
VIRUS = "I' = piecewise(0, time < 40, 9) * V - 2 * I; V' = I - 2 * V; I = 1; V = 1"
REBOUND = (expm(80 * np.array([[-2, 9], [1, -2]])) @ np.array([1, 41]) * math.exp(-80))[1]
SMALL = "x' = V * (1 + sin(20 * time)) - x; x = 0; V = 1e-15; N' = -0.001 * N; N = 1e6"
CHAIN = "x0' = -x0; x0 = 1; " + "; ".join(f"x{k}' = x{k - 1} - x{k}; x{k} = 0" for k in range(1, 13))
SMALL_VALUES = {
    "regrowth": ("x' = piecewise(-5, time < 10, 5) * x; x = 1", "x", [20], [1]),
    "regrowth after a drug": (DRUG, "x", [150], [AFTER_DRUG]),
    "regrowth of a pair": (VIRUS, "V", [120], [REBOUND]),
    "regrowth of what is not read": (
        "x' = piecewise(-9, time < 10, 9) * x; y' = x; x = 1; y = 0", "y", [20], [2 / 9],
    ),
    "growth from a trickle": ("x' = 1e-25 + 6 * x; x = 0", "x", [10], [1e-25 / 6 * math.expm1(60)]),
    "growth from a slow start": (
        "x' = 1e-20 * time^6 + 5 * x; x = 0", "x", [10], [720e-20 / 5**7 * math.exp(50)],
    ),
    "a small state": (SMALL, "1e15 * x", [5], [0.94933]),
    "a small state that drives": ("x' = -x; y' = 1e20 * x; x = 1e-20; y = 0", "y", [1], [-math.expm1(-1)]),
    "a tail": ("x' = -x; x = 1", "ln(x)", [10, 30, 50, 500], [-10, -30, -50, -500]),
    "a tail under a power": ("x' = -x^h; x = 1; h = 1", "ln(x)", [500], [-500]),
    "a late start": (CHAIN, "x12", [0.05, 10], poisson.pmf(12, [0.05, 10])),
    "a small steady state": ("x' = 1e-15 - 0.01 * x; x = 1", "x", [math.inf], [1e-13]),
}  # fmt: skip


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", SMALL_VALUES)
def test_small_states_are_followed_wherever_they_matter(solve, name, path):
    text, observe, times, expected = SMALL_VALUES[name]
    if path == "implicit" and math.inf in times:
        path = "explicit"  # the stiff state never settles, and a steady state is implicit anyway
    assert solve(path, text, observe, times) == pytest.approx(expected, rel=TOLERANCE, abs=0)


@pytest.mark.parametrize("path", PATHS[:3])
def test_a_tail_is_followed_at_the_finest_tolerances_too(solve, path):
    finest = Accuracy(1e-11, 1e-14, relative=True)
    assert solve(path, "x' = -x; x = 1", "ln(x)", [70], finest) == pytest.approx([-70], rel=1e-8)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("text", "times", "expected"),
    [
        ("x' = 1 - y - x; y' = 2 * (1 - y); x = 1; y = 0", [1, 200], [2 / math.e - math.e**-2, 0]),
        ("x' = sin(time)^2 + cos(time)^2 - 1; x = 0; y' = -y; y = 1", [5], [0]),
        ("x' = -2 * sqrt(x); x = 1", [0.5, 3], [0.25, 0]),
        ("x' = -x^2; x = 1", [9, math.inf], [0.1, 0]),
    ],
)
def test_what_has_no_relative_accuracy_is_still_solved(solve, text, times, expected, path):
    path = "explicit" if path == "implicit" and math.inf in times else path
    assert solve(path, text, "x", times) == pytest.approx(expected, rel=TOLERANCE, abs=1e-9)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("accuracy", [Accuracy(), RELATIVE])
@pytest.mark.parametrize("half", [1e-9, 1e-13, 1e-25])
def test_a_used_up_substrate_stays_at_zero(solve, half, accuracy, path):
    values = solve(path, f"S -> P; S / (Km + S); S = 10; P = 0; Km = {half}", "S;P", [5, 100], accuracy)
    assert values == pytest.approx([5, 0, 5, 10], abs=1e-5)


@pytest.mark.parametrize("path", PATHS[:3])
@pytest.mark.parametrize("accuracy", [Accuracy(), RELATIVE])
@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        ("100 * exp(-((c - 50) / 1)^2)", 100 * math.sqrt(math.pi)),
        ("exp(-(c - 61.3)^2 / (2 * 1e-3^2))", 1e-3 * math.sqrt(2 * math.pi)),
        ("exp(-(ln(time / 70) / 1e-3)^2)", 0.07 * math.sqrt(math.pi) * math.exp(2.5e-7)),
        ("tanh((c - 40) / 0.01) - tanh((c - 40.1) / 0.01)", 0.2),
        ("1 / (1 + ((c * c - 3600) / 0.12)^4)", 1e-3 * math.pi / math.sqrt(2)),
        ("exp(-100 * (c - 50) * (c - 50))", 0.1 * math.sqrt(math.pi)),
        ("1 / (1 + (550 / (c + 500))^3000) - 1 / (1 + (551 / (c + 500))^3000)", 1),
        ("max(0, 1 - 100 * abs(c - 57))", 0.01),
        ("1 / (1 + (550 / (c + 500))^n) - 1 / (1 + (551 / (c + 500))^n); n = 3000", 1),
        (
            "1 / (1 + 2 * (550 / (c + 500))^n) / (1 + ((c + 500) / 551)^n / 2); n = 3000",
            2 ** (1 / 3000) / (1 - (550 / 551) ** 3000),
        ),
        ("exp(-100 * (c^2 - 114 * c + 3249))", 0.1 * math.sqrt(math.pi)),
        ("exp(-100 * (time^2 - 114 * time + 3249))", 0.1 * math.sqrt(math.pi)),
        ("10^(-100 * (c - 57)^2)", 0.1 * math.sqrt(math.pi / math.log(10))),
        ("(c / 57 * exp(1 - c / 57))^n; n = 1e5", 57 * math.sqrt(2e-5 * math.pi)),
        ("exp(1e4 * (cos(c / 5 - 3) - 1))", 3 * 10 * math.pi * i0e(1e4)),
        ("sin(c / 10)^n; n = 1e5", 30 * math.sqrt(2e-5 * math.pi)),
        ("max(0, 100 * (c - 56.9) * (57.1 - c))", 0.4 / 3),
        ("1 - tanh(100 * (c - 57)^2)", 0.15162560),
        ("100 * (abs(0.01 - abs(c - 57)) + 0.01 - abs(c - 57))", 0.02),
        ("piecewise(1, (c - 57)^2 < 1e-4, 0)", 0.02),
    ],
)
def test_a_pulse_in_a_state_or_in_curved_time_is_not_stepped_over(solve, pulse, area, accuracy, path):
    values = solve(path, f"c' = 1; c = 0; x' = {pulse}; x = 1", "x - 1", [100], accuracy)
    assert values == pytest.approx([area], abs=100 * RTOL * (1 + area))


def weibull(b, age):
    return 100 * np.exp(-((np.maximum(age, 0) / 2) ** b))


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("accuracy", [Accuracy(), RELATIVE])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("G' = -b / a * (time / a)^(b - 1) * G; G = 100; a = 2; b = 0.7", weibull(0.7, np.array([1, 30]))),
        ("G' = -b / time * (time / a)^b * G; G = 100; a = 2; b = 0.2", weibull(0.2, np.array([1, 30]))),
        (
            "G' = -piecewise(b / a * ((time - 24) / a)^(b - 1), time > 24, 0) * G; G = 100; a = 2; b = 0.3",
            weibull(0.3, np.array([0, 6])),
        ),
        (
            "G' = -b / a * (age / a)^(b - 1) * G; age' = 1; age = 0; G = 100; a = 2; b = 0.5"
            "; at (time > 24): G = 100, age = 0",
            weibull(0.5, np.array([1, 6])),
        ),
        (
            "G' = -b / a * ((time - dosed) / a)^(b - 1) * G; dosed = 0; G = 100; a = 2; b = 0.5"
            "; at (time > 24): G = 100, dosed = time",
            weibull(0.5, np.array([1, 6])),
        ),
        ("G' = k / (2 * sqrt(time)); G = 0; k = 3", [3, 3 * math.sqrt(30)]),
        ("G' = k / G; G = 0; k = 2", [2, 2 * math.sqrt(30)]),
        ("G' = time^(k - 1) * exp(-time) / sqrt(pi); G = 0; k = 0.5", gammainc(0.5, [1, 30])),
        ("G' = sin(time) / time; G = 0", sici([1, 30])[0]),
        ("G' = exp(-ln(time)^2 / 2) / (time * sqrt(2 * pi)); G = 0", ndtr(np.log([1, 30]))),
        ("G' = 1 / sqrt(time * (1 + time)); G = 0", 2 * np.arcsinh(np.sqrt([1, 30]))),
        ("G' = -ln(time); G = 0", [1, 30 - 30 * math.log(30)]),
    ],
)
def test_an_infinite_rate_with_a_finite_integral_is_solved(solve, text, expected, accuracy, path):
    assert solve(path, text, "G", [1, 30], accuracy) == pytest.approx(expected, rel=TOLERANCE)


@pytest.mark.parametrize("path", PATHS[:3])
@pytest.mark.parametrize("rate", ["1 / time", "time^p; p = -1.5", "(time - 2)^p; p = -0.5"])
def test_a_rate_with_no_integral_fails(solve, rate, path):
    assert np.isnan(solve(path, f"x = 0; x' = {rate}", "x", [1])).all()


@pytest.mark.parametrize("stiff", ["", STIFF])
@pytest.mark.parametrize("lag", [0, 0.5])
@pytest.mark.parametrize("rtol", [3e-4, 1e-8])
def test_gradients_pass_through_an_infinite_rate(case, lag, rtol, stiff):
    age = "(time - lag)" if lag else "time"
    rate = f"piecewise(b / a * ({age} / a)^(b - 1), {age} > 0, 0)"
    absorbed = case(f"G' = -{rate} * G; G = 100; a = 2; b = 0.6; lag = {lag}{stiff}", "G", [1, 5])
    u = (np.array([1, 5]) - lag) / 2
    by_power = -weibull(0.6, 2 * u) * u**0.6
    expected = {"a": by_power * -0.3, "b": by_power * np.log(u), "lag": by_power * -0.3 / u * (lag > 0)}
    for name, slopes in expected.items():
        assert absorbed.slopes(name, rtol) == pytest.approx(slopes, rel=max(30 * rtol, 1e-3))


@pytest.mark.parametrize("stiff", ["", STIFF])
def test_gradients_follow_a_state_down_and_back(case, stiff):
    regrowth = case(
        f"x' = piecewise(-k, time < T, g) * x; x = 1; k = 5; g = 5; T = 10{stiff}", "ln(x)", [10, 20]
    )
    gradients = regrowth.plan.solve(regrowth.vector[None], RELATIVE, gradients=True).gradients[0, 1]
    assert dict(zip(regrowth.names, gradients, strict=True)) == pytest.approx(
        {"k": -10, "g": 10, "T": -10}, 1e-4
    )


@pytest.mark.parametrize("path", PATHS[:3])
def test_a_dose_starts_a_chain_late_and_again(solve, path):
    doses = Protocol(steps=tuple(Step(t, (Change("x0", "add", number(1)),)) for t in (1000, 1100)))
    values = solve(path, CHAIN.replace("x0 = 1", "x0 = 0"), "x12", [1000.5, 1100.5], protocol=doses)
    assert values == pytest.approx([poisson.pmf(12, 0.5)] * 2, TOLERANCE, abs=0)


@pytest.mark.parametrize("path", PATHS[:3])
@pytest.mark.parametrize("switch", ["time > sqrt(lag)", "x > sqrt(lag)"])
def test_an_undefined_threshold_fails_the_solve(solve, switch, path):
    assert np.isnan(solve(path, f"x' = piecewise(2, {switch}, 1); x = 0; lag = -1", "x", [1])).all()


def test_a_slow_model_is_not_taken_for_steady(solve):
    assert solve("explicit", "x' = 1e-14 * (2 - x); x = 1", "x", [math.inf]) == pytest.approx([2], rel=1e-5)


@pytest.mark.parametrize(
    ("slow", "expected"),
    [
        ("x' = 1e-14 * (2 - x)", 2),
        ("x' = 1e-13 * (2 - y)", 2),
        ("x' = -1e-15 * (x - 0.5) * y", 0.5),
        ("x' = 1e-14", math.nan),
    ],
)
def test_a_slow_process_beside_a_fast_one_is_not_taken_for_steady(solve, slow, expected):
    found = solve("explicit", f"{slow}; x = 1; y' = 10 * (x - y); y = 0", "y", [math.inf])
    assert found == pytest.approx([expected], rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("path", ["explicit", "cvode"])
def test_a_steady_state_comes_after_the_longest_lag(solve, path):
    lagged = "x' = piecewise(1, time > 1e6, 0) + piecewise(2, time > 3e7, 0) - x; x = 0"
    assert solve(path, lagged, "x", [math.inf]) == pytest.approx([3], rel=1e-4)


@pytest.mark.parametrize("path", PATHS[:3])
@pytest.mark.parametrize("rate", ["y * (1 - y / K)", "(K - y)"])
@pytest.mark.parametrize("strength", [1, 5])
def test_a_share_that_nears_its_limit_comes_back(solve, strength, rate, path):
    selected = f"y' = piecewise(s, time < 10, -s) * {rate}; y = 1.5; K = 3; s = {strength}"
    assert solve(path, selected, "y", [20]) == pytest.approx([1.5], rel=TOLERANCE)


@pytest.mark.parametrize("path", PATHS[:3])
@pytest.mark.parametrize(
    ("target", "value", "expected"), [("s", -5, 0.5), ("y", 0.25, 1 / (1 + 3 / math.e**50)), ("K", 2, 2)]
)
def test_a_step_keeps_the_distance_from_a_limit_unless_it_moves_either(solve, target, value, expected, path):
    step = Protocol(steps=(Step(10, (Change(target, "set", number(value)),)),))
    selected = "y' = s * c * y * (1 - y / K); y = 0.5; K = 1; s = 5; c' = 1 - c; c = 1"
    assert solve(path, selected, "y", [20], protocol=step) == pytest.approx([expected], rel=TOLERANCE)


def test_gradients_pass_through_the_distance_from_a_limit(case):
    step = Protocol(steps=(Step(2, (Change("y", "scale", number(0.5)),)), Step(3, ())))
    case("y' = (s - time) * y * (1 - y / K); y = 0.5; K = 2; s = 3", "y", [1, 2.5, 5], step).check()


SCALED = """a' = -k * a; b' = gain * k * a - out * b; x' = piecewise(-g, time < T, g) * x
n' = g * n * (1 - n / top)
a = a0; b = 0; x = a0; n = n0; a0 = 1; n0 = 1; top = 1; gain = 1; k = 1; out = 1; g = 1; T = 1"""


@pytest.mark.parametrize(("by_reference", "examples"), [(False, 150), (True, 25)])
def test_closed_forms_hold_over_thirty_decades(case, by_reference, examples):
    """Amounts, gains, depths of decay and the unit of time vary apart, and one rate makes it stiff."""
    decades = st.floats(-15, 15).map(lambda power: 10**power)
    cases = {}

    @settings(max_examples=examples, deadline=None, derandomize=True)
    @given(decades, decades, st.sampled_from([1e-15, 1e-6, 1, 1e15]), st.floats(0.1, 69), st.floats(0.3, 7))
    def check(a0, gain, unit, depth, stiffness):
        t = np.array([0.01, 0.3, 1, 2]) * unit
        if unit not in cases:
            cases[unit] = case(SCALED, "a;b;x;n", t, compiled=not by_reference)
            cases[unit].plan.solver.is_compiled = not by_reference
        k = g = depth / unit
        m, n0 = k * 10**stiffness, gain * math.exp(-depth)
        given = {"a0": a0, "n0": n0, "top": gain, "gain": gain, "k": k, "out": m, "g": g, "T": unit}
        found = cases[unit].plan.integrate(np.array([[given[name] for name in cases[unit].names]]), RELATIVE)
        exact = [
            a0 * np.exp(-k * t),
            a0 * gain * k / (m - k) * (np.exp(-k * t) - np.exp(-m * t)),
            a0 * np.exp(g * (np.abs(t - unit) - unit)),
            gain / (1 + (gain / n0 - 1) * np.exp(-g * t)),
        ]
        np.testing.assert_allclose(found.values[0], np.ravel(exact), rtol=TOLERANCE)

    check()
