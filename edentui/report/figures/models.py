"""Rival models: their probabilities by round, and each one's fit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from edentui.report.figures import fit
from edentui.report.figures.chart import WIDE, Chart, Subplot
from edentui.report.figures.drawing import COLOURS, GREY, scale, wrapped
from edentui.report.figures.progress import CHANGE, label_rounds
from edentui.report.findings import Findings
from engine.record.models import Contrast, chance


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
        "models",
        caption + CHANGE * bool(found.state.model_changes),
        [Subplot("", draw, lambda: numbers)],
        WIDE,
    )


def contrasts(found: Findings) -> Iterator[Chart]:
    """For the next experiment: the oldest order, or else the first proposal."""
    ordered = [
        p.proposal for p in found.state.pending if p.proposal and p.proposal.experiment == p.experiment
    ]
    for proposal in [*ordered, *found.state.proposals][:1]:
        option = found.run.option(proposal)
        colours = dict(zip(found.fit.probabilities, cycle(COLOURS), strict=False))
        panels = [_contrast(each, colours, found) for each in (option.get("contrasts", []) if option else [])]
        caption = (
            f"Why {proposal.experiment} is next: each live model's median and 90% band for it. "
            "The upright lines are the times at which it is read."
        )
        yield Chart("contrasts", caption, panels)


def _contrast(contrast: Contrast, colours: dict[str, str], found: Findings) -> Subplot:
    time_label, value_label = found.labels_of(contrast["observable"])
    times = np.array(contrast["times"])
    bands = {name: np.array(band) for name, band in contrast["bands"].items()}
    timed = np.isfinite(times)

    def draw(axes: Axes) -> None:
        for place, (name, (low, median, high)) in enumerate(bands.items()):
            look: dict[str, Any] = {
                "color": colours.get(name, GREY),
                "label": f" {wrapped(name, 3, lines=1)}",
            }
            if timed.sum() > 1:
                axes.fill_between(times[timed], low[timed], high[timed], color=look["color"], alpha=0.2, lw=0)
                axes.plot(times[timed], median[timed], **look)
            else:
                axes.vlines(place, low[-1], high[-1], look["color"])
                axes.plot(place, median[-1], "o", **look)
                axes.set(xticks=[], xlim=(-1, len(bands)))
        for time in filter(np.isfinite, contrast["read"] if timed.sum() > 1 else ()):
            axes.axvline(time, color=GREY, linewidth=0.5)
        axes.set(xlabel=time_label if timed.sum() > 1 else "model", ylabel=wrapped(value_label, 2.2))

    numbers = [
        {
            "observable": value_label,
            "model": name,
            time_label: times,
            "low90": low,
            "median": median,
            "high90": high,
        }
        for name, (low, median, high) in bands.items()
    ]
    names = [contrast["observable"], contrast["perturbation"]]
    return Subplot(contrast["perturbation"], draw, lambda: numbers, names)


def fits_of_the_others(found: Findings) -> Iterator[Chart]:
    """Files are numbered, as a model's name need not suit a file."""
    for place, (name, report) in enumerate(list(found.summary.get("models", {}).items())[1:], start=2):
        chart = fit.of_curves(found.curves("measured", name), report["misfits"])
        caption = f"The model {name}, with probability {chance(report['probability'])}. {chart.caption}"
        panels = [replace(p, title=f"{name}: {p.title}", names=[*p.names, name]) for p in chart.panels]
        yield replace(chart, name=f"fit-of-model-{place}", caption=caption, panels=panels)
