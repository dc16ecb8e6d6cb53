"""Pausing and cancelling, the same for every executor."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager
from typing import Any

from engine.workers.executor import checkpoint, gate

POLL_SECONDS = 0.1  # between the checkpoints of a waiting map


class Cancelled(Exception):
    """A map was abandoned by `cancel`."""


class Controlled:
    """`pause`, `resume` and `cancel` may be called from any thread."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._paused = False
        self._cancellations = 0

    def pause(self) -> None:
        self._set_paused(True)

    def resume(self) -> None:
        self._set_paused(False)

    def cancel(self) -> None:
        """Makes the maps now in progress raise `Cancelled`. Later ones are not affected."""
        with self._changed:
            self._cancellations += 1
            self._changed.notify_all()

    def _set_paused(self, paused: bool) -> None:
        with self._changed:
            self._paused = paused
            self._changed.notify_all()

    @contextmanager
    def _gated(self) -> Iterator[None]:
        """For the length of one map, `checkpoint` obeys this executor as well as the caller's own gate.

        Once the map is over, the checkpoints of threads that it leaves behind raise.
        """
        callers_gate, began_at, over = gate.get(), self._cancellations, False

        def maps_gate() -> None:
            while not over and self._cancellations == began_at:
                callers_gate()
                if not self._paused:
                    return
                with self._changed:
                    self._changed.wait(POLL_SECONDS)
            raise Cancelled

        token = gate.set(maps_gate)
        try:
            yield
        finally:
            over = True
            gate.reset(token)


def finish(futures: Sequence[Future[Any]]) -> None:
    """Waits for them all, or for the first exception, passing checkpoints meanwhile."""
    pending = set(futures)
    while pending:
        done, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
        checkpoint()
        for future in done:
            future.result()
