"""The steps that actions are made of: asking the operator, and asking the engine."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

from rich.console import RenderableType
from textual.app import App

from edentui.dashboard.dialogs import Confirm, Field, FormDialog
from edentui.dashboard.look import announce
from edentui.dashboard.picker import Picker, PickerItem
from edentui.dashboard.view import TROUBLES, View
from engine.link.protocol import Approve, ClientRequest, Reply, Submit

Values = Mapping[str, str]

_PROMPT_SECONDS = 0.3  # an engine that has to be started takes longer
_PATIENCE_SECONDS = 5.0
_SLOW = (
    "The engine is busy or suspended. The request takes effect once it answers. "
    "If you quit before that, look at `eden status` before you repeat it."
)


@dataclass(frozen=True)
class Conversation:
    app: App
    look: Callable[[], View]  # reads the run afresh, and redraws it
    send: Callable[[ClientRequest], Reply]  # blocks until the engine has answered

    async def confirm(self, title: str, text: str, verb: str) -> bool:
        return bool(await self.app.push_screen_wait(Confirm(title, verb, text)))

    async def form(
        self,
        title: str,
        intro: str,
        fields: Sequence[Field],
        verb: str,
        request: Callable[[Values], ClientRequest],
    ) -> None:
        async def submit(typed: Values) -> bool:
            await self.tell(request(typed))
            return True

        await self.app.push_screen_wait(FormDialog(title, intro, fields, verb, submit))

    async def pick(self, title: str, choices: Sequence[PickerItem]) -> PickerItem | None:
        return await self.app.push_screen_wait(Picker(title, choices))

    async def pick_from_menu(
        self, title: str, first: Sequence[PickerItem] = (), query: str = "", with_gains: bool = False
    ) -> PickerItem | None:
        view = self.look()
        state, left = view.state, view.state.left
        notes = {result.experiment: "bought" for result in state.results}
        notes |= {order.experiment: "on order" for order in state.pending}
        notes |= dict.fromkeys(state.excluded, "set aside")

        def menu() -> list[PickerItem]:
            items = ((item["id"], item["description"], item["price"]) for item in view.run.menu(state))
            return [
                PickerItem(
                    name, name, description, price, notes.get(name, "too dear" if price > left else "")
                )
                for name, description, price in items
            ]

        return await self.app.push_screen_wait(
            Picker(title, first, menu, query, view.run if with_gains else None)
        )

    async def tell_after_preview(
        self,
        request: Approve | Submit,
        title: str,
        verb: str,
        plots: Callable[[], Sequence[RenderableType]] = tuple,
    ) -> bool:
        """Only the engine knows what a file holds, or what set-up price falls due."""
        dialog = Confirm(title, verb)
        confirmed = self.app.push_screen(dialog, wait_for_dismiss=True)
        asked = self._ask(replace(request, preview=True))
        either: list[asyncio.Future] = [confirmed, asked]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if confirmed.done():
            asked.cancel()
            return False
        try:
            dialog.put(asked.result().message, asked.result().warnings, plots())
        except TROUBLES:
            dialog.action_answer(None)
            raise
        if not await confirmed:
            return False
        if asked.result().needs_confirming and isinstance(request, Approve):
            text = "\n".join([*asked.result().warnings, "The order and its sheet will say so."])
            if not await self.confirm("This breaks a constraint. Order it anyway?", text, "take the risk"):
                return False
            request = replace(request, despite_risk=True)
        await self.tell(request)
        return True

    async def tell(self, request: ClientRequest, meanwhile: str = "") -> None:
        """What is said `meanwhile` takes the place of a reply that holds no warning."""
        asked = self._ask(request)
        if meanwhile or not (await asyncio.wait([asked], timeout=_PROMPT_SECONDS))[0]:
            self.app.notify(meanwhile or "Waiting for the engine…", timeout=1.5)
        if not (await asyncio.wait([asked], timeout=_PATIENCE_SECONDS))[0]:
            announce(self.app, _SLOW, "warning")
        reply = await asked
        self.look()
        if reply.warnings:
            announce(self.app, "\n".join([reply.message, *reply.warnings]), "warning")
        elif not meanwhile:
            announce(self.app, reply.message)

    def _ask(self, request: ClientRequest) -> asyncio.Future[Reply]:
        """In a daemon thread: an engine that hangs must not keep the operator from leaving."""
        answer: Future[Reply] = Future()
        answer.set_running_or_notify_cancel()

        def wait() -> None:
            try:
                answer.set_result(self.send(request))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=wait, daemon=True).start()
        return asyncio.wrap_future(answer)
