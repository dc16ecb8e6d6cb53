"""The settings of an order, and those that a result was really taken with."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from engine.decimals import format_number
from engine.desk.held import HeldRun
from engine.errors import InputError
from engine.problem.conditions import as_numbers
from engine.problem.families import changed, missing, objections, with_settings
from engine.problem.menu import find_experiment
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Readings
from engine.record.events import Chosen
from engine.record.ids import base_id
from engine.record.state import Proposal


def to_order(held: HeldRun, proposal: Proposal, instead: str | None, changes: Chosen) -> Experiment:
    """Another choice from the proposal's own family keeps those of its settings that are not given."""
    problem, state = held.evidence.problem, held.state
    proposed, runner_up = proposal.experiment, held.run.option(proposal, instead) if instead else None
    if runner_up and runner_up.get("settings"):
        experiment = find_experiment(problem, runner_up["experiment"], runner_up["settings"])
    else:
        experiment = held.evidence.experiment(state, instead or proposed)
    family = problem.experiments[base_id(experiment.id)]
    settings = experiment.settings
    if base_id(proposed) == family.id and (settings or changes):
        settings = held.evidence.experiment(state, proposed).settings | settings
    experiment = with_settings(problem, family, changed(settings, changes))
    for setting in experiment.free:
        raise InputError(missing(family, setting))
    for objection in objections(family, experiment.settings):
        raise InputError(objection)
    return experiment


def as_done(
    problem: Problem, ordered: Experiment, readings: Readings, changes: Chosen
) -> tuple[Experiment, Readings, list[str]]:
    """The experiment with what `changes` and the result's own columns say of it, and notes for the user.

    A value for any other known quantity becomes a column. Nothing is refused for being out of bounds.
    """
    family = problem.experiments[base_id(ordered.id)]
    kinds = {setting.name: setting.kind for setting in family.free}
    own = {name: value for name, value in changes.items() if name.partition("[")[0] in kinds}
    columns = dict(readings.conditions)
    for name, value in changes.items():
        if name in family.sweep:
            raise InputError(
                f"The doses of a series are those of the result's column {name}: write them there."
            )
        if name in columns or name not in own:
            columns[name] = _agreeing(name, as_numbers(name, value, 1)[0], columns, len(readings))
    settings = dict(ordered.settings)
    for name, kind in kinds.items():
        given = np.unique(columns.get(name, ()))
        if kind == "number" and len(given) == 1:
            own[name] = float(given[0])
        elif kind == "number" and len(given) and not np.isnan(given).any():
            settings.pop(name, None)  # each row has its own
    settings = changed(settings, own)
    done = ordered if settings == ordered.settings else with_settings(problem, family, settings)
    notes = objections(family, {name: value for name, value in done.settings.items() if name in own})
    notes = [f"{note} It is recorded as it was done." for note in notes]
    if done.free and done.price_formula is not None:
        notes.append("Its price depends on settings that differ by row, so give the real one with --cost.")
    return done, replace(readings, conditions=columns), notes


def _agreeing(name: str, value: float, columns: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    column = columns.get(name, np.empty(0))
    for other in column[~np.isnan(column) & (column != value)]:
        raise InputError(
            f"--set gives {name} = {format_number(value)}, but the result's own column has "
            f"{format_number(other)}. Mend one of the two."
        )
    return np.full(count, value)
