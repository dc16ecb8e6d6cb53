"""eden pause, resume, stop, refine and set"""

import time

import click

from edentui.cli.runs import RunCommand, ask_engine, completing, run_argument, say
from engine import limits
from engine.errors import InputError
from engine.link import protocol as asks
from engine.record.changes import NAMES, check_settings
from engine.record.run import ENDINGS, RESULT, RunDirectory

workers_option = click.option(
    "--workers", type=click.IntRange(1, limits.WORKERS), help="Default: the cores that this process may use."
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Compute on this Dask scheduler.")


def check_scheduler(address: str | None) -> None:
    if address is not None:
        from engine.workers import cluster

        cluster.check_scheduler(address)


@click.command()
@run_argument
def pause(run: RunDirectory) -> None:
    """Let the cores go idle. No work is lost."""
    ask_engine(run, asks.Pause())


@click.command()
@run_argument
@scheduler_option
def resume(run: RunDirectory, scheduler: str | None) -> None:
    """Go on with a paused, interrupted, failed or stopped run.

    An engine that is gone is started in the background.
    """
    if scheduler and (engine := run.engine()):
        raise InputError(f"{run.path} is being run by {engine}, which cannot change its scheduler.")
    check_scheduler(scheduler)
    ask_engine(run, asks.Resume(), scheduler)


@click.command()
@run_argument
@click.option("--no-wait", is_flag=True, help="Return without waiting for the result.")
def stop(run: RunDirectory, no_wait: bool) -> None:
    """End a run with a result from the data so far. Data that are not yet fitted are fitted first."""
    ask_engine(run, asks.Stop())
    journal = run.journal()
    while not no_wait and (snapshot := run.snapshot(journal)).state.stopping:
        if snapshot.status == "stopped":
            say(f"The result is in {run.path / RESULT}.")
            return
        if snapshot.status in (*ENDINGS, "interrupted"):
            raise asks.EngineError(snapshot.state.failure or "The engine ended first. Try again.")
        time.sleep(0.1)


@click.command()
@run_argument
def refine(run: RunDirectory) -> None:
    """Work on at a fit that has not converged, for up to twice as long. Open proposals are made afresh."""
    ask_engine(run, asks.Refine())


@click.command("set", cls=RunCommand)
@run_argument
@click.argument(
    "changes",
    nargs=-1,
    required=True,
    metavar="NAME=VALUE...",
    shell_complete=completing(lambda run, state: (f"{name}=" for name in NAMES if name != "seed")),
)
def set_settings(run: RunDirectory, changes: tuple[str, ...]) -> None:
    """Change settings of a run, such as horizon=2 or approve=on. It applies to the search in progress.

    The settings are the options of `eden run`, but for the seed. "auto" restores the default of walks,
    version_space or step_budget.
    """
    for change in changes:
        if "=" not in change:
            raise InputError(f"Write '{change}' as NAME=VALUE, such as horizon=2.")
    ask_engine(run, asks.Set(check_settings(dict(change.split("=", 1) for change in changes))))
