"""CVODE, one step at a time and in silence."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from engine.arrays import Bools, Floats
from engine.model.expr import Expr, walk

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


Rates = Callable[[float, Floats], list[float]]


class Cvode:
    """Its clock starts from zero, where it is finest. A failed step gives None."""

    def __init__(self, rtol: float, atol: Floats, sparsity: Bools | None) -> None:
        from sksundae.cvode import CVODE  # slow to import, and most models never come here

        # A callback that led back to this object would make a cycle, and keep CVODE's memory and file open.
        self._current = current = SimpleNamespace(rates=None)

        def fill(time: float, state: Floats, out: Floats) -> None:
            out[:] = current.rates(time, state)

        large = {} if sparsity is None else {"sparsity": sparsity, "linsolver": "sparse"}
        self._cvode = CVODE(fill, rtol=rtol, atol=atol, max_conv_fails=50, **large)

    def start(self, rates: Rates, state: Floats, aim: float, end: float) -> None:
        """The first step is much shorter than `aim`, and none goes beyond `end`."""
        self._current.rates, self._aim, self._end, self._time = rates, aim, end, 0.0
        self._cvode.init_step(0.0, state)

    def step(self) -> tuple[float, Floats] | None:
        result = self._cvode.step(self._aim, "onestep", self._end)
        self._aim = self._end
        if result.success and result.t == self._time:  # after interpolating, it repeats the last step
            result = self._cvode.step(self._end, "onestep", self._end)
        self._time = result.t
        return (result.t, result.y) if result.success else None

    def state_at(self, time: float) -> Floats:
        """At any time within the last step."""
        return self._cvode.step(time).y


class ScipyBdf:
    """The same, more slowly, where CVODE cannot be installed, as on Arm."""

    def __init__(self, rtol: float, atol: Floats, sparsity: Bools | None) -> None:
        self._options = {"rtol": max(rtol, 1e-13), "atol": atol, "jac_sparsity": sparsity}  # SciPy's least

    def start(self, rates: Rates, state: Floats, aim: float, end: float) -> None:
        from scipy.integrate import BDF

        self._bdf = BDF(rates, 0.0, state, end, first_step=aim * 1e-3, **self._options)

    def step(self) -> tuple[float, Floats] | None:
        try:
            self._bdf.step()
        except (ValueError, RuntimeError):  # its matrix is not finite, or is singular
            return None
        return None if self._bdf.status == "failed" else (self._bdf.t, self._bdf.y)

    def state_at(self, time: float) -> Floats:
        return self._bdf.dense_output()(time)


Multistep: type[Cvode | ScipyBdf] = Cvode if find_spec("sksundae") else ScipyBdf
