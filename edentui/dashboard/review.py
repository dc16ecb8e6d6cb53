"""The review of a proposal: what it is, what it would gain, and what else could be bought."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from edentui.dashboard.dialogs import Dialog
from edentui.dashboard.look import is_ascii
from edentui.dashboard.panel import Panel
from edentui.dashboard.rows import Cell, Column, Rows
from edentui.dashboard.view import View
from edentui.terminal import falloff, rival_plots, rivals, wording
from edentui.terminal.text import percent, price, safe
from engine.record.money import total
from engine.record.reports import Option
from engine.record.state import Proposal


class Candidate(NamedTuple):
    experiment: str
    price: float
    proposed: bool
    option: Option | None


Verb = Literal["approve", "settings", "other", "reject", "next"]
_STYLES = {"chosen": "bold yellow", "barred": "red", "": ""}


class CandidateRows(Rows[Candidate]):
    COLUMNS = (
        Column("", 9),
        Column("experiment", 20, grow=1),
        Column("price", 8, right=True),
        Column("D_param", 7, right=True),
        Column("D_pred", 7, right=True),
    )

    def cells(self, item: Candidate) -> Sequence[Cell]:
        role = Text("proposed", "bold yellow") if item.proposed else Text("runner-up", "dim")
        gains = (item.option["gain_param"], item.option["gain_pred"]) if item.option else (None, None)
        return role, item.experiment, price(item.price), *map(wording.change, gains)


class Staleness(Panel):
    """Another dashboard or a command may decide the proposal while it is being read here."""

    def __init__(self, proposal: Proposal) -> None:
        super().__init__()
        self._proposal = proposal

    def redraw(self, view: View) -> None:
        self.display = self._proposal not in view.state.proposals

    def draw(self, view: View, width: int) -> Text:
        return safe(f"{self._proposal.id} is no longer waiting: it was decided or withdrawn.", "bold red")


class Review(Dialog[tuple[Verb, str]]):
    """Answers with what to do, and the experiment under the cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "decide('approve')", show=False),
        Binding("s", "decide('settings')", show=False),
        Binding("o", "decide('other')", show=False),
        Binding("r", "decide('reject')", show=False),
        Binding("n", "decide('next')", show=False),
        Binding("q", "answer(None)", show=False),
    ]

    def __init__(self, view: View, proposal: Proposal) -> None:
        waiting = view.state.proposals
        place = f" ({waiting.index(proposal) + 1} of {len(waiting)})" if len(waiting) > 1 else ""
        hints = [("enter", "approve"), ("o", "pick another"), ("r", "reject"), *[("n", "next")] * bool(place)]
        hints[1:1] = [("s", "change a setting")] * bool(proposal.settings)
        super().__init__(f"Proposal {proposal.id}{place}", [*hints, ("escape", "later")])
        self._view, self._proposal = view, proposal
        self._advice = view.run.advice(proposal.advice) if proposal.advice else None
        self._candidates, self._account = CandidateRows(), Static()
        option = view.run.option(proposal)
        self.set_class(bool(option and option.get("contrasts")), "-with-curves")

    def contents(self) -> Iterable[Widget]:
        return Staleness(self._proposal), self._candidates, VerticalScroll(self._account)

    def on_mount(self) -> None:
        proposal = self._proposal
        others = self._advice["runners_up"] if self._advice else []
        self._candidates.show(
            [
                Candidate(proposal.experiment, proposal.price, True, self._view.run.option(proposal)),
                *(Candidate(option["experiment"], option["price"], False, option) for option in others),
            ]
        )

    def on_rows_moved(self) -> None:
        if candidate := self._candidates.current:
            self._account.update(
                Group(
                    self._particulars(candidate),
                    *self._cautions(),
                    *self._contrasts(candidate),
                    *_falloff(candidate),
                )
            )

    def _contrasts(self, candidate: Candidate) -> list[RenderableType]:
        found = candidate.option.get("contrasts", []) if candidate.option else []
        styles, ascii = rival_plots.colours(self._view.state), is_ascii(self.app)
        return [replace(rival_plots.contrast_plot(each, styles), height=12, ascii=ascii) for each in found]

    def _particulars(self, candidate: Candidate) -> Table:
        option, left = candidate.option, self._view.state.left
        after = total([left, -candidate.price])
        rows = {
            "Experiment": candidate.experiment,
            "What to do": option["description"] if option else "",
            "Price": f"{price(candidate.price)}, leaving {price(after)} of {price(left)}",
        }
        if option:
            rows["Expected"] = wording.expected(option)
            if contrasts := option.get("contrasts"):
                rows["Rivals"] = rivals.contrast_in_words(contrasts[0])
            pins = ", ".join(f"{name} to {percent(factor)}" for name, factor in option["pins"].items())
            rows["Pins down"] = f"{pins} of the interval's width" if pins else "no single unknown by much"
            first, *others = wording.follow_ups(option) or ["nothing is planned after it"]
            rows |= {"Limited": limit} if (limit := falloff.limited_by(option)) else {}
            rows["Then"] = first
            # Each further line needs a key of its own, and no label.
            rows |= {" " * (k + 1): line for k, line in enumerate(others)}
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        for name, text in rows.items():
            table.add_row(name, safe(text, "bold" if name in ("Experiment", "Price") else ""))
        return table

    def _cautions(self) -> list[Text]:
        lines = [safe(note, "yellow") for note in self._advice["notes"]] if self._advice else []
        if self._view.summary and self._view.summary["misfits"]:
            lines.insert(
                0, Text("The model does not explain all the data, so these gains are in doubt.", "red")
            )
        return lines

    def on_rows_chosen(self) -> None:
        self.action_decide("approve")

    def action_decide(self, verb: Verb) -> None:
        if self._candidates.current:
            self.action_answer((verb, self._candidates.current.experiment))


def _falloff(candidate: Candidate) -> list[RenderableType]:
    if not (rows := candidate.option.get("falloff") if candidate.option else None):
        return []
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column()
    for row in rows:
        # A value stays on one line with its gain.
        cells = [
            (f"{value}:{gain}".replace(" ", "\N{NO-BREAK SPACE}"), _STYLES[role])
            for value, gain, role in falloff.cells(row)
        ]
        table.add_row(safe(row["name"]), Text("  ").join(Text(*cell) for cell in cells))
    return [Text(f"\n{falloff.LEGEND}", "dim"), table]
