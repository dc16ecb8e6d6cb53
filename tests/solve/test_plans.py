import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.model.expr import ONE, ZERO, symbol
from engine.model.system import Schedule, System
from engine.solve import integration, solver, sparse
from engine.solve.runs import Accuracy, ModelRun
from engine.workers.executor import gate

MIXED = """x' = g * x^2 + piecewise(1, time > lag, 0) - x^h; y' = k * (x - y); x = 1; y = 0
g = 0.1; lag = 1; h = 1.5; k = 1; at (y > 1.2): x = x / 2"""


@pytest.mark.parametrize("gradients", [False, True])
def test_a_solve_is_the_same_to_the_bit_whatever_else_is_in_its_batch(case, monkeypatch, gradients):
    mixed = case(MIXED, "y;x * y", np.linspace(0, 5, 7))
    decades = [{"k": 6, "g": 2}.get(name, 0.3) for name in mixed.names]
    vectors = mixed.vector * 10 ** np.random.default_rng(0).uniform(0, decades, (100, len(decades)))
    vectors[7] = np.nan
    monkeypatch.setattr(solver, "_CHUNK_FLOATS", 1)
    together = mixed.plan.solve(vectors, gradients=gradients)
    assert 1 < np.isfinite(together.failed_at).sum() < 90
    with ThreadPoolExecutor(3) as threads:
        alone = list(threads.map(lambda vector: mixed.plan.solve(vector[None], gradients=gradients), vectors))
    for field in ("values", "failed_at", "gradients")[: 2 + gradients]:
        np.testing.assert_array_equal(
            getattr(together, field), np.concatenate([getattr(s, field) for s in alone])
        )
    assert together.work == pytest.approx(sum(s.work for s in alone))


x, k, a, dose = map(symbol, ("x", "k", "a", "dose"))
GROWTH = System(("x",), ("k", "a"), ("dose",), (ONE,), (k * x * x,), (x + dose,), (x, a * x + dose))
SCHEDULES = [Schedule(np.array([0.0, 2.0]), np.array([[0.0], [1.0]]), after) for after in (False, True)]


def run(schedule, columns, times, readout, positions):
    return ModelRun(
        schedule, np.array(columns), np.array(times, float), np.full(len(times), readout), np.array(positions)
    )


def test_a_failure_costs_only_its_own_run_and_says_when():
    runs = [run(0, [0, 1], [0.5, 1.5], 0, [2, 0]), run(0, [1, 1], [1], 1, [1])]
    solution = (
        solver.Solver(GROWTH, SCHEDULES).plan(runs, 3).solve(np.array([[1, -1], [-2, -1]]), gradients=True)
    )
    np.testing.assert_allclose(solution.failed_at, [[1, np.nan], [np.nan, np.nan]], rtol=1e-5)
    np.testing.assert_allclose(solution.values, [[np.nan, -0.5, np.nan], [0.25, -0.5, 0.5]], rtol=1e-5)
    np.testing.assert_allclose(solution.gradients[0], [[np.nan] * 2, [0, 0.25], [np.nan] * 2], rtol=1e-4)


@given(
    st.lists(st.tuples(st.booleans(), st.booleans(), st.lists(st.sampled_from([0, 1, 2, 3.5]))), max_size=4)
)
def test_any_mix_of_runs_gives_the_closed_form(asked):
    runs, expected = [], []
    for after, scaled, times in asked:
        runs.append(run(int(after), [0, 1], times, int(scaled), np.arange(len(times)) + len(expected)))
        for t in times:
            dosed = t > 2 or (t == 2 and after)
            value = 1 / (0.75 + t - 2) if dosed else 1 / (1 + t)
            expected.append(3 * value + dosed if scaled else value)
    plan = pickle.loads(pickle.dumps(solver.Solver(GROWTH, SCHEDULES).plan(runs, len(expected))))
    assert plan.solve(np.array([[-1, 3]])).values[0] == pytest.approx(expected, rel=1e-5)
    assert plan.solve(np.zeros((0, 2)), gradients=True).gradients.shape == (0, len(expected), 2)


@pytest.mark.parametrize("width", [1, 2])
def test_bare_states_and_positions_that_no_run_fills(width):
    plan = solver.Solver(GROWTH, SCHEDULES).plan([run(0, [0, 0], [1, 0], 0, [2, 0])], 3)
    solution = plan.solve(np.full((2, width), -1), gradients=True)
    np.testing.assert_allclose(solution.values[1], [1, np.nan, 0.5], rtol=1e-5)
    np.testing.assert_allclose(
        solution.gradients[1].T, [[0, np.nan, 0.25], [0, np.nan, 0]][:width], rtol=1e-4
    )


def test_runs_that_share_a_pre_equilibration_find_it_once_and_get_the_same_answers():
    system = System(("x",), ("k", "a"), ("dose",), (ONE,), (a * dose + k * x,), (x,), (x,))
    starts = np.array([-np.inf, 0.0])
    schedules = [
        Schedule(starts, np.array([[before], [after]])) for before, after in ((1.0, 2), (1, 3), (2, 3))
    ]
    runs = [run(number, [0, 1], [0, 1], 0, [2 * number, 2 * number + 1]) for number in range(3)]
    vectors, relaxing = np.array([[-1, 2], [1, 2], [-3, 1]]), solver.Solver(system, schedules)
    together = relaxing.plan(runs, 6).solve(vectors, gradients=True)
    assert together.values[0, ::2] == pytest.approx([2, 2, 4])
    assert np.isfinite(together.failed_at).tolist() == [[False] * 3, [True] * 3, [False] * 3]
    alone = [relaxing.plan([each], 6).solve(vectors, gradients=True) for each in runs]
    np.testing.assert_array_equal(together.gradients, np.fmax.reduce([s.gradients for s in alone]))
    works = [relaxing.plan(some, 6).solve(vectors[:1]).work for some in (runs[:1], runs[:2])]
    assert works[1] < 1.5 * works[0]


