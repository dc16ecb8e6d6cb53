"""A campaign summed up as plain JSON, for `eden check`."""

import math
from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

from engine.problem import words
from engine.problem.campaign import Campaign
from engine.problem.prices import PriceList
from engine.problem.problem import Problem, Unknown
from engine.problem.setting import Setting, tidy
from engine.problem.vary import at_extremes


def overview(campaign: Campaign) -> dict[str, Any]:
    problem = campaign.problem
    menu: list[dict[str, Any]] = [
        {"id": name, "price": PriceList(problem).price(experiment), "description": experiment.description}
        | ({"settings": list(map(_setting, experiment.free))} if experiment.free else {})
        for name, experiment in problem.experiments.items()
    ]
    return {
        "title": problem.title,
        "lab": "simulated" if campaign.simulated else "real",
        "budget": problem.budget,
        "variables": len(problem.model.variables),
        "unknowns": _unknowns(campaign),
        **_models(campaign),
        "variations": [asdict(variation) for variation in problem.variations],
        "assays": _assays(problem),
        "setup_prices": dict(problem.setup_prices),
        "experiments": menu,
        "settings": _distinct_settings(problem),
        "constraints": [{"name": each.name, "risk": each.risk} for each in problem.constraints],
        "predictions": [prediction.name for prediction in problem.predictions],
        "data_sets": len(problem.data),
        "readings": sum(len(each.values) for data_set in problem.data for each in data_set.measured),
        "notes": [*_menu_notes(problem, [entry["price"] for entry in menu]), *campaign.notes],
    }


def _unknowns(campaign: Campaign) -> list[dict[str, Any]]:
    """Among rivals, each has the `models` that give it this prior."""
    found: dict[str, dict[str, Any]] = {}
    for name, problem in campaign.problems.items():
        for each in (_unknown(u, problem) for u in problem.unknowns if not u.deviation_of):
            entry = found.setdefault(repr(each), each)
            if campaign.rivalry:
                entry.setdefault("models", []).append(name)
    return list(found.values())


def _models(campaign: Campaign) -> dict[str, Any]:
    if not (rivalry := campaign.rivalry):
        return {}
    models = {
        name: {
            "prior_probability": rivalry.weights[name] / sum(rivalry.weights.values()),
            "variables": len(problem.model.variables),
            "unknowns": [u.name for u in problem.unknowns if u.lower < u.upper and not u.deviation_of],
        }
        for name, problem in rivalry.problems.items()
    }
    return {"models": models, "decide_at": rivalry.decide_at, "aim": rivalry.aim}


def _unknown(unknown: Unknown, problem: Problem) -> dict[str, Any]:
    density = unknown.density
    if problem.population and unknown.name in problem.population.names:
        prior = f"population of {len(problem.population.vectors):,}"
    elif density is None:
        prior = "log-uniform" if unknown.log else "uniform"
    elif density.name == "norm" and density.of_log10:
        prior = f"log-normal, median {10**density.loc:.3g}, log10_sd {density.scale:.3g}"
    else:
        prior = f"{density.name}{' of log10' * density.of_log10}"
    return {
        "name": unknown.name,
        "bounds": [bound if math.isfinite(bound) else None for bound in (unknown.lower, unknown.upper)],
        "prior": prior,
        "target": unknown.name in problem.targets,
        "per_result": unknown.per_result,
    }


def _setting(setting: Setting) -> dict[str, Any]:
    return {"name": setting.name, "numbers": setting.size, "allowed": words.allowed(setting)}


def _distinct_settings(problem: Problem) -> list[dict[str, Any]]:
    settings = dict.fromkeys(each for experiment in problem.experiments.values() for each in experiment.free)
    return list(map(_setting, settings))


def _assays(problem: Problem) -> list[dict[str, Any]]:
    experiments, prices = Counter(each.assay for each in problem.experiments.values()), defaultdict(list)
    for experiment in problem.experiments.values():
        prices[experiment.assay].append(experiment.price)
        if experiment.price_formula is not None:
            prices[experiment.assay].append(
                tidy(at_extremes(experiment.price_formula, experiment.free).max())
            )
    return [
        {"name": name, "experiments": experiments[name], "lowest_price": min(own), "highest_price": max(own)}
        for name, own in prices.items()
    ]


def _menu_notes(problem: Problem, first_prices: list[float]) -> list[str]:
    if not first_prices:
        return ["There are no assays, so this campaign can be fitted but has nothing to buy."]
    too_dear = sum(price > problem.budget for price in first_prices)
    if too_dear == len(first_prices):
        return ["Every experiment costs more than the budget."]
    return [f"{too_dear:,} of the experiments cost more than the whole budget."] if too_dear else []
