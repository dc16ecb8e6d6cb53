"""A run without the dashboard: progress as it goes, and a closing table. All of it is on stderr."""

import shlex
import sys
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table

from edentui.terminal import rivals, wording
from edentui.terminal.answers import goal
from edentui.terminal.falloff import limited_by
from edentui.terminal.text import counted, estimate_and_interval, number, percent, price, safe
from engine.record import events as ev
from engine.record.ids import spell_settings
from engine.record.profiles import ProfileReport
from engine.record.reports import Progress, Summary
from engine.record.run import RunDirectory
from engine.record.state import RunState

_LOG_SECONDS = 30.0  # between two lines of progress in a log
_LOG_WIDTH = 1000  # a log's lines are not wrapped


class _Stderr(Console):
    def __init__(self) -> None:
        super().__init__(stderr=True, highlight=False, width=None if sys.stderr.isatty() else _LOG_WIDTH)

    def on_broken_pipe(self) -> None:
        """Rich would exit, and take the run and its stdout along."""
        self.quiet = True

    def say(self, text: str, style: str = "") -> None:
        self.print(safe(text, style), soft_wrap=True)


class Reporter:
    """A progress bar under the events on a terminal, and plain lines in a log. Any thread may call it."""

    def __init__(self, run: RunDirectory | None = None) -> None:
        self._run = run
        self._console = _Stderr()
        self._lock = threading.Lock()
        self._last_line = time.monotonic()
        self._past = run.state() if run else RunState()
        self._shown = len(self._past.events) if self._past.fits else 0
        self._prompted: set[str] = set()
        self._bar = bars.Progress(
            bars.TextColumn("{task.description:<9}", "bold"),
            bars.BarColumn(30),
            bars.TaskProgressColumn(),
            bars.TextColumn("{task.fields[activity]}", "dim"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=1, visible=False, activity="")

    def __enter__(self) -> Self:
        if self._past.fits:
            self.say(f"Continuing from round {self._past.round}, with {_spending(self._past)}")
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()

    def say(self, text: str, style: str = "") -> None:
        self._last_line = time.monotonic()
        self._console.say(text, style)

    def progress(self, progress: Progress) -> None:
        phase, fraction, activity = progress["phase"], progress["fraction"], wording.activity(progress)
        if self._console.is_interactive:
            self._bar.update(
                self._task, description=phase, completed=fraction, visible=True, activity=activity
            )
        elif time.monotonic() - self._last_line > _LOG_SECONDS:
            self.say(f"  {phase} {percent(fraction)} {activity}".rstrip())

    def follow(self, state: RunState) -> None:
        """Prints the events not yet shown, and what the run now waits for."""
        with self._lock:
            news = state.events[self._shown :]
            self._shown += len(news)
            for event in news:
                self._bar.update(self._task, visible=False)
                self._tell(event)
            for prompt in self._prompts(state):
                if prompt not in self._prompted:
                    self._prompted.add(prompt)
                    self.say(prompt, "bold yellow")

    def _tell(self, event: ev.RunEvent) -> None:
        if isinstance(event, ev.Fitted):
            self.say(f"{event.describe()}. {_scores(event)}", "bold")
        else:
            self.say(event.describe(), "bold red" if isinstance(event, ev.Failed) else "")
        if self._run and isinstance(event, ev.Fitted):
            summary = self._run.summary(event)
            for found in summary["misfits"]:
                self.say(f"  Misfit: {wording.misfit(found)}.", "red")
            self._note(f"Slip: {wording.slip(found)}." for found in summary.get("outliers", []))
            self._note(summary["notes"])
        for offer in event.offers if isinstance(event, ev.Proposed) else ():
            if (settings := offer.get("settings")) and list(settings) != ["times"]:
                self.say(f"  {offer['id']}: {spell_settings(settings)}")
        if self._run and isinstance(event, ev.Proposed) and event.advice:
            advice = self._run.advice(event.advice)
            limits = {option["experiment"]: limited_by(option) for option in advice["chosen"]}
            self._note(f"{o['id']}: {limit}" for o in event.offers if (limit := limits.get(o["experiment"])))
            self._note(advice["notes"])

    def _note(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self._prompted:
                self._prompted.add(note)
                self.say(f"  {note}", "yellow")

    def _prompts(self, state: RunState) -> Iterable[str]:
        run = shlex.quote(str(self._run.path)) if self._run else "RUN"
        for proposal in state.proposals if state.needs_approval else ():
            yield f"To order {proposal.experiment}: eden approve {run} {proposal.id}"
        for order in () if state.simulated else state.pending:
            name = order.proposal.id if order.proposal else order.experiment
            yield f"To hand in the result of {name}: eden submit {run} {shlex.quote(order.experiment)} FILE"


def _scores(fit: ev.Fitted) -> str:
    if fit.scores:
        lead, param, pred = "Against the truth", fit.scores["d_param"], fit.scores["d_pred"]
    else:
        lead, param = "Spread of the version space", fit.spread_param["mean"]
        pred = fit.spread_pred["mean"] if fit.spread_pred else None
    return f"{lead}: D_param {number(param)}" + ("" if pred is None else f", D_pred {number(pred)}")


def _spending(state: RunState) -> str:
    ordered = f", {price(state.committed)} more committed" if state.committed else ""
    return f"{price(state.spent)} of {price(state.budget)} spent{ordered}"


def print_estimates(summary: Summary) -> None:
    console = _Stderr()
    _print_intervals(console, summary)
    _print_cautions(console, summary)


def print_closing(run: RunDirectory) -> None:
    console, state = _Stderr(), run.state()
    if not state.fits:
        return
    summary = run.summary(state.fits[-1])
    _print_intervals(console, summary)
    _print_purchases(console, state)
    console.print()
    console.say(f"{state.title}: {counted(len(state.results), 'result')}, {_spending(state)}", "bold")
    console.say(_scores(state.fits[-1]), "bold")
    for name, report in summary.get("goals", {}).items():
        console.say(f"Goal for {goal(name, report)}")
    _print_cautions(console, summary)
    for line in run.why_idle(state):
        console.say(line, "yellow")


def _print_intervals(console: Console, summary: Summary) -> None:
    if models := summary.get("models"):
        _print_table(console, "Models", rivals.HEADINGS, [rivals.row(*each) for each in models.items()])
    rows = [
        (
            report["name"],
            *estimate_and_interval(report["estimate"], report["low"], report["high"]),
            percent(report["shrinkage"]),
        )
        for report in wording.worst_first(summary)
    ]
    headings = ("Unknown", "Estimate", "From", "To", "Width / prior's")
    title, best = "Estimates with 90% intervals, the least determined first", summary.get("best_fit")
    if models and len(models) > 1:
        title = f"{title}, in {next(iter(models))}"
    if best and best != summary["estimate"]:
        _print_table(console, title, (*headings, "Best fit"), [(*row, number(best[row[0]])) for row in rows])
    else:
        _print_table(console, title, headings, rows)
    for each in summary.get("spreads", []):
        console.print(safe(wording.spread(each)))
    predicted = [
        (f"{kind} of {observable} in {name}", *figures)
        for name, observable, kind, *figures in wording.predicted_summaries(summary)
    ]
    if predicted:
        _print_table(console, "Predictions with 90% intervals", ("Quantity", *headings[1:4]), predicted)


def print_profiles(profiles: Mapping[str, ProfileReport]) -> None:
    title = "95% confidence intervals from the profile likelihood"
    _print_table(_Stderr(), title, wording.PROFILE_HEADINGS, wording.profile_rows(profiles))


def _print_purchases(console: Console, state: RunState) -> None:
    rows = [
        (
            purchase.experiment + ("" if purchase.status == "done" else f" ({purchase.status})"),
            price(purchase.cost),
            *map(wording.change, wording.gains(state, purchase)),
        )
        for purchase in state.purchases
    ]
    if rows:
        headings = ("Experiment", "Cost", "D_param", "D_pred")[: 4 if state.fits[-1].spread_pred else 3]
        title = "Purchases, and the change in the version space's spread after each"
        _print_table(console, title, headings, [row[: len(headings)] for row in rows])


def _print_table(
    console: Console, title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    first, *others = headings
    table = Table(
        Column(first, overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading in others),
        box=box.SIMPLE_HEAD if console.is_terminal else None,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(safe, row))
    console.print()
    console.print(safe(title, "bold"))
    console.print(table)


def _print_cautions(console: _Stderr, summary: Summary) -> None:
    if quality := wording.quality(summary):
        console.say(quality)
    for remark in wording.remarks(summary):
        console.say(remark, "yellow")
    if outliers := summary.get("outliers"):
        console.say(wording.SLIP_CAUTION, "yellow")
        for outlier in outliers:
            console.say(f"  {wording.slip(outlier)}.", "yellow")
    if summary["misfits"]:
        console.say("Warning: no parameters explain all the data.", "bold red")
        for found in summary["misfits"]:
            console.say(f"  {wording.misfit(found)}.", "red")
        console.say(wording.misfit_caution(summary["misfits"]), "red")
