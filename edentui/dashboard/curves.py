"""Data against the members' curves, for any data set or prediction, hidden states included."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import ClassVar, NamedTuple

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
from edentui.terminal.curve_plot import curve_plot
from edentui.terminal.rival_plots import colours, rivals_plot
from edentui.terminal.text import safe
from engine.record.curves import Curve

_KINDS = {  # a group of curves is of the first kind that it holds
    "misfit": ("!", "bold red"),
    "prediction": ("→", "magenta"),
    "measured": ("●", "green"),
    "subject": ("●", "green"),
    "check": ("·", "cyan"),
    "hidden": ("·", "dim"),
}


_MOST_TOGETHER = 6


def _labels(curve: Curve) -> tuple[str, ...]:
    return curve.source, curve.kind, curve.perturbation, curve.observable, curve.variant


class CurveGroup(NamedTuple):
    name: str
    kind: str
    curves: list[Curve]


class CurveRows(Rows[CurveGroup]):
    COLUMNS = (Column("name", 8, grow=1), Column("", 10, right=True, needs=44))

    def identity(self, item: CurveGroup) -> str:
        return item.name

    def cells(self, item: CurveGroup) -> Sequence[Cell]:
        mark, style = _KINDS[item.kind]
        return Text.assemble((f"{mark} ", style), safe(item.name)), Text(item.kind, style)


class Sources(CurveRows):
    TITLE = "Data and predictions"


class Observables(CurveRows):
    TITLE = "Observables"


class CurvePlot(Widget):
    entry: CurveGroup | None = None
    log_y = False
    rivals: Mapping[str, Curve] = MappingProxyType({})  # by model, where several are drawn together
    colours: Mapping[str, str] = MappingProxyType({})

    def render(self) -> RenderableType:
        if self.entry is None:
            return ""
        [curve] = self.entry.curves
        points = "red" if self.entry.kind == "misfit" else "yellow"
        if len(self.rivals) > 1:
            plot = rivals_plot(self.rivals, self.colours, points)
        else:
            plot = curve_plot(curve, band_style(self.app), points)
        return replace(plot, log_y=self.log_y, height=self.size.height, ascii=is_ascii(self.app))


class Curves(Container, Live):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "pick('Observables')", show=False),
        Binding("left", "pick('Sources')", show=False),
        Binding("l", "toggle_log", show=False),
        Binding("m", "next_model", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._sources, self._observables, self._plot = Sources(), Observables(), CurvePlot(classes="box")
        self._misfits: set[tuple[str, str]] = set()
        self._model: str | None = None  # the one that is shown alone
        self._by_model: dict[str, dict[tuple[str, ...], Curve]] = {}

    def compose(self) -> ComposeResult:
        yield Vertical(self._sources, self._observables)
        yield self._plot

    def watches(self, view: View) -> object:
        return view.fit

    def redraw(self, view: View) -> None:
        empty = "Nothing to draw yet."
        names = list(view.fit.probabilities) if view.fit else []
        self._model = self._model if self._model in names else None
        self._by_model, self._plot.colours = {}, colours(view.state)
        try:
            curves = view.run.curves(view.fit, self._model) if view.fit else []
            if view.fit and len(names) > 1 and self._model is None:
                for name in names[:_MOST_TOGETHER]:
                    self._by_model[name] = {_labels(c): c for c in view.run.curves(view.fit, name)}
        except TROUBLES as error:
            curves, empty = [], "Unreadable."
            announce(self.app, str(error), "error")
        misfits = view.summary["misfits"] if view.summary else []
        if view.summary and self._model:
            misfits = view.summary["models"][self._model]["misfits"]
        self._misfits = {(found["data_set"], found["observable"]) for found in misfits}
        by_source: dict[tuple[bool, str], list[Curve]] = {}
        for curve in curves:
            by_source.setdefault((curve.kind == "prediction", curve.source), []).append(curve)
        entries = [CurveGroup(name, self._kind(group), group) for (_, name), group in by_source.items()]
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
                    CurveGroup(
                        ", ".join(filter(None, [c.observable, c.perturbation * lanes, c.variant])),
                        self._kind([c]),
                        [c],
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
            unit = f", in {entry.curves[0].unit}" if entry.curves[0].unit else ""
            kind = "real, on the range to expect" if entry.kind == "check" else kind
            self._plot.border_title = safe(f"{entry.name} ({kind}{unit}) in {entry.curves[0].source}")
            self._plot.border_subtitle = "press l for linear" if self._plot.log_y else "press l for log"
            self._draw_rivals(entry)
        self._plot.refresh()

    def _draw_rivals(self, entry: CurveGroup) -> None:
        """The leading model's predictions are those averaged over all."""
        labels, is_predicted = _labels(entry.curves[0]), entry.kind == "prediction"
        having = {name: own[labels] for name, own in self._by_model.items() if labels in own}
        self._plot.rivals = {} if is_predicted else having
        if self.view and (fit := self.view.fit) and len(fit.probabilities) > 1:
            shown = self._model or ("all models" if len(having) > 1 else fit.leading_model)
            if is_predicted and self._model in (None, fit.leading_model):
                shown = "the models' average"
            keys = f"press m for another model, l for {'linear' if self._plot.log_y else 'log'}"
            self._plot.border_subtitle = safe(f"{shown}; {keys}")

    def action_next_model(self) -> None:
        if self.view and self.view.fit and len(self.view.fit.probabilities) > 1:
            order = [None, *self.view.fit.probabilities, None]
            self._model = order[order.index(self._model) + 1]
            self.redraw(self.view)

    def action_pick(self, which: str) -> None:
        self.query_one(which).focus()

    def action_toggle_log(self) -> None:
        self._plot.log_y = not self._plot.log_y
        self._draw()
