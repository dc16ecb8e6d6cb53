"""Data against the members' curves, for any data set or prediction, hidden states included."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.widget import Widget

from edentui.dashboard.look import announce, band_style, is_ascii
from edentui.dashboard.panel import Live
from edentui.dashboard.rows import Cell, Column, Rows
from edentui.dashboard.view import TROUBLES, View
from edentui.terminal.plot import Band, Layer, Line, Plot, Points
from edentui.terminal.text import safe
from engine.record.curves import Curve

_KINDS = {  # a group of curves is of the first kind that it holds
    "misfit": ("!", "bold red"),
    "prediction": ("→", "magenta"),
    "measured": ("●", "green"),
    "hidden": ("·", "dim"),
}
_MARKERS = {0: ("●", "data"), -1: ("▼", "at most"), 1: ("▲", "at least")}  # by censoring
_MEMBERS_DRAWN = 3


class Entry(NamedTuple):
    name: str
    kind: str
    curves: list[Curve]


class Entries(Rows[Entry]):
    COLUMNS = (Column("name", 8, grow=1), Column("", 10, right=True, needs=44))

    def identity(self, item: Entry) -> str:
        return item.name

    def cells(self, item: Entry) -> Sequence[Cell]:
        mark, style = _KINDS[item.kind]
        return Text.assemble((f"{mark} ", style), safe(item.name)), Text(item.kind, style)


class Sources(Entries):
    TITLE = "Data and predictions"


class Observables(Entries):
    TITLE = "Observables"


def _with_finite_times(curve: Curve) -> tuple[Curve, str]:
    """A steady state has the time infinity. It is drawn past the last time, or as a level if it is alone."""
    times, readings = curve.times, curve.readings.copy()
    steady = np.isinf(readings[0])
    if np.isinf(times).all():
        readings[0] = 0.5
        bands, members = (np.repeat(values[:, :1], 2, axis=1) for values in (curve.bands, curve.members))
        return replace(
            curve, times=np.arange(2.0), bands=bands, members=members, readings=readings
        ), "steady state"
    if not steady.any():
        return curve, "time"
    finite = times[np.isfinite(times)]
    readings[0, steady] = finite[-1] + (np.ptp(finite) or 1) / 10
    return replace(curve, readings=readings), "time, then the steady state"


class CurvePlot(Widget):
    entry: Entry | None = None
    log_y = False

    def render(self) -> RenderableType:
        if self.entry is None:
            return ""
        [curve] = self.entry.curves
        curve, x_label = _with_finite_times(curve)
        low, median, high = curve.bands
        band = band_style(self.app)
        layers: list[Layer] = [Band(curve.times, low, high, "5-95%", band)]
        if band != "dim":  # without colours, they could not be told from the median
            for n, member in enumerate(curve.members[:_MEMBERS_DRAWN]):
                layers.append(Line(curve.times, member, "" if n else "members", "dim blue"))
        layers.append(Line(curve.times, median, "median", "cyan"))
        times, values, censoring = curve.readings
        for side, (marker, label) in _MARKERS.items():
            if (chosen := censoring == side).any():
                colour = "red" if self.entry.kind == "misfit" else "yellow"
                layers.append(Points(times[chosen], values[chosen], label, colour, marker))
        return Plot(
            layers, x_label=x_label, log_y=self.log_y, height=self.size.height, ascii=is_ascii(self.app)
        )


class Curves(Container, Live):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "pick('Observables')", show=False),
        Binding("left", "pick('Sources')", show=False),
        Binding("l", "toggle_log", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._sources, self._observables, self._plot = Sources(), Observables(), CurvePlot(classes="box")
        self._misfits: set[tuple[str, str]] = set()

    def compose(self) -> ComposeResult:
        yield Vertical(self._sources, self._observables)
        yield self._plot

    def watches(self, view: View) -> object:
        return view.fit

    def redraw(self, view: View) -> None:
        empty = "Nothing to draw yet."
        try:
            curves = view.run.curves(view.fit) if view.fit else []
        except TROUBLES as error:
            curves, empty = [], "Unreadable."
            announce(self.app, str(error), "error")
        misfits = view.summary["misfits"] if view.summary else []
        self._misfits = {(found["data_set"], found["observable"]) for found in misfits}
        by_source: dict[tuple[bool, str], list[Curve]] = {}
        for curve in curves:
            by_source.setdefault((curve.kind == "prediction", curve.source), []).append(curve)
        entries = [Entry(name, self._kind(group), group) for (_, name), group in by_source.items()]
        self._sources.show(entries, empty=empty)

    def _kind(self, curves: Sequence[Curve]) -> str:
        kinds = {"misfit" if (c.source, c.observable) in self._misfits else c.kind for c in curves}
        return next(kind for kind in _KINDS if kind in kinds)

    def on_rows_moved(self, moved: Rows.Moved) -> None:
        if moved.rows is self._sources:
            curves = self._sources.current.curves if self._sources.current else []
            lanes = len({curve.perturbation for curve in curves}) > 1  # several on one gel
            self._observables.show(
                [
                    Entry(
                        f"{c.observable}, {c.perturbation}" if lanes else c.observable, self._kind([c]), [c]
                    )
                    for c in sorted(curves, key=lambda curve: (curve.kind == "hidden", curve.observable))
                ],
            )
        else:
            self._draw()

    def _draw(self) -> None:
        self._plot.entry = entry = self._observables.current
        if entry:
            kind = "hidden state" if entry.kind == "hidden" else entry.kind
            self._plot.border_title = safe(f"{entry.name} ({kind}) in {entry.curves[0].source}")
            self._plot.border_subtitle = "press l for linear" if self._plot.log_y else "press l for log"
        self._plot.refresh()

    def action_pick(self, which: str) -> None:
        self.query_one(which).focus()

    def action_toggle_log(self) -> None:
        self._plot.log_y = not self._plot.log_y
        self._draw()
