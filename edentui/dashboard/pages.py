"""Which panels each page holds. dashboard.tcss lays them out for the terminal's size."""

from collections.abc import Callable

from textual.containers import Container, Horizontal, Vertical
from textual.widget import Widget

from edentui.dashboard.curves import Curves
from edentui.dashboard.history import Log, Purchases
from edentui.dashboard.models import Models, Probabilities
from edentui.dashboard.panel import boxed
from edentui.dashboard.parameters import ParameterRows
from edentui.dashboard.plan import Goals, PlanPage
from edentui.dashboard.profiles import ParametersPage
from edentui.dashboard.rows import Detailed
from edentui.dashboard.scores import ScoreCurve
from edentui.dashboard.search import FitFigures, SearchFigures, SearchTree


def _figures() -> list[Widget]:
    return [
        boxed("Tree search", SearchFigures()),
        boxed("Fit (CESS) and version space", FitFigures()),
    ]


def _overview() -> Widget:
    return Container(
        Goals(classes="box"),
        Horizontal(ScoreCurve("D_param"), ScoreCurve("D_pred"), Vertical(*_figures(), id="work"), id="top"),
        Horizontal(SearchTree(), ParameterRows(), id="middle"),
        Horizontal(Purchases(), Log(), id="bottom"),
    )


def _search() -> Widget:
    return Container(Horizontal(*_figures(), id="figures"), SearchTree())


def _models() -> Widget:
    return Container(Probabilities(), Detailed(Models()))


PAGES: dict[str, tuple[str, Callable[[], Widget]]] = {
    "Overview": ("Scores by round, and the rest at a glance", _overview),
    "Search": ("The tree, its workers, and the fit's threads", _search),
    "Parameters": ("Intervals, misfits and what is undetermined", ParametersPage),
    "Curves": ("Data against the members' curves", Curves),
    "Purchases": ("Orders in the lab; each one's cost and gain", lambda: Detailed(Purchases())),
    "Log": ("All that has happened", lambda: Detailed(Log())),
    "Plan": ("What the money left would buy", PlanPage),
    "Models": ("Rival models' probabilities, and where each fails", _models),
}
