"""eden submit, fail and retract"""

from pathlib import Path

import click

from edentui.cli.decide import reason_option, set_option
from edentui.cli.runs import RunCommand, ask_engine, completing, run_argument
from engine.errors import InputError
from engine.link import protocol as asks
from engine.record.events import Chosen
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
@click.option("--pool", is_flag=True, help="Treat several subjects as replicates.")
@click.option("--note", default="", help="Kept in the journal.")
@click.option("--preview", is_flag=True, help="Only say what would be read and charged.")
@set_option("What the lab really did, where that is not as ordered: dose=40.")
def submit(
    run: RunDirectory,
    experiment: str,
    file: Path,
    correct: bool,
    cost: float | None,
    pool: bool,
    note: str,
    preview: bool,
    settings: Chosen,
) -> None:
    """Hand in a lab result as CSV, TSV or xlsx. It is safely stored when this returns.

    EXPERIMENT is an experiment's id, ordered or not, or the id of the proposal that it was ordered by.
    """
    ask_engine(
        run,
        asks.Submit(experiment, str(file.absolute()), correct, pool, cost, note, preview, settings=settings),
    )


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
