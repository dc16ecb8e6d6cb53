"""How a run stands, and what it is to do next. `fold` brings it about from the events."""

from dataclasses import dataclass, field
from typing import Literal

from engine.record import events as ev
from engine.record.money import total
from engine.record.reports import Ruling
from engine.record.settings import Settings

NextStep = Literal["run_lab", "fit", "approve", "design", "end"]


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
    def task(self) -> NextStep | None:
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

    def order(self, proposal_id: str) -> Purchase:
        [order] = [p for p in self.pending if p.proposal and p.proposal.id == proposal_id]
        return order
