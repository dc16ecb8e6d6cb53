"""eden list"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from campaigns.catalogue import titles
from edentui.cli.runs import find_runs, say
from edentui.cli.status import status_of
from engine.errors import InputError
from engine.record.money import show
from engine.record.run import RunDirectory


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def list_runs(as_json: bool) -> None:
    """List the runs in ./runs and in this directory, and the bundled campaigns."""
    runs = [_status(path) for path in find_runs()]
    if as_json:
        click.echo(json.dumps({"runs": runs, "campaigns": titles()}, indent=2))
        return
    if runs:
        _print_columns([("RUN", "STATE", "ROUND", "SPENT", "TITLE"), *map(_row, runs)])
    else:
        say("There are no runs here.", err=False)
    click.echo()
    _print_columns([("CAMPAIGN", "TITLE"), *titles().items()])


def _status(path: Path) -> dict[str, Any]:
    try:
        run = RunDirectory(path)
        return status_of(run, run.snapshot())
    except (InputError, OSError) as error:
        return {"run": str(path), "state": None, "error": str(error)}


def _row(run: dict[str, Any]) -> tuple[str, ...]:
    if run["state"] is None:
        return run["run"], "unreadable", "", "", run["error"]
    spent = f"{show(run['spent'])} of {show(run['budget'])}"
    return run["run"], run["state"], str(run["round"]), spent, run["title"]


def _print_columns(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip(), err=False)
