"""What each event does to a run's state."""

from dataclasses import replace
from typing import Literal

from engine.record import events as ev
from engine.record.ids import base_id
from engine.record.money import total
from engine.record.reports import Ruling
from engine.record.settings import Settings
from engine.record.state import Proposal, Purchase, RunState

_SHAPE_THE_BELIEF = {"version_space", "threshold"}  # a change of these settings calls for a new fit


def apply(state: RunState, event: ev.RunEvent) -> None:
    match event:
        case ev.Started():
            state.settings, state.simulated = Settings(**event.settings), event.simulated
            _take_campaign(state, event)
        case ev.Fitted():
            if event.restated:
                state.fits.pop()
            state.fits.append(event)
            state.fit_due, state.keeps_belief, state.warm = False, False, True
            state.proposals = [] if event.goals_met else state.proposals
        case ev.Proposed():
            state.searches.append(event)
            state.proposals += [Proposal(**offer, advice=event.advice) for offer in event.offers]
            state.exhausted = state.free_places > 0
        case ev.Paused():
            state.paused = True
        case ev.Resumed():
            state.paused, state.failure = False, None
            if state.ended and state.stopping:
                state.ended = state.stopping = False
        case ev.StopAsked():
            state.paused, state.stopping, state.failure, state.proposals = False, True, None, []
        case ev.Ended():
            state.ended = True
        case ev.Failed():
            state.failure = event.message
        case ev.HandedOver():
            state.simulated = False
        case ev.Approved() if _is_as_proposed(state, event):
            _change_circumstances(state, event)
        case _:
            _change_circumstances(state, event)
            _withdraw_unaffordable(state)
            state.exhausted = state.ended = False
            state.failure = None
    _note_settings(state, event)
    state.events.append(event)


def _note_settings(state: RunState, event: ev.RunEvent) -> None:
    if isinstance(event, ev.Proposed):
        state.settings_of |= {p.experiment: p.settings for p in state.proposals if p.settings}
    elif isinstance(event, ev.Approved | ev.Received | ev.Corrected) and event.experiment and event.settings:
        state.settings_of[event.experiment] = event.settings


def _change_circumstances(state: RunState, event: ev.RunEvent) -> None:
    match event:
        case ev.Approved():
            proposal = _decide(state, event.proposal)
            state.purchases.append(Purchase(event.experiment, event.price, proposal, settings=event.settings))
            _reprice(state, event.repriced)
        case ev.Rejected():
            _decide(state, event.proposal)
            state.excluded[event.experiment] = event.reason
            _reprice(state, event.repriced)
        case ev.Restored():
            del state.excluded[event.experiment]
        case ev.Received():
            _receive(state, event)
        case ev.Corrected():
            result = _result(state, event.name)
            result.experiment = event.experiment or result.experiment
            _take_readings(state, result, event)
            state.proposals = []  # they rest on wrong data
        case ev.Retracted():
            _write_off(state, _result(state, event.name), "retracted", event)
            _call_for_fit(state)
            state.proposals = []
        case ev.RefinementAsked():
            _call_for_fit(state)
            state.proposals = []
        case ev.Ruled():
            _rule(state, event)
            _call_for_fit(state)
            state.proposals = []
        case ev.OrderFailed():
            _write_off(state, state.order(event.proposal), "failed", event)
        case ev.BudgetSet():
            state.budget = event.budget
        case ev.PriceSet():
            state.prices[event.experiment] = event.price
            state.proposals = [p for p in state.proposals if base_id(p.experiment) != event.experiment]
        case ev.Amended():
            _take_campaign(state, event)
            _call_for_fit(state, keeping_belief=not (event.refit or state.belief_due))
            state.prices, state.proposals, state.lab = dict(event.prices), [], event.lab
            if event.models:
                earlier = state.model_changes.get(len(state.fits))
                state.model_changes[len(state.fits)] = "; ".join(filter(None, [earlier, event.models]))
            state.warm = state.warm and not event.new_prior
        case ev.SettingsChanged():
            state.settings = replace(state.settings, **event.changes)
            if _SHAPE_THE_BELIEF & event.changes.keys():
                _call_for_fit(state)


def _rule(state: RunState, event: ev.Ruled) -> None:
    ruling = Ruling(
        data_set=event.data_set,
        perturbation=event.perturbation,
        observable=event.observable,
        time=float("inf") if event.time is None else event.time,
        value=event.value,
        slip=event.verdict == "drop",
    )
    state.rulings = [other for other in state.rulings if {**other, "slip": ruling["slip"]} != ruling]
    state.rulings += [ruling] * (event.verdict != "auto")


def _is_as_proposed(state: RunState, event: ev.Approved) -> bool:
    proposed = [(p.id, p.experiment, p.price, p.settings) for p in state.proposals]
    return not event.repriced and (event.proposal, event.experiment, event.price, event.settings) in proposed


def _take_campaign(state: RunState, event: ev.Started | ev.Amended) -> None:
    state.title, state.budget = event.title, event.budget
    state.campaign, state.menu = event.campaign, event.menu
    state.fingerprints.append(event.fingerprint)


def _decide(state: RunState, proposal_id: str) -> Proposal:
    [proposal] = [p for p in state.proposals if p.id == proposal_id]
    state.proposals = [p for p in state.proposals if p is not proposal]
    return proposal


def _reprice(state: RunState, prices: dict[str, float]) -> None:
    state.proposals = [replace(p, price=prices.get(p.id, p.price)) for p in state.proposals]


def _result(state: RunState, name: str) -> Purchase:
    [result] = [p for p in state.results if p.name == name]
    return result


def _receive(state: RunState, event: ev.Received) -> None:
    if event.proposal is None:
        purchase = Purchase(event.experiment, event.cost, None)
        state.purchases.append(purchase)
        state.proposals = []  # they were chosen without allowing for it
    elif any(proposal.id == event.proposal for proposal in state.proposals):
        purchase = Purchase(event.experiment, event.cost, _decide(state, event.proposal))
        state.purchases.append(purchase)
    else:
        purchase = state.order(event.proposal)
    purchase.name, purchase.experiment, purchase.round = event.name, event.experiment, len(state.fits)
    _take_readings(state, purchase, event)


def _take_readings(state: RunState, purchase: Purchase, event: ev.Received | ev.Corrected) -> None:
    _charge(state, purchase, event.cost)
    purchase.status, purchase.readings, purchase.count = "done", event.readings, event.count
    purchase.original, purchase.note, purchase.settings = event.original, event.note, event.settings
    purchase.caveats, purchase.units = event.caveats, event.units
    _call_for_fit(state)


def _write_off(
    state: RunState,
    purchase: Purchase,
    status: Literal["failed", "retracted"],
    event: ev.OrderFailed | ev.Retracted,
) -> None:
    _charge(state, purchase, event.cost)
    purchase.status, purchase.note = status, event.reason
    if not event.offer_again:
        state.excluded[base_id(purchase.experiment)] = event.reason or status


def _charge(state: RunState, purchase: Purchase, cost: float) -> None:
    refund = 0.0 if purchase.status == "pending" else purchase.cost
    state.spent, purchase.cost = total([state.spent, -refund, cost]), cost


def _call_for_fit(state: RunState, keeping_belief: bool = False) -> None:
    state.revision += 1
    state.fit_due, state.keeps_belief = True, keeping_belief


def _withdraw_unaffordable(state: RunState) -> None:
    while state.proposals and total(proposal.price for proposal in state.proposals) > state.left:
        state.proposals = state.proposals[:-1]
