"""eden budget, price and amend"""

import click

from campaigns.catalogue import locate
from edentui.cli.runs import RunCommand, ask_engine, complete_experiment, run_argument
from engine.link import protocol as asks
from engine.record.changes import check_amount
from engine.record.run import RunDirectory


@click.command(cls=RunCommand)
@run_argument
@click.argument("amount")
def budget(run: RunDirectory, amount: str) -> None:
    """Set the whole budget, or add to it with +AMOUNT. More budget reopens a finished run."""
    ask_engine(run, asks.Budget(check_amount("budget", amount), add=amount.startswith("+")))


@click.command(cls=RunCommand)
@run_argument
@click.argument("experiment", shell_complete=complete_experiment)
@click.argument("amount", type=float)
def price(run: RunDirectory, experiment: str, amount: float) -> None:
    """Change one experiment's price, not counting set-up. For a whole assay, edit the campaign and amend."""
    ask_engine(run, asks.Price(experiment, amount))


@click.command(cls=RunCommand)
@run_argument
@click.argument("campaign", type=click.Path())
def amend(run: RunDirectory, campaign: str) -> None:
    """Take in an edited campaign file: models, assays, perturbations, prices, budget, predictions or priors.

    A change that would alter the meaning of the data in hand is refused.
    """
    ask_engine(run, asks.Amend(str(locate(campaign).absolute())))
