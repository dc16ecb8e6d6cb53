"""The campaign's predictions, and the states that nobody read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edentui.report.figures.chart import Chart
from edentui.report.figures.drawing import GREEN, PURPLE
from edentui.report.figures.series import PLAIN
from edentui.report.figures.titles import shown_as
from edentui.report.findings import Findings
from engine.record.curves import Curve


def charts(found: Findings) -> Iterator[Chart]:
    panels = []
    for series in shown_as(found.curves("prediction")):
        curve = series.curve
        ranges = found.summary.get("subject_interval90", {}).get(curve.source, {}).get(curve.observable, [])
        is_its_own = not curve.dose and len(ranges) == len(curve.times)  # else they are of a whole series
        panels.append(
            replace(series, new_subjects=np.array(ranges, float).T if is_its_own else None).panel(GREEN)
        )
    caption = "Predictions: the members' median and 90% band, without the noise of a reading."
    yield Chart("predictions", caption, panels, PLAIN)


def hidden_states(found: Findings) -> Iterator[Chart]:
    """Results under one perturbation have the same hidden states: the longest curve stands for all."""
    longest: dict[tuple[str, str], Curve] = {}
    for curve in found.curves("hidden"):
        key = curve.perturbation, curve.observable
        if key not in longest or curve.times[-1] > longest[key].times[-1]:
            longest[key] = replace(curve, source=curve.perturbation)
    order = list(dict.fromkeys(perturbation for perturbation, _ in longest))
    curves = sorted(longest.values(), key=lambda curve: (order.index(curve.source), curve.observable))
    caption = "What a result did not read, under each perturbation: the members' median and 90% band."
    yield Chart("hidden", caption, [series.panel(PURPLE) for series in shown_as(curves)], PLAIN)
