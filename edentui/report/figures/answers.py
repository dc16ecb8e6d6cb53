"""A plan's precision against money, and a prediction under a new condition."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from edentui.report.figures.chart import Chart, Numbers, PanelSize, Subplot
from edentui.report.figures.drawing import COLOURS, GREEN, GREY, limits, scale
from edentui.report.figures.series import PLAIN, ShownCurve
from edentui.report.findings import Findings
from edentui.terminal.answers import curves
from edentui.terminal.text import price
from engine.record.answers import ForecastAnswer, PlanAnswer
from engine.record.curves import Curve


def plans(found: Findings) -> Iterator[Chart]:
    if found.plan and found.plan["price"]:
        yield of_plan(found.plan)


def of_plan(plan: PlanAnswer) -> Chart:
    sums, errors = np.array([point["price"] for point in plan["curve"]], float), curves(plan)

    def draw(axes: Axes) -> None:
        for (name, line), colour in zip(errors.items(), COLOURS, strict=False):
            axes.plot(sums, line, "o-", color=colour, markersize=4, label=name)
        if plan["flat_at"] is not None:
            axes.axvline(plan["flat_at"], color=GREY, linestyle="--", linewidth=1, label="where it flattens")
        scale(axes.yaxis, limits(np.ravel(list(errors.values())), log=True), log=True)
        scale(axes.xaxis, limits(sums), most=7)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: price(value)))
        axes.set(xlabel="money still to spend", ylabel="error to expect (% of today's)")
        axes.grid(axis="y")

    def numbers() -> Iterator[Numbers]:
        yield {"money": sums, **{f"error of {name} (% of today's)": line for name, line in errors.items()}}

    caption = "The error to expect from the best purchases found for each sum."
    return Chart("plan", caption, [Subplot("", draw, numbers)], PanelSize(1, 6.6, 3.2))


def of_forecast(forecast: ForecastAnswer) -> Chart:
    panels, times = [], np.array(forecast["time"], float)
    order = np.argsort(times)
    for name, centres in forecast["predictions"].items():
        low, high = np.array(forecast["interval90"][name], float).T
        bands = np.array([low, centres, high], float)[:, order]
        curve = Curve("", "prediction", "", name, times[order], bands, bands[:0], np.empty((3, 0)))
        curve = replace(curve, unit=forecast["units"].get(name, ""), time_unit=forecast["time_unit"])
        of_subjects = forecast.get("subject_interval90", {}).get(name)
        outer = np.array(of_subjects, float)[order].T if of_subjects else None
        panels.append(ShownCurve(curve, "", middle="mean", new_subjects=outer).panel(GREEN))
    return Chart("forecast", "The members' mean and 90% band.", panels, PLAIN).spread_out()
