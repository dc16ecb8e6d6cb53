"""A run as it stands, as a PEtab problem."""

from dataclasses import replace
from typing import get_args

from engine.desk.evidence import Evidence
from engine.errors import InputError
from engine.exchange.export.draft import Censored
from engine.exchange.export.write import Export, export_problem
from engine.record.run import RunDirectory

# What a fit may allow for beyond the stated noise. An export has the stated noise alone.
_NOT_IN_PETAB = {
    "outliers": "The run's fit left out readings as slips. They are written with the rest.",
    "correlation": "The run's fit allowed for serial correlation, which PEtab cannot express.",
    "inflation": "The run's fit widened the noise of data that misfit. The stated noise is written.",
}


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
    if others := [other for other in evidence.campaign.problems if other != name]:
        notes.append(f"A PEtab problem has one model. This is {name}; the run also has {', '.join(others)}.")
    problem, data = evidence.campaign.problems[name], evidence.data(state, name)
    export = export_problem(problem, data, nominal, members, version=version, censored=censored)
    return replace(export, notes=[*export.notes, *notes])
