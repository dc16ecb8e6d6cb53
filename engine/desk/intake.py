"""Lab results: taking them in, correcting and retracting them."""

from contextlib import suppress
from dataclasses import replace

from engine.desk.delivery import Delivery, look, read
from engine.desk.held import HeldRun
from engine.errors import InputError
from engine.link.protocol import ALL_ORDERS, Reply, Retract, Submit
from engine.problem.problem import Experiment
from engine.problem.readings import Readings
from engine.problem.results import is_reveal
from engine.problem.results.plate_map import NotOnPlateError
from engine.problem.setting import TIMES
from engine.record import events as ev
from engine.record.changes import check_amount
from engine.record.ids import base_id, spell_settings
from engine.record.money import show, total
from engine.record.state import Proposal, Purchase, RunState


def submit(held: HeldRun, request: Submit) -> Reply:
    if request.cost is not None:
        check_amount("cost", request.cost)
    if request.experiment == ALL_ORDERS and request.options.get("plate"):
        return _submit_plate(held, request)
    spec, proposal_id = request.experiment, request.proposal
    known = _proposed_experiments(held.state)
    if proposal_id is None and spec in known and spec not in held.evidence.problem.experiments:
        spec, proposal_id = known[spec], spec
    if proposal_id is not None and base_id(known.get(proposal_id, "")) != base_id(spec):
        raise InputError(f"Proposal '{proposal_id}' is not an order or open proposal for {spec}.")
    answered = [p for p in held.state.results if p.proposal and p.proposal.id == proposal_id]
    if request.correct:
        result = answered[0] if answered else _find_result(held.state, spec)
        return _correct(
            held,
            result,
            read(held, result.experiment, request, result.proposal.id if result.proposal else None),
        )
    if answered:
        return _again(held, answered, read(held, spec, request, proposal_id))
    order = _find_order(held, spec, proposal_id)
    experiment_id = order.experiment if order and "@" not in spec else spec
    return _receive(
        held,
        read(held, experiment_id, request, order.id if order else None),
        order,
        named=proposal_id is not None,
    )


def _submit_plate(held: HeldRun, request: Submit) -> Reply:
    """For every order that has wells on it. All are read before any is recorded."""
    if request.correct or request.cost is not None or request.settings:
        raise InputError(
            f"A correction, a cost or a setting is of one order, so name it in place of '{ALL_ORDERS}'."
        )
    deliveries: dict[str, Delivery] = {}
    orders = {p.proposal.id: p.experiment for p in held.state.pending if p.proposal}
    for order, experiment in orders.items():
        if not is_reveal(held.evidence.experiment(held.state, experiment)):
            with suppress(NotOnPlateError):
                delivery = read(held, experiment, replace(request, look=None), order)
                delivery.check(held, beside=[each.data for each in deliveries.values()])
                deliveries[order] = delivery
    if not deliveries:
        raise InputError(
            f"The plate map has no wells of any order. On order: {', '.join(orders.values()) or 'nothing'}."
        )
    lines, warnings = [], []
    for order, delivery in deliveries.items():
        reply = _receive(held, delivery, _find_order(held, orders[order], order), named=True)
        lines.append(f"{order}: {reply.message}")
        warnings += reply.warnings
    warnings += (
        look(held, list(deliveries.values()), request.look) if request.look and request.preview else []
    )
    warnings += [
        f"{order} ({each}) has no wells on this plate."
        for order, each in orders.items()
        if order not in deliveries
    ]
    return Reply("\n".join(lines), warnings)


def _proposed_experiments(state: RunState) -> dict[str, str]:
    bought = {p.proposal.id: p.experiment for p in state.pending + state.results if p.proposal}
    return bought | {proposal.id: proposal.experiment for proposal in state.proposals}


def _find_order(held: HeldRun, experiment_id: str, proposal_id: str | None) -> Proposal | None:
    """What the result answers: the oldest order for it, or else an open proposal."""
    state, evidence = held.state, held.evidence
    orders = [Proposal(p.proposal.id, p.experiment, p.cost) for p in state.pending if p.proposal]
    orders += [
        Proposal(p.id, p.experiment, evidence.price(state, evidence.experiment(state, p.experiment)))
        for p in state.proposals
    ]
    alike = [
        o for o in orders if base_id(o.experiment) == base_id(experiment_id) and proposal_id in (None, o.id)
    ]
    doses = {o.experiment for o in alike if state.settings_of.get(o.experiment, {}).keys() - {TIMES}}
    if len(doses) > 1 and experiment_id not in doses:
        listing = ", ".join(f"{o.id} ({spell_settings(state.settings_of[o.experiment])})" for o in alike)
        raise InputError(
            f"Which order is this the result of? Give one's id in place of {experiment_id}: {listing}."
        )
    return min(alike, key=lambda order: order.experiment != experiment_id, default=None)


