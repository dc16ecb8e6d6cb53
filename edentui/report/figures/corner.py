"""The members over each unknown, and over each pair."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
from matplotlib.axes import Axes

from edentui.report.figures.chart import Chart, PanelSize, Subplot
from edentui.report.figures.drawing import BLUE, ORANGE, limits, scale, wrapped
from edentui.report.findings import Findings
from edentui.terminal import wording
from engine.arrays import Floats
from engine.errors import InputError

_UNKNOWNS, _MOST_UNKNOWNS = 6, 12
_MEMBERS_DRAWN, _BINS = 2_000, 30
_CELL = 1.5  # inches, or more where there are few


def charts(found: Findings, names: Sequence[str] = ()) -> Iterator[Chart]:
    reports = {report["name"]: report for report in found.summary["parameters"]}
    members = found.members()
    varying = [name for name in members if name in reports and np.ptp(members[name].to_numpy()) > 0]
    chosen = [name for name in dict.fromkeys(names or _most_telling(found)) if name in varying]
    if len(names) > _MOST_UNKNOWNS:
        raise InputError(f"A corner plot holds at most {_MOST_UNKNOWNS} unknowns, not {len(names)}.")
    if not (chosen := chosen[: len(names) or _UNKNOWNS]):
        return
    drawn, logs = members[chosen].to_numpy()[:_MEMBERS_DRAWN], [reports[name]["log"] for name in chosen]
    estimate = [reports[name]["estimate"] for name in chosen]
    caption = (
        "The members over each unknown, and over each pair. A slanted or bent cloud means that the data "
        "cannot tell the two apart."
    )
    if len(chosen) < len(varying) and not names:
        caption += (
            f" These are {len(chosen)} of the {len(varying)} unknowns, from among the least determined."
        )
    panel = Subplot(
        "",
        lambda axes: _draw(axes, chosen, logs, drawn, estimate),
        lambda: [dict(zip(chosen, drawn.T, strict=True))],
    )
    side = max(_CELL * len(chosen), min(2.4 * len(chosen), 7.2), 3.2)
    yield Chart("corner", caption, [panel], PanelSize(1, side + 1.1, side + 0.95, 0.95, 0.95))


def _most_telling(found: Findings) -> list[str]:
    """The two leading unknowns of each open combination, and then the widest."""
    pairs = [list(each["powers"])[:2] for each in found.summary["undetermined"] if len(each["powers"]) > 1]
    return [name for pair in pairs for name in pair] + [r["name"] for r in wording.worst_first(found.summary)]


def _draw(
    frame: Axes, names: Sequence[str], logs: Sequence[bool], members: Floats, estimate: Sequence[float]
) -> None:
    frame.set_axis_off()
    count, alpha = len(names), min(0.8, 12 / math.sqrt(len(members)))
    ends = [limits(np.append(members[:, k], estimate[k]), logs[k]) for k in range(count)]
    for column, row in combinations_with_replacement(range(count), 2):
        axes = frame.inset_axes((column / count, 1 - (row + 1) / count, 0.92 / count, 0.92 / count))
        scale(axes.xaxis, ends[column], logs[column], most=4)
        if row == column:
            edges = (np.geomspace if logs[row] else np.linspace)(
                *ends[row], min(_BINS, 3 + math.isqrt(len(members))) + 1
            )
            axes.stairs(np.histogram(members[:, row], edges)[0], edges, fill=True, color=BLUE, alpha=0.5)
            axes.axvline(estimate[row], color=ORANGE)
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
        else:
            scale(axes.yaxis, ends[row], logs[row], most=4)
            dots = members[:, column], members[:, row]
            axes.plot(*dots, ".", color=BLUE, alpha=alpha, markersize=3.5, mew=0, rasterized=True)
            axes.plot(estimate[column], estimate[row], "+", color=ORANGE, ms=10, mew=2, label="estimate")
            if column:
                axes.set_yticks([])
            else:
                axes.set_ylabel(wrapped(names[row], _CELL))
        if row < count - 1:
            axes.set_xticks([])
        else:
            axes.set_xlabel(wrapped(names[column], _CELL))
            axes.tick_params("x", labelrotation=45)
