"""eden report"""

from pathlib import Path

import click

from edentui.cli.profile import profile
from edentui.cli.runs import run_argument
from engine.errors import InputError
from engine.record.run import RunDirectory

REPORT = "report.html"


@click.command()
@run_argument
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Write to this file, not to RUN/{REPORT}.",
)
@click.option("--profiles", is_flag=True, help="First compute the profile likelihood of every unknown.")
def report(run: RunDirectory, output: Path | None, profiles: bool) -> None:
    """Write a run's report as one HTML file that needs no other, and print its path.

    The run need not be finished.
    """
    from edentui.report.page import render

    if output and output.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite a lab result
        raise InputError(f"--output must name an .html file, not '{output}'.")
    if profiles:
        click.get_current_context().invoke(profile, source=str(run.path))
    page = render(run).encode()
    path = output or run.path / REPORT
    try:
        if output:
            output.write_bytes(page)
        else:
            run.folder.write(REPORT, page)
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another place with --output."
        ) from None
    click.echo(path)
