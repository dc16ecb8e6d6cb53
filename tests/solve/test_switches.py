import numpy as np
import pytest
from scipy.special import i0e

from engine.model.protocol import Protocol
from engine.solve.runs import Accuracy

STIFF = "; z' = 1e7 * (x - z); z = 1"  # sends a model to the implicit method


@pytest.mark.parametrize("stiff", ["", STIFF])
@pytest.mark.parametrize(
    ("rate", "area"),
    [
        ("piecewise(1, time >= 4 && time < 4.1, 0)", 0.1),
        ("piecewise(1, 3 - time / 2 < 0 && 2 * time <= 12.002, 0)", 0.001),
        ("max(0, 1 - 100 * abs(time - 5))", 0.01),
        ("piecewise(1, time - 0.7 * floor(time / 0.7) < 0.01, 0)", 0.15),
        ("ceil(-time / 4)", -8),
        ("exp(-((time - 6) / 0.01)^2)", 0.01 * np.sqrt(np.pi)),
        ("piecewise(1, (time - 5)^2 < 1e-6, 0)", 0.002),
        ("piecewise(1, sin(time) > 0.9999, 0)", 4 * np.arccos(0.9999)),
        ("max(0, sin(time) - 0.999)", 4 * (np.sqrt(1 - 0.999**2) - 0.999 * np.arccos(0.999))),
        ("exp(1e4 * (cos(2 * pi * (time - 1) / 2.5) - 1))", 10 * i0e(1e4)),
        ("piecewise(1, clock > 7 && clock < 7.001, 0); clock' = 1; clock = 0", 0.001),
        ("piecewise(1, up > 12.4999, 0); up' = 5 - time; up = 0", 2 * np.sqrt(2e-4)),
    ],
)
def test_a_brief_input_is_never_stepped_over(case, rate, area, stiff):
    pulse = case(f"x' = {rate}; x = 0{stiff}", "x", [0, 10])
    assert pulse.values() == pytest.approx([0, area], rel=1e-6, abs=1e-9)
    assert pulse.reference() == pytest.approx([0, area], rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("train", ["piecewise(dose, rem(time, 24) < 1, 0)", "dose * max(0, sin(time / 4))"])
def test_a_repeated_dose_allows_a_steady_state_only_if_it_is_zero(case, train):
    dosed = case(f"x' = 1 + {train} - x; x = 0; dose = 0", "x", [np.inf])
    values = dosed.plan.solve(np.array([[0.0], [1.0]]), Accuracy(max_steps=5_000)).values
    np.testing.assert_allclose(values, [[1], [np.nan]], rtol=1e-6)


def test_the_reference_does_not_take_a_cycle_for_a_steady_state(case):
    cycle = case("x' = -x / 1000; x = 1; at (rem(time, 900) > 450): x = 1", "x", [np.inf], compiled=False)
    assert np.isnan(cycle.plan.solve(np.zeros((1, 0)), Accuracy(max_steps=5_000), retry=True).values).all()


@pytest.mark.parametrize("stiff", ["", STIFF])
@pytest.mark.parametrize(
    "text",
    [
        "x' = piecewise(a, time > lag && time < lag + w, 0) - k * x; a = 2; lag = 1.3; w = 2.1; k = 0.5",
        "x' = piecewise(a, time - p * floor(time / p) < 0.5, 0) - k * x; a = 2; p = 1.7; k = 0.5",
        "x' = piecewise(a, x < top, b) - k * x; a = 2; b = 3; top = 1.5; k = 0.5",
        "x' = -k * x; k = 0.5; T = 2.2; d = 3; at (time >= T): x = x + d * time",
        "x' = a - k * x; a = 2; k = 0.5; top = 2.5; f = 0.3; at (x > top): x = f * x",
        "x' = on - k * x; k = 0.5; on = 0; since = 100; low = 0.6; wait = 1.1"
        "; at (x < low): on = 1, since = time; at (time > since + wait): on = 0",
    ],
)
def test_gradients_allow_for_the_moment_of_a_switch(case, text, stiff):
    case(f"x = 1; {text}{stiff}", "x", [0.9, 2, 4.4, 8.8]).check()


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("at (time >= 1): a = b, b = a", [1, 2, 2, 2, 1, 1]),
        ("at (time > 1): a = a + 1", [1, 1, 2, 2, 2, 2]),
        ("at (time >= 2): a = 5; at (time >= 2): b = 6", [1, 1, 5, 2, 2, 6]),
        ("at (time >= 1): a = 5; at (a > 4): b = a + b", [1, 5, 5, 2, 7, 7]),
        ("at (time >= 0), t0=false: a = 5; at (time >= 0): b = 6", [5, 5, 5, 2, 2, 2]),
    ],
)
def test_events_fire_once_and_readings_fall_on_the_right_side(case, events, expected):
    assert case(f"a' = 0; b' = 0; a = 1; b = 2; {events}", "a;b", [0, 1, 2]).values().tolist() == expected


def test_events_also_fire_on_the_way_to_a_steady_state(case):
    text = "x' = a - x; x = 0; a = 2; at (x > 1): a = 5"
    assert case(text, "x", [0, 1], Protocol(preequilibrate=True)).values() == pytest.approx([5, 5])


@pytest.mark.parametrize(
    ("text", "expected", "slope"),
    [
        ("x' = k; at (time > 1), priority=1: x = 3 * x; at (time > 1), priority=2: x = 1", 8, 4),
        ("x' = 1 - piecewise(k, x > 1, 0)", 1, 0),
        ("x' = k * floor(y); y' = 1; y = 0", 2, 1),
    ],
)
def test_the_reference_takes_what_the_lanes_cannot_get_right(case, text, expected, slope):
    hard = case(f"x = 0; k = 2; {text}", "x", [2], compiled=False)
    assert hard.values() == pytest.approx([expected], rel=1e-5)
    assert hard.slopes("k") == pytest.approx([slope], abs=1e-3)
