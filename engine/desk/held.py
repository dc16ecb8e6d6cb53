"""A run that this process holds the lock of."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.record.events import Fitted, RunEvent
from engine.record.lock import Lock, LostError
from engine.record.result import result_of, write_result
from engine.record.run import RunDirectory
from engine.record.state import RunState

if TYPE_CHECKING:
    from engine.desk.evidence import Evidence

_WATCH_SECONDS = 1.0  # between two looks at the lock and the journal, while the engine works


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
        self._lost: LostError | None = None
        self._watched_at = time.monotonic()
        self._published: tuple[object, ...] = ()

    @property
    def evidence(self) -> Evidence:
        from engine.desk.evidence import Evidence

        with self.guard:
            if self._evidence is None or not self._evidence.is_of(self.state):
                self._evidence = Evidence(self.run, self.state)
            return self._evidence

    def require_held(self) -> None:
        """Raises LostError, now and ever after, once the lock or the journal is not the one that we took."""
        with self.guard:
            if self._lost:
                raise self._lost
            with self._noting_loss():
                self.lock.require_held()
                self._journal.require_unchanged()

    def watch(self) -> None:
        """`require_held` for a busy loop, which must neither wait nor look at the disk each time."""
        if time.monotonic() - self._watched_at > _WATCH_SECONDS and self.guard.acquire(blocking=False):
            try:
                self._watched_at = time.monotonic()
                self.require_held()
            finally:
                self.guard.release()

    @contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            yield
        except LostError as error:
            self._lost, self.leaving = error, True
            self.guard.notify_all()
            raise

    def record(self, event: RunEvent) -> None:
        with self.guard:
            self.require_held()
            self.run.mark_format()
            with self._noting_loss():
                self._journal.append(event)
            # What cannot be written from here on must not unsay what is recorded.
            with suppress(OSError, InputError):
                self._publish(event)
            for listener in self.listeners:
                with suppress(OSError):
                    listener(self.state)
            self.guard.notify_all()

    def _publish(self, event: RunEvent) -> None:
        """Keeps result.json up with the journal, as the next fit may be a long way off."""
        state = self.state
        books = state.spent, state.budget, state.revision, len(state.fits)
        if isinstance(event, Fitted):  # a fit writes its result before it is recorded
            self.run.drop_old_curves(state.fits)
        elif state.fits and books != self._published:
            write_result(self.run, result_of(self.run, state))
        self._published = books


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
