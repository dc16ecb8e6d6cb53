"""How a run stands: the fold of its events."""

from dataclasses import dataclass, field, replace
from typing import Literal

from engine.record import events as ev
from engine.record.ids import base_id
from engine.record.money import total
from engine.record.reports import Ruling
from engine.record.settings import Settings

Task = Literal["run_lab", "fit", "approve", "design", "end"]

_SHAPE_THE_BELIEF = {"version_space", "threshold"}


@dataclass(frozen=True)
class Proposal:
    id: str
    experiment: str
    price: float
    advice: str | None = None  # the stored search that chose it
    settings: ev.Chosen = field(default_factory=dict)


@dataclass
class Purchase:
    """An order, or a result that nobody ordered."""

    experiment: str
    cost: float  # committed while it is pending, and charged after that
    proposal: Proposal | None  # for another experiment, where the operator picked this one in its place
    status: Literal["pending", "done", "failed", "retracted"] = "pending"
    name: str = ""  # of its data set
    readings: str | None = None
    count: int = 0
    original: str | None = None  # the file as it was handed in, within the run
    note: str = ""
    round: int | None = None  # the first fit to use it; the one before shows what it gained
    settings: ev.Chosen = field(default_factory=dict)  # as ordered, and then as the lab really did it
    caveats: str = ""  # what was left out of its file, converted or assumed
    units: dict[str, str] = field(default_factory=dict)  # of its values and "time", where its file named one


