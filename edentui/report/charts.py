"""The charts of the whole run: errors by round, money, and the unknowns."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogFormatter, MaxNLocator

from edentui.report.drawing import BLUE, GREY, INK, ORANGE, RED, as_image
from edentui.terminal.text import number, plain, price
from engine.arrays import Floats
from engine.record.reports import Band, ParameterReport
from engine.record.state import RunState

_LABEL_LENGTH = 48
_MEMBERS_DRAWN = 1500


def _axes(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def _label(name: str) -> str:
    return plain(name if len(name) <= _LABEL_LENGTH else name[: _LABEL_LENGTH - 1] + "…")


class _PlainLog(LogFormatter):
    """Labels the ticks that Matplotlib would, without its mathtext."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and number(x)


def label_log_axis(axis: Axis) -> None:
    axis.set_major_formatter(_PlainLog())
    axis.set_minor_formatter(_PlainLog(minor_thresholds=(1, 0.4)))


def error_curve(rounds: Sequence[int], bands: Sequence[Band], truth: Sequence[float] | None) -> str:
    figure, axes = _axes(5.4, 3.0)
    mean, low, high = np.array([[band["mean"], band["low"], band["high"]] for band in bands]).T
    if len(rounds) == 1:
        axes.vlines(rounds, low, high, color=BLUE, alpha=0.2, linewidth=12)
    axes.fill_between(rounds, low, high, color=BLUE, alpha=0.16, linewidth=0, label="5–95% of members")
    marker = "o" if len(rounds) < 50 else ""
    axes.plot(rounds, mean, color=BLUE, marker=marker, markersize=4, label="members' mean")
    if truth is not None:
        axes.plot(rounds, truth, color=ORANGE, marker=marker, markersize=4, label="the estimate")
    if (np.isfinite(mean) & (mean > 0)).any():
        axes.set_yscale("log")
        label_log_axis(axes.yaxis)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("round")
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=3)
    return as_image(figure)


def spending(state: RunState) -> str:
    """Each purchase as a step towards the budget."""
    figure, axes = _axes(10.8, 2.5)
    costs = np.array([purchase.cost for purchase in state.purchases])
    starts = np.cumsum(costs) - costs
    for label, colour, statuses in (
        ("result in hand", BLUE, ("done",)),
        ("ordered", ORANGE, ("pending",)),
        ("failed or retracted", RED, ("failed", "retracted")),
    ):
        if chosen := [k for k, purchase in enumerate(state.purchases) if purchase.status in statuses]:
            axes.bar(np.add(chosen, 1), costs[chosen], 0.7, starts[chosen], color=colour, label=label)
    axes.axhline(state.budget, color=INK, linestyle="--", linewidth=1, label="budget")
    axes.set(xlabel="purchase", ylabel="spent so far", xlim=(0.4, len(costs) + 0.6))
    axes.set_ylim(0, 1.06 * max(state.budget, costs.sum()) or 1)
    axes.xaxis.set_major_locator(MaxNLocator(20, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: price(value)))
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=4)
    return as_image(figure)


def intervals(reports: Sequence[ParameterReport]) -> str:
    """Of unknowns that are all on a log scale, or all on a linear one."""
    figure, axes = _axes(10.8, 0.7 + 0.19 * len(reports))
    rows = range(len(reports))
    colours = [BLUE if report["target"] else GREY for report in reports]
    estimate, low, high = np.array([[r["estimate"], r["low"], r["high"]] for r in reports]).T
    axes.hlines(rows, low, high, colors=colours, linewidth=6, alpha=0.45)
    axes.scatter(estimate, rows, s=14, c=colours, zorder=3)
    axes.set_yticks(rows, [_label(report["name"]) for report in reports])
    axes.set_ylim(len(reports) - 0.4, -0.6)
    if reports[0]["log"]:
        axes.set_xscale("log")
        label_log_axis(axes.xaxis)
    axes.set_xlabel("value")
    axes.grid()
    return as_image(figure)


def members_in_plane(across: ParameterReport, up: ParameterReport, points: Floats) -> str:
    """`points` is [member, 2]."""
    figure, axes = _axes(3.6, 2.9)
    x, y = points[:: len(points) // _MEMBERS_DRAWN + 1].T
    axes.plot(x, y, ".", color=BLUE, alpha=0.3, markersize=4, markeredgewidth=0, rasterized=True)
    axes.plot(across["estimate"], up["estimate"], "+", color=ORANGE, markersize=11, markeredgewidth=2)
    for report, axis, set_scale in ((across, axes.xaxis, axes.set_xscale), (up, axes.yaxis, axes.set_yscale)):
        axis.set_label_text(_label(report["name"]))
        if report["log"]:
            set_scale("log")
            label_log_axis(axis)
    return as_image(figure)
