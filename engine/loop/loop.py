"""The campaign loop: fit, propose, order, wait for results. The journal alone says what comes next."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from engine.desk.held import HeldRun
from engine.desk.orders import approve
from engine.errors import InputError, SolveError, WorkerError
from engine.link.protocol import Approve
from engine.loop.rounds import Rounds, situation_of
from engine.record import events as ev
from engine.record.reports import Progress
from engine.record.result import result_of, write_result
from engine.record.state import RunState
from engine.workers.executor import gate

_NAP_SECONDS = 0.25


class _Abandoned(Exception):
    """The work under way is no longer wanted."""


class Loop:
    def __init__(self, held: HeldRun, rounds: Rounds, report: Callable[[Progress | None], None]) -> None:
        self._held, self._rounds, self._report = held, rounds, report
        self._premises: Any = None  # of the fit or search under way
        self._abandoned = False
        self._interrupted = False
        self._heed(held.state)
        held.listeners.append(self._heed)

    def run(self, until: Callable[[RunState], bool]) -> None:
        """Works and waits until the condition holds. It is tested between tasks and while waiting."""
        held = self._held
        try:
            while self._await_task(until):
                with suppress(_Abandoned):
                    self._do_task()
                self._report(None)
        except Exception as error:
            held.leaving = True
            with suppress(OSError):  # the disk may be what failed
                held.record(ev.Failed(_explain(error)))
            raise
        finally:
            held.leaving = self._abandoned = True

    def interrupt(self) -> None:
        """Safe in a signal handler. Frees the threads that a pause holds."""
        self._interrupted = True

    def _await_task(self, until: Callable[[RunState], bool]) -> bool:
        held = self._held
        with held.guard:
            while not until(held.state):
                self._raise_if_interrupted()
                held.require_held()
                if held.state.has_work:
                    return True
                held.guard.wait(1.0)
            held.leaving = True
            return False

    def _do_task(self) -> None:
        held, state = self._held, self._held.state
        self._rounds.prepare(held)
        with held.guard:
            self._premises, self._abandoned = _premises(state), False
            match state.task if state.has_work else None:
                case "approve":
                    approve(held, Approve(state.proposals[0].id))
                    return
                case "end":
                    write_result(held.run, result_of(held.run, state))
                    held.record(ev.Ended(state.stopping))
                    return
                case "run_lab":
                    held.record(self._rounds.run_lab(held))
                    return
                case "fit":
                    compute = self._rounds.fit(held, self._report)
                case "design":
                    compute = self._rounds.design(held, self._report)
                case None:
                    return
        gated = copy_context()
        gated.run(gate.set, self._gate)
        conclude = gated.run(compute)
        with held.guard:
            self._gate()
            held.require_held()
            conclude()

    def _heed(self, state: RunState) -> None:
        if _premises(state) != self._premises:
            self._abandoned = True
        self._rounds.heed(state)

    def _gate(self) -> None:
        while self._held.state.paused and not (self._abandoned or self._interrupted):
            with self._held.guard:
                self._held.guard.wait(_NAP_SECONDS)
            self._held.watch()
        self._held.watch()
        self._raise_if_interrupted()
        if self._abandoned:
            raise _Abandoned

    def _raise_if_interrupted(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt


def _premises(state: RunState) -> Any:
    """What the next fit or search rests on. A search takes up a new horizon, walks or step budget itself."""
    if state.fit_due:
        return "fit", state.revision
    fixed = replace(state.settings, horizon=0, walks=None, step_budget=None, approve=False, workers=0)
    return "design", state.revision, state.stopping, fixed, situation_of(state)


def _explain(error: Exception) -> str:
    expected = isinstance(error, InputError | SolveError | WorkerError | OSError)
    return str(error) if expected else f"{type(error).__name__}: {error}"
