"""Turns a request into an event, or refuses it with nothing changed."""

from collections.abc import Callable
from typing import Any

from engine.desk import amend, intake, orders, rulings, steering
from engine.desk.held import HeldRun
from engine.link import protocol as asks
from engine.link.protocol import ClientRequest, Reply
from engine.record.money import show

_HANDLERS: dict[type[ClientRequest], Callable[[HeldRun, Any], Reply]] = {
    asks.Pause: steering.pause,
    asks.Resume: steering.resume,
    asks.Continue: steering.carry_on,
    asks.Refine: steering.refine,
    asks.Stop: steering.stop,
    asks.Set: steering.change_settings,
    asks.HandOver: steering.hand_over,
    asks.Approve: orders.approve,
    asks.Reject: orders.reject,
    asks.Restore: orders.restore,
    asks.Fail: orders.fail,
    asks.Budget: orders.set_budget,
    asks.Price: orders.set_price,
    asks.Submit: intake.submit,
    asks.Retract: intake.retract,
    asks.Rule: rulings.rule,
    asks.Amend: amend.amend,
}


def handle(held: HeldRun, request: ClientRequest) -> Reply:
    with held.guard:
        held.require_held()
        state = held.state
        left, offered = state.left, {proposal.id for proposal in state.proposals}
        reply = _HANDLERS[type(request)](held, request)
        if state.left < min(left, 0):
            reply.warnings.append(
                f"The budget is overrun by {show(-state.left)}. Nothing more is proposed until it is raised."
            )
        offered -= {proposal.id for proposal in state.proposals}
        offered -= {purchase.proposal.id for purchase in state.purchases if purchase.proposal}
        offered -= {getattr(request, "proposal", None)}
        if withdrawn := sorted(offered, key=lambda name: (len(name), name)):  # p9 before p10
            reply.warnings.append(f"No longer proposed: {', '.join(withdrawn)}.")
        return reply
