"""eden report"""

from pathlib import Path
from typing import cast

import click

from edentui.cli.profile import profile
from edentui.cli.runs import run_argument
from engine.record.answers import PlanAnswer
from engine.record.run import RunDirectory


@click.command()
@run_argument
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file, not to RUN/report.html.",
)
@click.option(
    "--figures",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write each figure there as SVG and PDF, with its numbers as CSV, and the methods paragraph.",
)
@click.option("--profiles", is_flag=True, help="First compute the profile likelihood of every unknown.")
@click.option("--plan", is_flag=True, help="Add what the money left would buy, as `eden plan` finds it.")
def report(run: RunDirectory, output: Path | None, figures: Path | None, profiles: bool, plan: bool) -> None:
    """Write a run's report as one HTML file that needs no other, and print its path.

    The run need not be finished.
    """
    from edentui.report.files import write_figures
    from edentui.report.findings import Findings
    from edentui.report.page import write_report

    if profiles:
        click.get_current_context().invoke(profile, source=str(run.path))
    found = Findings(run, run.state())
    if plan:
        from edentui.api.run import open_run

        found.plan = cast(PlanAnswer, open_run(run.path).plan())
    click.echo(write_report(found, output))
    if figures:
        write_figures(found, figures)
        click.echo(figures)
