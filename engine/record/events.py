"""All that can happen to a run. Each event is one record of the journal, and is plain JSON.

Anything bulky is a file in the run's store, named here by its hash.
"""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from engine.record.models import chance
from engine.record.money import show
from engine.record.reports import Band, Scores
from engine.record.settings import as_typed

SOLE_MODEL = "model"  # the name of a campaign's model, where it has no rivals

# An experiment's settings by name: a dose, a profile's values, chosen times. A fixed experiment has none.
Chosen = dict[str, float | list[float]]


@dataclass(frozen=True)
class RunEvent:
    at: float = field(default=0.0, kw_only=True)  # seconds since 1970, set by the journal

    def describe(self) -> str:
        """One line for a log. It may hold the user's own text."""
        raise NotImplementedError


def _because(reason: str) -> str:
    return f": {reason}" if reason else ""


@dataclass(frozen=True)
class Started(RunEvent):
    title: str
    fingerprint: str
    campaign: str  # the folder with the campaign's copy
    menu: str
    budget: float
    settings: dict[str, Any]
    simulated: bool  # the engine plays the lab itself

    def describe(self) -> str:
        return f"Started with a budget of {show(self.budget)} and seed {self.settings['seed']}"


@dataclass(frozen=True)
class Fitted(RunEvent):
    """`beliefs` and `curves` are by the model's name, the most probable model first."""

    round: int
    summary: str
    beliefs: dict[str, str]
    curves: dict[str, str]
    spread_param: Band
    spread_pred: Band | None
    scores: Scores | None
    misfits: int
    seconds: float
    probabilities: dict[str, float] = field(default_factory=dict)  # by model, where the campaign has [models]
    goals_met: bool = False  # all of them, with no models still to tell apart
    restated: bool = False  # the last round's beliefs, summed up anew: it takes that fit's place

    @property
    def leading_model(self) -> str:
        return next(iter(self.beliefs))

    def describe(self) -> str:
        trouble = f"; the model does not explain {self.misfits} series" if self.misfits else ""
        if len(self.probabilities) > 1:
            lead = f"; {self.leading_model} leads with {chance(self.probabilities[self.leading_model])}"
            trouble = lead + (f", but does not explain {self.misfits} series" if self.misfits else "")
        if self.restated:
            return f"Restated round {self.round} for the amended campaign, with no new fit"
        return f"Fitted round {self.round} in {self.seconds:.1f} s{trouble}"


class Offer(TypedDict):
    id: str
    experiment: str
    price: float
    settings: NotRequired[Chosen]


@dataclass(frozen=True)
class Proposed(RunEvent):
    """With no offers, nothing is affordable or worth buying."""

    offers: list[Offer]
    advice: str | None
    seconds: float

    def describe(self) -> str:
        offers = ", ".join(f"{o['id']} {o['experiment']} ({show(o['price'])})" for o in self.offers)
        return f"Proposed {offers}" if offers else "Nothing more is affordable or worth buying"


@dataclass(frozen=True)
class Approved(RunEvent):
    """Places an order, for the proposal's experiment or for one picked in its place."""

    proposal: str
    experiment: str
    price: float
    repriced: dict[str, float] = field(default_factory=dict)  # other proposals, where it moves a set-up price
    settings: Chosen = field(default_factory=dict)
    despite: list[str] = field(default_factory=list)  # the constraints that it is known to break, in words

    def describe(self) -> str:
        although = f", although {'; '.join(self.despite)}" if self.despite else ""
        return f"Ordered {self.proposal} {self.experiment} ({show(self.price)}){although}"


@dataclass(frozen=True)
class Rejected(RunEvent):
    proposal: str
    experiment: str
    reason: str
    repriced: dict[str, float] = field(default_factory=dict)

    def describe(self) -> str:
        return f"Rejected {self.proposal} {self.experiment}{_because(self.reason)}"


@dataclass(frozen=True)
class Restored(RunEvent):
    experiment: str

    def describe(self) -> str:
        return f"Restored {self.experiment} to the menu"


@dataclass(frozen=True)
class Received(RunEvent):
    """A result and its charge. `proposal` is the order or open proposal that it answers, if any."""

    name: str
    experiment: str
    proposal: str | None
    cost: float
    readings: str
    count: int
    original: str | None = None
    note: str = ""
    settings: Chosen = field(default_factory=dict)  # what the lab really did
    caveats: str = ""  # what was left out of the file, converted or assumed
    settled: dict[str, Any] = field(default_factory=dict)  # by the file's shape, the options that last
    units: dict[str, str] = field(default_factory=dict)  # of its values and "time", where its file named one

    def describe(self) -> str:
        return f"Received {_delivered(self)}"


