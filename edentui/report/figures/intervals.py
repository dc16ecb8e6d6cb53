"""The unknowns' estimates and intervals."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from edentui.report.figures.chart import Chart, PanelSize, Subplot
from edentui.report.figures.drawing import BLUE, GREY, limits, scale, wrapped
from edentui.report.findings import Findings
from edentui.terminal import wording
from engine.record.reports import ParameterReport

_ROWS = 50  # in a panel
_NAME_INCHES = 4.0


def charts(found: Findings, names: Sequence[str] = ()) -> Iterator[Chart]:
    """Unknowns differ in size and unit, so each is drawn against its own estimate."""
    reports = [each for each in wording.worst_first(found.summary) if not names or each["name"] in names]
    by_scale = [[report for report in reports if report["log"] == log] for log in (True, False)]
    parts = [own[start : start + _ROWS] for own in by_scale for start in range(0, len(own), _ROWS)]
    for place, part in enumerate(parts, start=1):
        left = 0.3 + min(_NAME_INCHES, 0.08 * max(len(report["name"]) for report in part))
        caption = "The 90% interval of each unknown" + (
            ", over its estimate. A factor of 1 is the estimate itself."
            if part[0]["log"]
            else " on a linear scale, in per cent of its estimate, or of half the interval if that is more."
        )
        layout = PanelSize(1, 9.9, 0.7 + 0.2 * len(part), left)
        yield Chart("intervals" + f"-{place}" * (len(parts) > 1), caption, [_panel(part)], layout)


def _panel(reports: Sequence[ParameterReport]) -> Subplot:
    estimate, low, high = np.array([[each["estimate"], each["low"], each["high"]] for each in reports]).T
    log, names = reports[0]["log"], [report["name"] for report in reports]

    def draw(axes: Axes) -> None:
        ends = np.array([low, high])
        size = np.maximum(np.abs(estimate), (high - low) / 2)
        ends = ends / estimate if log else 100 * (ends - estimate) / np.where(size > 0, size, 1)
        centre, targets = float(log), np.array([report["target"] for report in reports])
        for chosen, colour, label in ((targets, BLUE, "target"), (~targets, GREY, "other unknown")):
            if chosen.any():
                rows, label = np.flatnonzero(chosen), "" if targets.all() else label
                axes.hlines(
                    rows, ends[0, chosen], ends[1, chosen], colors=colour, linewidth=7, alpha=0.6, label=label
                )
                axes.plot([centre] * len(rows), rows, "|", color=colour, markersize=7)
        axes.set_yticks(range(len(names)), [wrapped(name, _NAME_INCHES, lines=1) for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
        scale(axes.xaxis, limits(np.append(ends, centre), log), log, most=9)
        axes.set_xlabel("value over the estimate" if log else "distance from the estimate (%)")
        axes.grid(axis="x")

    return Subplot(
        "", draw, lambda: [{"unknown": names, "estimate": estimate, "low90": low, "high90": high}], names
    )
