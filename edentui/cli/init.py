"""eden init"""

import os
from pathlib import Path

import click

from engine.errors import InputError


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file to write, in place of stdout."
)
def init(model: Path, output: Path | None) -> None:
    """Draft a commented campaign file from a model's own symbols.

    MODEL is Antimony (.ant), SBML (.xml), a Markov chain (.csv, .tsv, .xlsx) or a PEtab problem (.yaml).
    """
    from engine.problem.draft import draft_campaign

    if output is None:
        click.echo(draft_campaign(model, model.as_posix()), nl=False)
        return
    text = draft_campaign(
        model, os.path.relpath(model.parent.resolve() / model.name, output.parent.resolve())
    )
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{output} was not written: {error.strerror}.") from None
    click.echo(
        f"Wrote {output}. Put in your own prices, times and noise, then run: eden check {output}", err=True
    )