@dataclass
class RunState:
    title: str = ""
    campaign: str = ""
    fingerprints: list[str] = field(default_factory=list)
    menu: str = ""
    lab: str = ""  # the earlier campaign whose model the simulated lab goes on playing
    model_changes: dict[int, str] = field(default_factory=dict)  # by the first round after each, in words
    budget: float = 0.0
    settings: Settings = field(default_factory=Settings)
    simulated: bool = False
    events: list[ev.RunEvent] = field(default_factory=list)
    fits: list[ev.Fitted] = field(default_factory=list)
    searches: list[ev.Proposed] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)  # those that await a decision
    purchases: list[Purchase] = field(default_factory=list)
    excluded: dict[str, str] = field(default_factory=dict)  # experiments that are not offered, and why
    prices: dict[str, float] = field(default_factory=dict)  # in place of the menu's
    settings_of: dict[str, ev.Chosen] = field(default_factory=dict)  # an id always means the same ones
    rulings: list[Ruling] = field(default_factory=list)  # on single readings
    spent: float = 0.0
    revision: int = 0  # counts the changes that call for a new fit
    fit_due: bool = True
    keeps_belief: bool = False  # the fit that is due need only sum up the last beliefs anew
    warm: bool = False  # the next fit may start from the last belief
    exhausted: bool = False  # the last search left places free, and nothing has changed since
    paused: bool = False
    stopping: bool = False
    ended: bool = False
    failure: str | None = None

    @property
    def round(self) -> int:
        """The latest fit's number. Round 0 is the fit to the data at the start."""
        return self.fits[-1].round if self.fits else 0

    @property
    def belief_due(self) -> bool:
        return self.fit_due and not self.keeps_belief

    @property
    def pending(self) -> list[Purchase]:
        return [purchase for purchase in self.purchases if purchase.status == "pending"]

    @property
    def results(self) -> list[Purchase]:
        return [purchase for purchase in self.purchases if purchase.status == "done"]

    @property
    def paid_for(self) -> list[str]:
        """The experiments whose set-ups are paid. A failed or retracted one counts if it stays charged."""
        return [p.experiment for p in self.purchases if p.status in ("pending", "done") or p.cost]

    @property
    def committed(self) -> float:
        return total(order.cost for order in self.pending)

    @property
    def left(self) -> float:
        """Negative after an overrun."""
        return total([self.budget, -self.spent, -self.committed])

    @property
    def needs_approval(self) -> bool:
        return self.settings.approve or not self.simulated

    @property
    def free_places(self) -> int:
        return self.settings.batch - len(self.pending) - len(self.proposals)

    @property
    def task(self) -> Task | None:
        """What the engine is to do next, once it is not paused."""
        if self.failure is not None or self.ended:
            return None
        if self.proposals and not self.needs_approval:
            return "approve"
        if self.simulated and self.pending:
            return "run_lab"
        if self.fit_due:
            return "fit"
        if self.stopping:
            return "end"
        if self.free_places > 0 and not self.exhausted:
            return "design"
        return None if self.proposals or self.pending else "end"

    @property
    def has_work(self) -> bool:
        return self.task is not None and not self.paused

    @property
    def phase(self) -> str:
        """The state of the run, if it has an engine."""
        if self.failure is not None:
            return "failed"
        if self.ended:
            return "stopped" if self.stopping else "finished"
        if self.paused:
            return "paused"
        if self.task is None:
            return "awaiting_approval" if self.proposals else "awaiting_data"
        return "fitting" if self.task in ("run_lab", "fit") else "designing"

    def apply(self, event: ev.RunEvent) -> None:
        match event:
            case ev.Started():
                self.settings, self.simulated = Settings(**event.settings), event.simulated
                self._take_campaign(event)
            case ev.Fitted():
                if event.restated:
                    self.fits.pop()
                self.fits.append(event)
                self.fit_due, self.keeps_belief, self.warm = False, False, True
                self.proposals = [] if event.goals_met else self.proposals
            case ev.Proposed():
                self.searches.append(event)
                self.proposals += [Proposal(**offer, advice=event.advice) for offer in event.offers]
                self.exhausted = self.free_places > 0
            case ev.Paused():
                self.paused = True
            case ev.Resumed():
                self.paused, self.failure = False, None
                if self.ended and self.stopping:
                    self.ended = self.stopping = False
            case ev.StopAsked():
                self.paused, self.stopping, self.failure, self.proposals = False, True, None, []
            case ev.Ended():
                self.ended = True
            case ev.Failed():
                self.failure = event.message
            case ev.HandedOver():
                self.simulated = False
            case ev.Approved() if self._is_as_proposed(event):
                self._change_circumstances(event)
            case _:
                self._change_circumstances(event)
                self._withdraw_unaffordable()
                self.exhausted = self.ended = False
                self.failure = None
        self._note_settings(event)
        self.events.append(event)

    def _note_settings(self, event: ev.RunEvent) -> None:
        if isinstance(event, ev.Proposed):
            self.settings_of |= {p.experiment: p.settings for p in self.proposals if p.settings}
        elif (
            isinstance(event, ev.Approved | ev.Received | ev.Corrected)
            and event.experiment
            and event.settings
        ):
            self.settings_of[event.experiment] = event.settings

    def _change_circumstances(self, event: ev.RunEvent) -> None:
        match event:
            case ev.Approved():
                proposal = self._decide(event.proposal)
                self.purchases.append(
                    Purchase(event.experiment, event.price, proposal, settings=event.settings)
                )
                self._reprice(event.repriced)
            case ev.Rejected():
                self._decide(event.proposal)
                self.excluded[event.experiment] = event.reason
                self._reprice(event.repriced)
            case ev.Restored():
                del self.excluded[event.experiment]
            case ev.Received():
                self._receive(event)
            case ev.Corrected():
                result = self._result(event.name)
                result.experiment = event.experiment or result.experiment
                self._take_readings(result, event)
                self.proposals = []  # they rest on wrong data
            case ev.Retracted():
                self._write_off(self._result(event.name), "retracted", event)
                self._call_for_fit()
                self.proposals = []
            case ev.RefinementAsked():
                self._call_for_fit()
                self.proposals = []
            case ev.Ruled():
                self._rule(event)
                self._call_for_fit()
                self.proposals = []
            case ev.OrderFailed():
                self._write_off(self._order(event.proposal), "failed", event)
            case ev.BudgetSet():
                self.budget = event.budget
            case ev.PriceSet():
                self.prices[event.experiment] = event.price
                self.proposals = [p for p in self.proposals if base_id(p.experiment) != event.experiment]
            case ev.Amended():
                self._take_campaign(event)
                self._call_for_fit(keeping_belief=not (event.refit or self.belief_due))
                self.prices, self.proposals, self.lab = dict(event.prices), [], event.lab
                if event.models:
                    earlier = self.model_changes.get(len(self.fits))
                    self.model_changes[len(self.fits)] = "; ".join(filter(None, [earlier, event.models]))
                self.warm = self.warm and not event.new_prior
            case ev.SettingsChanged():
                self.settings = replace(self.settings, **event.changes)
                if _SHAPE_THE_BELIEF & event.changes.keys():
                    self._call_for_fit()

    def _rule(self, event: ev.Ruled) -> None:
        ruling = Ruling(
            data_set=event.data_set,
            perturbation=event.perturbation,
            observable=event.observable,
            time=float("inf") if event.time is None else event.time,
            value=event.value,
            slip=event.verdict == "drop",
        )
        self.rulings = [other for other in self.rulings if {**other, "slip": ruling["slip"]} != ruling]
        self.rulings += [ruling] * (event.verdict != "auto")

    def _is_as_proposed(self, event: ev.Approved) -> bool:
        proposed = [(p.id, p.experiment, p.price, p.settings) for p in self.proposals]
        return (
            not event.repriced and (event.proposal, event.experiment, event.price, event.settings) in proposed
        )

    def _take_campaign(self, event: ev.Started | ev.Amended) -> None:
        self.title, self.budget = event.title, event.budget
        self.campaign, self.menu = event.campaign, event.menu
        self.fingerprints.append(event.fingerprint)

    def _decide(self, proposal_id: str) -> Proposal:
        [proposal] = [p for p in self.proposals if p.id == proposal_id]
        self.proposals = [p for p in self.proposals if p is not proposal]
        return proposal

    def _reprice(self, prices: dict[str, float]) -> None:
        self.proposals = [replace(p, price=prices.get(p.id, p.price)) for p in self.proposals]

    def _order(self, proposal_id: str) -> Purchase:
        [order] = [p for p in self.pending if p.proposal and p.proposal.id == proposal_id]
        return order

    def _result(self, name: str) -> Purchase:
        [result] = [p for p in self.results if p.name == name]
        return result

    def _receive(self, event: ev.Received) -> None:
        if event.proposal is None:
            purchase = Purchase(event.experiment, event.cost, None)
            self.purchases.append(purchase)
            self.proposals = []  # they were chosen without allowing for it
        elif any(proposal.id == event.proposal for proposal in self.proposals):
            purchase = Purchase(event.experiment, event.cost, self._decide(event.proposal))
            self.purchases.append(purchase)
        else:
            purchase = self._order(event.proposal)
        purchase.name, purchase.experiment, purchase.round = event.name, event.experiment, len(self.fits)
        self._take_readings(purchase, event)

    def _take_readings(self, purchase: Purchase, event: ev.Received | ev.Corrected) -> None:
        self._charge(purchase, event.cost)
        purchase.status, purchase.readings, purchase.count = "done", event.readings, event.count
        purchase.original, purchase.note, purchase.settings = event.original, event.note, event.settings
        purchase.caveats, purchase.units = event.caveats, event.units
        self._call_for_fit()

    def _write_off(
        self, purchase: Purchase, status: Literal["failed", "retracted"], event: ev.OrderFailed | ev.Retracted
    ) -> None:
        self._charge(purchase, event.cost)
        purchase.status, purchase.note = status, event.reason
        if not event.offer_again:
            self.excluded[base_id(purchase.experiment)] = event.reason or status

    def _charge(self, purchase: Purchase, cost: float) -> None:
        refund = 0.0 if purchase.status == "pending" else purchase.cost
        self.spent, purchase.cost = total([self.spent, -refund, cost]), cost

    def _call_for_fit(self, keeping_belief: bool = False) -> None:
        self.revision += 1
        self.fit_due, self.keeps_belief = True, keeping_belief

    def _withdraw_unaffordable(self) -> None:
        while self.proposals and total(proposal.price for proposal in self.proposals) > self.left:
            self.proposals = self.proposals[:-1]
