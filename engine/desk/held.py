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
            self.run.mark_format()
            self._journal.append(event)
            for listener in self.listeners:
                with suppress(OSError):  # a log that cannot be written must not unsay what is recorded
                    listener(self.state)
            self.guard.notify_all()


@contextmanager
def hold(run: RunDirectory, evidence: Evidence | None = None, lock: Lock | None = None) -> Iterator[HeldRun]:
    """Raises BusyError if the run has an engine. `evidence` from an earlier hold saves loading it again."""
    lock = lock or Lock(run.folder)
    cut_short = lock.was_cut_short  # a request that is refused or only looks leaves the run as it found it
    try:
        held = HeldRun(run, lock, evidence)
        revision = len(held.state.events)
        yield held
        cut_short &= not lock.is_serving and len(held.state.events) == revision
    except BaseException:
        cut_short |= lock.is_serving
        raise
    finally:
        lock.release(cut_short)
