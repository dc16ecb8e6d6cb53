"""Rival models: their probabilities now and by round, and where each fails."""

from collections.abc import Sequence
from dataclasses import replace

from rich.console import RenderableType
from rich.text import Text

from edentui.dashboard.look import is_ascii
from edentui.dashboard.panel import Live, Panel
from edentui.dashboard.rows import Cell, Column, Rows
from edentui.dashboard.view import View
from edentui.terminal import rival_plots, rivals
from edentui.terminal.text import estimate_and_interval, safe
from engine.record.models import ModelReport, where_it_fails

Entry = tuple[str, ModelReport]


def has_rivals(view: View) -> bool:
    return bool(view.fit and view.fit.probabilities)


class Models(Rows[Entry], Live):
    TITLE = "Most probable first"
    COLUMNS = (
        Column("model", 14, grow=1),
        Column("probability", 13, right=True),
        Column("log-evidence", 12, right=True),
        Column("AIC", 9, right=True),
        Column("BIC", 9, right=True),
        Column("fits", 4, right=True),
    )

    def watches(self, view: View) -> object:
        return view.fit

    def redraw(self, view: View) -> None:
        self.show(list(view.summary.get("models", {}).items()) if view.summary else [])

    def identity(self, item: Entry) -> str:
        return item[0]

    def cells(self, item: Entry) -> Sequence[Cell]:
        name, *figures, fits = rivals.row(*item)
        colour = rival_plots.colours(self.view.state).get(name, "") if self.view else ""
        return safe(name, f"bold {colour}"), *figures, Text(fits, "" if item[1]["fits"] else "bold red")

    def detail(self, item: Entry) -> Text:
        name, report = item
        decision = self.view.summary.get("decision") if self.view and self.view.summary else None
        lines = [safe(line, "yellow") for line in decision["explanation"]] if decision else []
        places = where_it_fails(report["misfits"], report["outliers"])
        lines += [safe(f"{name} misses {place}.", "red") for place in places]
        for unknown, value in report["estimate"].items():
            shown, low, high = estimate_and_interval(value, *report["interval90"][unknown])
            lines.append(safe(f"{name}: {unknown} = {shown} (90%: {low} to {high})"))
        return Text("\n").join(lines)


class Probabilities(Panel):
    def __init__(self) -> None:
        super().__init__(classes="box")
        self.border_title = "Probability of each model"

    def watches(self, view: View) -> object:
        return view.fit

    def redraw(self, view: View) -> None:
        self.display = has_rivals(view)
        super().redraw(view)

    def draw(self, view: View, width: int) -> RenderableType:
        if not (view.summary and (decision := view.summary.get("decision"))):
            return ""
        plot = rival_plots.probability_plot(view.state, decision["decide_at"])
        return replace(plot, height=self.size.height, ascii=is_ascii(self.app))
