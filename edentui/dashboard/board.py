"""The main screen: it reads the run once a second, and has what is in sight follow it."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen

from edentui.dashboard.actions import ACTIONS
from edentui.dashboard.chrome import Banner, Headline, KeyBar, Purse, Tabs
from edentui.dashboard.pages import PAGES
from edentui.dashboard.panel import Live
from edentui.dashboard.rows import Rows
from edentui.dashboard.view import View, Watcher

_REFRESH_SECONDS = 1.0


class Board(Screen[None]):
    """The keys are bound here and not on the app, so that they do nothing under a dialog."""

    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (36, "-high")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"app.press({key!r})", show=False) for key in dict.fromkeys(a.key for a in ACTIONS)
    ]

    def __init__(self, watcher: Watcher) -> None:
        super().__init__()
        self._watcher = watcher
        self._tabs = Tabs([(action.key, action.title) for action in ACTIONS if action.title in PAGES])
        self._head = Container(Headline(), Purse(), self._tabs, Banner(), id="head")
        self._pages = {name: build().add_class("page", name.lower()) for name, (_, build) in PAGES.items()}
        self._page = self._pages["Overview"]
        self._keys = KeyBar(kept=2)

    def compose(self) -> ComposeResult:
        yield from (self._head, self._page, self._keys)

    async def on_mount(self) -> None:
        await self.turn_to("Overview")
        self.set_interval(_REFRESH_SECONDS, self.look)

    async def turn_to(self, name: str) -> None:
        """A page is mounted when it is first wanted, and hidden ones are not drawn."""
        with self.app.batch_update():
            self._tabs.current = name
            self._tabs.refresh()
            self._page.display = False
            self._page = page = self._pages[name]
            page.display = True
            if not page.is_attached:
                await self.mount(page, before=self._keys)
            self.set_focus(page.query(Rows).first())
            self._show(self._watcher.view)

    def look(self) -> View:
        self._watcher.refresh()
        self._show(self._watcher.view)
        return self._watcher.view

    def _show(self, view: View) -> None:
        for part in (self._head, self._page, *self.app.screen_stack[1:]):
            for widget in part.walk_children(Live, with_self=True):
                widget.follow(view)
        self._keys.show([(a.key, a.hint) for a in ACTIONS if a.hint and a.is_available(view)])
