"""Deciding proposals, and the money that they draw on."""

import tempfile
from pathlib import Path

from engine.desk.held import HeldRun
from engine.desk.review import broken_constraints, gain_in_words
from engine.desk.settings import to_order
from engine.errors import InputError, nearest
from engine.link.protocol import Approve, Budget, Fail, Price, Reject, Reply, Restore
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment
from engine.record import events as ev
from engine.record.changes import check_amount
from engine.record.ids import base_id
from engine.record.money import show, total
from engine.record.state import Proposal, RunState


def approve(held: HeldRun, request: Approve) -> Reply:
    state = held.state
    proposal = _open_proposal(state, request.proposal)
    experiment = to_order(held, proposal, request.experiment, request.settings)
    is_changed = experiment.id != proposal.experiment
    if is_changed:
        _check_pick(state, experiment, proposal)
    price = held.evidence.price(state, experiment)
    if price > state.left:
        raise InputError(f"{experiment.id} costs {show(price)}, and {show(state.left)} is left.")
    # A proposal can outlast the fit that it was made for. One that the engine approves itself never does.
    risks = broken_constraints(held, experiment) if is_changed or state.needs_approval else []
    if request.preview:
        left = show(total([state.left, -price]))
        gain = gain_in_words(held, experiment, proposal) if is_changed else ""
        outcome = f"{experiment.description} It would cost {show(price)} and leave {left}. {gain}"
        return Reply(outcome.strip(), [f"With it, {risk}." for risk in risks], needs_confirming=bool(risks))
    if risks and not request.despite_risk:
        raise InputError(
            f"Not ordered: with {experiment.id}, {'; '.join(risks)}. To order it anyway, add --despite-risk."
        )
    sheet = "" if state.simulated else f" Its sheet is {_write_sheets(held, experiment, proposal.id, risks)}."
    repriced = _reprice_others(held, proposal, experiment.id)
    event = ev.Approved(proposal.id, experiment.id, price, repriced, experiment.settings, risks)
    held.record(event)
    dearer = experiment.id == proposal.experiment and price > proposal.price
    warnings = (
        [f"It was proposed at {show(proposal.price)}, but a set-up price now falls on it."] if dearer else []
    )
    return Reply(f"{event.describe()}.{sheet}", warnings)


def _reprice_others(held: HeldRun, decided: Proposal, *ordered: str) -> dict[str, float]:
    """A set-up price falls on whichever experiment is ordered first."""
    repriced, before = {}, list(ordered)
    for other in held.state.proposals:
        if other is not decided:
            price = held.evidence.price(
                held.state, held.evidence.experiment(held.state, other.experiment), before
            )
            before.append(other.experiment)
            if price != other.price:
                repriced[other.id] = price
    return repriced


def _open_proposal(state: RunState, proposal_id: str) -> Proposal:
    for proposal in state.proposals:
        if proposal.id == proposal_id:
            return proposal
    if any(purchase.proposal and purchase.proposal.id == proposal_id for purchase in state.purchases):
        fate = "has already been approved"
    elif any(isinstance(event, ev.Rejected) and event.proposal == proposal_id for event in state.events):
        fate = "has been rejected"
    elif any(offer["id"] == proposal_id for search in state.searches for offer in search.offers):
        fate = "is stale: the run has changed since it was made"
    else:
        fate = "does not exist"
    waiting = ", ".join(f"{proposal.id} ({proposal.experiment})" for proposal in state.proposals) or "none"
    raise InputError(f"Proposal '{proposal_id}' {fate}. Awaiting a decision: {waiting}.")


def _check_pick(state: RunState, experiment: Experiment, replaced: Proposal) -> None:
    name = base_id(experiment.id)
    bought = sum(base_id(purchase.experiment) == name for purchase in state.pending + state.results)
    if bought >= experiment.repeat:
        raise InputError(f"{name} has been bought as often as its `repeat` allows ({experiment.repeat}).")
    others = [p.id for p in state.proposals if p is not replaced and base_id(p.experiment) == name]
    if bought + len(others) >= experiment.repeat:
        raise InputError(f"{name} is already proposed as {others[0]}. Approve that one.")


def _write_sheets(held: HeldRun, experiment: Experiment, proposal_id: str, risks: list[str]) -> str:
    from engine.lab.sheets import write_order

    folder, state = f"orders/{proposal_id}", held.state
    others = {order.proposal.id: order.experiment for order in state.pending if order.proposal}
    others |= {proposal.id: proposal.experiment for proposal in state.proposals}
    batch = {order: held.evidence.experiment(state, name) for order, name in others.items()} | {
        proposal_id: experiment
    }
    with tempfile.TemporaryDirectory() as scratch:
        sheet, *_ = write_order(held.evidence.problem, experiment, proposal_id, Path(scratch), risks, batch)
        held.run.folder.copy_in(Path(scratch), folder)
    return str(held.run.folder.location / folder / sheet.name)


def reject(held: HeldRun, request: Reject) -> Reply:
    proposal = _open_proposal(held.state, request.proposal)
    # With other settings it would come straight back, so the whole experiment goes.
    name = base_id(proposal.experiment)
    held.record(ev.Rejected(proposal.id, name, request.reason, _reprice_others(held, proposal)))
    return Reply(f"Rejected {name}. It is not offered again unless it is restored.")


def restore(held: HeldRun, request: Restore) -> Reply:
    name, excluded = base_id(request.experiment), held.state.excluded
    if name not in excluded:
        raise InputError(f"'{name}' has not been taken off the menu.{nearest(name, excluded)}")
    return _announce(held, ev.Restored(name))


def fail(held: HeldRun, request: Fail) -> Reply:
    orders = {order.proposal.id: order for order in held.state.pending if order.proposal}
    named = (key for key, o in orders.items() if request.order in (o.experiment, base_id(o.experiment)))
    key = request.order if request.order in orders else next(named, None)
    if key is None:
        listing = ", ".join(f"{key} ({order.experiment})" for key, order in orders.items()) or "nothing"
        raise InputError(f"'{request.order}' is not on order. On order: {listing}.")
    cost = orders[key].cost if request.cost is None else check_amount("cost", request.cost)
    return _announce(
        held, ev.OrderFailed(key, orders[key].experiment, cost, request.offer_again, request.reason)
    )


def set_budget(held: HeldRun, request: Budget) -> Reply:
    state = held.state
    budget = total([state.budget if request.add else 0, check_amount("budget", request.amount)])
    check_covers_purchases(state, budget)
    reply = _announce(held, ev.BudgetSet(budget))
    if state.stopping:
        reply.warnings.append("The run was stopped. `eden resume` lets it spend again.")
    return reply


def check_covers_purchases(state: RunState, budget: float) -> None:
    used = total([state.spent, state.committed])
    if budget < min(used, state.budget):
        raise InputError(f"A budget of {show(budget)} is under the {show(used)} already spent or committed.")


def set_price(held: HeldRun, request: Price) -> Reply:
    name = find_experiment(held.evidence.problem, base_id(request.experiment)).id
    reply = _announce(held, ev.PriceSet(name, check_amount("price", request.price)))
    if held.evidence.problem.experiments[name].price_formula is not None:
        reply.warnings.append("That is now its price at any settings. `eden amend` can change its formula.")
    if any(base_id(order.experiment) == name for order in held.state.pending):
        reply.warnings.append("What is on order keeps its price. Give its real cost with the result.")
    return reply


def _announce(held: HeldRun, event: ev.RunEvent) -> Reply:
    held.record(event)
    return Reply(f"{event.describe()}.")
