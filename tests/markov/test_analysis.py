"""Against closed forms and exact rational arithmetic, on chains that are not symmetric."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse, stats

from edentui.api.markov import load_chain
from engine.errors import InputError, SolveError
from engine.markov import forward, long_run, passage
from engine.markov.process import Process


def rates(*rows):
    return load_chain([("from", "to", "rate"), *rows])


def steps(*rows):
    return load_chain([("from", "to", "probability"), *rows])


def line(up, down, size):
    up, down = np.broadcast_to(up, size - 1), np.broadcast_to(down, size - 1)
    return Process(sparse.csr_array(sparse.diags_array([up, down], offsets=[1, -1], dtype=float)), True)


def grid(side, up, down):
    one = line(up, down, side).weights
    return Process(sparse.csr_array(sparse.kronsum(one, one)), True)


def at(state, size):
    return (np.arange(size) == state) * 1.0


def solve_exactly(matrix, right):
    rows = [[*map(Fraction, row), Fraction(value)] for row, value in zip(matrix, right, strict=True)]
    for k in range(len(rows)):
        pivot = rows.pop(next(i for i in range(k, len(rows)) if rows[i][k]))
        pivot = [value / pivot[k] for value in pivot]
        rows = [[a - row[k] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows.insert(k, pivot)
    return [float(row[-1]) for row in rows]


@st.composite
def irreducible(draw):
    """Whole rates over eighteen decades, with a ring to keep all states connected."""
    size = draw(st.integers(2, 7))
    rate = st.builds(lambda digit, power: digit * 2**power, st.integers(1, 9), st.integers(0, 60))
    ring = lambda i, j: j == (i + 1) % size  # noqa: E731
    return [
        [0 if i == j else draw(rate if ring(i, j) else st.just(0) | rate) for j in range(size)]
        for i in range(size)
    ]


@given(irreducible())
def test_long_run_answers_match_exact_arithmetic(weights):
    size = len(weights)
    process = Process(sparse.csr_array(np.array(weights, float)), True)
    generator = [[w - sum(row) * (i == j) for j, w in enumerate(row)] for i, row in enumerate(weights)]
    balance = [*list(zip(*generator, strict=True))[1:], [1] * size]
    shares = solve_exactly(balance, [0] * (size - 1) + [1])
    times = solve_exactly([row[1:] for row in generator[1:]], [-1] * (size - 1))
    np.testing.assert_allclose(long_run.stationary(process, at(0, size)), shares, rtol=1e-12)
    np.testing.assert_allclose(
        long_run.hitting_times(process, at(0, size) > 0).floats(), [0, *times], rtol=1e-12
    )


@pytest.mark.parametrize("heads", [0.5, 0.3])
def test_tosses_until_two_heads(heads):
    table = [("from", "to", "probability"), (0, "H", "p"), (0, 0, "1-p"), ("H", "HH", "p"), ("H", 0, "1 - p")]
    coin = load_chain(table, {"p": heads})
    assert coin.hitting_time("HH", "0") == pytest.approx((1 + heads) / heads**2)  # 6 for a fair coin
    assert coin.probabilities([3, 2], "0")["HH"] == pytest.approx([heads**2 * (2 - heads), heads**2])


def test_the_drug_is_at_a_third_each_by_120():
    drug = rates(("A", "B", 0.1), ("B", "A", 0.1), ("B", "C", 0.1), ("C", "B", 0.1))
    assert [curve[0] for curve in drug.probabilities([120], "A").values()] == pytest.approx([1 / 3] * 3, 1e-4)
    assert list(drug.gillespie(100_000, "A", seed=1).occupancy.values()) == pytest.approx(
        [1 / 3] * 3, abs=0.01
    )


def test_gamblers_ruin():
    ruin = steps(*((k, k + move, p) for k in range(1, 10) for move, p in ((1, 0.4), (-1, 0.6))))
    win = (1 - 1.5**3) / (1 - 1.5**10)
    assert ruin.absorption("3") == pytest.approx({"10": win, "0": 1 - win})
    assert ruin.hitting_probability("10", "3") == pytest.approx(win)
    assert ruin.hitting_time("10", "3") == math.inf
    assert ruin.hitting_time(["0", "10"], "3") == pytest.approx((3 - 10 * win) / 0.2)
    assert ruin.hitting_time("3", "3") == 0


def test_a_trap_behind_the_target_does_not_make_the_time_infinite():
    chain = rates(("A", "B", 2), ("B", "C", 1), ("D", "A", 1), ("D", "C", 1e-30))
    assert chain.hitting_times("B") == {"A": 0.5, "B": 0, "C": math.inf, "D": math.inf}


def test_a_reducible_chain_depends_on_its_start():
    chain = rates(("S", "A", 1), ("S", "X", 3), ("A", "B", 2), ("B", "A", 6), ("U", "S", 1))
    assert chain.stationary("S") == pytest.approx({"S": 0, "A": 3 / 16, "B": 1 / 16, "X": 0.75, "U": 0})
    assert chain.stationary({"B": 0.5, "X": 0.5}) == pytest.approx(
        {"S": 0, "A": 3 / 8, "B": 1 / 8, "X": 0.5, "U": 0}
    )
    assert chain.absorption("U") == pytest.approx({"A|B": 0.25, "X": 0.75})
    with pytest.raises(InputError, match="give a start"):
        chain.stationary()


def test_a_periodic_chain_has_shares_and_keeps_its_phase():
    chain = steps(("A", "B", 1), ("B", "A", 0.25), ("B", "C", 0.75), ("C", "B", 1))
    assert chain.stationary() == pytest.approx({"A": 0.125, "B": 0.5, "C": 0.375})
    assert chain.probabilities([10**12, 10**12 + 1], "A")["B"].tolist() == [0, 1]
    with pytest.raises(InputError, match="whole numbers"):
        chain.probabilities([0.5], "A")


def test_a_long_chain_with_drift():
    size, process = 20_000, line(1, 2, 20_000)
    shares = long_run.stationary(process, at(size - 1, size))
    np.testing.assert_allclose(shares[:1000], 0.5 ** np.arange(1, 1001), rtol=1e-11)
    down = long_run.hitting_times(process, at(0, size) > 0).floats()
    assert down[[1, -1]] == pytest.approx([1, size - 2], rel=1e-11)
    up = long_run.hitting_times(process, at(size - 1, size) > 0)
    assert up.sure.all()
    assert up.finite.log10()[0] == pytest.approx(size * math.log10(2), rel=1e-12)  # 2^n - n - 1


def test_two_wells_deeper_than_floats_reach():
    up = np.repeat([1.0, 4.0], 3000)
    down = up[::-1].copy()
    up[-1] *= 2
    shares = long_run.stationary(line(up, down, 6001), at(0, 6001))
    assert shares[-1] / shares[0] == pytest.approx(2, rel=1e-10)


@pytest.mark.parametrize("great_effort", [0, passage.GREAT_EFFORT])
def test_a_lattice_has_product_form(monkeypatch, great_effort):
    """With no effort allowed, the answer must come from floats."""
    monkeypatch.setattr(passage, "GREAT_EFFORT", great_effort)
    monkeypatch.setattr(passage, "SMALL_EFFORT", great_effort)
    one = 0.9 ** np.arange(25) / (0.9 ** np.arange(25)).sum()
    np.testing.assert_allclose(
        long_run.stationary(grid(25, 0.9, 1), at(3, 625)), np.kron(one, one), rtol=1e-7
    )


def test_floats_are_not_trusted_against_a_drift(monkeypatch):
    process, far = grid(20, 1, 4), at(399, 400) > 0
    exact = long_run.hitting_times(process, far).floats()
    monkeypatch.setattr(passage, "SMALL_EFFORT", 0)
    assert exact[0] > 1e21
    np.testing.assert_allclose(long_run.hitting_times(process, far).floats(), exact, rtol=1e-12)
    monkeypatch.setattr(passage, "GREAT_EFFORT", 0)
    with pytest.raises(SolveError, match="No accurate answer"):
        long_run.hitting_times(process, far)


@pytest.mark.parametrize("method", [forward.by_squaring, forward.by_stepping, forward.by_integration])
def test_each_method_gives_the_matrix_exponential(method):
    weights = np.random.default_rng(1).exponential(size=(6, 6)) * (1 - np.eye(6))
    weights[5] = 0
    times = np.array([0, 0.01, 0.7, 3, 400])
    expected = [linalg.expm((weights - np.diag(weights.sum(1))) * time)[0] for time in times]
    np.testing.assert_allclose(
        method(Process(sparse.csr_array(weights), True), at(0, 6), times), expected, atol=2e-8
    )


@pytest.mark.parametrize("method", [forward.by_squaring, forward.by_stepping])
def test_each_method_gives_matrix_powers(method):
    weights = np.random.default_rng(2).dirichlet(np.ones(5), 5)
    expected = [np.linalg.matrix_power(weights, count)[1] for count in (0, 1, 6, 77)]
    found = method(Process(sparse.csr_array(weights), False), at(1, 5), np.array([0.0, 1, 6, 77]))
    np.testing.assert_allclose(found, expected, atol=1e-14)


def test_stiff_rates_and_long_times():
    chain = rates(("A", "B", 3e9), ("B", "A", 1e9), ("B", "C", 1e-9))
    times = np.array([1e6, 1e9, 2e10, 1e200])
    found = chain.probabilities(times, "A")
    np.testing.assert_allclose(found["A"], 0.25 * np.exp(-0.75e-9 * times), rtol=1e-10)
    np.testing.assert_allclose(found["C"], -np.expm1(-0.75e-9 * times), rtol=1e-10)


def test_a_large_chain_over_time():
    found = forward.probabilities(line(2, 0, 5000), at(0, 5000), np.array([900.0, 1]))
    np.testing.assert_allclose(found, stats.poisson.pmf(np.arange(5000), [[1800], [2]]), atol=1e-12)


def test_a_large_chain_at_a_remote_time():
    (found,) = forward.probabilities(line(1, 2, 4000), at(2, 4000), np.array([1e18]))
    np.testing.assert_allclose(found[:20], 0.5 ** np.arange(1, 21), rtol=1e-9)
