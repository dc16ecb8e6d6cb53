"""Models in Python: the twin of `eden simulate`."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from engine import limits
from engine.arrays import Floats
from engine.errors import InputError, SolveError, nearest
from engine.files import CHAIN_SUFFIXES
from engine.model import load
from engine.model.expr import evaluate
from engine.model.model import Model as SymbolicModel
from engine.model.protocol import Protocol
from engine.solve.runs import PRECISE, Accuracy, Solution
from engine.solve.simulator import Request, Simulator
from engine.solve.solver import Plan
from engine.workers.cores import usable_cores

if TYPE_CHECKING:
    from engine.markov.chain import Chain, Start

Columns = dict[str, float | Floats]
_CHUNK = 256  # solves in one call: enough to fill the lanes, and few enough to share out and to interrupt


def load_model(path: str | os.PathLike[str], start: "Start | None" = None) -> "Model":
    """Reads Antimony, SBML or a Markov chain's table. A chain begins in `start`, or its first state."""
    if Path(path).suffix.lower() in CHAIN_SUFFIXES:
        from engine.markov.chain import read_chain

        return _ChainModel(read_chain(Path(path)), start)
    if start is not None:
        raise InputError(
            f"{path} is no Markov chain, so it has no start state. Set its initial values instead."
        )
    return Model(load.load_model(Path(path)))


class Model:
    """`parameters` has the constants' values, NaN where there is none. `variables` change in time."""

    def __init__(self, model: SymbolicModel) -> None:
        self._model, self._symbols = model, frozenset(model.symbols)
        self.name, self.parameters, self.variables = model.name, dict(model.parameters), model.variables

    def __repr__(self) -> str:
        return (
            f"<Model '{self.name}' of {len(self.variables)} variables and {len(self.parameters)} parameters>"
        )

    def simulate(
        self,
        times: ArrayLike,
        observe: str | Sequence[str] | None = None,
        *,
        parameters: Mapping[str, ArrayLike] | None = None,
        rtol: float = 1e-6,
        atol: float | None = None,
        max_steps: int = PRECISE.max_steps,
        check: bool = True,
    ) -> Floats:
        """Values as [time, observed formula], from a start at time 0. The time inf is the steady state.

        `observe` defaults to `variables`. `parameters` sets constants and initial values. With arrays of n
        values among them the answer is [n, time, formula], and a failed solve is NaN; a single failed solve
        raises SolveError. Each state is followed to `rtol` of its own size, however small, unless `atol`
        gives a size under which it does not matter. A solve whose errors the model magnifies is repeated more
        finely, and fails if no two agree, as in chaos. Without `check` you get the first, right or not.
        """
        grid = _times(times)
        texts = self.variables if observe is None else _texts(observe)
        columns, accuracy = (
            self._columns({} if parameters is None else parameters),
            _accuracy(rtol, atol, max_steps),
        )
        is_batch = np.ndarray in map(type, columns.values())
        plan = _plan(self._model, tuple(columns), texts, grid.tobytes(), not is_batch)
        solve = partial(plan.vouched if check else plan.integrate, accuracy=accuracy, retry=True)
        if is_batch:
            vectors = np.column_stack(np.broadcast_arrays(*columns.values()))
            values = _solve_batch(solve, vectors, plan.positions)
            return values.reshape(len(vectors), len(texts), len(grid)).swapaxes(1, 2)
        solution = solve(np.array([[*columns.values()]]))
        if plan.positions and not math.isnan(solution.failed_at[0, 0]):
            raise SolveError(_failure(self.name, solution, grid))
        return solution.values.reshape(len(texts), len(grid)).T

    def _columns(self, parameters: Mapping[str, ArrayLike]) -> Columns:
        columns: Columns = {}
        lengths = {}
        for name in sorted(parameters.keys(), key=str):
            if name not in self._symbols:
                raise InputError(f"the model has no '{name}'.{nearest(str(name), self._model.symbols)}")
            value = parameters[name]
            if not isinstance(value, float) and (value := _numbers(value, f"'{name}'")).ndim:
                columns[name], lengths[name] = value, len(value)
            elif math.isnan(value):
                raise InputError(f"'{name}' must be a number")
            else:
                columns[name] = float(value)
        if len(set(lengths.values())) > 1:
            raise InputError(f"the parameters' arrays differ in length: {lengths}")
        return columns


