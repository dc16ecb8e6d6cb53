"""Choosing one of very many experiments by typing a few words."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType
from textual.widget import Widget

from edentui.dashboard.clerk import Clerk
from edentui.dashboard.dialogs import Dialog, Field, Typed
from edentui.dashboard.look import announce
from edentui.dashboard.rows import Cell, Column, Detailed, Rows
from edentui.dashboard.view import TROUBLES
from edentui.terminal import answers, wording
from edentui.terminal.text import price, safe
from engine.record.answers import Gain
from engine.record.run import RunDirectory

_GAINS_AT_ONCE, _GLANCE_SECONDS = 16, 0.2


class PickerItem(NamedTuple):
    value: str  # what the engine is told
    name: str
    description: str = ""
    price: float | None = None
    note: str = ""


class Choices(Rows[PickerItem], can_focus=False):
    COLUMNS: Sequence[Column] = (
        Column("experiment", 20, grow=2),
        Column("price", 8, right=True),
        Column("", 12),
        Column("description", 20, grow=3, needs=100, prose=True),
    )

    def identity(self, item: PickerItem) -> PickerItem:
        return item

    def cells(self, item: PickerItem) -> Sequence[Cell]:
        cost = "" if item.price is None else price(item.price)
        return item.name, cost, safe(item.note, "yellow"), safe(item.description, "dim")

    def detail(self, item: PickerItem) -> Text:
        return safe(f"{item.name}: {item.description}" if item.description else item.name)


class ChoicesWithGains(Choices):
    """`gains` has those that have been worked out. None is for an experiment that has none."""

    COLUMNS = (
        *Choices.COLUMNS[:2],
        Column("D_param", 7, right=True),
        Column("D_pred", 7, right=True),
        *Choices.COLUMNS[2:],
    )

    def __init__(self) -> None:
        super().__init__()
        self.gains: dict[str, Gain | None] = {}

    def cells(self, item: PickerItem) -> Sequence[Cell]:
        name, cost, *rest = super().cells(item)
        if not (gain := self.gains.get(item.value)):
            return name, cost, "" if item.value in self.gains else Text("…", "dim"), "", *rest
        return name, cost, wording.change(gain["gain"]), wording.change(gain["gain_pred"]), *rest

    def detail(self, item: PickerItem) -> Text:
        gain = self.gains.get(item.value)
        return (
            safe(f"{answers.gain(gain)}. ", "bold") + super().detail(item) if gain else super().detail(item)
        )

    def wanted(self) -> list[str]:
        """The next few in sight that have not been worked out."""
        in_sight = self.items[self.scroll_offset.y :][: self.size.height]
        return [item.value for item in in_sight if item.value not in self.gains][:_GAINS_AT_ONCE]


class Index:
    """Finds the choices that hold every word; those with all of them in their name come first."""

    def __init__(self, choices: Sequence[PickerItem]) -> None:
        self.choices = choices
        self._names = [choice.name.lower() for choice in choices]
        self._texts = [f"{choice.name} {choice.note} {choice.description}".lower() for choice in choices]

    def find(self, query: str) -> Sequence[PickerItem]:
        found: Sequence[int] = range(len(self.choices))
        words = query.lower().split()
        if not words:
            return self.choices
        for word in words:
            found = [n for n in found if word in self._texts[n]]
        named = found
        for word in words:
            named = [n for n in named if word in self._names[n]]
        return [self.choices[n] for n in dict.fromkeys([*named, *found])]


class Picker(Dialog[PickerItem]):
    """`first` are there at once. `menu` is read in a thread; with it, an id@times may be typed.

    Given the run to be `valued_in`, each choice gets its gain as it comes into sight.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "relay('move(-1)')", show=False),
        Binding("down", "relay('move(1)')", show=False),
        Binding("pageup", "relay('turn(-1)')", show=False),
        Binding("pagedown", "relay('turn(1)')", show=False),
    ]

    def __init__(
        self,
        title: str,
        first: Sequence[PickerItem],
        menu: Callable[[], list[PickerItem]] | None = None,
        query: str = "",
        valued_in: RunDirectory | None = None,
    ) -> None:
        super().__init__(title, [("enter", "choose"), ("escape", "cancel")])
        self._index, self._menu = Index(first), menu
        self._query = Typed(Field("search", query, "Type any words to search"))
        self._query.select_on_focus = False
        self._choices, self._run = ChoicesWithGains() if valued_in else Choices(), valued_in
        self._is_loading = menu is not None

    def contents(self) -> Iterable[Widget]:
        return self._query, Detailed(self._choices)

    def on_mount(self) -> None:
        self._filter()
        if self._menu:
            self.call_after_refresh(self._load, self._menu)
        if self._run and isinstance(self._choices, ChoicesWithGains):
            self._value(self._run, self._choices)

    @work
    async def _value(self, run: RunDirectory, choices: ChoicesWithGains) -> None:
        with Clerk(run) as clerk:
            while True:
                if wanted := choices.wanted():
                    choices.gains |= dict.fromkeys(wanted) | await _gains_of(clerk, wanted)
                    choices.refresh()
                    choices.post_message(choices.Moved(choices))  # so that the detail is drawn again too
                await asyncio.sleep(_GLANCE_SECONDS)

    @work
    async def _load(self, menu: Callable[[], list[PickerItem]]) -> None:
        try:
            self._index = await asyncio.to_thread(lambda: Index([*self._index.choices, *menu()]))
        except TROUBLES as error:
            announce(self.app, str(error), "error")
        self._is_loading = False
        self._filter(keep_place=True)

    def on_input_changed(self) -> None:
        self._filter()

    def _filter(self, keep_place: bool = False) -> None:
        query = self._query.value.strip()
        found = self._index.find(query)
        self.query_one("#frame").border_subtitle = f"{len(found):,} of {len(self._index.choices):,}"
        if self._menu and "@" in query and not found:
            found = [PickerItem(query, query, "with these sampling times")]
        self._choices.show(found, "Reading the menu…" if self._is_loading else "Nothing matches.", keep_place)

    async def action_relay(self, action: str) -> None:
        await self._choices.run_action(action)

    def on_input_submitted(self) -> None:
        self.on_rows_chosen()

    def on_rows_chosen(self) -> None:
        if self._choices.current:
            self.action_answer(self._choices.current)


async def _gains_of(clerk: Clerk, names: Sequence[str]) -> dict[str, Gain]:
    """Choosing does not depend on them, so a refusal only leaves them blank."""
    try:
        return await clerk.ask(gains_of=names)
    except TROUBLES:
        return {}
