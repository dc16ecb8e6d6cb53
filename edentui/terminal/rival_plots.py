"""Rival models in plots for a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edentui.terminal.curve_plot import curve_plot
from edentui.terminal.plot import Layer, Line, Plot, Points, ShadedBand, heights
from engine.record.curves import Curve
from engine.record.models import Contrast
from engine.record.state import RunState

_COLOURS = ("cyan", "magenta", "green", "blue", "red", "white")  # yellow is for data


def colours(state: RunState) -> dict[str, str]:
    """A model keeps its colour when the lead changes."""
    names = dict.fromkeys(name for fit in state.fits for name in sorted(fit.probabilities))
    return {name: _COLOURS[k % len(_COLOURS)] for k, name in enumerate(names)}


def change_marks(state: RunState, layers: Sequence[Layer]) -> list[Layer]:
    """For a plot by round: an upright line before each fit whose models an amendment has changed."""
    shown = np.concatenate([np.asarray(y, float) for layer in layers for y in heights(layer)])
    shown = shown[shown > 0]
    rounds = [round for round in state.model_changes if 0 < round < len(state.fits) and len(shown)]
    return [
        Line([round - 0.5] * 2, [shown.min(), shown.max()], "" if k else "models changed", "dim red")
        for k, round in enumerate(rounds)
    ]


def probability_plot(state: RunState, decide_at: float) -> Plot:
    rounds = [fit.round for fit in state.fits]
    layers: list[Layer] = [Line([0, max(rounds[-1], 1)], [decide_at] * 2, f"decided at {decide_at:g}", "dim")]
    layers.append(Points([0], [0], marker=" "))  # so that the axis starts at 0
    for name, colour in colours(state).items():
        shares = [fit.probabilities.get(name, np.nan) for fit in state.fits]
        layers += [Line(rounds, shares, name, colour), Points(rounds, shares, style=colour)]
    return Plot([*change_marks(state, layers), *layers], x_label="round", whole_x=True)


def rivals_plot(curves: Mapping[str, Curve], styles: Mapping[str, str], points: str = "yellow") -> Plot:
    """Each model's median between the edges of its 90% band, under the readings. `curves` are by model."""
    plots = {name: curve_plot(curve, points=points) for name, curve in curves.items()}
    edges: list[Layer] = []
    medians: list[Layer] = []
    for name, plot in reversed(plots.items()):
        for layer in plot.layers:
            if isinstance(layer, ShadedBand):
                edges += [Line(layer.x, y, style=f"dim {styles[name]}") for y in (layer.low, layer.high)]
            elif isinstance(layer, Line):
                medians.append(replace(layer, label=name, style=f"bold {styles[name]}"))
    first = next(iter(plots.values()))
    return replace(first, layers=[*edges, *medians, *(p for p in first.layers if isinstance(p, Points))])


def contrast_plot(contrast: Contrast, styles: Mapping[str, str]) -> Plot:
    times, nothing = np.array(contrast["times"]), np.empty((3, 0))
    curves = {
        name: Curve("", "prediction", "", "", times, np.array(band), np.array(band)[:0], nothing)
        for name, band in contrast["bands"].items()
    }
    plot, read = rivals_plot(curves, styles), [time for time in contrast["read"] if np.isfinite(time)]
    lows = np.array([band[0] for band in contrast["bands"].values()])
    marks = Points(
        read, [np.min(lows, where=np.isfinite(lows), initial=0)] * len(read), "read", "yellow", "▲"
    )
    title = f"What each model expects of {contrast['observable']} under {contrast['perturbation']}"
    return replace(plot, layers=[*plot.layers, *[marks] * bool(read)], title=title)
