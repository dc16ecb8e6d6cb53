"""eden attach"""

import sys

import click

from edentui.cli.runs import run_argument
from engine.errors import InputError
from engine.record.run import RunDirectory

ascii_option = click.option("--ascii", "plain", is_flag=True, help="Draw the dashboard with ASCII alone.")


def has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


@click.command()
@run_argument
@ascii_option
def attach(run: RunDirectory, plain: bool) -> None:
    """Open the dashboard on a run. Leaving it never stops the run."""
    run.state()  # a damaged run is refused before the screen is taken over
    if not has_terminal():
        raise InputError("The dashboard needs a terminal. `eden status` works without one.")
    from edentui.dashboard import open_dashboard

    open_dashboard(run.path, ascii=plain)
