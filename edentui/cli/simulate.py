"""`eden simulate`."""

import csv
import sys
from pathlib import Path

import click

from edentui.cli.options import parse_assignments, parse_times, split_formulas
from engine.errors import InputError


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option("--times", required=True, metavar="0:10:0.5", help="START:STOP:STEP, or a list 0,1,5.")
@click.option("--observe", metavar="A,B", multiple=True, help="Names or formulas. Default: all that changes.")
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="A parameter or initial value.")
@click.option(
    "--start", metavar="STATE", help="Where a chain starts; or A=0.7,B=0.3. Default: its first state."
)
@click.option("--rtol", type=float, default=1e-8, show_default=True, help="Relative tolerance.")
@click.option("--atol", type=float, help="Absolute tolerance. Default: none; every state is followed down.")
@click.option("--max-steps", type=int, default=1_000_000, show_default=True, help="Steps before giving up.")
@click.option(
    "--no-check", is_flag=True, help="Print a solve that cannot be vouched for, such as a chaotic one."
)
def simulate(
    path: Path,
    times: str,
    observe: tuple[str, ...],
    settings: tuple[str, ...],
    start: str | None,
    rtol: float,
    atol: float | None,
    max_steps: int,
    no_check: bool,
) -> None:
    """Simulate a model from time 0 and print CSV.

    MODEL is Antimony (.ant), SBML (.xml), or the table of a Markov chain in continuous time (.csv, .tsv).
    """
    grid, values = parse_times(times), parse_assignments(settings)

    from edentui.api.model import load_model
    from engine.tables.cells import guard_formula
    from engine.tables.write import printable

    model = load_model(path, parse_assignments([start], "--start") if start and "=" in start else start)
    formulas = [formula for text in observe for formula in split_formulas(text)] or list(model.variables)
    if not formulas:
        raise InputError(f"{path}: nothing in this model changes in time. Name what to print with --observe.")
    curves = model.simulate(
        grid, formulas, parameters=values, rtol=rtol, atol=atol, max_steps=max_steps, check=not no_check
    )
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["time", *(guard_formula(printable(formula)) for formula in formulas)])
    writer.writerows([time, *row.tolist()] for time, row in zip(grid, curves, strict=True))
