"""Data against fit, with residuals and χ²."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from edentui.report.figures.chart import Chart
from edentui.report.figures.series import PLAIN, WITH_RESIDUALS
from edentui.report.figures.titles import shown_as
from edentui.report.findings import Findings
from engine.record.curves import Curve
from engine.record.reports import Misfit

_CAPTION = (
    "The readings against the members' median and 90% band. The band leaves out the noise of a reading. "
    "Each panel has its own axis, and a series of more than 2,000 readings is thinned."
)
_RESIDUALS = (
    " Under each are the residuals: the reading less the best fit, in widths of the noise. About 19 in 20 "
    "should lie in the grey band, with no trend. χ² is the sum of their squares, slips apart, and should be "
    "about the number of readings."
)


def charts(found: Findings) -> Iterator[Chart]:
    yield of_curves(found.curves("measured"), found.summary["misfits"])


def of_curves(curves: Sequence[Curve], unexplained: Sequence[Misfit]) -> Chart:
    misfits = {(each["data_set"], each["observable"]) for each in unexplained}
    panels = []
    for series in shown_as(curves):
        curve = series.curve
        sources = series.lanes if series.lanes and curve.source == curve.perturbation else [curve.source]
        is_misfit = any((source, curve.observable) in misfits for source in sources)
        series = replace(series, title=series.title + ": not explained" * is_misfit)
        panels.append(series.panel(alarm=is_misfit or curve.residuals[2].any()))
    judged = any(curve.residuals.size for curve in curves)
    return Chart("fit", _CAPTION + _RESIDUALS * judged, panels, WITH_RESIDUALS if judged else PLAIN)
