"""A run as it stands, as a PEtab problem."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from engine.desk.evidence import Evidence
from engine.errors import InputError
from engine.exchange.export.draft import Censored
from engine.exchange.export.write import Export, export_problem
from engine.fit.posterior import Posterior
from engine.problem.observation import DataSet
from engine.problem.problem import Problem
from engine.record.reports import Outlier, Ruling
from engine.record.run import RunDirectory

# What a fit may allow for beyond the stated noise. An export has the stated noise alone.
_NOT_IN_PETAB = {
    "correlation": "The run's fit allowed for serial correlation, which PEtab cannot express.",
    "inflation": "The run's fit widened the noise of data that misfit. The stated noise is written.",
}
_MOST_NAMED = 5


def export_run(
    run: RunDirectory, version: int | None, censored: Censored, model: str | None = None
) -> Export:
    """The nominal values are the best fit, so that another tool's optimiser starts at its optimum."""
    if version not in (None, 1, 2):
        raise InputError(f"The PEtab version is 1 or 2, not {version!r}.")
    if censored not in get_args(Censored):
        raise InputError(f"'censored' is one of {', '.join(get_args(Censored))}, not {censored!r}.")
    state = run.state()
    evidence = Evidence(run, state)
    nominal, members = {}, {}
    notes = []
    name = evidence.model_named(state, model)
    if belief := evidence.belief(state, name):
        nominal = dict(zip(belief.names, belief.best_fit.tolist(), strict=True))
        members = dict(zip(belief.names, belief.members.T, strict=True))
        notes = [note for key, note in _NOT_IN_PETAB.items() if belief.noise.get(key)]
    problem, data = evidence.campaign.problems[name], evidence.data(state, name)
    export = export_problem(problem, data, nominal, members, version=version, censored=censored)
    notes += _on_slips(problem, data, belief.noise.get("outliers", []) if belief else [])
    notes += [
        f"The run's fit gave each result its own gain on {gain.added_for}, which PEtab cannot express. "
        "The export has no gain, so its likelihood and its optimum are not the run's."
        for gain in Posterior(problem, data).problem.variations
        if gain.added_for
    ]
    if others := [other for other in evidence.campaign.problems if other != name]:
        notes.append(f"A PEtab problem has one model. This is {name}; the run also has {', '.join(others)}.")
    return replace(export, notes=[*export.notes, *notes])


def _on_slips(problem: Problem, data: Sequence[DataSet], found: Sequence[Outlier]) -> list[str]:
    """Those that the user has ruled out count at once, though no fit has left them out yet."""
    rulings = [*problem.real_noise.rulings, *(ruling for data_set in data for ruling in data_set.rulings)]
    slips: list[Outlier | Ruling] = [*found, *(ruling for ruling in rulings if ruling["slip"])]
    places = list(dict.fromkeys(f"{s['observable']} at {s['time']:g} in {s['data_set']}" for s in slips))
    if not places:
        return []
    named = ", ".join(places[:_MOST_NAMED]) + ", and others" * (len(places) > _MOST_NAMED)
    return [f"The run's fit leaves out readings as slips: {named}. They are written with the rest."]
