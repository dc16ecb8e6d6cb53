"""Each purchase: what it was, why it was chosen, and what came of it."""

from dataclasses import dataclass

from edentui.terminal import wording
from edentui.terminal.text import number
from engine.record.events import Approved
from engine.record.ids import base_id, spell_settings
from engine.record.reports import Option
from engine.record.run import RunDirectory
from engine.record.state import Proposal, Purchase, RunState

_MOST_READINGS_LISTED = 8
_MOST_RUNNERS_UP = 5


@dataclass(frozen=True)
class Story:
    experiment: str
    description: str
    cost: float
    status: str
    proposal: Proposal | None
    expected: Option | None  # by the search
    runners_up: list[Option]
    walks: int
    purchase: Purchase | None = None
    gains: tuple[float | None, float | None] = (None, None)
    readings: tuple[str, ...] = ()  # of a result that is a few numbers, not a curve
    settings: str = ""  # as ordered, and then as done
    despite: tuple[str, ...] = ()  # the constraints that it was ordered in spite of


def stories(run: RunDirectory, state: RunState) -> list[Story]:
    """The purchases in order, and then the proposals that await a decision."""
    descriptions = {item["id"]: item["description"] for item in run.menu(state)}
    despite = {event.proposal: event.despite for event in state.events if isinstance(event, Approved)}

    def story(experiment: str, cost: float, proposal: Proposal | None, purchase: Purchase | None) -> Story:
        advice = run.advice(proposal.advice) if proposal and proposal.advice else None
        expected = run.option(proposal, experiment) if proposal else None
        others = [o for o in advice["runners_up"] if o["experiment"] != experiment] if advice else []
        return Story(
            experiment,
            expected["description"] if expected else descriptions.get(base_id(experiment), ""),
            cost,
            purchase.status if purchase else "proposed",
            proposal,
            expected,
            others[:_MOST_RUNNERS_UP],
            advice["tree"]["walks"] if advice and advice["tree"] else 0,
            purchase,
            wording.gains(state, purchase) if purchase and purchase.status == "done" else (None, None),
            _few_readings(run, purchase) if purchase else (),
            spell_settings(state.settings_of.get(experiment, {})),
            tuple(despite.get(proposal.id, ())) if proposal else (),
        )

    bought = [story(each.experiment, each.cost, each.proposal, each) for each in state.purchases]
    return bought + [story(each.experiment, each.price, each, None) for each in state.proposals]


def _few_readings(run: RunDirectory, purchase: Purchase) -> tuple[str, ...]:
    if purchase.status != "done" or purchase.count > _MOST_READINGS_LISTED:
        return ()
    columns = run.readings(purchase)
    if any(name.startswith("condition:") for name in columns):  # a list of values would not say at which dose
        return ()
    if len(set(columns["time"].astype(str))) > 1 or len(set(columns["perturbation"])) > 1:
        return ()
    return tuple(
        f"{name} {'<=>'[side + 1]} {number(value, 6)}"
        for name, value, side in zip(
            columns["observable"], columns["value"], columns["censored"], strict=True
        )
    )
