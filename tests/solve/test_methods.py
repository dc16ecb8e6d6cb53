import numpy as np
import pytest
from scipy.linalg import expm

from engine.model.expr import number
from engine.model.protocol import Change, Protocol, Step
from engine.solve import sparse
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy
from engine.solve.tableaus import GAMMA, RODAS, TSITOURAS

ROBERTSON = """
A' = -k1 * A + k3 * B * C; B' = k1 * A - k3 * B * C - k2 * B^2; C' = k2 * B^2
A = 1; B = 0; C = 0; k1 = 0.04; k2 = 3e7; k3 = 1e4"""


def rate(t, y):
    return -2 * t * y * y  # of 1 / (1 + t²)


def explicit_step(t, y, h):
    stages = []
    for time, weights in zip(TSITOURAS.times, TSITOURAS.points, strict=True):
        stages.append(h * rate(t + time * h, y + np.dot(weights, stages)))
    return TSITOURAS, stages, np.dot(TSITOURAS.points[-1], stages[:-1])


def implicit_step(t, y, h):
    stages = []
    for time, weights, coupling, slope in zip(
        RODAS.times, RODAS.points, RODAS.coupling, RODAS.time_slopes, strict=True
    ):
        known = np.dot(coupling, stages) / h - h * slope * 2 * y * y
        stages.append(
            (rate(t + time * h, y + np.dot(weights, stages)) + known) / (1 / (GAMMA * h) + 4 * t * y)
        )
    return RODAS, stages, np.dot((*RODAS.points[-1], 1), stages)


@pytest.mark.parametrize("step", [explicit_step, implicit_step])
def test_steps_have_order_five_and_their_estimates_and_interpolants_order_four(step):
    def local_errors(h, t=2.0, theta=0.3):
        y = 1 / (1 + t * t)
        tableau, stages, change = step(t, y, h)
        r2, r3, r4 = np.dot(tableau.dense, stages)
        between = y + theta * (change + (1 - theta) * (r2 + theta * (r3 + theta * r4)))
        exact = 1 / (1 + (t + np.array([1, theta]) * h) ** 2)
        return np.abs([*([y + change, between] - exact), np.dot(tableau.error, stages)])

    assert (np.log2(local_errors(0.2) / local_errors(0.1)) > [5.6, 4.6, 4.6]).all()


@pytest.mark.parametrize("fast", [2, 1e6])
def test_errors_follow_the_tolerance(case, fast):
    times = np.linspace(0, 10, 41)
    chain = case(f"x' = -k * x + y; y' = k * x - 1.5 * y; x = 1; y = 0; k = {fast}", "x;y", times)
    exact = np.array([expm(np.array([[-fast, 1], [fast, -1.5]]) * t)[:, 0] for t in times]).T.ravel()
    for rtol in (1e-4, 1e-6, 1e-8):
        assert np.abs(chain.values(rtol) - exact).max() < 3 * rtol


def test_a_stiff_model_takes_few_steps_with_no_option_set(case):
    robertson = case(ROBERTSON, "A;1e4 * B", [40, 1e5])
    assert robertson.values()[0] == pytest.approx(0.7158271, abs=1e-7)
    robertson.check()
    gentle = case(ROBERTSON.replace("3e7", "3").replace("1e4", "1"), "A", [40])
    assert robertson.solve(1e-6).work < 50 * gentle.solve(1e-6).work


def test_a_stiff_state_is_right_between_steps_too(case):
    times = np.linspace(0.1, 20, 57)
    follower = case("x' = -k * (x - sin(w * time)) + w * cos(w * time); x = 0; k = 1e9; w = 1", "x", times)
    assert follower.values(1e-6) == pytest.approx(np.sin(times), abs=5e-6)
    assert follower.slopes("w", 1e-6) == pytest.approx(times * np.cos(times), abs=1e-3)


@pytest.mark.parametrize("speed", [1, 1e7])
def test_sensitivities_are_right_while_the_state_is_at_rest(case, speed):
    times = np.array([0.1 / speed, 1 / speed, 3, 1000])
    resting = case(f"x' = {speed} * (a - x); x = 2; a = 2", "x", times)
    assert resting.slopes("a", 1e-6) == pytest.approx(1 - np.exp(-speed * times), rel=1e-4)


@pytest.mark.parametrize("fast", [3, 1e5])
def test_many_unknowns_with_doses_and_formulas(case, fast):
    rates = "\n".join(
        f"x{i}' = k{i - 1} * x{i - 1} - k{i} * x{i}; x{i} = 0; k{i} = {i / 7}" for i in range(1, 19)
    )
    text = f"{rates}\nx0' = v / (1 + (x3 / K)^h) - k0 * x0; x0 = start"
    text += f"; start = 1; k0 = {fast}; v = 1; K = 2; h = 2.5"
    doses = Protocol(steps=tuple(Step(t, (Change("x1", "add", number(2)),)) for t in (0, 3)))
    case(
        text + "; s = 4", "x18;s * ln(1 + x1) + time;s * ln(1 + x2) + time;K", [5, 0, 3, 12, 3], doses
    ).check()


