"""The report: its sections in order, each from a template of its own."""

import base64
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from edentui.report import opening
from edentui.report.figures import MOST_PANELS, charts_of
from edentui.report.figures.chart import Chart
from edentui.report.figures.drawing import figure_of, saved
from edentui.report.findings import Findings
from edentui.report.methods import methods
from edentui.report.purchases import stories
from edentui.terminal import answers, falloff, text, wording
from engine.errors import InputError
from engine.record import models
from engine.record.ids import base_id, spell_settings
from engine.record.run import RunDirectory

REPORT = "report.html"

# Each is templates/sections/NAME.html, and is left out if that gives nothing.
SECTIONS = {
    "models": "Rival models",
    "goals": "Goals",
    "data": "Data against fit",
    "parameters": "Parameters",
    "variation": "Variation",
    "undetermined": "What the data cannot tell apart",
    "profiles": "Profile likelihoods",
    "predictions": "Predictions",
    "plan": "What the money left would buy",
    "scores": "Progress",
    "budget": "Budget",
    "purchases": "Purchases",
    "hidden": "Hidden states",
    "methods": "Methods",
    "record": "Record",
}
_BEFORE_THE_FIRST_FIT = ("budget", "purchases", "record")
_PIXELS_AN_INCH = 106  # so that three panels fill the page, and all figures have text of one size


@dataclass(frozen=True)
class Picture:
    chart: Chart
    address: str  # for <img>: inside an image, a browser runs no script and fetches nothing
    width: int
    is_first: bool  # of its chart's pages
    left_out: int  # panels, on the last page


def write_report(found: Findings, output: Path | None = None) -> Path:
    if output and output.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite a lab result
        raise InputError(f"The report's output must be an .html file, not '{output}'.")
    page, path = _page(found).encode(), output or found.run.path / REPORT
    try:
        if output:
            output.write_bytes(page)
        else:
            found.run.folder.write(REPORT, page)
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another place with --output."
        ) from None
    return path


def render(run: RunDirectory) -> str:
    return _page(Findings(run, run.state()))


def _page(found: Findings) -> str:
    run, state, environment = found.run, found.state, _environment()
    environment.globals |= {
        "found": found,
        "state": state,
        "summary": found.summary if state.fits else None,
        "settings": asdict(state.settings),
        "pictures": partial(_pictures, found),
        "stories": partial(stories, run, state),
        "methods": partial(methods, found),
    }
    sections = [
        (name, title, Markup(body))
        for name, title in SECTIONS.items()
        if state.fits or name in _BEFORE_THE_FIRST_FIT
        if (body := environment.get_template(f"sections/{name}.html").render().strip())
    ]
    return environment.get_template("report.html").render(
        sections=sections, status=run.snapshot().status.replace("_", " "), version=version("eden-plus")
    )


def _pictures(found: Findings, kind: str, most: int = MOST_PANELS) -> list[Picture]:
    pictures = []
    for chart in charts_of(found, kind):
        pages = chart.at_most(most).pages()
        for page in pages:
            figure = figure_of(page)
            address = "data:image/svg+xml;base64," + base64.b64encode(saved(figure, "svg", 150)).decode()
            left_out = max(len(chart.panels) - most, 0) if page is pages[-1] else 0
            width = round(_PIXELS_AN_INCH * figure.get_figwidth())
            pictures.append(Picture(page, address, width, page is pages[0], left_out))
    return pictures


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edentui.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.plain(value) if type(value) is str else value,  # not the template's own
    )
    environment.filters |= {"number": text.number, "price": text.price, "percent": text.percent}
    environment.filters |= {"counted": text.counted, "change": wording.change, "moment": _moment}
    environment.filters |= {"chance": models.chance, "prose": _prose}
    environment.globals |= {"wording": wording, "estimate_and_interval": text.estimate_and_interval}
    environment.globals |= {"falloff": falloff, "spell_settings": spell_settings, "opening": opening}
    environment.globals |= {"where_it_fails": models.where_it_fails, "of_plan": answers.of_plan}
    environment.globals["base_id"] = base_id
    return environment


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().strftime("%Y-%m-%d %H:%M %Z")


def _prose(sentences: str) -> Markup:
    """What stands between backticks is a command."""
    parts = text.plain(sentences).split("`")
    if len(parts) % 2 == 0:
        return escape("`".join(parts))
    return Markup().join(Markup("<code>%s</code>") % part if k % 2 else part for k, part in enumerate(parts))