@dataclass(frozen=True)
class Corrected(RunEvent):
    name: str
    cost: float  # in place of the earlier one
    readings: str
    count: int
    original: str | None = None
    note: str = ""
    settings: Chosen = field(default_factory=dict)  # what the lab really did
    experiment: str | None = None  # the id that stands for them, where they have changed
    caveats: str = ""
    settled: dict[str, Any] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    def describe(self) -> str:
        return f"Corrected {_delivered(self)}"


def _delivered(result: Received | Corrected) -> str:
    readings = f"{result.count:,} reading{'s' * (result.count != 1)}"
    return f"{result.name}, {readings} for {show(result.cost)}{_because(result.note)}"


@dataclass(frozen=True)
class Retracted(RunEvent):
    name: str
    cost: float  # what stays charged
    offer_again: bool
    reason: str

    def describe(self) -> str:
        return f"Retracted {self.name}, leaving {show(self.cost)} charged{_because(self.reason)}"


@dataclass(frozen=True)
class OrderFailed(RunEvent):
    proposal: str
    experiment: str
    cost: float
    offer_again: bool
    reason: str

    def describe(self) -> str:
        return f"{self.proposal} {self.experiment} failed, charged {show(self.cost)}{_because(self.reason)}"


@dataclass(frozen=True)
class Ruled(RunEvent):
    """The operator's word on whether a reading is a slip."""

    data_set: str
    perturbation: str
    observable: str
    time: float | None  # None is the steady state
    value: float
    verdict: str  # "keep", "drop" or "auto"

    def describe(self) -> str:
        when = "the steady state" if self.time is None else f"time {self.time:g}"
        fate = {"keep": "is fitted", "drop": "counts as a slip", "auto": "is left to the fit"}[self.verdict]
        return f"The reading {self.value:g} of {self.observable} at {when} in {self.data_set} {fate}"


@dataclass(frozen=True)
class RefinementAsked(RunEvent):
    def describe(self) -> str:
        return "Asked to work on at the fit"


@dataclass(frozen=True)
class BudgetSet(RunEvent):
    budget: float

    def describe(self) -> str:
        return f"Set the budget to {show(self.budget)}"


@dataclass(frozen=True)
class PriceSet(RunEvent):
    experiment: str
    price: float

    def describe(self) -> str:
        return f"Set the price of {self.experiment} to {show(self.price)}"


@dataclass(frozen=True)
class Amended(RunEvent):
    title: str
    fingerprint: str
    campaign: str
    menu: str
    budget: float
    prices: dict[str, float]  # those set by hand that still hold
    new_prior: bool
    changes: str
    models: str = ""  # in words, those that were added, changed or dropped
    lab: str = ""  # the earlier campaign whose model the simulated lab goes on playing
    refit: bool = True  # False where the priors, the models and the data are all as they were

    def describe(self) -> str:
        return f"Amended the campaign: {self.changes}"


@dataclass(frozen=True)
class SettingsChanged(RunEvent):
    changes: dict[str, Any]

    def describe(self) -> str:
        return f"Set {as_typed(self.changes)}"


@dataclass(frozen=True)
class HandedOver(RunEvent):
    def describe(self) -> str:
        return "Results now come from outside, not from the simulated lab"


@dataclass(frozen=True)
class Paused(RunEvent):
    def describe(self) -> str:
        return "Paused"


@dataclass(frozen=True)
class Resumed(RunEvent):
    def describe(self) -> str:
        return "Resumed"


@dataclass(frozen=True)
class StopAsked(RunEvent):
    def describe(self) -> str:
        return "Asked to stop"


@dataclass(frozen=True)
class Ended(RunEvent):
    """The result is written, and covers all the data."""

    stopped: bool

    def describe(self) -> str:
        return "Stopped" if self.stopped else "Finished"


@dataclass(frozen=True)
class Failed(RunEvent):
    message: str

    def describe(self) -> str:
        return f"Failed: {self.message}"


EVENTS: dict[str, type[RunEvent]] = {kind.__name__: kind for kind in RunEvent.__subclasses__()}
