"""eden approve, reject and restore"""

import click

from edentui.cli.runs import (
    RunCommand,
    ask_engine,
    complete_experiment,
    complete_proposal,
    completing,
    run_argument,
)
from engine.link import protocol as asks
from engine.record.run import RunDirectory

reason_option = click.option("--reason", default="", help="Kept in the journal.")
_proposal_argument = click.argument("proposal_id", shell_complete=complete_proposal)


@click.command(cls=RunCommand)
@run_argument
@_proposal_argument
@click.option(
    "--instead", metavar="EXPERIMENT", shell_complete=complete_experiment, help="Order this one in its place."
)
def approve(run: RunDirectory, proposal_id: str, instead: str | None) -> None:
    """Order a proposed experiment. Its sheet and a blank result table go to RUN/orders."""
    ask_engine(run, asks.Approve(proposal_id, instead))


@click.command(cls=RunCommand)
@run_argument
@_proposal_argument
@reason_option
def reject(run: RunDirectory, proposal_id: str, reason: str) -> None:
    """Turn a proposal down. Its experiment is not offered again unless it is restored."""
    ask_engine(run, asks.Reject(proposal_id, reason))


@click.command(cls=RunCommand)
@run_argument
@click.argument("experiment", shell_complete=completing(lambda run, state: state.excluded))
def restore(run: RunDirectory, experiment: str) -> None:
    """Put a rejected or failed experiment back on the menu."""
    ask_engine(run, asks.Restore(experiment))
