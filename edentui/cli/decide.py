"""eden approve, reject and restore"""

from typing import Any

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
from engine.record.events import Chosen
from engine.record.ids import parse_settings
from engine.record.run import RunDirectory

reason_option = click.option("--reason", default="", help="Kept in the journal.")
_proposal_argument = click.argument("proposal_id", shell_complete=complete_proposal)


def set_option(help_text: str) -> Any:
    def parse(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Chosen:
        return parse_settings(texts)

    return click.option(
        "--set", "settings", metavar="NAME=VALUE", multiple=True, callback=parse, help=help_text
    )


@click.command(cls=RunCommand)
@run_argument
@_proposal_argument
@click.option(
    "--instead", metavar="EXPERIMENT", shell_complete=complete_experiment, help="Order this one in its place."
)
@set_option("Change a setting: dose=40, T=300,549,310, or one value of a list, 'T[2]=500'.")
@click.option("--preview", is_flag=True, help="Only say what it would cost and gain.")
@click.option("--despite-risk", is_flag=True, help="Order it although it breaks a constraint.")
def approve(
    run: RunDirectory,
    proposal_id: str,
    instead: str | None,
    settings: Chosen,
    preview: bool,
    despite_risk: bool,
) -> None:
    """Order a proposed experiment. Its sheet and a blank result table go to RUN/orders."""
    ask_engine(run, asks.Approve(proposal_id, instead, preview, settings, despite_risk))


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
