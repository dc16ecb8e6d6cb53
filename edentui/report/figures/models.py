"""Rival models: their probabilities by round, and each one's fit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from edentui.report.figures import fit
from edentui.report.figures.chart import WIDE, Chart, Panel
from edentui.report.figures.drawing import COLOURS, GREY, scale, wrapped
from edentui.report.figures.progress import CHANGE, label_rounds
from edentui.report.findings import Findings
from engine.record.models import chance


def charts(found: Findings) -> Iterator[Chart]:
    if "decision" not in found.summary:
        return
    fits = [fit for fit in found.state.fits if fit.probabilities]
    rounds, level = [fit.round for fit in fits], found.summary["decision"]["decide_at"]
    names = dict.fromkeys(name for fit in reversed(fits) for name in fit.probabilities)
    lines = {name: np.array([fit.probabilities.get(name, np.nan) for fit in fits]) for name in names}

    def draw(axes: Axes) -> None:
        for (name, line), colour, marker in zip(
            lines.items(), cycle(COLOURS), cycle("osD^v<>"), strict=False
        ):
            # Matplotlib leaves a label that starts with "_" out of the legend.
            axes.plot(rounds, line, color=colour, marker=marker, ms=4, label=f" {wrapped(name, 3, lines=1)}")
        axes.axhline(level, color=GREY, linestyle="--", linewidth=1, label=f"decided at {level:g}")
        scale(axes.yaxis, (-0.04, 1.04), most=6)
        label_rounds(axes, found.state)
        axes.set_ylabel("probability")

    numbers = [{"model": name, "round": rounds, "probability": line} for name, line in lines.items()]
    caption = "The probability of each model by round, given that one of them is right."
    yield Chart(
        "models", caption + CHANGE * bool(found.state.model_changes), [Panel("", draw, lambda: numbers)], WIDE
    )


def fits_of_the_others(found: Findings) -> Iterator[Chart]:
    """Files are numbered, as a model's name need not suit a file."""
    for place, (name, report) in enumerate(list(found.summary.get("models", {}).items())[1:], start=2):
        chart = fit.of_curves(found.curves("measured", name), report["misfits"])
        caption = f"The model {name}, with probability {chance(report['probability'])}. {chart.caption}"
        panels = [replace(p, title=f"{name}: {p.title}", names=[*p.names, name]) for p in chart.panels]
        yield replace(chart, name=f"fit-of-model-{place}", caption=caption, panels=panels)
