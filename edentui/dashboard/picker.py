"""Choosing one of very many experiments by typing a few words."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType
from textual.widget import Widget

from edentui.dashboard.dialogs import Dialog, Field, Typed
from edentui.dashboard.look import announce
from edentui.dashboard.rows import Cell, Column, Detailed, Rows
from edentui.dashboard.view import TROUBLES
from edentui.terminal.text import price, safe


class Choice(NamedTuple):
    value: str  # what the engine is told
    name: str
    description: str = ""
    price: float | None = None
    note: str = ""


class Choices(Rows[Choice], can_focus=False):
    COLUMNS = (
        Column("experiment", 20, grow=2),
        Column("price", 8, right=True),
        Column("", 12),
        Column("description", 20, grow=3, needs=100, prose=True),
    )

    def identity(self, item: Choice) -> Choice:
        return item

    def cells(self, item: Choice) -> Sequence[Cell]:
        cost = "" if item.price is None else price(item.price)
        return item.name, cost, safe(item.note, "yellow"), safe(item.description, "dim")

    def detail(self, item: Choice) -> Text:
        return safe(f"{item.name}: {item.description}" if item.description else item.name)


class Index:
    """Finds the choices that hold every word; those with all of them in their name come first."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        self.choices = choices
        self._names = [choice.name.lower() for choice in choices]
        self._texts = [f"{choice.name} {choice.note} {choice.description}".lower() for choice in choices]

    def find(self, query: str) -> Sequence[Choice]:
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


class Picker(Dialog[Choice]):
    """`first` are there at once. `menu` is read in a thread; with it, an id@times may be typed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "relay('move(-1)')", show=False),
        Binding("down", "relay('move(1)')", show=False),
        Binding("pageup", "relay('turn(-1)')", show=False),
        Binding("pagedown", "relay('turn(1)')", show=False),
    ]

    def __init__(
        self,
        title: str,
        first: Sequence[Choice],
        menu: Callable[[], list[Choice]] | None = None,
        query: str = "",
    ) -> None:
        super().__init__(title, [("enter", "choose"), ("escape", "cancel")])
        self._index, self._menu = Index(first), menu
        self._query = Typed(Field("search", query, "Type any words to search"))
        self._query.select_on_focus = False
        self._choices = Choices()
        self._is_loading = menu is not None

    def contents(self) -> Iterable[Widget]:
        return self._query, Detailed(self._choices)

    def on_mount(self) -> None:
        self._filter()
        if self._menu:
            self.call_after_refresh(self._load, self._menu)

    @work
    async def _load(self, menu: Callable[[], list[Choice]]) -> None:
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
            found = [Choice(query, query, "with these sampling times")]
        self._choices.show(found, "Reading the menu…" if self._is_loading else "Nothing matches.", keep_place)

    async def action_relay(self, action: str) -> None:
        await self._choices.run_action(action)

    def on_input_submitted(self) -> None:
        self.on_rows_chosen()

    def on_rows_chosen(self) -> None:
        if self._choices.current:
            self.action_answer(self._choices.current)
