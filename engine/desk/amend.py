"""Takes an edited campaign file into a run, unless it would change what the data in hand mean."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.desk.evidence import UnloadableError
from engine.desk.held import HeldRun
from engine.desk.orders import check_covers_purchases
from engine.errors import InputError
from engine.files import placed
from engine.link.protocol import Amend, Reply
from engine.problem.menu import find_experiment
from engine.problem.observation import DataSet, Series
from engine.problem.problem import Experiment, Problem
from engine.record import events as ev
from engine.record.ids import base_id
from engine.record.money import show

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
    for conflict in _conflicts(held, campaign):
        raise InputError(
            f"{request.file} {conflict}. That needs a new run, with these results as its `data`."
        )
    new = campaign.problem
    budget = state.budget if new.budget == old.budget else new.budget
    check_covers_purchases(state, budget)
    repriced = {
        key
        for key, e in old.experiments.items()
        if key in new.experiments and _price(new.experiments[key]) != _price(e)
    }
    prices = {key: price for key, price in state.prices.items() if key in new.experiments.keys() - repriced}
    new_prior = _prior(old) != _prior(new)
    counts = {
        "experiments added": len(new.experiments.keys() - old.experiments.keys()),
        "removed": len(old.experiments.keys() - new.experiments.keys()),
        "repriced": len(repriced),
    }
    changes = [f"{count:,} {what}" for what, count in counts.items()]
    changes += [f"budget {show(budget)}"] * (budget != state.budget) + ["a new prior"] * new_prior
    return _record(held, campaign, budget, prices, new_prior, ", ".join(changes))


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
) -> Reply:
    from engine.desk.begin import keep_campaign

    kept = keep_campaign(held.run, campaign, f"campaign-{len(held.state.fingerprints) + 1}")
    event = ev.Amended(
        campaign.problem.title, campaign.fingerprint, *kept, budget, prices, new_prior, changes
    )
    held.record(event)
    return Reply(f"{event.describe()}.")


def _conflicts(held: HeldRun, campaign: "Campaign") -> Iterator[str]:
    old, new = held.evidence.problem, campaign.problem
    if _equations(old, old) != _equations(new, old):
        yield "changes the model"
    for unknown in old.unknowns:
        if not any(u.name == unknown.name and u.per_result == unknown.per_result for u in new.unknowns):
            yield f"drops the unknown '{unknown.name}', or changes whether it is per result"
    if not _keeps_the_lab(held.evidence.campaign, campaign):
        yield "changes [simulated_lab]"
    given = {data.name: _content(data) for data in new.data}
    for data in old.data:
        if given.get(data.name) != _content(data):
            yield f"drops or changes the data '{data.name}'"
    for purchase in held.state.purchases:
        if purchase.name in given:
            yield f"gives data the name of the result '{purchase.name}'"
    for purchase in held.state.results + held.state.pending:
        name = base_id(purchase.experiment)
        if name not in new.experiments:
            yield f"drops {name}, which has been bought"
        if _meaning(old.experiments[name]) != _meaning(new.experiments[name]):
            yield f"changes the protocol, observables or noise of {name}, which has been bought"
        find_experiment(new, purchase.experiment, purchase.settings)  # it must still have these settings


def _equations(problem: Problem, old: Problem) -> Any:
    """A new name, such as a new assay's scale, takes no part in what was there before."""
    model = problem.model
    initial = {name: model.initial.get(name) for name in old.model.initial}
    return initial, model.rates, model.flows, model.rules, model.events, model.species


def _keeps_the_lab(old: "Campaign", new: "Campaign") -> bool:
    if old.simulated is None or new.simulated is None:
        return old.simulated is new.simulated
    starts = [
        [(free.id, _meaning(free), [series.times.tolist() for series in free.series]) for free in lab.start]
        for lab in (old.simulated, new.simulated)
    ]
    return old.simulated.truth.items() <= new.simulated.truth.items() and starts[0] == starts[1]


def _price(experiment: Experiment) -> Any:
    return experiment.price_formula or experiment.price


def _prior(problem: Problem) -> Any:
    population = problem.population
    return problem.unknowns, population and (population.names, population.vectors.tobytes())


def _meaning(experiment: Experiment) -> set[Any]:
    """Not the times, and not the placeholders of its settings: a result has its own."""
    free = experiment.free or experiment.sweep
    return {
        _reading(replace(s, protocol=replace(s.protocol, inputs=())) if free else s)
        for s in experiment.series
    }


def _reading(series: Series) -> Any:
    return series.perturbation, series.protocol, series.observable, series.formula, series.noise


def _content(data: DataSet) -> list[Any]:
    return [
        (_reading(m.series), m.series.times.tobytes(), m.values.tobytes(), m.censored.tobytes())
        for m in data.measured
    ]
