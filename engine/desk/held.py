"""A run that this process holds the lock of."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from engine.record.events import Event
from engine.record.lock import Lock
from engine.record.run import RunDirectory
from engine.record.state import RunState

if TYPE_CHECKING:
    from engine.desk.evidence import Evidence


class HeldRun:
    """A thread holds `guard` from reading the state until it has recorded what follows from it."""

    def __init__(self, run: RunDirectory, lock: Lock, evidence: Evidence | None) -> None:
        self.run, self.lock = run, lock
        self.guard = threading.Condition()
        self.listeners: list[Callable[[RunState], None]] = []
        self.leaving = False  # requests are turned away, as nobody would do the work that they make
        self._journal = run.journal()
        self.state = self._journal.state
        self._evidence = evidence

    @property
    def evidence(self) -> Evidence:
        from engine.desk.evidence import Evidence

        with self.guard:
            if self._evidence is None or self._evidence.folder != self.state.campaign:
                self._evidence = Evidence(self.run, self.state)
            return self._evidence

    def record(self, event: Event) -> None:
        with self.guard:
            self._journal.append(event)
            for listener in self.listeners:
                with suppress(OSError):  # a log that cannot be written must not unsay what is recorded
                    listener(self.state)
            self.guard.notify_all()


@contextmanager
def hold(run: RunDirectory, evidence: Evidence | None = None) -> Iterator[HeldRun]:
    """Raises BusyError if the run has an engine. `evidence` from an earlier hold saves loading it again."""
    lock, cut_short = Lock(run.folder), True
    try:
        yield HeldRun(run, lock, evidence)
        cut_short = False
    finally:
        lock.release(cut_short)
