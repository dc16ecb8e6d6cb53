"""The Plan page: what the money left would buy. And the progress towards the goals."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal

from edentui.cli.options import parse_assignments
from edentui.dashboard.clerk import Clerk
from edentui.dashboard.dialogs import Field, FormDialog
from edentui.dashboard.look import is_ascii, meter, paragraphs, side_by_side
from edentui.dashboard.panel import Live, Panel, boxed
from edentui.dashboard.rows import Cell, Column, Rows
from edentui.dashboard.view import TROUBLES, View
from edentui.terminal import answers
from edentui.terminal.plan_plot import curve_layers
from edentui.terminal.plot import Plot
from edentui.terminal.text import number, price, safe
from engine.record.answers import Item, PlanAnswer
from engine.record.changes import check_amount
from engine.record.ids import spell_settings
from engine.record.reports import GoalReport

_METER_WIDTH, _MOST_GOAL_LINES = 10, 3


class Goals(Panel):
    """A meter shows (goal / error)²: the share of the information needed that is in hand."""

    def watches(self, view: View) -> object:
        return view.fit

    def redraw(self, view: View) -> None:
        super().redraw(view)
        goals = view.summary.get("goals", {}) if view.summary else {}
        self.display = bool(goals)
        self.border_title = f"Goals: {sum(goal['met'] for goal in goals.values())} of {len(goals)} met"

    def draw(self, view: View, width: int) -> RenderableType:
        goals = view.summary.get("goals", {}) if view.summary else {}
        cells = [_progress(name, goals[name]) for name in sorted(goals, key=lambda name: goals[name]["met"])]
        lines = side_by_side(cells, width)
        more = [Text("`eden status` has the rest.", "dim")] * (len(lines) > _MOST_GOAL_LINES)
        return Text("\n").join([*lines[: _MOST_GOAL_LINES - len(more)], *more])


def _progress(name: str, goal: GoalReport) -> Text:
    share = 1.0 if goal["met"] else (goal["goal"] / goal["error"]) ** 2 if goal["error"] else 0.0
    figures = f" {number(goal['error'], 2)} {'met' if goal['met'] else 'for'} {number(goal['goal'])}"
    if goal.get("provisional"):
        share, figures = 1.0, f"{figures}, not converged"
    return Text.assemble(
        meter(share, _METER_WIDTH, "green" if goal["met"] else "yellow"), " ", safe(name, "bold"), figures
    )


class PlanCurve(Panel):
    plan: PlanAnswer | None = None

    def draw(self, view: View, width: int) -> RenderableType:
        if not (self.plan and self.plan["experiments"]):
            return ""
        layers = curve_layers(self.plan)
        return Plot(layers, x_label="money", log_y=True, height=self.size.height, ascii=is_ascii(self.app))


class LikelyPurchases(Rows[tuple[int, Item]]):
    TITLE = "Likely purchases"
    COLUMNS = (
        Column("experiment", 16, grow=2),
        Column("price", 7, right=True),
        Column("settings", 12, grow=2, needs=56, prose=True),
    )

    def identity(self, item: tuple[int, Item]) -> int:
        return item[0]

    def cells(self, item: tuple[int, Item]) -> Sequence[Cell]:
        return (
            item[1]["id"],
            price(item[1]["price"]),
            safe(spell_settings(item[1].get("settings", {})), "dim"),
        )


class PlanFindings(Panel):
    text = Text()

    def draw(self, view: View, width: int) -> RenderableType:
        return self.text


class PlanPage(Container, Live):
    """A plan is worked out only while the page is in sight, and stays until a newer one is ready."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "ask", show=False, priority=True)]

    def __init__(self) -> None:
        self._curve, self._purchases, self._findings = (
            PlanCurve(classes="box"),
            LikelyPurchases(),
            PlanFindings(),
        )
        self._box = boxed("What the money would buy", self._findings)
        super().__init__(Horizontal(self._curve, self._purchases), self._box)
        self._curve.border_title = answers.CURVE_TITLE
        self._typed: Mapping[str, str] = {"budget": "", "goals": ""}
        self._budget: float | None = None
        self._goals: dict[str, float] = {}
        self._asked: object = None
        self._is_busy = False

    def watches(self, view: View) -> object:
        return view.revision, self._typed, self._is_busy

    def redraw(self, view: View) -> None:
        state, orders = view.state, [order.experiment for order in view.state.pending]
        question = view.fit, state.left, orders, [*state.excluded], {**state.prices}, self._typed
        if view.fit is None:
            self._purchases.show([], "The plan comes with the first fit.")
        elif question != self._asked and not self._is_busy:
            self._asked, self._is_busy = question, True
            self._box.border_subtitle = "working it out…"
            self._work_out(view)

    @work
    async def _work_out(self, view: View) -> None:
        as_of, plan = view.state.round, None
        try:
            with Clerk(view.run) as clerk:
                plan = await clerk.ask(budget=self._budget, goals=self._goals)
            lead = " ".join([answers.headline(plan), *plan["verdict"]])
            rest = answers.as_text([*answers.precision(plan), *plan["notes"]])
            self._findings.text = Text.assemble(safe(lead, "bold"), "\n\n", paragraphs(rest))
        except TROUBLES as error:
            self._findings.text = paragraphs(str(error), "red")
        self._curve.plan, self._is_busy = plan, False
        self._purchases.show(list(enumerate(plan["experiments"])) if plan else [], "Nothing.")
        self._box.border_subtitle = f"as of round {as_of}; enter tries another sum or goal"
        self._curve.refresh()
        self._findings.refresh(layout=True)

    def action_ask(self) -> None:
        fields = [
            Field("budget", self._typed["budget"], "what is left"),
            Field("goals", self._typed["goals"], "such as k1=0.2, k2=0.1"),
        ]
        intro = "The run is not changed. With a goal and no budget, it finds the least sum."
        self.app.push_screen(FormDialog("Plan for another sum or goal", intro, fields, "plan", self._take))

    async def _take(self, typed: Mapping[str, str]) -> bool:
        goals = parse_assignments([typed["goals"]] if typed["goals"] else [], "Goals")
        self._budget = check_amount("budget", typed["budget"]) if typed["budget"] else None
        self._goals, self._typed = goals, dict(typed)
        return True
