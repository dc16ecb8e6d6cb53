"""Batched non-stiff solves on one core, beside libroadrunner and heyoka."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.yardstick import ATOL, RTOL, Workload, best_seconds, roadrunner_seconds
from engine.arrays import Floats
from engine.kernel.host import LANES
from engine.model.expr import Expr, symbol, walk
from engine.model.protocol import Protocol
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request, Simulator

_CHECKED = 48  # vectors that the reference solves too
_TOLERANCES = [10.0**-power for power in range(2, 13)]
_MODELS = {"dream7": (100, "2×"), "pathway": (20, "ahead"), "cep": (20, "ahead")}  # the end, and the target


class Ours:
    def __init__(self, workload: Workload, single: bool = False) -> None:
        self.accuracy = Accuracy(RTOL, ATOL, single=single)
        formulas = [workload.model.formula(name) for name in workload.model.variables]
        self.simulator = Simulator(workload.model, list(workload.truth), [Protocol()], formulas)
        requests = [Request(Protocol(), formula, workload.times) for formula in formulas]
        self.plan = self.simulator.plan(requests, len(workload.truth))
        self.shape = (-1, len(formulas), len(workload.times))

    def solve(self, vectors: Floats) -> Floats:
        return self.plan.solve(vectors, self.accuracy).values.reshape(self.shape)

    def reference(self, vectors: Floats) -> Floats:
        (run,), system, (schedule,) = self.plan.runs, self.simulator.system, self.simulator.schedules
        fine = Accuracy(1e-11, 1e-13)
        solved = [solve_reference(system, schedule, v, run.times, run.readouts, fine)[0] for v in vectors]
        return np.reshape(solved, self.shape)


def errors(values: Floats, reference: Floats) -> Floats:
    """For each solve, the largest error as a fraction of its curve's largest value."""
    sizes = np.abs(reference).max(axis=2, keepdims=True) + ATOL / RTOL
    return (np.abs(values[: len(reference)] - reference) / sizes).max(axis=(1, 2))


def heyoka_solver(ours: Ours, times: Floats, tolerance: float, batch: int) -> Callable[[Floats], Floats]:
    import heyoka

    system = ours.simulator.system
    terms: dict[Expr, Any] = {symbol(name): heyoka.par[k] for k, name in enumerate(system.unknowns)}
    terms |= {symbol(name): heyoka.make_vars(f"x{k}") for k, name in enumerate(system.states)}
    for node in walk(system.rates):
        if node.args:
            function = getattr(operator, node.op.replace("div", "truediv"), None) or getattr(heyoka, node.op)
            terms[node] = function(*(terms[arg] for arg in node.args))
        elif node.is_number:
            terms[node] = heyoka.expression(node.value)
    equations = [
        (terms[symbol(name)], terms[rate]) for name, rate in zip(system.states, system.rates, strict=True)
    ]
    initial = np.repeat([[value.value] for value in system.initial], batch, axis=1)
    solver = heyoka.taylor_adaptive_batch(equations, initial, tol=tolerance, fast_math=True)
    grid, read = (
        np.repeat(times[:, None], batch, axis=1),
        [system.states.index(r.name) for r in system.readouts],
    )

    def solve(vectors: Floats) -> Floats:
        """Gives its own layout, [batch, time, state, lane], as a view in ours."""
        results = []
        for lanes in vectors.reshape(-1, batch, vectors.shape[1]):
            solver.set_time(0.0)
            solver.state[:], solver.pars[:] = initial, lanes.T[: len(solver.pars)]
            results.append(solver.propagate_grid(grid)[1])
        return np.concatenate(results[: -(-_CHECKED // batch)], axis=2)[:, read].T

    return solve


def heyoka_seconds(ours: Ours, times: Floats, vectors: Floats, reference: Floats, error: float) -> float:
    """At its best batch size, interpolated between the two tolerances whose errors lie around ours."""
    best = np.inf
    for batch in (LANES, 2 * LANES):
        points = []
        for tolerance in _TOLERANCES:
            solve = heyoka_solver(ours, times, tolerance, batch)
            achieved = np.median(np.nan_to_num(errors(solve(vectors), reference), nan=1.0))
            points.append((achieved, best_seconds(partial(solve, vectors), 3) / len(vectors)))
            if achieved <= error:
                break
        log_errors, log_seconds = np.log(sorted(points[-2:])).T
        best = min(best, np.exp(np.interp(np.log(error), log_errors, log_seconds)))
    return float(best)


def _lead(ours: float, theirs: float) -> str:
    return f"{ours * 1e6:.3g} µs against {theirs * 1e6:.3g} µs: {theirs / ours:.1f}×"


def _dream7_rows(count: int) -> list[str]:
    workload = Workload.of("dream7", 100)
    ours, vectors = Ours(workload), workload.vectors(count)
    worst = errors(ours.solve(vectors), ours.reference(vectors[:_CHECKED])).max()
    seconds = best_seconds(lambda: ours.solve(vectors)) / count
    failures = np.isnan(ours.solve(workload.vectors(count, decades=2))).any(axis=(1, 2)).mean()
    return [
        f"| DREAM7, beside libroadrunner | {_lead(seconds, roadrunner_seconds())} | 10× |",
        f"| DREAM7, largest error in {_CHECKED} solves | {worst:.1e} | 1e-4 |",
        f"| DREAM7, failures in {count:,} solves at ±2 decades | {failures:.2%} | under 0.5% |",
    ]


def _heyoka_row(name: str, count: int, single: bool = False) -> str:
    end, target = _MODELS[name]
    workload = Workload.of(name, end)
    ours, vectors = Ours(workload, single), workload.vectors(count)
    reference = ours.reference(vectors[:_CHECKED])
    error = float(np.median(errors(ours.solve(vectors), reference)))
    theirs = heyoka_seconds(ours, workload.times, vectors, reference, error)
    seconds = best_seconds(lambda: ours.solve(vectors)) / count
    job = f"`{name}`" + " with stages in single precision, as fits solve it" * single
    return f"| {job}, beside heyoka at median error {error:.0e} | {_lead(seconds, theirs)} | {target} |"


def measure(quick: bool) -> str:
    count = 1024 if quick else 4096
    return "\n".join(
        [
            "## Batched solves\n",
            f"{count:,} vectors within ±0.3 decades of the truth, every variable at 51 times, rtol {RTOL:g}, "
            "one core. An error is the largest distance from CVODE at rtol 1e-11, as a fraction of the "
            "curve's height. heyoka runs in batch mode and double precision with `fast_math`, at the "
            "tolerance that gives our error.\n",
            "| Job | Measured | Target |\n|---|---|---|",
            *_dream7_rows(count),
            _heyoka_row("dream7", count, single=True),
            *(_heyoka_row(name, count) for name in _MODELS),
        ]
    )
