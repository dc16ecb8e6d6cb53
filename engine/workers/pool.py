"""Opens the executor that a run's work goes to."""

import importlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from threadpoolctl import threadpool_limits

from engine.workers.control import Cancelled
from engine.workers.cores import usable_cores
from engine.workers.executor import Executor
from engine.workers.local import LocalPool

__all__ = ["Cancelled", "Pool", "open_executor", "usable_cores"]

_TASK_MODULES = ("engine.fit.learner", "engine.design.advise")


class Pool(Executor, Protocol):
    """An executor that any thread may steer. A new value of `workers` holds from the next map on."""

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def cancel(self) -> None:
        """Makes the maps now in progress raise `Cancelled`."""

    def close(self) -> None: ...


@contextmanager
def open_executor(workers: int, scheduler: str | None = None) -> Iterator[Pool]:
    """Local workers, which start in the background, or those of the Dask scheduler at this address."""
    with closing(_open(workers, scheduler)) as pool:
        # In a user's script, BLAS is loaded too early for the environment to hold it to one thread.
        importlib.import_module("scipy.linalg")  # SciPy has a BLAS of its own
        with threadpool_limits(1):
            yield pool


def _open(workers: int, scheduler: str | None) -> Pool:
    if scheduler is None:
        return LocalPool(workers, _TASK_MODULES)
    from engine.workers.cluster import ClusterPool

    return ClusterPool(workers, scheduler)
