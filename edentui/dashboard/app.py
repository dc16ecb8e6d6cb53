"""The app: it reads the run once a second, and turns keys into actions."""

import asyncio
import os
import signal
from collections.abc import Callable, Iterable
from functools import partial
from typing import ClassVar

from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.screen import Screen

from edentui.dashboard import look
from edentui.dashboard.actions import ACTIONS, Action
from edentui.dashboard.chrome import Banner, Headline, KeyBar, Purse, Tabs
from edentui.dashboard.dialogs import REFUSALS, paragraphs
from edentui.dashboard.help import Help
from edentui.dashboard.pages import PAGES
from edentui.dashboard.panel import Live
from edentui.dashboard.rows import Rows
from edentui.dashboard.steering import Steering
from edentui.dashboard.terminal import AsciiTerminal, Terminal
from edentui.dashboard.view import View, Watcher
from engine.link.protocol import Reply, Request
from engine.record.run import RunDirectory, Snapshot

_REFRESH_SECONDS = 1.0


class Board(Screen[None]):
    """The keys are bound here and not on the app, so that they do nothing under a dialog."""

    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (36, "-high")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"app.press({key!r})", show=False) for key in dict.fromkeys(a.key for a in ACTIONS)
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tabs = Tabs([(action.key, action.title) for action in ACTIONS if action.title in PAGES])
        self.keys = KeyBar(kept=2)
        self.pages = {name: build() for name, (_, build) in PAGES.items()}
        for name, page in self.pages.items():
            page.add_class("page", name.lower())
        self._page = next(iter(self.pages.values()))

    def compose(self) -> ComposeResult:
        yield Container(Headline(), Purse(), self.tabs, Banner(), id="head")
        yield self._page
        yield self.keys

    async def turn_to(self, name: str) -> None:
        """A page is mounted when it is first wanted, and hidden ones are not drawn."""
        self.tabs.current = name
        self.tabs.refresh()
        self._page.display = False
        self._page = page = self.pages[name]
        page.display = True
        if not page.is_attached:
            await self.mount(page, before=self.keys)
        self.set_focus(page.query(Rows).first())

    def follow(self, view: View) -> None:
        for part in (self.query_one("#head"), self._page):
            for widget in part.walk_children(Live, with_self=True):
                widget.follow(view)
        self.keys.show([(a.key, a.hint) for a in ACTIONS if a.hint and a.is_available(view)])


class Dashboard(App[None]):
    """`read` gives the run's snapshots without waiting, and `send` takes requests to its engine."""

    TITLE = "EDEN+"
    CSS_PATH = "dashboard.tcss"
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True, show=False)]

    def __init__(
        self,
        run: RunDirectory,
        read: Callable[[], Snapshot],
        send: Callable[[Request], Reply],
        ascii: bool = False,
    ) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(AsciiTerminal if ascii else Terminal, ansi_color=colourless)
        self.animation_level = "none"
        self.ansi_theme_dark = look.PALETTE
        self.register_theme(look.THEME)
        self.theme = "ansi-dark" if colourless else look.THEME.name
        self._watcher = Watcher(run, read)
        self._steering = Steering(self, self.look, send)

    @property
    def view(self) -> View:
        return self._watcher.view

    def get_default_screen(self) -> Screen:
        self._board = Board()
        return self._board

    async def on_mount(self) -> None:
        await self.action_page(next(iter(PAGES)))
        self.set_interval(_REFRESH_SECONDS, self.look)
        if not self.is_headless:  # leaves the terminal as it was found
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    def look(self) -> View:
        self._watcher.refresh()
        if self.is_running and self._board.is_attached:
            self._board.follow(self.view)
            if self.screen is not self._board:
                for widget in self.screen.query(Live):
                    widget.follow(self.view)
        return self.view

    async def action_page(self, name: str) -> None:
        with self.batch_update():
            await self._board.turn_to(name)
            self._board.follow(self.view)

    def action_help(self) -> None:
        self.push_screen(Help())

    async def action_press(self, key: str) -> None:
        bound = [action for action in ACTIONS if action.key == key]
        if action := next((action for action in bound if action.is_available(self.view)), None):
            await self._do(action)
        else:
            why = bound[0].otherwise if self.view.is_connected else "The run cannot be steered from here."
            self.notify(why, timeout=3)

    async def _do(self, action: Action) -> None:
        if isinstance(action.does, str):
            await self.run_action(action.does)
        else:
            self.run_worker(self._converse(partial(action.does, self._steering)))

    async def _converse(self, conversation: Callable) -> None:
        try:
            await conversation()
        except REFUSALS as error:
            self.notify(
                paragraphs(str(error)).plain, title="Not done", severity="error", timeout=15, markup=False
            )

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        for action in ACTIONS if screen is self._board else ():
            if action.is_available(self.view) and action.does != "command_palette":
                yield SystemCommand(action.title, action.help, partial(self._do, action))
