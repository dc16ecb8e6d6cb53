"""Each subject's fit, and the visual predictive check of the population."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from edentui.report.figures.chart import Chart, Numbers, PanelSize, Subplot
from edentui.report.figures.drawing import BLUE, INK, ORANGE, limits, scale, wrapped
from edentui.report.figures.series import PLAIN
from edentui.report.figures.titles import shown_as
from edentui.report.findings import Findings
from engine.record.curves import Curve

_CHECK = (
    "Visual predictive check. The study was simulated again with new subjects. In each bin of time, the "
    "lines are the 10th, 50th and 90th percentiles of the real readings, and the bands are where 90% of the "
    "simulated studies put them. A line should stay in its band. Readings are scaled to the typical curve "
    "of their bin, so that doses can be compared."
)


def charts(found: Findings) -> Iterator[Chart]:
    panels = []
    for series in shown_as(found.curves("subject")):
        panel = series.panel()
        panels.append(
            replace(panel, names=[*panel.names, series.curve.perturbation.removeprefix("subject ")])
        )
    caption = "Each subject's readings, against the median and 90% band of that subject's own fit."
    yield Chart("subjects", caption, panels, PLAIN)


def checks(found: Findings) -> Iterator[Chart]:
    groups = defaultdict(list)
    for curve in found.curves("check"):
        groups[curve.source, curve.observable].append(curve)
    panels = [_check(percentiles) for percentiles in groups.values()]
    yield Chart("vpc", _CHECK, panels, PanelSize(columns=2, width=4.95, height=3.4, rows=3))


def _check(percentiles: Sequence[Curve]) -> Subplot:
    first = percentiles[0]

    def draw(axes: Axes) -> None:
        for curve in percentiles:
            is_median = curve.perturbation.startswith("50")
            what, colour = ("median", ORANGE) if is_median else ("10th and 90th", BLUE)
            low, _, high = curve.bands
            band = {"color": colour, "alpha": 0.25, "label": f"simulated {what}"}
            if len(curve.times) > 1:
                axes.fill_between(curve.times, low, high, linewidth=0, **band)  # type: ignore[arg-type]
            else:
                axes.vlines(curve.times, low, high, linewidth=14, **band)  # type: ignore[arg-type]
            style = "o-" if is_median else "o--"
            axes.plot(*curve.readings[:2], style, color=INK, ms=3, linewidth=1.1, label=f"real {what}")
        shown = np.concatenate([[*curve.bands.ravel(), *curve.readings[1]] for curve in percentiles])
        scale(axes.yaxis, limits(shown))
        scale(axes.xaxis, limits(first.times))
        axes.set(xlabel=first.time_label, ylabel=wrapped(first.value_label, 2.8))

    def numbers() -> Iterator[Numbers]:
        for curve in percentiles:
            yield {
                "observable": curve.observable,
                "unit": curve.unit,
                "of": curve.perturbation,
                curve.time_label: curve.times,
                "real": curve.readings[1],
                **dict(zip(("low90", "median", "high90"), curve.bands, strict=True)),
            }

    return Subplot(first.source, draw, numbers, (first.source, first.observable))
