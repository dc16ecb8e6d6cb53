"""eden export: a run as a PEtab problem."""

from pathlib import Path
from typing import Any

import click

from edentui.cli.runs import run_argument
from engine.record.run import RunDirectory


@click.command()
@run_argument
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--petab-version", type=click.IntRange(1, 2), help="Default: 1, unless only 2 can express the run."
)
@click.option(
    "--censored",
    type=click.Choice(["mark", "drop", "refuse"]),
    default="mark",
    show_default=True,
    help="PEtab has no censored readings: write their limits with a mark, leave them out, or write nothing.",
)
@click.option("--model", metavar="NAME", help="Among rivals. Default: the most probable.")
@click.option("--force", is_flag=True, help="Replace the files of an earlier export.")
def export(
    run: RunDirectory, folder: Path, petab_version: int | None, censored: Any, model: str | None, force: bool
) -> None:
    """Write a run's model and data to DIR as a PEtab problem, with the version space as a table."""
    from engine.desk.export import export_run

    exported = export_run(run, petab_version, censored, model)
    path = exported.write(folder, overwrite=force)
    for line in (f"Wrote a PEtab {exported.version} problem.", *exported.notes):
        click.echo(line, err=True)
    click.echo(path)
