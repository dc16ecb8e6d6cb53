"""The errors round by round, and the money."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from edentui.report.figures.chart import WIDE, Chart, PanelSize, Subplot
from edentui.report.figures.drawing import BLUE, INK, ORANGE, RED, limits, scale
from edentui.report.findings import Findings
from edentui.terminal.text import price
from engine.record.state import RunState

CHANGE = " Rounds on the two sides of a dotted line are of different models."
_AIMS = {
    "param": ("Error of the targets", "D_param (squared decades)"),
    "pred": ("Error of the predictions", "D_pred (noise variances)"),
}
_STATUSES = (
    ("result in hand", BLUE, ("done",)),
    ("ordered", ORANGE, ("pending",)),
    ("failed or retracted", RED, ("failed", "retracted")),
)


def charts(found: Findings) -> Iterator[Chart]:
    caption = "Mean squared errors by round. Lower is better. " + (
        "They are measured against the simulated lab's truth."
        if found.fit.scores
        else "A real lab has no known truth, so they are the members' spread around the estimate: the error "
        "to expect if the model is right."
    )
    caption += CHANGE * bool(found.state.model_changes)
    panels = [panel for aim in _AIMS for panel in _errors(found.state, aim)]
    yield Chart("progress", caption, panels, PanelSize(columns=2, width=4.95, height=2.9))


def _errors(state: RunState, aim: str) -> Iterator[Subplot]:
    """Against the truth where there is one. Otherwise the members' spread stands in for the error."""
    fits = state.fits
    scores: list[Any] = [fit.scores for fit in fits]
    if scores[-1]:
        bands = [score and score[f"members_{aim}"] for score in scores]
    else:
        bands = [getattr(fit, f"spread_{aim}") for fit in fits]
    if not (known := [k for k, band in enumerate(bands) if band]):
        return
    rounds, (title, label) = [fits[k].round for k in known], _AIMS[aim]
    columns = {key: np.array([bands[k][key] for k in known], float) for key in ("mean", "low", "high")}
    if scores[-1]:
        columns["estimate"] = np.array([scores[k][f"d_{aim}"] for k in known], float)

    def draw(axes: Axes) -> None:
        log, marker = bool((columns["mean"] > 0).any()), "o" if len(rounds) < 50 else ""
        scale(axes.yaxis, limits(np.concatenate(list(columns.values())), log), log)
        ends = columns["low"], columns["high"]
        if len(rounds) == 1:
            axes.vlines(rounds, *ends, color=BLUE, alpha=0.2, linewidth=12)
        axes.fill_between(rounds, *ends, color=BLUE, alpha=0.2, linewidth=0, label="90% of members")
        axes.plot(rounds, columns["mean"], color=BLUE, marker=marker, ms=4, label="mean of members")
        if "estimate" in columns:
            axes.plot(rounds, columns["estimate"], color=ORANGE, marker=marker, ms=4, label="estimate")
        label_rounds(axes, state)
        axes.set_ylabel(label)
        axes.grid(axis="y")

    yield Subplot(title, draw, lambda: [{"score": f"D_{aim}", "round": rounds, **columns}], [f"D_{aim}"])


def label_rounds(axes: Axes, state: RunState) -> None:
    for first in state.model_changes:
        axes.axvline(first - 0.5, color=INK, linestyle=":", linewidth=1, label="model changed")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("round")


def spending(found: Findings) -> Iterator[Chart]:
    purchases, budget = found.state.purchases, found.state.budget
    costs = np.array([purchase.cost for purchase in purchases])
    starts = np.cumsum(costs) - costs

    def draw(axes: Axes) -> None:
        for label, colour, statuses in _STATUSES:
            if chosen := [k for k, purchase in enumerate(purchases) if purchase.status in statuses]:
                axes.bar(np.add(chosen, 1), costs[chosen], 0.7, starts[chosen], color=colour, label=label)
        axes.axhline(budget, color=INK, linestyle="--", linewidth=1, label="budget")
        axes.set(xlabel="purchase", ylabel="spent so far", xlim=(0.4, len(costs) + 0.6))
        axes.set_ylim(0, 1.06 * max(budget, costs.sum()) or 1)
        axes.xaxis.set_major_locator(MaxNLocator(20, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: price(value)))
        axes.grid(axis="y")

    numbers = {
        "purchase": range(1, len(costs) + 1),
        "experiment": [purchase.experiment for purchase in purchases],
        "status": [purchase.status for purchase in purchases],
        "cost": costs,
        "total": starts + costs,
    }
    panels = [Subplot("", draw, lambda: [numbers])] if purchases else []
    yield Chart("spending", "The cost of each purchase, as a step towards the budget.", panels, WIDE)
