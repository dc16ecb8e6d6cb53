"""What has happened: the purchases with their orders in flight, and the log."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.text import Text

from edentui.dashboard.panel import Live
from edentui.dashboard.rows import Cell, Column, Rows
from edentui.dashboard.view import TROUBLES, View
from edentui.terminal import wording
from edentui.terminal.text import counted, price, safe
from engine.record import events as ev
from engine.record.state import Purchase

_STATUSES = {
    "pending": ("in lab", "bold yellow"),
    "done": ("done", "green"),
    "failed": ("failed", "red"),
    "retracted": ("retracted", "red"),
}
_EVENT_STYLES: dict[type[ev.RunEvent], str] = {
    ev.Fitted: "dim",
    ev.Proposed: "cyan",
    ev.Approved: "yellow",
    ev.Received: "green",
    ev.Ended: "bold green",
    ev.OrderFailed: "red",
    ev.Retracted: "red",
    ev.Failed: "bold red",
}


class Bought(NamedTuple):
    number: int
    purchase: Purchase
    gains: tuple[float | None, float | None]
    jointly: bool  # other results went into the same fit


class Purchases(Rows[Bought], Live):
    TITLE = "Purchases, and the change in spread after each"
    COLUMNS = (
        Column("#", 3, right=True),
        Column("experiment", 12, grow=1),
        Column("status", 9),
        Column("cost", 8, right=True),
        Column("D_param", 8, right=True),
        Column("D_pred", 7, right=True),
    )

    def redraw(self, view: View) -> None:
        rounds = Counter(purchase.round for purchase in view.state.purchases)
        bought = [
            Bought(n, replace(p), wording.gains(view.state, p), rounds[p.round] > 1)
            for n, p in enumerate(view.state.purchases, 1)
        ]
        bought.sort(key=lambda item: (item.purchase.status != "pending", -item.number))
        self.show(bought, empty="Nothing has been bought yet.")

    def identity(self, item: Bought) -> int:
        return item.number

    def cells(self, item: Bought) -> Sequence[Cell]:
        purchase = item.purchase
        changes = [
            Text(
                "" if gain is None else wording.change(gain) + "*" * item.jointly,
                "green" if gain and gain > 0 else "",
            )
            for gain in item.gains
        ]
        status = Text(*_STATUSES[purchase.status])
        return Text(str(item.number), "dim"), purchase.experiment, status, price(purchase.cost), *changes

    def detail(self, item: Bought) -> Text:
        return Text("\n").join(map(safe, self._sentences(item, self.view))) if self.view else Text()

    def _sentences(self, item: Bought, view: View) -> Iterator[str]:
        purchase, proposal = item.purchase, item.purchase.proposal
        yield purchase.experiment + (f", order {proposal.id}" if proposal else ", which was not proposed")
        try:
            option = view.run.option(proposal, purchase.experiment) if proposal else None
        except TROUBLES as error:
            option = None
            yield str(error)
        if option:
            yield option["description"]
            yield f"Expected: {wording.expected(option)}."
        if item.gains[0] is not None:
            together = " (* with the other results of that round)" * item.jointly
            yield f"Seen in round {purchase.round}: {wording.changes(*item.gains)}{together}."
        if purchase.status == "pending" and not view.state.simulated:
            sheet = f"Its sheet is in orders/{proposal.id}. " if proposal else ""
            yield f"{sheet}Press i to hand in its result, or f if it failed."
        if purchase.status == "done":
            yield counted(purchase.count, "reading") + (
                f", kept as {purchase.original}" if purchase.original else ""
            )
        if purchase.note:
            yield f"Note: {purchase.note}"


class Log(Rows[int], Live):
    """The newest first. Its items are places in the journal."""

    TITLE = "Log"
    COLUMNS = (Column("time", 15), Column("event", 20, grow=1, prose=True))
    _events: Sequence[ev.RunEvent] = ()

    def redraw(self, view: View) -> None:
        self._events = view.state.events
        self.show(range(view.revision - 1, -1, -1))

    def identity(self, item: int) -> int:
        return item

    def cells(self, item: int) -> Sequence[Cell]:
        event = self._events[item]
        style = (
            "red" if isinstance(event, ev.Fitted) and event.misfits else _EVENT_STYLES.get(type(event), "")
        )
        return Text(time.strftime("%b %d %H:%M:%S", time.localtime(event.at)), "dim"), safe(
            event.describe(), style
        )

    def detail(self, item: int) -> Text:
        return safe(self._events[item].describe())
