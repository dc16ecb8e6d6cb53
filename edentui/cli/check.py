"""eden check"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from edentui.terminal.text import counted, number, plain, price, safe

_MOST_ROWS = 60


@click.command()
@click.argument("campaign")
@click.option("--json", "as_json", is_flag=True, help="Print everything, the whole menu included, as JSON.")
@click.option("--menu", is_flag=True, help="List every experiment with its id and price.")
def check(campaign: str, as_json: bool, menu: bool) -> None:
    """Validate CAMPAIGN (a file or a bundled name) and sum it up.

    Gives the unknowns, the experiments and their prices, the time to expect per round, and the parameters
    that no experiment on the menu can determine.
    """
    facts = _examine(campaign)
    if as_json:
        click.echo(json.dumps(facts, indent=1))
        return
    _show(facts)
    if menu:
        click.echo()
        for entry in facts["experiments"]:
            click.echo(f"{plain(entry['id'])}\t{price(entry['price'])}\t{plain(entry['description'])}")


def _examine(name: str) -> dict[str, Any]:
    from campaigns.catalogue import locate
    from engine.problem.campaign import load_campaign
    from engine.problem.overview import overview

    campaign = load_campaign(locate(name))

    # Imported late, so that a faulty file is refused at once.
    from engine.design.preview import estimate_round, undeterminable
    from engine.lab.given import given_data
    from engine.lab.simulated import SimulatedLab

    lab = SimulatedLab(campaign, seed=0) if campaign.simulated else None
    if lab:
        lab.check()
    data = given_data(campaign, lab)
    problems = {
        name: replace(problem, data=tuple(data[name]))
        for name, problem in campaign.problems.items()
        if len(campaign.problems) == 1 or any(unknown.lower < unknown.upper for unknown in problem.unknowns)
    }
    costs = list(map(estimate_round, problems.values() or [campaign.problem]))
    return overview(campaign) | {
        "goals": campaign.goals,
        "undeterminable": [
            f"{name}: {unknown}" if len(campaign.problems) > 1 else unknown
            for name, problem in problems.items()
            for unknown in undeterminable(problem)
        ],
        "round": {
            "members": min(cost.members for cost in costs),
            "walks": min(cost.walks for cost in costs),
            "seconds": sum(cost.seconds for cost in costs),
        },
    }


def _show(facts: Mapping[str, Any]) -> None:
    def say(text: str = "") -> None:
        click.echo(plain(text))

    unknowns, cost = facts["unknowns"], facts["round"]
    targets = sum(unknown["target"] for unknown in unknowns)
    say(f"{facts['title']}: valid, with a {facts['lab']} lab and a budget of {price(facts['budget'])}.")
    if models := facts.get("models"):
        say(
            f"{counted(len(models), 'model')}, with aim = {facts['aim']} and decide_at = {facts['decide_at']}"
        )
        _table(["model", "prior probability", "variables", "unknowns"], map(_model_row, models.items()))
    else:
        say(f"The model has {counted(facts['variables'], 'variable')}.")
    if facts["data_sets"]:
        say(f"In hand: {counted(facts['readings'], 'reading')} in {counted(facts['data_sets'], 'data set')}.")
    say()
    say(f"{counted(len(unknowns), 'unknown')}, {counted(targets, 'target')}")
    _table(["name", "bounds", "prior", "role", *["models"] * bool(models)], map(_unknown_row, unknowns))
    say()
    say(counted(len(facts["experiments"]), "experiment"))
    _table(["assay", "experiments", "price"], map(_assay_row, facts["assays"]))
    if facts["settings"]:
        say()
        say("The search chooses")
        rows = ([each["name"], str(each["numbers"]), each["allowed"]] for each in facts["settings"])
        _table(["setting", "numbers", "allowed"], rows)
    for each in facts["constraints"]:
        say(f"The constraint '{each['name']}' must hold for all but {100 * each['risk']:g}% of the members.")
    if facts["setup_prices"]:
        say(f"Paid once: {', '.join(f'{name} {price(due)}' for name, due in facts['setup_prices'].items())}.")
    say()
    say(f"Predictions: {', '.join(facts['predictions']) or 'none, so the design aims at the targets alone'}.")
    if goals := ", ".join(f"{name} {number(error)}" for name, error in facts["goals"].items()):
        say(f"Goals: {goals}. `eden plan` says what they would cost.")
    say(
        f"Time per round: about {number(cost['seconds'], 2)} s, "
        f"with {cost['members']:,} members and {cost['walks']:,} walks."
    )
    if facts["undeterminable"]:
        say(f"No experiment on the menu can determine: {', '.join(facts['undeterminable'])}.")
    else:
        say("The menu can determine every unknown.")
    for note in facts["notes"]:
        say(note)


def _unknown_row(unknown: Mapping[str, Any]) -> list[str]:
    bounds = " to ".join("open" if bound is None else number(bound) for bound in unknown["bounds"])
    role = "target" if unknown["target"] else "new for each result" if unknown["per_result"] else ""
    return [
        unknown["name"],
        bounds,
        unknown["prior"],
        role,
        *filter(None, [", ".join(unknown.get("models", []))]),
    ]


def _model_row(item: tuple[str, Mapping[str, Any]]) -> list[str]:
    name, model = item
    return [name, number(model["prior_probability"]), str(model["variables"]), str(len(model["unknowns"]))]


def _assay_row(assay: Mapping[str, Any]) -> list[str]:
    prices = dict.fromkeys([price(assay["lowest_price"]), price(assay["highest_price"])])
    return [assay["name"], f"{assay['experiments']:,}", " to ".join(prices)]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    rows = list(rows)
    table = Table(box=None, padding=(0, 0, 0, 2))
    for heading in header:
        table.add_column(heading, overflow="fold")
    for row in rows[:_MOST_ROWS]:
        table.add_row(*map(safe, row))
    if len(rows) > _MOST_ROWS:
        table.add_row(f"and {len(rows) - _MOST_ROWS:,} more (see --json)")
    if rows:
        Console().print(table)
