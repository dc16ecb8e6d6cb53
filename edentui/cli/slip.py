"""eden slip"""

import click

from edentui.cli.runs import RunCommand, ask_engine, run_argument
from engine.errors import InputError
from engine.link import protocol as asks
from engine.record.run import RunDirectory


@click.command(cls=RunCommand)
@run_argument
@click.argument("data_set")
@click.argument("observable")
@click.argument("time", type=float)
@click.option("--keep", is_flag=True, help="The reading is right: fit it.")
@click.option("--drop", is_flag=True, help="The reading is a slip: keep it from the fit.")
@click.option("--auto", is_flag=True, help="Let the fit decide again.")
@click.option("--value", type=float, help="Which reading, if there are several at that time.")
@click.option("--perturbation", help="The same, by its perturbation.")
def slip(
    run: RunDirectory,
    data_set: str,
    observable: str,
    time: float,
    keep: bool,
    drop: bool,
    auto: bool,
    value: float | None,
    perturbation: str | None,
) -> None:
    """Overrule the fit on whether one reading is a slip. The run is then fitted again."""
    if keep + drop + auto != 1:
        raise InputError("Give one of --keep, --drop and --auto.")
    verdict = "keep" if keep else "drop" if drop else "auto"
    ask_engine(run, asks.Rule(data_set, observable, str(time), verdict, value, perturbation))
