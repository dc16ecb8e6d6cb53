"""eden assess, eden plan and eden predict"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from edentui.cli.options import parse_assignments, parse_times, split_formulas
from edentui.cli.runs import complete_experiment, run_or_none
from edentui.cli.steer import scheduler_option
from engine import limits
from engine.errors import InputError
from engine.record.ids import parse_settings

if TYPE_CHECKING:
    from edentui.terminal.answers import Part
    from engine.questions.sources import StandingSource
    from engine.questions.standing import Standing
    from engine.workers.executor import Work

source_argument = click.argument("run", metavar="RUN|CAMPAIGN", type=click.Path())


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--seed", type=click.IntRange(0), help="For a CAMPAIGN. Default: 0."),
        click.option(
            "--workers",
            type=click.IntRange(1, limits.WORKERS),
            help="Default: the usable cores, for a fit or a plan.",
        ),
        scheduler_option,
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@source_argument
@click.argument(
    "experiments", metavar="EXPERIMENT...", nargs=-1, required=True, shell_complete=complete_experiment
)
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="A setting, as in dose=40.")
@_shared_options
def assess(experiments: tuple[str, ...], settings: tuple[str, ...], as_json: bool, **where: Any) -> None:
    """Say what the EXPERIMENTs would give together. Nothing is spent or changed.

    Name one twice to repeat it. An id may spell its settings out, as in 'run/blood@dose=40;times=1,4,12'.
    Where none are given, the search chooses them.
    """
    chosen = parse_settings(settings)

    from edentui.terminal.answers import of_assessment
    from engine.questions import assess

    with _asking(is_quick=True, **where) as (standing, work):
        found = assess.assess(standing, experiments, chosen, work)
    _show(found, of_assessment(found), as_json)


@click.command()
@source_argument
@click.option("--budget", type=float, metavar="N", help="The sum still to spend. Default: what is left.")
@click.option(
    "--goal",
    "goals",
    metavar="NAME=ERROR",
    multiple=True,
    help="Find the least sum for it; 0.2 is about 20%.",
)
@_shared_options
def plan(budget: float | None, goals: tuple[str, ...], as_json: bool, **where: Any) -> None:
    """Say what the money would buy, and where more stops paying. Nothing is spent or changed.

    A goal is for an unknown or a prediction. Without --budget, its least sum may be more than is left.
    """
    wanted = parse_assignments(goals, "--goal")

    from edentui.terminal import answers
    from edentui.terminal.plan_plot import curve_layers
    from edentui.terminal.plot import Plot
    from engine.questions import plan

    with _asking(**where) as (standing, work):
        found = plan.plan(standing, budget, wanted, work)
    plot = Plot(curve_layers(found), answers.CURVE_TITLE, "money", log_y=True, height=14)
    _show(found, answers.of_plan(found), as_json, plot if found["price"] else None)


@click.command()
@source_argument
@click.option("--observe", metavar="A,B", multiple=True, required=True, help="Observables or quantities.")
@click.option("--times", required=True, metavar="0:10:1", help="START:STOP:STEP, or a list 0,1,5,inf.")
@click.option("--perturbation", metavar="NAME", help="One of the campaign's. Default: the model as it is.")
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="A quantity, or a setting.")
@_shared_options
def predict(
    observe: tuple[str, ...],
    times: str,
    perturbation: str | None,
    settings: tuple[str, ...],
    as_json: bool,
    **where: Any,
) -> None:
    """Predict what happens under a new condition, with 90% intervals. Nothing is spent or changed."""
    names = [name for text in observe for name in split_formulas(text)]
    grid, values = parse_times(times, steady=True), parse_settings(settings)

    from edentui.terminal.answers import of_forecast
    from engine.questions import predict

    with _asking(is_quick=True, **where) as (standing, work):
        found = predict.predict(standing, names, grid, perturbation, values, work)
    _show(found, of_forecast(found), as_json)


def _source(given: str, seed: int | None) -> StandingSource:
    from campaigns import catalogue
    from engine.problem.campaign import load_campaign
    from engine.questions.sources import BeforeTheRun, DuringTheRun

    if run := run_or_none(given):
        if seed is not None:
            raise InputError(f"--seed is for a campaign file. {given} is a run, which has its own.")
        return DuringTheRun(run)
    return BeforeTheRun(load_campaign(catalogue.locate(given)), seed or 0)


@contextmanager
def _asking(
    run: str, seed: int | None, workers: int | None, scheduler: str | None, is_quick: bool = False
) -> Iterator[tuple[Standing, Work]]:
    from edentui.terminal.headless import Reporter
    from engine.workers.executor import Work
    from engine.workers.pool import open_executor, usable_cores

    source = _source(run, seed)
    if is_quick and not source.needs_a_fit:
        workers = workers or 1  # others would take longer to start than the answer does
    with Reporter() as reporter, open_executor(workers or usable_cores(), scheduler) as executor:
        work = Work(executor, reporter.progress)
        yield source.standing(work), work


def _show(found: Mapping[str, Any], parts: list[Part], as_json: bool, plot: Any = None) -> None:
    from rich.console import Console

    from edentui.terminal.answers import as_text
    from engine.record.result import strict

    click.echo(json.dumps(strict(found), indent=2) if as_json else as_text(parts))
    if plot and not as_json and (console := Console(highlight=False)).is_terminal:
        console.print("", plot)
