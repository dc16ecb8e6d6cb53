"""eden submit, fail and retract"""

from pathlib import Path
from typing import Any

import click

from edentui.cli.decide import reason_option, set_option
from edentui.cli.runs import RunCommand, ask_engine, completing, run_argument
from engine.errors import InputError
from engine.link import protocol as asks
from engine.record.options import Options, parse_columns, parse_only
from engine.record.run import RunDirectory
from engine.record.state import RunState

_refund_option = click.option("--refund", is_flag=True, help="Charge nothing for it.")
_exclude_option = click.option("--exclude", is_flag=True, help="Do not offer the experiment again.")


def _ordered_or_all(run: RunDirectory, state: RunState) -> list[str]:
    return list(
        dict.fromkeys([*(p.experiment for p in state.pending), *(item["id"] for item in run.menu(state))])
    )


@click.command(cls=RunCommand)
@run_argument
@click.argument("experiment", shell_complete=completing(_ordered_or_all))
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--correct", is_flag=True, help="Replace an earlier result.")
@click.option("--cost", type=float, help="What it really cost, if that is not its price.")
@click.option("--note", default="", help="Kept in the journal.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME=HEADING",
    help="The column or block that holds an observable, a quantity of the model, or time.",
)
@click.option("--ignore", multiple=True, metavar="HEADING", help="A column that varies and does not matter.")
@click.option("--only", multiple=True, metavar="HEADING=VALUE", help="Read only the rows that have this.")
@click.option("--missing", multiple=True, metavar="CODE", help="A number that stands for no value; or none.")
@click.option("--time-unit", metavar="UNIT", help="The file's unit of time, where it names none.")
@click.option("--time-zero", metavar="TIME", help="When the experiment began, by the file's clock.")
@click.option("--plate", type=click.Path(path_type=Path), metavar="MAP", help="What is in each well.")
@click.option("--new", is_flag=True, help="The readings are new, though the run holds the same numbers.")
@click.option("--preview", is_flag=True, help="Only show what would be read and charged.")
@click.option("--json", "as_json", is_flag=True, help="With --preview: print the readings as JSON.")
@set_option("What the lab really did, where that is not as ordered: dose=40.")
def submit(
    run: RunDirectory,
    experiment: str,
    file: Path,
    columns: tuple[str, ...],
    ignore: tuple[str, ...],
    only: tuple[str, ...],
    missing: tuple[str, ...],
    time_unit: str | None,
    time_zero: str | None,
    plate: Path | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Hand in a lab result as CSV, TSV or xlsx. It is safely stored when this returns.

    EXPERIMENT is an experiment's id, ordered or not, or the id of the proposal that it was ordered by. With
    --plate it may be `all`: every order that has wells on the plate.
    """
    plate_file = None if plate is None else str(plate.absolute())
    options = Options(
        parse_columns(columns), ignore, parse_only(only), time_unit, time_zero, plate_file, missing=missing
    )
    request = asks.Submit(experiment, str(file.absolute()), options=vars(options), **fields)
    if request.preview:
        from edentui.cli.preview import preview

        preview(run, request, as_json)
    elif as_json:
        raise InputError("--json goes with --preview.")
    else:
        ask_engine(run, request)


@click.command(cls=RunCommand)
@run_argument
@click.argument(
    "experiment", shell_complete=completing(lambda run, state: (p.experiment for p in state.pending))
)
@_refund_option
@click.option("--cost", type=float, help="Charge this much for it.")
@_exclude_option
@reason_option
def fail(
    run: RunDirectory, experiment: str, refund: bool, cost: float | None, exclude: bool, reason: str
) -> None:
    """Record that an ordered experiment gave no result. By default it is charged and stays on offer."""
    if refund and cost is not None:
        raise InputError("Give either --refund or --cost.")
    ask_engine(run, asks.Fail(experiment, 0.0 if refund else cost, not exclude, reason))


@click.command(cls=RunCommand)
@run_argument
@click.argument("result", shell_complete=completing(lambda run, state: (r.name for r in state.results)))
@_refund_option
@_exclude_option
@reason_option
def retract(run: RunDirectory, result: str, refund: bool, exclude: bool, reason: str) -> None:
    """Take a result out of the fit. By default it stays charged, and may be offered again."""
    ask_engine(run, asks.Retract(result, refund, not exclude, reason))