def test_stiff_solves_go_to_the_reference_if_the_factors_would_be_too_large(case, monkeypatch, tmp_path):
    monkeypatch.setenv("EDEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sparse, "MOST_ENTRIES", 1)
    exchange = case("x' = 3e7 * (y - x); y' = 1e7 * (x - y); x = 1; y = 0", "x", [1], compiled=False)
    assert exchange.values() == pytest.approx([0.25])
    assert "fallback" in vars(exchange.plan.solver)


def test_a_system_without_states():
    system = System((), ("k", "a"), ("dose",), (), (), (), (k * a + dose, ZERO))
    plan = solver.Solver(system, SCHEDULES).plan(
        [run(0, [0, 1], [1, 3], 0, [0, 1]), run(0, [0, 1], [1], 1, [2])], 3
    )
    solution = plan.solve(np.array([[2, 5]]), gradients=True)
    assert solution.values.tolist() == [[10, 11, 0]]
    assert solution.gradients.tolist() == [[[5, 2], [5, 2], [0, 0]]]


def test_indices_that_the_kernels_would_not_check_are_refused():
    growth = solver.Solver(GROWTH, SCHEDULES)
    with pytest.raises(IndexError):
        growth.plan([run(0, [0, 1], [1], 0, [1])], 1)
    with pytest.raises(IndexError):
        growth.plan([run(0, [0, 2], [1], 0, [0])], 1).solve(np.ones((1, 2)))


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize("size", [1, 17])
def test_the_kernels_stay_inside_their_scratch_memory(case, monkeypatch, size, gradients):
    fenced = []

    def scratch(name, count):
        fenced.append(np.concatenate([np.full(64, 7.0), np.zeros(count), np.full(64, 7.0)]))
        return integration.Scratch(fenced[-1][64:-64], fenced[-1][64:].ctypes.data)

    for module in (solver, integration):
        monkeypatch.setattr(module, "scratch", scratch)
    chain = "; ".join(f"z{k}' = a{k} * (y - z{k}); z{k} = 0; a{k} = 1" for k in range(size))
    mixed = case(f"{MIXED}; {chain}", "x * y;z0", [3, 0, 0.7, 3])
    vectors = np.tile(mixed.vector, (19, 1))
    vectors[::2, mixed.names.index("k")] = 1e7
    assert np.isfinite(mixed.plan.solve(vectors, Accuracy(1e-4), gradients).values).all()
    for other in (Accuracy(1e-4, single=True), Accuracy(1e-4, relative=True)):
        assert np.isfinite(mixed.plan.integrate(vectors[1:], other, paired=other.relative).values).all()
    assert {number for array in fenced for number in (*array[:64], *array[-64:])} == {7}


def test_a_step_limit_too_large_for_a_kernel_is_no_limit(case):
    decay = case("x' = -k * x; x = 1; k = 1", "x", [1])
    assert decay.plan.solve(np.ones((1, 1)), Accuracy(max_steps=2**64)).values[0] == pytest.approx(np.exp(-1))


def test_an_unknown_processor_is_refused_before_llvm_can_abort():
    command = [sys.executable, "-c", "import engine.kernel.host"]
    done = subprocess.run(command, env=os.environ | {"EDEN_CPU": "fast"}, capture_output=True, text=True)
    assert "InputError: EDEN_CPU is 'fast'" in done.stderr


def test_only_a_retry_asks_the_reference_about_a_failure(case):
    waves = case("x' = cos(time); x = 0", "x", np.arange(300), compiled=False)
    few = Accuracy(max_steps=100)  # which the reference allows between any two readings
    assert np.isnan(waves.plan.solve(np.zeros((1, 0)), few).values).all()
    retried = waves.plan.solve(np.zeros((1, 0)), few, retry=True)
    assert retried.values[0] == pytest.approx(np.sin(np.arange(300)), abs=1e-3)


def test_a_long_batch_stops_at_checkpoints(case):
    waves = case("x' = y; y' = -k * x; x = 1; y = 0; k = 1", "x", [10_000])
    calls = []

    def abandon_at_second_call():
        calls.append(1)
        if len(calls) > 1:
            raise InterruptedError

    token = gate.set(abandon_at_second_call)
    with pytest.raises(InterruptedError):
        waves.plan.solve(np.ones((10_000, 1)))
    gate.reset(token)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_narrower_vectors_without_tables_are_right_too():
    chosen = ["-k", "many_unknowns or every_operation", str(Path(__file__).parents[1] / "kernel")]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        *chosen,
        str(Path(__file__).with_name("test_methods.py")),
    ]
    done = subprocess.run(command, env=os.environ | {"EDEN_CPU": "haswell"}, capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout
