"""Models that magnify the solver's errors: what is reported is right, or the solve fails by name."""

import math

import numpy as np
import pytest
from scipy.linalg import block_diag

import edentui as eden
from engine.model.expr import number
from engine.model.protocol import Change, Protocol, Step
from engine.solve.growth import can_multiply
from engine.solve.modes import leading_modes
from engine.solve.runs import Accuracy
from engine.solve.vouching import UNSTABLE

RELATIVE = Accuracy(1e-6, 1e-9, relative=True)
STIFF = "; fast' = 1e7 * (1 + time - fast); fast = 0"  # sends a model to the implicit method
PATHS = ["explicit", "implicit", "reference"]
LORENZ = "x' = 10 * (y - x); y' = x * (28 - z) - y; z' = x * y - 8 / 3 * z; x = 1; y = 1; z = 1"
REGROWTH = "x' = piecewise(-k, time < 10, k) * x; x = 1; k = 5"


@pytest.fixture
def vouched(case):
    def on(path, text, observe, times, protocol=None):
        stiff = STIFF * (path == "implicit" and math.inf not in times)
        made = case(text + stiff, observe, times, protocol, compiled=False)
        made.plan.solver.is_compiled = path != "reference"
        return made.plan.vouched(made.vector[None], RELATIVE)

    return on


@pytest.fixture
def model(tmp_path):
    def load(text):
        (path := tmp_path / "model.ant").write_text(text)
        return eden.load_model(path)

    return load


def late(factor, start):
    return f"y' = 1 - y; y = 0; x' = piecewise({factor} * (1 - y), time > {start}, 0); x = 0"


def leaking(exchange, leak):
    return f"a' = -{leak} * a - k * a + k * b; b' = k * a - k * b; a = 1; b = 0; k = {exchange}"


def brusselator(b):
    return f"x' = 1 - (b + 1) * x + x^2 * y; y' = b * x - x^2 * y; x = 1; y = 1; {b}"


MENDED = {
    "a magnified difference": (late(1e7, 18), "x", [40], [1e7 * math.exp(-18)]),
    "a threshold near a limit": (
        "y' = 1 - y; y = 0; z = 0; at (y > 1 - 1e-6): z = time", "z", [100], [math.log(1e6)],
    ),
    "a long oscillation": ("x' = y; y' = -x; x = 1; y = 0", "x", [700], [math.cos(700)]),
    "a leak from a pool": (leaking(1, 1e-12) + "; c' = 1e-12 * a; c = 0", "c", [math.inf], [1]),
}  # fmt: skip
ORDINARY = {
    "a decay to nothing": ("x' = -x; y' = x; x = 1; y = 0", "x;y", [1000], [0, 1]),
    "extinction": ("x' = piecewise(-100, time < 10, 1) * x; x = 1", "x", [20], [0]),
    "no infection": ("I' = 9 * V - I; V' = I - V; I = 0; V = 0; T' = -T; T = 1", "V", [100], [0]),
    "an exact balance": ("x' = y - x + x * (1 - x * y); y' = x - y; x = 1; y = 1", "x", [100], [1]),
    "a zero": ("x' = y; y' = -x; x = 0; y = 1", "x", [math.pi], [0]),
    "a conservation": ("a -> b; 0.3 * a; a = 7e11; b = 0", "(a + b - 7e11) / 7e11", [1, 9], [0, 0]),
    "a difference that cancels": ("x' = 1 - y - x; y' = 2 * (1 - y); x = 1; y = 0", "x", [200], [0]),
    "a closed pool": (leaking(1e6, 0), "a", [math.inf], [0.5]),
    "a slow balance": (leaking(1e3, 0) + "; c' = 1e-12 * (2 - c); c = 2", "a;c", [math.inf], [0.5, 2]),
    "no Hopf point yet": (brusselator("b' = 0.001 * (1.9 - b); b = 1"), "x", [2e4], [1]),
    "a tail": ("x -> y; x^2; x = 1; y = 0", "y", [math.inf], [1]),
}  # fmt: skip
REFUSED = {
    "regrowth from underflow": ("x' = piecewise(-100, time < 10, 100) * x; x = 1", "x", [20]),
    "the same from nearer": ("x' = piecewise(-9, time < 10, 9) * x; x = 1e-245", "1e245 * x", [20]),
    "the same of a pair": (
        "I' = piecewise(0, time < 400, 9) * V - 2 * I; V' = I - 2 * V; I = 1; V = 1", "V", [1200],
    ),
    "the logarithm of an underflow": ("x' = -x; x = 1", "ln(x)", [10, 700]),
    "a root of an underflow": ("x' = -x; x = 1; y' = x^0.001; y = 0", "y", [2000]),
    "a ratio of underflows": ("x' = -x; y' = -y; x = 1; y = 2", "x / y", [700]),
    "a difference lost in rounding": (late(1e18, 40), "x", [60]),
    "a limit that events set": (
        "y' = 5 * tanh(10 - time) * y * (1 - y); y = 0.1; at (time > 1e-9): y = 0.5", "y", [20],
    ),
    "the same under strong selection": (
        "y' = 50 * tanh(10 - time) * y * (1 - y); y = 0.1; at (time > 1e-9): y = 0.5", "y", [20],
    ),
    "an increment under the last bit": ("x' = 1e-20; x = 1; y' = 1e20 * (x - 1); y = 0", "y", [2]),
    "a threshold that is never quite reached": ("y' = 1 - y; y = 0; z = 0; at (y >= 1): z = 1", "z", [100]),
    "a slow passage through a Hopf point": (brusselator("b' = 0.001; b = 1"), "x", [2000]),
    "the same with negative feedback alone": (
        "x' = 1 / (1 + z^n) - 0.3 * x; y' = x - 0.3 * y; z' = y - 0.3 * z; n' = 0.001"
        "; n = 4; x = 1; y = 1; z = 1",
        "x", [12000],
    ),
    "a leak over a very long time": (leaking(1e6, 1e-12), "a", [2e12]),
    "a leak lost in rounding": (leaking(1e6, 1e-13), "a", [math.inf]),
    "a process too slow to see": ("x' = 1e-22 * (2 - x); x = 1; y' = x - y; y = 0", "y", [math.inf]),
}  # fmt: skip


