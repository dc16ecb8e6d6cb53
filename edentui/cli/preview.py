"""eden submit --preview"""

import json
import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from edentui.cli.runs import say
from edentui.terminal.curve_plot import preview_plots
from engine.link.client import send
from engine.link.protocol import Submit
from engine.record.look import Look
from engine.record.run import RunDirectory


def preview(run: RunDirectory, request: Submit, as_json: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        look = Look(Path(scratch, "look.npz"))
        reply = send(run, replace(request, look=str(look.path)))
        if as_json:
            readings = [reading for result in look.results() for reading in _readings(result)]
            click.echo(
                json.dumps({"readings": readings, "message": reply.message, "warnings": reply.warnings})
            )
            return
        console = Console(stderr=True, highlight=False)
        for plot in preview_plots(look.curves()):
            console.print(plot, "")
    for line in (*reply.message.splitlines(), *(f"Note: {warning}" for warning in reply.warnings)):
        say(line)


def _readings(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Beyond the first four, a key is there only if some reading needs it."""
    lists = {name: column.tolist() for name, column in columns.items() if name != "censored" or column.any()}
    lists["time"] = [time if math.isfinite(time) else "inf" for time in lists["time"]]
    conditions = {
        name.partition(":")[2]: lists.pop(name) for name in list(lists) if name.startswith("condition:")
    }
    if conditions:
        lists["conditions"] = [
            dict(zip(conditions, row, strict=True)) for row in zip(*conditions.values(), strict=True)
        ]
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
