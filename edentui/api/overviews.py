"""What the objects of the Python API say of themselves, at a prompt and in a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from edentui.report.findings import Findings
from edentui.report.opening import opening, within
from edentui.terminal import wording
from edentui.terminal.answers import AnswerTable, Part
from edentui.terminal.text import counted, estimate_and_interval, listed, number, price
from engine.record.profiles import ProfileReport

if TYPE_CHECKING:
    from edentui.api.campaign import Campaign
    from edentui.api.proposal import Proposal

_MOST_ROWS, _MOST_TIMES = 20, 8


def _sheet(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Part]:
    cut = f" (the first {_MOST_ROWS} of {len(rows):,})" * (len(rows) > _MOST_ROWS)
    return [AnswerTable(title + cut, headings, rows[:_MOST_ROWS])] if rows else []


def of_campaign(campaign: Campaign) -> list[Part]:
    rivals = f" Its rival models are {listed(campaign.models)}." * (len(campaign.models) > 1)
    menu = [(name, price(cost)) for name, cost in campaign.experiments.items()]
    size = f"{counted(len(menu), 'experiment')}, and a budget of {price(campaign.budget)}"
    return [
        f"{campaign.title}: {size}.{rivals}",
        *_sheet("Menu", ("Experiment", "Price"), menu),
    ]


def of_run(found: Findings) -> list[Part]:
    state = found.state
    heading = f"{state.title}: round {state.round}, with {price(state.spent)} of {price(state.budget)} spent."
    if not state.fits:
        return [f"{heading} There is no fit yet."]
    rows = [
        (each["name"], *estimate_and_interval(each["estimate"], each["low"], each["high"]), within(each))
        for each in wording.worst_first(found.summary)
    ]
    said = opening(found)
    return [
        heading + " A new fit is due, and what follows is from the last one." * state.fit_due,
        *(f"{title}: {' '.join(sentences)}" for title, sentences in said.items()),
        *_sheet("Estimates and 90% intervals", ("Unknown", "Estimate", "From", "To", "To within"), rows),
        *(note for note in found.summary["notes"] if note not in said.get("Which model", [])),
    ]


def of_proposal(proposal: Proposal) -> list[Part]:
    doubt = f", doubt between models {wording.change(proposal.gain_models)}" * bool(proposal.gain_models)
    gains = [f"Expected: {wording.changes(proposal.gain, proposal.gain_pred)}{doubt}."] * (
        proposal.gain is not None
    )
    rows = [
        (
            each.observable,
            ", ".join([each.perturbation, *(f"{name}={value:g}" for name, value in each.conditions.items())]),
            listed([number(time, 6) for time in each.times], _MOST_TIMES, last=", "),
        )
        for each in proposal.measurements
    ]
    return [
        f"Proposal {proposal.id}: {proposal.experiment}, for {price(proposal.price)}.",
        " ".join([f"{proposal.description.rstrip('.')}.", *gains]),
        *_sheet("To measure", ("Observable", "Under", "At times"), rows),
    ]


def of_profiles(profiles: Mapping[str, ProfileReport]) -> list[Part]:
    rows = wording.profile_rows(profiles)
    return [AnswerTable("95% intervals by profile likelihood", wording.PROFILE_HEADINGS, rows)]
