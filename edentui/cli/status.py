"""eden status"""

import json
import shlex
from collections.abc import Iterator
from typing import Any

import click

from edentui.cli.runs import run_argument, say
from engine.record.ids import spell_settings
from engine.record.models import where_it_fails
from engine.record.money import show
from engine.record.reports import expectations
from engine.record.result import strict
from engine.record.run import RunDirectory, Snapshot
from engine.record.settings import as_typed
from engine.record.state import Proposal


@click.command()
@run_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(run: RunDirectory, as_json: bool) -> None:
    """Say how a run stands."""
    snapshot = run.snapshot()
    if as_json:
        click.echo(json.dumps(status_of(run, snapshot), indent=2))
    else:
        for line in _lines(run, snapshot):
            say(line, err=False)


def status_of(run: RunDirectory, snapshot: Snapshot) -> dict[str, Any]:
    state, engine = snapshot.state, snapshot.engine
    # A proposal that the engine is about to approve itself awaits nobody.
    proposals = [_entry(run, proposal) for proposal in state.proposals if state.needs_approval]
    orders = [
        Proposal(order.proposal.id, order.experiment, order.cost, order.proposal.advice, order.settings)
        for order in state.pending
        if order.proposal
    ]
    summary = run.summary(state.fits[-1]) if state.fits else None
    return {
        "state": snapshot.status,
        "round": state.round,
        "spent": state.spent,
        "committed": state.committed,
        "budget": state.budget,
        "horizon": state.settings.horizon,
        "pid": engine.pid if engine else None,
        "host": engine.host if engine else None,
        "proposal": proposals[0] if proposals else None,
        "proposals": proposals,
        "orders": [_entry(run, order) for order in orders],
        "results": [result.name for result in state.results],
        "excluded": state.excluded,
        "diagnostics": summary.get("diagnostics") if summary else None,
        "models": strict(summary.get("models")) if summary else None,
        "decision": summary.get("decision") if summary else None,
        "misfits": strict(summary["misfits"]) if summary else [],
        "outliers": strict(summary.get("outliers", [])) if summary else [],
        "notes": [*(summary["notes"] if summary else []), *run.why_idle(state)],
        "stop": run.stop(state),
        "goals": summary.get("goals", {}) if summary else {},
        "error": state.failure,
        "title": state.title,
        "run": str(run.path),
        "settings": vars(state.settings) | {"approve": state.needs_approval},
    }


def _entry(run: RunDirectory, proposal: Proposal) -> dict[str, Any]:
    return {
        "id": proposal.id,
        "experiment": proposal.experiment,
        "price": proposal.price,
        "settings": strict(proposal.settings),
        **strict(expectations(run.option(proposal))),
    }


def _lines(run: RunDirectory, snapshot: Snapshot) -> Iterator[str]:
    from edentui.terminal import rivals
    from edentui.terminal.answers import goal
    from edentui.terminal.falloff import cells, limited_by
    from edentui.terminal.wording import convergence, expected, follow_ups, misfit, slip

    facts, state, path = status_of(run, snapshot), snapshot.state, shlex.quote(str(run.path))
    yield f"{state.title} ({run.path})"
    yield f"State     {snapshot.status}, round {state.round}, {snapshot.engine or 'no engine'}"
    yield (
        f"Budget    {show(state.spent)} spent, {show(state.committed)} committed, "
        f"{show(state.left)} left of {show(state.budget)}"
    )
    yield f"Settings  {as_typed(facts['settings'])}"
    for label, entries in (("Proposed", facts["proposals"]), ("On order", facts["orders"])):
        for entry in entries:
            yield f"{label}  {entry['id']}  {entry['experiment']}  {show(entry['price'])}"
            if settings := state.settings_of.get(entry["experiment"]):
                yield f"          {spell_settings(settings)}"
    if facts["proposal"] and (option := run.option(state.proposals[0])):
        whose = f"{state.proposals[0].id}: " * (len(state.proposals) > 1)
        yield f"Expected  {whose}{expected(option)}"
        yield from (f"Rivals    {rivals.contrast_in_words(each)}" for each in option.get("contrasts", []))
        yield from (f"Then      {line}" for line in follow_ups(option))
        for row in option.get("falloff", []):
            gains = "  ".join(f"{value}:{gain}" for value, gain, _ in cells(row))
            yield f"Fall-off  {whose}{row['name']}  {gains}"
    for proposal in state.proposals:
        if limit := limited_by(run.option(proposal)):
            yield f"Limited   {proposal.id}: {limit}"
    for name, reason in state.excluded.items():
        yield f"Excluded  {name}  {reason}".rstrip()
    for name, report in (facts["models"] or {}).items():
        places = where_it_fails(report["misfits"], report["outliers"])
        failure = (
            ""
            if report["fits"]
            else f"  misses {places[0]}" + f", and {len(places) - 1} more" * (len(places) > 1)
        )
        yield f"Model     {name}  {rivals.probability(report)}{failure}"
    if facts["diagnostics"]:
        yield f"Fit       {convergence(facts['diagnostics'])}"
    yield from (f"Goal      {goal(name, report)}" for name, report in facts["goals"].items())
    yield from (f"Misfit    {misfit(found)}" for found in facts["misfits"])
    yield from (f"Slip      {slip(found)}" for found in facts["outliers"])
    yield from (f"Note      {note}" for note in facts["notes"])
    if state.failure:
        yield f"Error     {state.failure}"
    if snapshot.status in ("interrupted", "failed", "paused"):
        yield f"Next      eden resume {path}"
    elif facts["proposal"]:
        yield f"Next      eden approve {path} {facts['proposal']['id']}"
    elif snapshot.status == "awaiting_data":
        yield f"Next      eden submit {path} {shlex.quote(state.pending[0].experiment)} FILE"