def on_paths(cases):
    """The reference takes seconds to follow a state through all its decades, so one case of that will do."""
    deep = ("a leak from a pool", "a decay to nothing", "the same of a pair", "a root of an underflow")
    deep += ("a ratio of underflows", "the logarithm of an underflow", "extinction", "a long oscillation")
    deep += ("regrowth from underflow", "the same with negative feedback alone", "a limit that events set")
    return [(name, path) for name in cases for path in PATHS if path != "reference" or name not in deep]


@pytest.mark.parametrize(("name", "path"), on_paths(MENDED | ORDINARY))
def test_what_can_be_solved_is_right(vouched, name, path):
    text, observe, times, expected = (MENDED | ORDINARY)[name]
    assert vouched(path, text, observe, times).values[0] == pytest.approx(expected, rel=1e-4, abs=1e-9)


@pytest.mark.parametrize(("name", "path"), on_paths(REFUSED))
def test_what_cannot_be_vouched_for_fails(vouched, name, path):
    solution = vouched(path, *REFUSED[name])
    assert np.isnan(solution.values).all() and solution.doubts


@pytest.mark.parametrize("path", PATHS)
def test_either_side_of_an_event_is_right_at_its_very_moment(vouched, path):
    timed = "c' = c; c = 1; x = 0; at (c > exp(2)): x = 1"
    before, at, after = vouched(path, timed, "x", [1.9, 2, 2.1]).values[0]
    assert (before, after) == (0, 1) and at in (0, 1)


def in_a_large_model(ramp):
    """A Brusselator that feeds a chain of 120 states, which feeds back on it."""
    chain = "; ".join(f"c{k}' = {10.0 ** (k % 5)} * (c{k - 1} - c{k}); c{k} = 1" for k in range(1, 121))
    return f"{brusselator(ramp)}; c0' = x - c0; c0 = 1; {chain}".replace(
        "x' = ", "x' = 1e-3 * (c120 - 1) + ", 1
    )


@pytest.mark.parametrize("path", ["explicit", "implicit"])
def test_a_slow_passage_through_a_hopf_point_is_refused_in_a_large_model_too(vouched, path):
    solution = vouched(path, in_a_large_model("b' = 0.001; b = 1"), "x", [2000])
    assert np.isnan(solution.values).all() and solution.doubts == {0: UNSTABLE}


def test_a_large_model_may_near_a_hopf_point_or_oscillate_openly(vouched):
    resting = vouched("implicit", in_a_large_model("b' = 0.001 * (1.9 - b); b = 1"), "x", [2e4])
    assert resting.values[0] == pytest.approx([1], rel=1e-4)
    assert np.isfinite(vouched("implicit", in_a_large_model("b' = 0; b = 3"), "x", [200]).values).all()


