"""Ask and tell: a campaign driven from Python, on the same loop and journal as `eden run`."""

import logging
import re
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits

from campaigns.catalogue import locate
from edentui.api.progress import progress_bar
from edentui.api.proposal import Proposal, proposal_of
from edentui.api.questions import plain_settings
from edentui.api.run import Run
from edentui.api.told import as_cell, as_texts, told_files
from engine.desk.evidence import Evidence
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.errors import InputError
from engine.link import protocol as asks
from engine.link.client import send
from engine.loop.loop import Loop
from engine.loop.rounds import Rounds
from engine.loop.server import Server
from engine.record.changes import check_amount
from engine.record.lock import BusyError
from engine.record.options import Options
from engine.record.reports import Progress
from engine.record.run import RunDirectory
from engine.record.state import Proposal as Proposed
from engine.record.state import Purchase, RunState
from engine.tables import TableSource
from engine.workers.executor import Work

log = logging.getLogger("edentui")


class Study(Run):
    """It computes only within its calls, and first fits all that has been told. In between, the run is free
    for `eden` commands."""

    _MAY_WRITE = True

    def __init__(self, run: RunDirectory, scheduler: str | None) -> None:
        super().__init__(run, scheduler)
        self._loaded = Evidence(run, self._journal.state)
        self._rounds = Rounds(scheduler)
        self._handed_out: set[str] = set()
        weakref.finalize(self, _close, self._rounds)

    def ask(self) -> Proposal | None:
        """Orders the next experiment. None when the campaign is over.

        Once `batch` orders await their results, it gives the oldest of them again.
        """
        self._hand_over()
        if not self._not_handed_out():
            self._work_until(_awaits_someone)
        state = self._state()
        if state.proposals and not self._not_handed_out():
            self._send(asks.Approve(state.proposals[0].id))
        if state.ended:
            self.close()
            return None
        proposal = self._ordered((self._not_handed_out() or self._state().pending)[0])
        self._handed_out.add(proposal.id)
        return proposal

    def proposals(self) -> list[Proposal]:
        """What the search proposes, without ordering it: to look at, `preview` and `approve`."""
        self._hand_over()
        self._work_until(_awaits_someone)
        return [self._proposal(each, each.experiment, each.price) for each in self._state().proposals]

    def preview(
        self,
        proposal: Proposal | str,
        *,
        instead: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> str:
        """What `approve` would order, and what that would cost and gain."""
        return self._send(asks.Approve(_id_of(proposal), instead, True, plain_settings(settings)))

    def approve(
        self,
        proposal: Proposal | str,
        *,
        instead: str | None = None,
        settings: Mapping[str, Any] | None = None,
        despite_risk: bool = False,
    ) -> Proposal:
        """Orders one of the `proposals`, with some settings changed, or another experiment in its place."""
        self._send(asks.Approve(_id_of(proposal), instead, False, plain_settings(settings), despite_risk))
        self._handed_out.add(_id_of(proposal))
        return self._ordered(self._state().order(_id_of(proposal)))

    def tell(
        self,
        proposal: Proposal | str,
        result: TableSource,
        *,
        cost: float | None = None,
        correct: bool = False,
        note: str = "",
        settings: Mapping[str, Any] | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        ignore: str | Sequence[str] = (),
        only: Mapping[str, Any] | None = None,
        missing: float | str | Sequence[float | str] = (),
        time_unit: str | None = None,
        time_zero: str | None = None,
        plate: TableSource | None = None,
        new: bool = False,
        preview: bool = False,
    ) -> str:
        """Hands in a table or a file, for a proposal or for any experiment by its id. Says what was read.

        `settings` are what the lab really did, where that is not as ordered. The options after it are those
        of `eden submit`. A `plate` map may also be a dict, such as {"A1": "blank", "A2-A4": "wild_type"}.
        """
        experiment, order = self._identify(proposal)
        amount = None if cost is None else check_amount("cost", cost)
        with told_files() as files:
            options = Options(
                columns={name: as_texts(headings) for name, headings in (columns or {}).items()},
                ignore=as_texts(ignore),
                only={heading: as_cell(value) for heading, value in (only or {}).items()},
                missing=as_texts(missing),
                time_unit=time_unit,
                time_zero=None if time_zero is None else str(time_zero),
                plate=None if plate is None else files.plate_map(plate),
            )
            file, look = files.result(result), files.look() if preview else None
            request = asks.Submit(
                experiment,
                file,
                correct,
                vars(options),
                amount,
                note,
                preview,
                order,
                plain_settings(settings),
                new,
                look,
            )
            message = self._send(request)
        if re.search(r"Left out: |[1-9][\d,]* missing", message):
            log.warning(message)
        return message

    def fail(
        self, proposal: Proposal | str, *, refund: bool = False, exclude: bool = False, reason: str = ""
    ) -> None:
        """The experiment gave no result. With `exclude` it is not offered again."""
        experiment, order = self._identify(proposal)
        self._send(asks.Fail(order or experiment, 0.0 if refund else None, not exclude, reason))

    def slip(
        self,
        data_set: str,
        observable: str,
        time: float,
        verdict: str,
        *,
        value: float | None = None,
        perturbation: str | None = None,
    ) -> str:
        """Overrules the fit on one reading: "keep" it, "drop" it as a slip, or undo either with "auto"."""
        number = None if value is None else float(value)
        return self._send(asks.Rule(data_set, observable, str(time), verdict, number, perturbation))

    def refine(self) -> dict[str, Any]:
        """Works on at a fit that has not converged, for up to twice as long, and gives the new result."""
        self._fitted()
        self._send(asks.Refine())
        return self.result()

    def amend(self, campaign: str | Path) -> str:
        """Takes in an edited campaign file, as `eden amend` does. Says what has changed."""
        return self._send(asks.Amend(str(locate(campaign).absolute())))

    def export(
        self,
        directory: str | Path,
        *,
        petab_version: int | None = None,
        censored: Any = "mark",
        model: str | None = None,
        force: bool = False,
    ) -> Path:
        """Writes the model and all that has been told as a PEtab problem, and gives its YAML file."""
        from engine.desk.export import export_run  # the petab library is slow to import

        self._fitted()
        exported = export_run(self._run, petab_version, censored, model)
        path = exported.write(Path(directory), overwrite=force)
        for note in exported.notes:
            log.warning(note)
        return path

    @property
    def pending(self) -> list[Proposal]:
        """The orders that await their results, oldest first."""
        return list(map(self._ordered, self._state().pending))

    def close(self) -> None:
        """Ends the workers. They start again if they are needed."""
        _close(self._rounds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _work(self) -> Iterator[Work]:
        self.close()  # one pool of workers at a time
        with super()._work() as work:
            yield work

    def _ordered(self, order: Purchase) -> Proposal:
        assert order.proposal
        return self._proposal(order.proposal, order.experiment, order.cost)

    def _proposal(self, proposed: Proposed, experiment_id: str, price: float) -> Proposal:
        experiment = self._evidence().experiment(self._state(), experiment_id)
        return proposal_of(proposed.id, experiment, price, self._run.option(proposed, experiment_id))

    def _hand_over(self) -> None:
        if self._state().simulated and not self._state().ended:
            self._send(asks.HandOver())

    def _identify(self, proposal: Proposal | str) -> tuple[str, str | None]:
        """The experiment, and the order if one is named."""
        if isinstance(proposal, Proposal):
            return proposal.experiment, proposal.id
        if not isinstance(proposal, str):
            raise InputError(f"Expected a proposal, its id or an experiment's id, not {proposal!r}.")
        ordered = {p.proposal.id: p.experiment for p in self._state().purchases if p.proposal}
        return (ordered[proposal], proposal) if proposal in ordered else (proposal, None)

    def _not_handed_out(self) -> list[Purchase]:
        return [o for o in self._state().pending if o.proposal and o.proposal.id not in self._handed_out]

    def _fitted(self) -> RunState:
        self._work_until(lambda state: not state.fit_due)
        return self._state()

    def _evidence(self) -> Evidence:
        if not self._loaded.is_of(self._state()):
            self._loaded = Evidence(self._run, self._state())
        return self._loaded

    def _send(self, request: asks.ClientRequest) -> str:
        reply = None
        if self._run.engine() is None:
            with suppress(BusyError), hold(self._run, self._evidence()) as held:
                reply = handle(held, request)
        reply = reply or send(self._run, request)
        for warning in reply.warnings:
            log.warning(warning)
        return reply.message

    def _work_until(self, condition: Callable[[RunState], bool]) -> None:
        """In this process; or, if a command has started an engine on the run, by waiting for that."""
        if self._state().failure is not None:
            self._send(asks.Continue({}))
        while not condition(state := self._state()):
            if state.failure is not None:
                raise asks.EngineError(state.failure)
            if self._run.engine():
                time.sleep(0.1)
                continue
            if state.paused:
                log.warning("The run is paused. Waiting for `eden resume`.")
            with (
                suppress(BusyError),
                hold(self._run, self._evidence()) as held,
                threadpool_limits(1),
                Server(held).running() as server,
                progress_bar() as bar,
            ):
                Loop(held, self._rounds, partial(_tell_all, [server.report, bar])).run(condition)


def _tell_all(listeners: Sequence[Callable[[Progress | None], None]], progress: Progress | None) -> None:
    for listener in listeners:
        listener(progress)


def _awaits_someone(state: RunState) -> bool:
    return state.ended or state.phase.startswith("awaiting")


def _id_of(proposal: Proposal | str) -> str:
    return proposal.id if isinstance(proposal, Proposal) else proposal


def _close(rounds: Rounds) -> None:
    # The pool would put back the limit that was in force when it opened: ours, not the user's.
    with threadpool_limits(1):
        rounds.close()
