"""Takes an edited campaign file into a run, unless it would change what the data in hand mean."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.desk.evidence import UnloadableError
from engine.desk.held import HeldRun
from engine.desk.lab_changes import plays_the_same
from engine.desk.model_changes import ModelChanges
from engine.desk.orders import check_covers_purchases
from engine.errors import InputError
from engine.files import placed
from engine.link.protocol import Amend, Reply
from engine.problem.problem import Experiment
from engine.record import events as ev
from engine.record.ids import base_id
from engine.record.money import show
from engine.record.state import RunState

if TYPE_CHECKING:
    from engine.problem.campaign import Campaign


def amend(held: HeldRun, request: Amend) -> Reply:
    from engine.problem.campaign import load_campaign

    state, campaign = held.state, load_campaign(Path(request.file))
    try:
        old = held.evidence.problem
    except UnloadableError:
        return _replace_unloadable(held, campaign)
    if campaign.fingerprint == state.fingerprints[-1]:
        return Reply("The campaign is unchanged.")
    bought = (base_id(purchase.experiment) for purchase in state.results + state.pending)
    models = ModelChanges(held.evidence.campaign, campaign, bought)
    _check_units(state, campaign, request.file)
    for conflict in _conflicts(held, campaign, models):
        raise InputError(
            f"{request.file} {conflict}. That needs a new run, with these results as its `data`."
        )
    try:
        lab = "" if plays_the_same(held.evidence.played, campaign) else state.lab or state.campaign
    except InputError as error:
        raise InputError(f"{request.file} {error}") from None
    with placed(f"{campaign.path} does not fit this run"):
        held.evidence.check_takes(state, campaign, lab)
    new = campaign.problem
    budget = state.budget if new.budget == old.budget else new.budget
    check_covers_purchases(state, budget)
    repriced = {
        key
        for key, e in old.experiments.items()
        if key in new.experiments and _price(new.experiments[key]) != _price(e)
    }
    prices = {key: price for key, price in state.prices.items() if key in new.experiments.keys() - repriced}
    counts = {
        "experiments added": len(new.experiments.keys() - old.experiments.keys()),
        "removed": len(old.experiments.keys() - new.experiments.keys()),
        "repriced": len(repriced),
    }
    changes = [models.describe()] * bool(models.describe())
    changes += [f"{count:,} {what}" for what, count in counts.items() if not changes or any(counts.values())]
    changes += [f"budget {show(budget)}"] * (budget != state.budget) + ["a new prior"] * (
        models.new_prior and not models.changed
    )
    changes += ["the simulated lab goes on playing the model as it was"] * bool(lab)
    # An added model must not start from the belief of a dropped one that had its name.
    reused = any(
        name in fit.beliefs for name in [*models.added, *models.renamed.values()] for fit in state.fits[-1:]
    )
    afresh = models.new_prior or bool(models.changed) or reused
    changes += ["the estimates stand"] * (not models.needs_a_fit)
    return _record(
        held, campaign, budget, prices, afresh, ", ".join(changes), models.describe(), lab, models.needs_a_fit
    )


def _replace_unloadable(held: HeldRun, campaign: "Campaign") -> Reply:
    """There is nothing to compare it with, so it need only take the purchases. The fit starts afresh."""
    state = held.state
    with placed(f"{campaign.path} does not fit this run"):
        held.evidence.check_takes(state, campaign)
    prices = {key: price for key, price in state.prices.items() if key in campaign.problem.experiments}
    changes = f"it replaces one that no longer loads, and the budget stays {show(state.budget)}"
    return _record(held, campaign, state.budget, prices, True, changes)


def _record(
    held: HeldRun,
    campaign: "Campaign",
    budget: float,
    prices: dict[str, float],
    new_prior: bool,
    changes: str,
    models: str = "",
    lab: str = "",
    refit: bool = True,
) -> Reply:
    from engine.desk.begin import keep_campaign

    kept = keep_campaign(held.run, campaign, f"campaign-{len(held.state.fingerprints) + 1}")
    event = ev.Amended(
        campaign.problem.title,
        campaign.fingerprint,
        *kept,
        budget,
        prices,
        new_prior,
        changes,
        models,
        lab,
        refit,
    )
    held.record(event)
    return Reply(f"{event.describe()}.")


def _check_units(state: RunState, campaign: "Campaign", file: str) -> None:
    """A result keeps the numbers that it was recorded with."""
    from engine.tables.units import is_equivalent

    stated = {**campaign.problem.units, "time": campaign.problem.time_unit}
    for result in state.results:
        for name, unit in result.units.items():
            if not is_equivalent(unit, new := stated.get(name) or unit):
                raise InputError(
                    f"{file} has {name} in {new}, but the result {result.name} is recorded in {unit}. "
                    "Retract that with --refund, amend, and hand it in again: it is then converted."
                )


def _conflicts(held: HeldRun, campaign: "Campaign", models: ModelChanges) -> Iterator[str]:
    yield from models.conflicts()
    given = {data.name for data in campaign.problem.data}
    for purchase in held.state.purchases:
        if purchase.name in given:
            yield f"gives data the name of the result '{purchase.name}'"


def _price(experiment: Experiment) -> Any:
    return experiment.price_formula or experiment.price
