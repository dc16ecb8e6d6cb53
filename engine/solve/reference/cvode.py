"""CVODE, one step at a time and in silence."""

import contextlib
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from engine.arrays import Bools, Floats
from engine.errors import SolveError
from engine.model.expr import Expr, walk
from engine.solve.runs import DIP, Accuracy

_SHORTEST = 8 * sys.float_info.epsilon  # relative to the time; CVODE will not start on a shorter span
_MOST_STALLED = 60  # steps in a row that hardly move the clock
_SPARSE_FROM = 100  # states
_turn = threading.Lock()  # CVODE holds the GIL, so taking turns costs nothing


class _MutedForThisThread:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._thread = stream, threading.get_ident()

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self._thread else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """SUNDIALS writes its warnings to stdout, and its wrapper prints its errors there."""
    os.environ.setdefault("SUNLOGGER_WARNING_FILENAME", os.devnull)
    with _turn, contextlib.redirect_stdout(_MutedForThisThread(sys.stdout)), np.errstate(all="ignore"):
        yield


def sparsity_of(rates: Sequence[Expr], states: Sequence[Expr]) -> Bools | None:
    """Which states each rate holds, if there are so many that a sparse Jacobian pays."""
    if len(states) < _SPARSE_FROM:
        return None
    held = {state: {k} for k, state in enumerate(states)}
    for node in walk(rates):
        held.setdefault(node, set().union(*(held[arg] for arg in node.args)))
    pattern = np.eye(len(states), dtype=bool)
    for row, rate in zip(pattern, rates, strict=True):
        row[list(held[rate])] = True
    return pattern


class Stepper:
    """Root finding is not CVODE's own, which sees only a change of sign between a step's ends."""

    def __init__(self, accuracy: Accuracy, sparsity: Bools | None) -> None:
        from sksundae.cvode import CVODE  # slow to import, and most models never come here

        # A callback that led back to this object would make a cycle, and keep CVODE's memory and file open.
        self._current = current = SimpleNamespace(rates=None)

        def fill(time: float, state: Floats, out: Floats) -> None:
            out[:] = current.rates(time, state)

        large = {} if sparsity is None else {"sparsity": sparsity, "linsolver": "sparse"}
        self._cvode = CVODE(fill, rtol=accuracy.rtol, atol=accuracy.atol, max_conv_fails=50, **large)
        self._stalled, self._dip = 0, -DIP * accuracy.atol

    def restart(self, time: float, state: list[float], rates: Callable[[float, Floats], list[float]]) -> None:
        self.time, self._state, self._current.rates, self._is_running = time, state, rates, False

    def step(self, end: float) -> None:
        time, state = self.time, self._state
        self._step(end)
        while self._overshoots_zero(state):
            halfway = (time + self.time) / 2
            self.restart(time, state, self._current.rates)
            self._step(halfway)

    def _overshoots_zero(self, before: list[float]) -> bool:
        """Whether a state is still falling below zero, though at zero it would have stopped."""
        if min(self._state, default=0) >= self._dip:
            return False
        after = np.array(self._state)
        dips = (np.array(before) >= 0) & (after < self._dip)
        if not dips.any():
            return False
        at_zero, at_end = (np.array(self._current.rates(self.time, x)) for x in (after * ~dips, after))
        return bool((dips & (at_zero >= 0) & (at_end < 0)).any())

    def _step(self, end: float) -> None:
        if not self._state or end - self.time <= _SHORTEST * abs(end):
            self.time, self._is_running = end, False
            return
        if not self._is_running:
            self._cvode.init_step(self.time, np.array(self._state))
            self._is_running = True
        result = self._cvode.step(end, "onestep", end)
        if result.success and result.t == self.time:  # after interpolating, it repeats the last step
            result = self._cvode.step(end, "onestep", end)
        state = result.y.tolist()
        self._stalled = self._stalled + 1 if result.t - self.time <= _SHORTEST * abs(self.time) else 0
        if not result.success or not math.isfinite(sum(state)) or self._stalled > _MOST_STALLED:
            raise SolveError("the solution is not finite, or changes too abruptly to be followed")
        self.time, self._state = result.t, state

    def state_at(self, time: float) -> list[float]:
        """At any time within the last step."""
        if time == self.time or not self._is_running:
            return self._state
        return self._cvode.step(time).y.tolist()
