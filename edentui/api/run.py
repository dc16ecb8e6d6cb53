"""A run as a notebook sees it: its members, figures and report."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from threadpoolctl import threadpool_limits

from edentui.api import overviews
from edentui.api.answers import Answer, Readable
from edentui.api.progress import progress_bar
from edentui.api.questions import Questions
from edentui.api.told import as_texts
from edentui.report.findings import Findings
from edentui.report.methods import methods
from edentui.terminal.answers import Part
from engine.errors import InputError
from engine.questions.sources import DuringTheRun
from engine.record.answers import PlanAnswer
from engine.record.events import Fitted
from engine.record.profiles import ProfileReport
from engine.record.result import result_of
from engine.record.run import RunDirectory
from engine.record.state import RunState
from engine.workers.executor import Work
from engine.workers.pool import open_executor

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

log = logging.getLogger("edentui")


def open_run(directory: str | Path, *, scheduler: str | None = None) -> Run:
    """Opens a run read-only. It takes no lock and writes nothing there, so an engine may be at work on it."""
    return Run(RunDirectory(Path(directory).expanduser().absolute()), scheduler)


class Run(Questions, Readable):
    """Each call sees the latest fit that is finished."""

    _MAY_WRITE = False

    def __init__(self, run: RunDirectory, scheduler: str | None) -> None:
        self.directory = run.path
        self._run, self._journal, self._scheduler = run, run.journal(), scheduler
        self._source = DuringTheRun(run)
        self._profiles: tuple[Fitted | None, dict[str, ProfileReport]] = None, {}

    @property
    def status(self) -> str:
        """As `eden status` has it, such as "fitting" or "awaiting_data"."""
        return self._run.snapshot(self._journal).status

    def result(self) -> dict[str, Any]:
        """The content of result.json."""
        return result_of(self._run, self._fitted())

    @property
    def members(self) -> pd.DataFrame:
        """The version space: a row for each member, a column for each unknown, in natural values."""
        return self.members_of(None)

    def members_of(self, model: str | None) -> pd.DataFrame:
        """Those of one rival model. `members` are the most probable one's."""
        found = self._findings()
        return found.members(found.model_named(model))

    def to_arviz(self, model: str | None = None) -> Any:
        """The members as the `posterior` of ArviZ's InferenceData, or from ArviZ 1 on its DataTree."""
        from edentui.api.inference_data import inference_data

        found = self._findings()
        return inference_data(found, found.model_named(model))

    def profile(self, *names: str | Sequence[str], model: str | None = None) -> Answer:
        """By unknown: `values`, `nllh` and `interval95`. With no names, for every unknown.

        Among rivals they are those of `model`, or else of the most probable.
        """
        from engine.loop.profiling import profile_run

        before = self._findings()
        fit, is_leading = before.fit, before.model_named(model) == before.fit.leading_model
        with self._work() as work:
            found = profile_run(self._run, _flat(names), work, model, keep=self._MAY_WRITE)
        if is_leading:
            self._profiles = fit, before.profiles | found
        return Answer(found, overviews.of_profiles, "profiles")

    def plot(self, kind: str = "fit", *names: str | Sequence[str]) -> Figure:
        """One of the report's figures. `names` pick unknowns, data sets, observables and so on.

        The kinds are fit, subjects, vpc, models, rivals, contrasts, predictions, intervals, corner, profiles,
        hidden, progress, plan and spending.
        """
        from edentui.report.figures import whole_chart
        from edentui.report.figures.drawing import figure_of

        if kind == "plan":
            return self.plan().plot()
        wanted, found = _flat(names), self._findings()
        if kind == "profiles" and not (found.profiles and set(wanted) <= set(found.profiles)):
            return self.profile(wanted).plot()
        return figure_of(whole_chart(found, kind, wanted), ticks_now=True)

    def report(
        self,
        output: str | Path | None = None,
        *,
        figures: str | Path | None = None,
        profiles: bool = False,
        plan: bool = False,
    ) -> Path:
        """Writes the report, and any `figures`, as `eden report` does. Gives the report's path."""
        from edentui.report.files import write_figures
        from edentui.report.page import write_report

        if output is None and not self._MAY_WRITE:
            raise InputError('This run is open read-only, so name the file, as in report("report.html").')
        if profiles:
            self.profile()
        found = self._findings()
        found.plan = cast(PlanAnswer, self.plan()) if plan else None
        path = write_report(found, None if output is None else Path(output))
        if figures is not None:
            write_figures(found, Path(figures))
        return path

    def methods(self) -> str:
        """The report's methods paragraph."""
        return methods(self._findings())

    def _parts(self) -> list[Part]:
        return overviews.of_run(Findings(self._run, self._state()))

    def _state(self) -> RunState:
        self._journal.catch_up()
        return self._journal.state

    def _fitted(self) -> RunState:
        if (state := self._state()).fit_due and state.fits:
            log.warning("A new fit is due. This is from the last one, of round %d.", state.round)
        return state

    def _findings(self) -> Findings:
        found = Findings(self._run, self._fitted())
        if found.fit == self._profiles[0]:
            found.profiles |= self._profiles[1]
        return found

    @contextmanager
    def _work(self) -> Iterator[Work]:
        workers = self._state().settings.workers
        with threadpool_limits(1), open_executor(workers, self._scheduler) as executor, progress_bar() as bar:
            yield Work(executor, bar)


def _flat(names: Sequence[str | Sequence[str]]) -> list[str]:
    return [name for each in names for name in as_texts(each)]
