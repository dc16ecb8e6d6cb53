"""Lab results: taking them in, correcting and retracting them."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from engine import limits
from engine.desk.held import HeldRun
from engine.desk.settings import as_done
from engine.errors import InputError
from engine.link.protocol import Reply, Retract, Submit
from engine.problem.binding import to_data_set
from engine.problem.problem import Experiment
from engine.problem.readings import Readings
from engine.problem.results import read_result
from engine.problem.setting import TIMES
from engine.record import events as ev
from engine.record.changes import check_amount
from engine.record.ids import base_id, spell_settings
from engine.record.money import show, total
from engine.record.run import digest
from engine.record.state import Proposal, Purchase, RunState


@dataclass(frozen=True)
class _Delivery:
    experiment: Experiment
    readings: Readings
    content: bytes
    request: Submit
    notes: list[str]

    def reply(self, outcome: str, *warnings: str) -> Reply:
        return Reply(f"{self.readings.describe()} {outcome}", [*self.notes, *warnings])


def submit(held: HeldRun, request: Submit) -> Reply:
    if request.cost is not None:
        check_amount("cost", request.cost)
    spec, proposal_id = request.experiment, request.proposal
    known = _proposed_experiments(held.state)
    if proposal_id is None and spec in known and spec not in held.evidence.problem.experiments:
        spec, proposal_id = known[spec], spec
    if proposal_id is not None and base_id(known.get(proposal_id, "")) != base_id(spec):
        raise InputError(f"Proposal '{proposal_id}' is not an order or open proposal for {spec}.")
    answered = [p for p in held.state.results if p.proposal and p.proposal.id == proposal_id]
    if request.correct:
        result = answered[0] if answered else _find_result(held.state, spec)
        return _correct(held, result, _read(held, result.experiment, request))
    if answered:
        return _again(held, answered, _read(held, spec, request))
    order = _find_order(held, spec, proposal_id)
    experiment_id = order.experiment if order and "@" not in spec else spec
    return _receive(held, _read(held, experiment_id, request), order, named=proposal_id is not None)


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


def _read(held: HeldRun, experiment_id: str, request: Submit) -> _Delivery:
    """From a private copy, so that the file that is kept is the very one that was read."""
    problem, file = held.evidence.problem, Path(request.file)
    experiment = held.evidence.experiment(held.state, experiment_id)
    try:
        if not file.is_file():
            raise InputError(f"{file}: there is no such file.")
        with file.open("rb") as stream:
            content = stream.read(limits.FILE_BYTES + 1)  # enough for the reader to refuse it
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, file.name)
        copy.write_bytes(content)
        readings = read_result(problem, experiment, copy, request.pool, name=str(file))
    experiment, readings, notes = as_done(problem, experiment, readings, request.settings)
    # What the fit would refuse must not be recorded.
    to_data_set(problem, experiment, readings, experiment.id)
    return _Delivery(experiment, readings, content, request, notes)


def _receive(held: HeldRun, delivery: _Delivery, order: Proposal | None, named: bool) -> Reply:
    state, experiment, request = held.state, delivery.experiment, delivery.request
    earlier = [r for r in state.results if base_id(r.experiment) == base_id(experiment.id)]
    alike = _handed_in_before(held, delivery)
    used_up = order is None and len(earlier) >= experiment.repeat
    if used_up or (not named and any(result.name in alike for result in earlier)):
        return _again(held, earlier, delivery)
    price = _price(held, experiment, order)
    same = [purchase for purchase in state.purchases if purchase.name in alike]
    if order is None and any(
        p.status == "retracted" and p.cost and p.experiment == experiment.id for p in same
    ):
        price = 0.0  # it undoes a retraction, and has been paid for
    cost = price if request.cost is None else request.cost
    warnings = [f"These readings are identical to those of {p.name}." for p in same if p.status == "done"]
    if order is None:
        warnings.append("This experiment was not on order.")
    name = held.evidence.name_for(state, experiment)
    if request.preview:
        return delivery.reply(f"It would be recorded as {name} and charged {show(cost)}.", *warnings)
    stored = _keep(held, delivery)
    held.record(
        ev.Received(
            name, experiment.id, order.id if order else None, cost, *stored, request.note, experiment.settings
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


def _handed_in_before(held: HeldRun, delivery: _Delivery) -> set[str]:
    """The results that have, or once had, these very readings."""
    versions = (event for event in held.state.events if isinstance(event, ev.Received | ev.Corrected))
    count = len(delivery.readings)
    return {
        v.name
        for v in versions
        if v.count == count and held.evidence.readings(v.readings) == delivery.readings
    }


def _again(held: HeldRun, earlier: list[Purchase], delivery: _Delivery) -> Reply:
    """There is no room for a new result, so it must be one of these."""
    for result in earlier:
        if _is_same(held, result, delivery):
            return delivery.reply(
                f"It is already recorded as {result.name}, and is not counted or charged again."
            )
    raise InputError(
        f"There is already a result for {delivery.experiment.id}, and this one differs in its numbers, "
        "settings or cost. Hand it in with --correct to replace the earlier one. Nothing was charged."
    )


def _is_same(held: HeldRun, result: Purchase, delivery: _Delivery) -> bool:
    same_cost = delivery.request.cost in (None, result.cost)
    same_settings = not delivery.request.settings or delivery.experiment.settings == result.settings
    return (
        same_cost and same_settings and Readings.from_arrays(held.run.readings(result)) == delivery.readings
    )


def _correct(held: HeldRun, result: Purchase, delivery: _Delivery) -> Reply:
    request = delivery.request
    if _is_same(held, result, delivery):
        return delivery.reply(f"That is what {result.name} already holds.")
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
        return delivery.reply(f"It would replace {result.name}, with {charge}.")
    held.record(ev.Corrected(result.name, cost, *_keep(held, delivery), request.note, done.settings, done.id))
    return delivery.reply(f"It replaces {result.name}, with {charge}.")


def _keep(held: HeldRun, delivery: _Delivery) -> tuple[str, int, str]:
    """Stores the readings and the file. Gives where the first are, their count, and where the second is."""
    name = re.sub(r"[^\w.-]", "_", Path(delivery.request.file).name)[-50:]
    original = f"originals/{digest(delivery.content)[:12]}-{name}"
    held.run.folder.write(original, delivery.content)
    return held.run.store_arrays(delivery.readings.to_arrays()), len(delivery.readings), original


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
