"""The app: it turns keys and the palette into actions."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from edentui.dashboard import look
from edentui.dashboard.actions import ACTIONS, Action
from edentui.dashboard.board import Board
from edentui.dashboard.conversation import Conversation
from edentui.dashboard.help import Help
from edentui.dashboard.terminal import AsciiTerminal, Terminal
from edentui.dashboard.view import TROUBLES, View, Watcher
from engine.link.protocol import ClientRequest, Reply
from engine.record.run import RunDirectory, Snapshot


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
        send: Callable[[ClientRequest], Reply],
        ascii: bool = False,
    ) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(AsciiTerminal if ascii else Terminal, ansi_color=colourless)
        self.animation_level = "none"
        self.ansi_theme_dark = look.PALETTE
        self.register_theme(look.THEME)
        self.theme = "ansi-dark" if colourless else look.THEME.name
        self._watcher, self._send = Watcher(run, read), send

    @property
    def view(self) -> View:
        return self._watcher.view

    def get_default_screen(self) -> Screen:
        self._board = Board(self._watcher)
        return self._board

    def on_mount(self) -> None:
        if not self.is_headless:  # so that the terminal is left as it was found
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    async def action_page(self, name: str) -> None:
        await self._board.turn_to(name)

    def action_help(self) -> None:
        self.push_screen(Help())

    async def action_press(self, key: str) -> None:
        bound = [action for action in ACTIONS if action.key == key]
        view = self._board.look()
        if action := next((action for action in bound if action.is_available(view)), None):
            await self._do(action)
        else:
            self.notify(bound[0].otherwise if view.is_connected else "The run cannot be steered from here.")

    async def _do(self, action: Action) -> None:
        if isinstance(action.does, str):
            await self.run_action(action.does)
        else:
            self.run_worker(self._converse(action.does))

    async def _converse(self, conversation: Callable[[Conversation], Awaitable[None]]) -> None:
        try:
            await conversation(Conversation(self, self._board.look, self._send))
        except TROUBLES as error:
            look.announce(self, str(error), "error")

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        for action in ACTIONS if screen is self._board else ():
            if action.is_available(self.view) and action.does != "command_palette":
                yield SystemCommand(action.title, action.help, partial(self._do, action))