def _receive(held: HeldRun, delivery: Delivery, order: Proposal | None, named: bool) -> Reply:
    state, experiment, request = held.state, delivery.experiment, delivery.request
    earlier = [r for r in state.results if base_id(r.experiment) == base_id(experiment.id)]
    alike = _handed_in_before(held, delivery)
    used_up = order is None and len(earlier) >= experiment.repeat
    if used_up or (not (named or request.new) and any(result.name in alike for result in earlier)):
        return _again(held, earlier, delivery)
    price = _price(held, experiment, order)
    same = [purchase for purchase in state.purchases if purchase.name in alike]
    if order is None and any(
        p.status == "retracted" and p.cost and p.experiment == experiment.id for p in same
    ):
        price = 0.0  # it undoes a retraction, and has been paid for
    cost = price if request.cost is None else request.cost
    delivery.check(held)
    warnings = ["This experiment was not on order."] if order is None else []
    name = held.evidence.name_for(state, experiment)
    if request.preview:
        warnings += delivery.look(held)
        return delivery.reply(f"It would be recorded as {name} and charged {show(cost)}.", *warnings)
    stored = delivery.keep(held)
    held.record(
        ev.Received(
            name,
            experiment.id,
            order.id if order else None,
            cost,
            *stored,
            request.note,
            experiment.settings,
            **delivery.about,
        )
    )
    return delivery.reply(
        f"Recorded as {name} and charged {show(cost)}; {show(state.left)} is left.", *warnings
    )


def _price(held: HeldRun, done: Experiment, order: Proposal | None) -> float:
    """An order keeps its price, but for what other settings add to it or take off."""
    state, evidence = held.state, held.evidence
    if order is None:
        return evidence.price(state, done)
    as_ordered = evidence.price(state, evidence.experiment(state, order.experiment))
    return max(total([order.price, evidence.price(state, done), -as_ordered]), 0.0)


def _handed_in_before(held: HeldRun, delivery: Delivery) -> set[str]:
    """The results that have, or once had, these very readings."""
    versions = (event for event in held.state.events if isinstance(event, ev.Received | ev.Corrected))
    count = len(delivery.readings)
    return {
        v.name
        for v in versions
        if v.count == count and held.evidence.readings(v.readings) == delivery.readings
    }


def _again(held: HeldRun, earlier: list[Purchase], delivery: Delivery) -> Reply:
    """There is no room for a new result, so it must be one of these."""
    for result in earlier:
        if _is_same(held, result, delivery):
            delivery.look(held)
            return delivery.reply(
                f"It is already recorded as {result.name}, and is not counted or charged again."
            )
    raise InputError(
        f"There is already a result for {delivery.experiment.id}, and this one differs in its numbers, "
        "settings or cost. Hand it in with --correct to replace the earlier one. Nothing was charged."
    )


def _is_same(held: HeldRun, result: Purchase, delivery: Delivery) -> bool:
    same_cost = delivery.request.cost in (None, result.cost)
    same_settings = not delivery.request.settings or delivery.experiment.settings == result.settings
    return (
        same_cost and same_settings and Readings.from_arrays(held.run.readings(result)) == delivery.readings
    )


def _correct(held: HeldRun, result: Purchase, delivery: Delivery) -> Reply:
    request = delivery.request
    if _is_same(held, result, delivery):
        delivery.look(held)
        return delivery.reply(f"That is what {result.name} already holds.")
    delivery.check(held, replacing=result.name)
    done = delivery.experiment
    cost = (
        _price(held, done, Proposal("", result.experiment, result.cost))
        if request.cost is None
        else request.cost
    )
    charge = (
        "nothing more charged" if cost == result.cost else f"a cost of {show(cost)}, not {show(result.cost)}"
    )
    if request.preview:
        return delivery.reply(f"It would replace {result.name}, with {charge}.", *delivery.look(held))
    held.record(
        ev.Corrected(
            result.name, cost, *delivery.keep(held), request.note, done.settings, done.id, **delivery.about
        )
    )
    return delivery.reply(f"It replaces {result.name}, with {charge}.")


def _find_result(state: RunState, spec: str) -> Purchase:
    found = [result for result in state.results if result.name == spec]
    found = found or [r for r in state.results if spec in (r.experiment, base_id(r.experiment))]
    if len(found) > 1:
        raise InputError(f"{spec} has several results. Name one of: {', '.join(r.name for r in found)}.")
    if not found:
        names = ", ".join(result.name for result in state.results) or "none"
        raise InputError(f"There is no result for '{spec}'. The results in hand: {names}.")
    return found[0]


def retract(held: HeldRun, request: Retract) -> Reply:
    result = _find_result(held.state, request.result)
    event = ev.Retracted(
        result.name, 0.0 if request.refund else result.cost, request.offer_again, request.reason
    )
    held.record(event)
    return Reply(f"{event.describe()}.")
