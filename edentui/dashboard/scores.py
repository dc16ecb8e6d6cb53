"""The scores by round on a log axis: the paper's Figure 1."""

import math
from collections.abc import Sequence
from typing import Literal

from rich.console import RenderableType
from rich.text import Text

from edentui.dashboard.look import band_style, facts, is_ascii
from edentui.dashboard.panel import Panel
from edentui.dashboard.view import View
from edentui.terminal.plot import Layer, Line, Plot, Points, ShadedBand
from edentui.terminal.rival_plots import change_marks
from edentui.terminal.text import number
from engine.record import reports
from engine.record.events import Fitted

Score = Literal["D_param", "D_pred"]


class ScoreCurve(Panel):
    """Against the truth in a simulated lab. A real lab has none, so there it is the members' spread."""

    def __init__(self, score: Score) -> None:
        super().__init__(id=score.lower(), classes="box")
        self._score = score
        self.border_title = score

    def watches(self, view: View) -> object:
        return view.fit

    def redraw(self, view: View) -> None:
        super().redraw(view)
        if view.fit:
            band, estimate = self._read(view.fit, scored=view.fit.scores is not None)
            self.display = band is not None  # a campaign may have nothing to predict
            self.border_title = (
                f"{self._score} {'against the truth' if view.fit.scores else '(no truth known)'}"
            )
            mean = number(band["mean"] if band else None)
            latest = (
                [("members", mean), ("estimate", number(estimate))] if view.fit.scores else [("spread", mean)]
            )
            self.border_subtitle = facts(*latest)

    def draw(self, view: View, width: int) -> RenderableType:
        if view.fit is None:
            return Text("The curve starts when the first fit is done.", "dim")
        layers = self._layers(
            view.state.fits, view.fit.scores is not None, marked=len(view.state.fits) < width / 4
        )
        return Plot(
            [*change_marks(view.state, layers), *layers],
            x_label="round",
            log_y=True,
            whole_x=True,
            height=self.size.height,
            ascii=is_ascii(self.app),
        )

    def _layers(self, fits: Sequence[Fitted], scored: bool, marked: bool) -> list[Layer]:
        rounds = [fit.round for fit in fits]
        bands, estimates = zip(*(self._read(fit, scored) for fit in fits), strict=True)
        low, mean, high = (
            [band[part] if band else math.nan for band in bands] for part in ("low", "mean", "high")
        )
        layers: list[Layer] = [
            ShadedBand(rounds, low, high, "5-95%", band_style(self.app)),
            Line(rounds, mean, "members" if scored else "version space's spread", "cyan"),
        ]
        if scored:
            layers.append(Line(rounds, estimates, "" if marked else "estimate", "yellow"))
        if marked and scored:
            layers.append(Points(rounds, estimates, "estimate", "yellow"))
        elif marked:
            layers.append(Points(rounds, mean, style="cyan"))
        return layers

    def _read(self, fit: Fitted, scored: bool) -> tuple[reports.Band | None, float | None]:
        """The members' band, and the estimate's own score."""
        of_param = self._score == "D_param"
        if not scored:
            return fit.spread_param if of_param else fit.spread_pred, None
        if fit.scores is None:
            return None, None
        if of_param:
            return fit.scores["members_param"], fit.scores["d_param"]
        return fit.scores["members_pred"], fit.scores["d_pred"]
