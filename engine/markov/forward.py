"""State probabilities over time: Kolmogorov's forward equation, or powers of the transition matrix.

A chain in continuous time is a discrete one whose steps come as a Poisson process (uniformisation).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import integrate, sparse, special

from engine import limits
from engine.arrays import Floats
from engine.errors import InputError, SolveError
from engine.markov.long_run import stationary
from engine.markov.process import Process, reachable

DENSE_STATES = 3000
STEPPING_WORK = 1e10  # matrix entries touched; past this, an implicit solver is quicker
SETTLED = 1e-10  # the distance to the stationary distribution never grows, so this much is final
_STEP_OVERHEAD, _DENSE_SPEED, _SERIES_TERMS = 5000, 10, 24
_NEGLIGIBLE = 1e-150  # products of smaller numbers are subnormal, and very slow


def probabilities(process: Process, start: Floats, times: Floats) -> Floats:
    """[time, state]. Times pass `check_times`, and may come in any order."""
    live = reachable(process.flows, start > 0)
    distinct, order = np.unique(times, return_inverse=True)
    answer = np.zeros((len(distinct), process.size))
    part = Process(process.weights[live][:, live], process.continuous)
    if len(times):
        answer[:, live] = _method(part, distinct)(part, start[live], distinct)
    return answer[order]


def settling_time(process: Process, start: Floats) -> float:
    """The first doubling of time after which nearly all of the change is over. A periodic chain has none."""
    times = 2.0 ** np.arange(2, 64) / process.pace
    distance = np.abs(probabilities(process, start, times) - stationary(process, start)).sum(axis=1)
    settled = distance < 0.01
    return float(times[settled.argmax()] if settled.any() else 4 * process.size / process.pace)


def check_times(process: Process, times: Floats) -> None:
    if times.ndim != 1 or not (np.isfinite(times) & (times >= 0)).all():
        raise InputError("Times must be a list of finite numbers, none of them negative.")
    if not process.continuous and (times != np.round(times)).any():
        raise InputError("This chain is in discrete time, so times are whole numbers of steps.")
    if len(times) * process.size > limits.CHAIN_VALUES:
        raise InputError(f"Times by states come to more than {limits.CHAIN_VALUES:,} values, the limit.")
    if not math.isfinite(float(times.max(initial=0)) * process.pace):
        raise InputError("The last time, multiplied by the fastest rate, is too large a number.")


def _method(process: Process, times: Floats) -> Callable[[Process, Floats, Floats], Floats]:
    size, steps = process.size, process.pace * float(times[-1])
    stepping = (steps + _SERIES_TERMS * len(times)) * (process.weights.nnz + 2 * size + _STEP_OVERHEAD)
    squaring = (math.log2(steps + 1) + 2) * size**2 * (size + len(times)) / _DENSE_SPEED
    if size <= DENSE_STATES and squaring < stepping:
        return by_squaring
    return by_integration if process.continuous and stepping > STEPPING_WORK else by_stepping


def by_squaring(process: Process, start: Floats, times: Floats) -> Floats:
    """The cost grows with the logarithm of the horizon, so stiff chains and long times are no harder."""
    step, counts = _step_matrix(process), times * process.pace
    rows, power = np.tile(start, (len(times), 1)), np.eye(process.size)
    if process.continuous:
        rows, power = _series(rows, step, (counts % 1)[:, None]), _series(power, step, 1.0)
    else:
        power = step.toarray()
    counts = np.floor(counts)
    while counts.any():
        odd = counts % 2 == 1
        rows[odd] = rows[odd] @ power
        counts = np.floor(counts / 2)
        power = _normalised(power @ power)
    return _normalised(rows)


def by_stepping(process: Process, start: Floats, times: Floats) -> Floats:
    backward = sparse.csr_array(_step_matrix(process).T)
    cost = backward.nnz + process.size + _STEP_OVERHEAD
    limit = stationary(process, start) if times[-1] * process.pace * cost > STEPPING_WORK / 10 else None
    rows, row, work = [], start, 0.0
    for count in np.diff(times, prepend=0) * process.pace:
        first, weights = _poisson(count) if process.continuous else (int(count), np.ones(1))
        for done in range(first):
            if done % 64 == 0:
                if limit is not None and np.abs(row - limit).sum() < SETTLED:
                    break
                row = _normalised(row)
            row, work = backward @ row, work + cost
            if work > 10 * STEPPING_WORK:
                raise SolveError(f"A chain of {process.size:,} states cannot be followed for so many steps.")
        total = weights[0] * row
        for weight in weights[1:]:
            row = backward @ row
            total += weight * row
        rows.append(row := _normalised(total))
    return np.array(rows)


def by_integration(process: Process, start: Floats, times: Floats) -> Floats:
    generator = sparse.csc_array((process.flows - sparse.diags_array(process.outflow)).T)
    limit = stationary(process, start)
    solver = integrate.BDF(
        lambda _, p: generator @ p, 0, start, times[-1], jac=generator, rtol=1e-9, atol=1e-14
    )
    rows = []
    for time in times:
        while solver.t < time and np.abs(_normalised(solver.y) - limit).sum() > 100 * SETTLED:
            if failure := solver.step():
                raise SolveError(f"The forward equation failed at time {solver.t:g}: {failure}")
        rows.append(start if time == 0 else limit if solver.t < time else solver.dense_output()(time))
    return _normalised(np.array(rows))


def _step_matrix(process: Process) -> sparse.csr_array:
    pace = process.pace
    stay = np.maximum(1 - process.outflow / pace, 0)
    if not process.continuous:
        stay = np.where(process.outflow > 0, process.weights.diagonal(), 1.0)
    return sparse.csr_array(process.flows / pace + sparse.diags_array(stay))


def _series(rows: Floats, step: sparse.csr_array, means: Floats | float) -> Floats:
    """The rows after a Poisson number of steps, whose mean is at most 1."""
    matrix = step.toarray() if step.nnz > step.shape[0] ** 2 / _DENSE_SPEED else step
    term, total = rows, rows.copy()
    for count in range(1, _SERIES_TERMS):
        term = (term @ matrix) * (means / count)
        total += term
    return _normalised(total)


def _poisson(mean: float) -> tuple[int, Floats]:
    """The first count that matters, and the probabilities from there on."""
    reach = 9 * math.sqrt(mean) + 12
    counts = np.arange(max(int(mean - reach), 0), int(mean + reach))
    return int(counts[0]), np.exp(special.xlogy(counts, mean) - mean - special.gammaln(counts + 1))


def _normalised(rows: Floats) -> Floats:
    """Without this, rounding would leak probability, and each squaring would double the leak."""
    rows = np.where(rows > _NEGLIGIBLE, rows, 0)
    return rows / rows.sum(axis=-1, keepdims=True)