@pytest.mark.parametrize("weakly_damped", [0, 60])
@pytest.mark.parametrize("frequency", [1e-2, 1, 1e3])
def test_the_leading_modes_of_a_stiff_matrix_hold_the_one_that_grows(frequency, weakly_damped):
    rng = np.random.default_rng(0)
    pairs = [frequency * (0.01 + 1j), *(10 ** rng.uniform(-2, 2, weakly_damped) * (-0.02 + 1j))]
    blocks = [[[z.real, z.imag], [-z.imag, z.real]] for z in pairs]
    mixing = np.eye(150 + 2 * len(pairs))
    mixing += rng.normal(size=mixing.shape) * 0.02
    matrix = mixing @ block_diag(*blocks, 0, *-(10 ** rng.uniform(-6, 5, 149))) @ np.linalg.inv(mixing)
    eigenvalues, modes = leading_modes(matrix[matrix != 0], matrix.nonzero(), len(matrix), 1e-5)
    growing = np.flatnonzero((eigenvalues.real > 1e-5) & (eigenvalues.imag > 0))
    assert eigenvalues[growing] == pytest.approx(pairs[:1], rel=1e-4)
    assert modes[:, growing[0]] @ matrix == pytest.approx(
        pairs[0] * modes[:, growing[0]], abs=1e-2 * frequency
    )


def test_a_symmetric_start_stays_on_the_ridge_of_a_switch(vouched):
    switch = "x' = 10 / (1 + y^2) - x; y' = 10 / (1 + x^2) - y; x = 0; y = 0"
    assert vouched("explicit", switch, "x", [200]).values[0] == pytest.approx([2], rel=1e-4)


@pytest.mark.parametrize("path", ["explicit", "reference"])
def test_what_has_died_out_in_a_steady_state_does_not_come_back(vouched, path):
    growth = Protocol(steps=(Step(0, (Change("r", "set", number(10)),)),), preequilibrate=True)
    assert vouched(path, "x' = r * x; x = 1; r = -1", "x", [100], growth).values.tolist() == [[0]]


def test_a_fit_that_follows_small_states_refuses_underflow_too(case):
    made = case(REGROWTH, "x", [20])
    values = made.plan.solve(np.array([[5.0], [100.0]]), RELATIVE).values[:, 0]
    assert values == pytest.approx([1, math.nan], rel=1e-4, nan_ok=True)


def test_chaos_is_refused_unless_the_check_is_off(model):
    with pytest.raises(eden.SolveError, match=r"at time 100:.*chaotic"):
        model(LORENZ).simulate([1, 100])
    assert np.isfinite(model(LORENZ).simulate([1, 100], check=False)).all()


@pytest.mark.parametrize("rates", [5, [0.1, 5, 9]])
def test_an_atol_is_not_allowed_to_spoil_what_is_far_above_it(model, rates):
    assert model(REGROWTH).simulate([20], parameters={"k": rates}, atol=1e-8) == pytest.approx(1, rel=1e-4)


def test_an_atol_is_not_allowed_to_spoil_a_long_batch_either(model):
    rates = np.linspace(0.1, 5, 40)
    assert model(REGROWTH).simulate([20], parameters={"k": rates}, atol=1e-8) == pytest.approx(1, rel=1e-3)
    tails = model("x' = -k * x; x = 1; k = 1").simulate([20], "ln(x)", parameters={"k": rates}, atol=1e-8)
    assert tails.ravel() == pytest.approx(-20 * rates, rel=1e-3)


def test_a_vector_is_vouched_for_alike_in_any_batch(model):
    rates = np.array([100, 0.1, 5, 100, 9])
    values = model(REGROWTH).simulate([20], parameters={"k": rates}).ravel()
    assert np.isnan(values).tolist() == (rates == 100).tolist()
    assert (
        values[[2, 4]].tolist() == model(REGROWTH).simulate([20], parameters={"k": [5, 9]}).ravel().tolist()
    )


@pytest.mark.parametrize(
    ("text", "multiplies"),
    [
        (REGROWTH, True),
        ("T' = 1 - T - b * T * V; I' = b * T * V - I; V' = 9 * I - V; T = 1; I = 0; V = 1; b = 1e-7", True),
        ("a -> b; 1e4 * a; b -> a; 3 * b; b -> ; b; a = 1; b = 0", False),
        ("E + S -> C; k * E * S; C -> E + P; C; E = 1; S = 9; C = 0; P = 0; k = 2", False),
        ("x' = 9 * x^h / (1 + x^h) - x; x = 1; h = 2.5", False),
    ],
)
def test_states_that_can_multiply_are_known_by_their_equations(case, text, multiplies):
    made = case(text, "time", [20])
    assert can_multiply(made.plan, made.vector[None], np.random.default_rng(0)) == multiplies