class _ChainModel(Model):
    def __init__(self, chain: "Chain", start: "Start | None") -> None:
        from engine.markov.ode import chain_model

        super().__init__(chain_model(chain, chain.states[0] if start is None else start))
        self._chain = chain

    def _columns(self, parameters: Mapping[str, ArrayLike]) -> Columns:
        columns = super()._columns(parameters)
        if states := [name for name in columns if name in self.variables]:
            raise InputError(f"'{states[0]}' is a state of the chain. Give the start state instead.")
        if self._chain.parameters and all(name in columns for name in self._chain.parameters):
            rates = self._chain.numbers.copy()
            formulas = self._chain.formulas
            rates[list(formulas)] = [np.min(r, initial=1) for r in evaluate(formulas.values(), columns)]
            self._chain.check_weights(rates)
        return columns


def _numbers(value: Any, what: str) -> Floats:
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        array = None
    if array is None or array.ndim > 1:
        raise InputError(f"{what} must be a number or a flat list of numbers")
    return array


def _texts(observe: str | Sequence[str]) -> tuple[str, ...]:
    texts = (observe,) if isinstance(observe, str) else tuple(observe)
    if not all(isinstance(text, str) for text in texts):
        raise InputError("observe must hold names or formulas, as text")
    return texts


def _times(times: ArrayLike) -> Floats:
    grid = _numbers(times, "times").ravel()
    if len(grid) > limits.TIME_POINTS:
        raise InputError(f"{len(grid):,} times are more than the limit of {limits.TIME_POINTS:,}")
    return grid


@lru_cache(maxsize=16)
def _simulator(
    model: SymbolicModel, names: tuple[str, ...], texts: tuple[str, ...], alone: bool
) -> Simulator:
    return Simulator(model, names, [Protocol()], [model.formula(text) for text in texts], alone)


@lru_cache(maxsize=16)
def _plan(
    model: SymbolicModel, names: tuple[str, ...], texts: tuple[str, ...], times: bytes, alone: bool
) -> Plan:
    """Remembered, since scripts call `simulate` again and again with other values."""
    simulator = _simulator(model, names, texts, alone)
    requests = [Request(Protocol(), model.formula(text), np.frombuffer(times)) for text in texts]
    return simulator.plan(requests, len(names))


@lru_cache(maxsize=16)
def _accuracy(rtol: float, atol: float | None, max_steps: int) -> Accuracy:
    if not (1e-15 <= rtol < 1 and (atol is None or 0 < atol < math.inf) and max_steps >= 1):
        raise InputError("rtol must be from 1e-15 to under 1, and atol and max_steps must be positive")
    return Accuracy(rtol, atol or rtol / 1000, int(max_steps), relative=atol is None)


def _solve_batch(solve: Callable[[Floats], Solution], vectors: Floats, positions: int) -> Floats:
    if len(vectors) <= _CHUNK:
        return solve(vectors).values
    values = np.empty((len(vectors), positions))

    def solve_chunk(first: int) -> None:
        rows = slice(first, first + _CHUNK)
        values[rows] = solve(vectors[rows]).values

    with ThreadPoolExecutor(usable_cores()) as threads:
        list(threads.map(solve_chunk, range(0, len(vectors), _CHUNK)))
    return values


def _failure(name: str, solution: Solution, times: Floats) -> str:
    time = solution.failed_at[0, 0]
    if solution.doubts:
        return f"the solve of '{name}' failed at time {time:.6g}: {solution.doubts[0]}"
    if time >= times[times < math.inf].max(initial=0) and math.inf in times:
        return f"the solve of '{name}' failed at time {time:.6g}, without reaching a steady state"
    return (
        f"the solve of '{name}' failed at time {time:.6g}: the solution blows up or is undefined there, "
        "or it needs more steps than are allowed"
    )
