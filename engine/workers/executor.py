"""The seam between the algorithms and whatever runs them: this process, a pool of workers, or a cluster."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from engine.record.reports import Progress

Answer = TypeVar("Answer")

# Set by whoever runs tasks in its own threads: blocks while the run is paused, raises to abandon the work.
gate: ContextVar[Callable[[], None]] = ContextVar("gate", default=lambda: None)


def checkpoint() -> None:
    """Long computations call this several times a second."""
    gate.get()()


class Executor(Protocol):
    workers: int  # for estimates of time alone: no answer may depend on it

    def map(
        self,
        function: Callable[..., Answer],
        shared: tuple[Any, ...],
        tasks: Sequence[Any],
        *,
        threads: bool = False,
    ) -> list[Answer]:
        """`function(*shared, task)` for each task, in order. Tasks are pure, so a lost one is redone.

        Each shared object goes to a worker once, and stays the same object there while it is in use.
        Tasks go to whichever worker is free, so cut them by the work: 20 to 200 ms each, and many.
        With `threads`, a local executor uses its own threads.
        """


class InProcess:
    """Runs tasks one after another."""

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers

    def map(
        self,
        function: Callable[..., Answer],
        shared: tuple[Any, ...],
        tasks: Sequence[Any],
        *,
        threads: bool = False,
    ) -> list[Answer]:
        return [function(*shared, task) for task in tasks]


@dataclass(frozen=True)
class Work:
    """Where a computation runs, and who hears how it is going."""

    executor: Executor
    report: Callable[[Progress], None] = lambda progress: None
