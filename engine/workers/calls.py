"""How a task travels to a worker, and its answer or exception comes back."""

import pickle
import traceback
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any


class WorkerTraceback(Exception):
    """Where in a worker an exception was raised."""


class Parcel:
    """A shared object on a worker, unpacked by the first task that needs it."""

    def __init__(self, pickled: bytes, buffers: Sequence[memoryview] = ()) -> None:
        self.pickled, self._buffers = pickled, buffers

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self.pickled, buffers=self._buffers)


def pack_call(function: Callable[..., Any], task: Any) -> bytes:
    return pickle.dumps((function, task), pickle.HIGHEST_PROTOCOL)


def run_call(call: bytes, parcels: Sequence[Parcel]) -> bytes:
    try:
        function, task = pickle.loads(call)
        answer = function(*(parcel.value for parcel in parcels), task)
        return pickle.dumps((answer, None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps((_portable(error), traceback.format_exc()))


def unpack_answer(reply: bytes) -> Any:
    outcome, failure = pickle.loads(reply)
    if failure is not None:
        raise outcome from WorkerTraceback(failure)
    return outcome


def _portable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
