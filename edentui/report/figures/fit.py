"""Data against fit, with residuals and χ²."""

from collections.abc import Iterator
from dataclasses import replace

from edentui.report.figures.chart import Chart
from edentui.report.figures.series import PLAIN, WITH_RESIDUALS
from edentui.report.figures.titles import shown_as
from edentui.report.findings import Findings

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
    curves = found.curves("measured")
    misfits = {(each["data_set"], each["observable"]) for each in found.summary["misfits"]}
    panels = []
    for series in shown_as(curves):
        curve = series.curve
        is_misfit = (curve.source, curve.observable) in misfits
        series = replace(series, title=series.title + ": not explained" * is_misfit)
        panels.append(series.panel(alarm=is_misfit or curve.residuals[2].any()))
    judged = any(curve.residuals.size for curve in curves)
    yield Chart("fit", _CAPTION + _RESIDUALS * judged, panels, WITH_RESIDUALS if judged else PLAIN)