@pytest.mark.parametrize("unit", [1, 1e-45, 1e45])
def test_rough_gradients_are_right_whatever_the_units_of_the_unknowns(case, unit):
    text = "; ".join(
        f"x{i}' = x{i - 1} - k{i} / {unit} * x{i}; x{i} = 0; k{i} = {i * unit / 9}" for i in range(1, 15)
    )
    chain = case(f"x0 = 1; {text}; at (x3 > 0.5): x1 = 0", "x5;x14", [2, 9])
    rough, fine = (chain.solve(rtol, gradients=True).gradients * chain.vector for rtol in (1e-5, 1e-9))
    np.testing.assert_allclose(rough, fine, rtol=1e-3, atol=1e-5, equal_nan=False)


def test_steady_states_and_their_sensitivities(case):
    text = "x' = a * dose - b * x^2; y' = 1e-6 * (x - y); x = 0; y = 0; a = 8; b = 2; dose = 1"
    protocol = Protocol(steps=(Step(0, (Change("dose", "scale", number(4)),)),), preequilibrate=True)
    steady = case(text, "y", [0, np.inf], protocol)
    assert steady.values() == pytest.approx([2, 4], rel=1e-7)
    assert steady.slopes("b") == pytest.approx([-0.5, -1], rel=1e-6)
    resting = case("x' = 1e-3 * (a - x); x = 2; a = 2", "x", [np.inf])
    assert resting.slopes("a") == pytest.approx([1], rel=1e-6)


@pytest.mark.parametrize("rate", ["x", "1", "1e-9", "1 / (1 + time)", "cos(time)"])
def test_what_never_settles_is_a_failure(case, rate):
    solution = case(f"x' = {rate}; x = 1", "x", [0], Protocol(preequilibrate=True)).solve(1e-4)
    assert np.isnan(solution.values).all()
    assert not np.isnan(solution.failed_at).any()


def test_a_state_that_runs_out_under_a_root_does_not_fail(case):
    tank = case("x' = -2 * x^h; y' = sqrt(x); x = 1; y = 0; h = 0.5", "x;y;x^h", [0.5, 3])
    assert tank.values() == pytest.approx([0.25, 0, 0.375, 0.5, 0.5, 0], abs=1e-4)


@pytest.mark.parametrize(("h", "expected"), [(2, 8 / 3), (3, -4), (0, 2), (1.5, np.nan)])
def test_powers_of_truly_negative_states(case, h, expected):
    falling = case(f"x' = -2; y' = (x / K)^h; x = 0; y = 0; K = 2; h = {h}", "y", [2])
    assert falling.values() == pytest.approx([expected], rel=1e-6, nan_ok=True)


@pytest.mark.parametrize(("h", "expected"), [(1, 1.5), (2.5, 0), (0.5, 0)])
def test_a_power_of_zero_has_a_slope(case, h, expected):
    empty = case(f"x' = 0 * y; y' = (x / K)^h; x = x0; y = 0; x0 = 0; K = 2; h = {h}", "y", [3])
    assert [*empty.slopes("x0"), *empty.slopes("h"), *empty.slopes("K")] == pytest.approx([expected, 0, 0])


def test_elimination_leaves_a_hub_until_last_and_so_adds_no_entries():
    star = [entry for k in range(1, 30) for entry in ((0, k), (k, 0))]
    assert len(sparse.places(sparse.eliminate(30, star))) == 30 + len(star)


@pytest.mark.parametrize("stiff", ["", "; z' = 1e7 * (x - z); z = 1"])
@pytest.mark.parametrize("rate", ["x / (K + x)", "x^2 / (K^2 + x^2)", "x^n / (K^n + x^n); n = 4"])
def test_a_saturated_rate_stops_when_its_substrate_runs_out(case, rate, stiff):
    used_up = case(f"x = 1; K = 1e-3; x' = -{rate}{stiff}", "x", [0.5, 10])
    vectors = np.tile(used_up.vector, (40, 1))
    vectors[:, used_up.names.index("K")] = np.geomspace(3e-5, 3e-3, 40)
    loose, (run,) = Accuracy(3e-4, 1e-6), used_up.plan.runs
    system, (schedule,) = used_up.simulator.system, used_up.simulator.schedules
    by_reference = [solve_reference(system, schedule, v, run.times, run.readouts, loose)[0] for v in vectors]
    for values in (used_up.plan.solve(vectors, loose).values, by_reference):
        np.testing.assert_allclose(values, [[0.5, 0]] * 40, atol=3e-3)


@pytest.mark.parametrize(
    "text",
    [
        "x' = k / (1 + (y / K)^h) - x; y' = x - y; x = 0; y = 0; k = 9; K = 0.7; h = 2.6",
        "x' = k * exp(-time) * sin(y) + ln(1 + y) - x; y' = sqrt(x) - y; x = 1; y = 1; k = 3",
        "x' = -k * x; y' = x; x = 1; y = 0; k = 1; at (x < 0.3): x = 1",
        "x' = k * (cos(time) - x); y' = x - y; x = 0; y = 0; k = 1e5",
        "x' = k * 1e-40 * x; y' = -y; x = 1e39; y = 1; k = 1e39",
    ],
)
def test_stages_in_single_precision_give_the_same_curves(case, text):
    made = case(text, "x;y", [0.5, 2, 7])
    vectors = made.vector * np.linspace(0.8, 1.2, 37)[:, None]
    rough = Accuracy(1e-5, 1e-9, single=True)
    found = made.plan.solve(vectors, rough).values
    np.testing.assert_allclose(found, made.plan.solve(vectors, Accuracy(1e-10, 1e-13)).values, 5e-4, 1e-7)
    assert made.plan.solve(vectors[5:6], rough).values.tolist() == found[5:6].tolist()
