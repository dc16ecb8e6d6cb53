"""What each action asks the operator, and what it then asks of the engine."""

import asyncio
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from textual.app import App

from edentui.dashboard.dialogs import Confirm, Field, Form
from edentui.dashboard.look import announce
from edentui.dashboard.picker import Choice, Picker
from edentui.dashboard.review import Candidate, Review
from edentui.dashboard.view import View
from edentui.text import price
from engine.errors import InputError
from engine.link import protocol as ask
from engine.record.state import Proposal

Values = Mapping[str, str]

_SETTINGS = {
    "horizon": "How many experiments the search looks ahead.",
    "walks": "How many walks each search makes. With auto, the model's cost decides.",
    "step_budget": "The most that one planned sequence may cost. With auto, all that is left.",
    "batch": "How many experiments may be in the lab at once.",
}


class Steering:
    """`look` reads the run afresh and redraws it. `send` blocks until the engine has answered."""

    def __init__(self, app: App, look: Callable[[], View], send: Callable[[ask.Request], ask.Reply]) -> None:
        self._app, self._look, self._send = app, look, send

    async def pause(self) -> None:
        self._app.notify("Pausing…", timeout=1)
        await self._tell(ask.Pause(), quietly=True)

    async def resume(self) -> None:
        self._app.notify("Resuming…", timeout=1)
        await self._tell(ask.Resume(), quietly=True)

    async def stop(self) -> None:
        text = "The run ends with a result from the data so far.\nTo leave it running, cancel and press q."
        if await self._app.push_screen_wait(Confirm("Stop the run?", text, "stop")):
            await self._tell(ask.Stop())

    async def toggle_approval(self) -> None:
        await self._tell(ask.Set({"approve": not self._look().state.settings.approve}))

    async def change(self, setting: str) -> None:
        name, now = setting.replace("_", " "), getattr(self._look().state.settings, setting)
        intro = f"{_SETTINGS[setting]}\nA change also applies to the search in progress."
        field = Field(name, "auto" if now is None else f"{now:.15g}")
        await self._form(
            f"Change the {name}", intro, [field], "set", lambda typed: ask.Set({setting: typed[name]})
        )

    async def review(self) -> None:
        """Goes through the waiting proposals until none is left or the operator leaves."""
        place = 0
        while waiting := (view := self._look()).state.proposals:
            proposal = waiting[place % len(waiting)]
            decision = await self._app.push_screen_wait(Review(view, proposal))
            if decision is None:
                return
            if decision.verb == "next":
                place += 1
            elif decision.verb == "reject":
                await self._reject(proposal)
            elif decision.verb == "approve":
                await self._approve(proposal, decision.candidate)
            elif choice := await self._pick(f"Order in place of {proposal.id}", [], with_menu=True):
                await self._after_preview(
                    ask.Approve(proposal.id, choice.value), "Order it instead?", "order"
                )

    async def _approve(self, proposal: Proposal, candidate: Candidate) -> None:
        if not candidate.proposed:
            await self._after_preview(
                ask.Approve(proposal.id, candidate.experiment), "Order it instead?", "order"
            )
            return
        text = f"{proposal.experiment}\n{candidate.option['description'] if candidate.option else ''}"
        if await self._app.push_screen_wait(
            Confirm(f"Spend {price(proposal.price)} on {proposal.id}?", text, "order")
        ):
            await self._tell(ask.Approve(proposal.id))

    async def _reject(self, proposal: Proposal) -> None:
        await self._form(
            f"Reject {proposal.id}",
            f"{proposal.experiment} is not offered again unless you restore it.",
            [Field("reason", hint="optional")],
            "reject",
            lambda typed: ask.Reject(proposal.id, typed["reason"]),
        )

    async def restore(self) -> None:
        excluded = [Choice(name, name, reason) for name, reason in self._look().state.excluded.items()]
        if choice := await self._pick("Offer again", excluded):
            await self._tell(ask.Restore(choice.value))

    async def hand_in(self) -> None:
        if choice := await self._pick("Hand in the result of", self._orders(), with_menu=True):
            await self._submit(choice, correct=False)

    async def correct(self) -> None:
        if choice := await self._pick("Correct the result of", self._results()):
            await self._submit(choice, correct=True)

    async def _submit(self, choice: Choice, correct: bool) -> None:
        async def submit(typed: Values) -> bool:
            pool, cost = _yes(typed, "pool subjects"), _amount(typed, "actual cost")
            request = ask.Submit(choice.value, _file(typed["file"]), correct, pool, cost, typed["note"])
            return await self._after_preview(request, "This is what was read", "hand it in")

        fields = [
            Field("file", hint="CSV, TSV or xlsx; the right arrow completes", is_file=True),
            Field("actual cost", hint="if it differs"),
            Field("note", hint="optional"),
            Field("pool subjects", "no"),
        ]
        title = "Correct a result" if correct else "Hand in a result"
        intro = f"{choice.name}\nYou see what was read before anything is recorded."
        await self._app.push_screen_wait(Form(title, intro, fields, "preview", submit))

    async def fail(self) -> None:
        if choice := await self._pick("Which order failed?", self._orders()):
            await self._form(
                "Record a failed experiment",
                f"{choice.name}\nA charge of 0 is a refund.",
                [
                    Field("charge", f"{choice.price:.15g}"),
                    Field("offer again", "yes"),
                    Field("reason", hint="optional"),
                ],
                "record",
                lambda typed: ask.Fail(
                    choice.value, _amount(typed, "charge"), _yes(typed, "offer again"), typed["reason"]
                ),
            )

    async def retract(self) -> None:
        if choice := await self._pick("Retract the result of", self._results()):
            await self._form(
                "Retract a result",
                f"{choice.name}\nIt leaves the fit, and stays in the journal.",
                [Field("reason", hint="optional"), Field("refund", "no"), Field("offer again", "yes")],
                "retract",
                lambda typed: ask.Retract(
                    choice.value, _yes(typed, "refund"), _yes(typed, "offer again"), typed["reason"]
                ),
            )

    async def budget(self) -> None:
        field = Field("budget", f"{self._look().state.budget:.15g}")
        intro = "The whole budget, with what is already spent."
        await self._form(
            "Change the budget", intro, [field], "set", lambda typed: ask.Budget(_needed(typed, "budget"))
        )

    async def reprice(self) -> None:
        if choice := await self._pick("Change the price of", [], with_menu=True):
            await self._form(
                "Change a price",
                f"{choice.name}\nAny set-up price comes on top.",
                [Field("price", "" if choice.price is None else f"{choice.price:.15g}")],
                "set",
                lambda typed: ask.Price(choice.value, _needed(typed, "price")),
            )

    def _orders(self) -> list[Choice]:
        return [
            Choice(order.proposal.id, order.experiment, "", order.cost, f"{order.proposal.id} in lab")
            for order in self._look().state.pending
            if order.proposal
        ]

    def _results(self) -> list[Choice]:
        return [
            Choice(done.name, done.name, done.note, done.cost) for done in self._look().state.results[::-1]
        ]

    async def _pick(self, title: str, first: Sequence[Choice], with_menu: bool = False) -> Choice | None:
        view = self._look()
        state = view.state
        notes = {result.experiment: "bought" for result in state.results} | dict.fromkeys(
            state.excluded, "set aside"
        )
        left = state.left

        def menu() -> list[Choice]:
            return [
                Choice(id, id, item["description"], cost, notes.get(id, "too dear" if cost > left else ""))
                for item in view.run.menu(state)
                for id, cost in [(item["id"], item["price"])]
            ]

        return await self._app.push_screen_wait(Picker(title, first, menu if with_menu else None))

    async def _form(
        self,
        title: str,
        intro: str,
        fields: Sequence[Field],
        verb: str,
        request: Callable[[Values], ask.Request],
    ) -> None:
        async def submit(typed: Values) -> bool:
            await self._tell(request(typed))
            return True

        await self._app.push_screen_wait(Form(title, intro, fields, verb, submit))

    async def _after_preview(self, request: ask.Approve | ask.Submit, title: str, verb: str) -> bool:
        """Only the engine knows what a file holds, or what set-up price falls due."""
        preview = await self._ask(replace(request, preview=True))
        if not await self._app.push_screen_wait(Confirm(title, preview.message, verb, preview.warnings)):
            return False
        await self._tell(request)
        return True

    async def _tell(self, request: ask.Request, quietly: bool = False) -> None:
        reply = await self._ask(request)
        self._look()
        if not quietly:
            announce(self._app, reply.message)
        for warning in reply.warnings:
            announce(self._app, warning, "warning")

    async def _ask(self, request: ask.Request) -> ask.Reply:
        """In a daemon thread: an engine that hangs must not keep the operator from leaving."""
        answer: Future[ask.Reply] = Future()
        answer.set_running_or_notify_cancel()

        def wait() -> None:
            try:
                answer.set_result(self._send(request))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=wait, daemon=True).start()
        return await asyncio.wrap_future(answer)


def _file(text: str) -> str:
    """Terminals put quotes around a file that is dropped on them."""
    if not text:
        raise InputError("Give the file with the readings.")
    try:
        return str(Path(text.strip("'\"")).expanduser().absolute())
    except RuntimeError:
        raise InputError(f"'{text}' names an unknown user's home.") from None


def _yes(typed: Values, name: str) -> bool:
    if typed[name].lower() not in ("y", "yes", "n", "no"):
        raise InputError(f"{name.capitalize()}: type yes or no.")
    return typed[name].lower().startswith("y")


def _amount(typed: Values, name: str) -> float | None:
    return _needed(typed, name) if typed[name] else None


def _needed(typed: Values, name: str) -> float:
    try:
        if math.isfinite(amount := float(typed[name])):
            return amount
    except ValueError:
        pass
    raise InputError(f"{name.capitalize()}: type a number with no commas, such as 1250 or 12.5.")
