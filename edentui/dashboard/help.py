"""The keys, and the terms on the screen."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from edentui.dashboard.actions import SECTIONS
from edentui.dashboard.chrome import key_name
from edentui.dashboard.dialogs import Dialog

_MOVING = {
    "up, down": "Move in a list; also j, k, page up, page down, home and end",
    "tab": "Go to the next panel",
    "enter": "Open a branch of the tree; also right and left",
    "l": "Switch the curves between a linear and a log axis",
}
_TERMS = {
    "members": "The version space: parameter sets that all explain the data",
    "D_param": "Mean squared error of the targets, most often in decades",
    "D_pred": "Mean squared error of the predictions, in units of noise",
    "spread": "The members' errors around the estimate: what to expect",
    "of prior": "An interval's width over the prior's; 100%: nothing learned",
    "error": "A standard deviation; on a log scale, 0.2 is about 20%",
    "visits": "The search's walks through an experiment",
    "thread": "One scatter search, with its best negative log-posterior",
}


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,question_mark", "answer(None)", show=False)]

    def __init__(self) -> None:
        super().__init__("Help", [("pagedown", "for more"), ("escape", "close")])

    def contents(self) -> Iterable[Widget]:
        sections = {
            heading: [(key_name(action.key), f"{action.title:<13}{action.help}") for action in actions]
            for heading, actions in SECTIONS.items()
        }
        sections |= {"Moving": [*_MOVING.items()], "Terms": [*_TERMS.items()]}
        yield VerticalScroll(Static(Text("\n\n").join(_section(*section) for section in sections.items())))


def _section(heading: str, rows: Iterable[tuple[str, str]]) -> Text:
    lines = (Text.assemble((f"{name:>9}  ", "bold cyan"), text) for name, text in rows)
    return Text("\n").join([Text(heading, "bold"), *lines])
