"""The covariates of an event table: known quantities of the model, with a value in each row."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import InputError
from engine.model.definitions import reachable
from engine.model.expr import Expr, number, symbols_in
from engine.model.model import Model
from engine.model.protocol import Change, Step
from engine.problem.events.doses import moment
from engine.problem.problem import Problem
from engine.problem.results.missing import MissingCodes
from engine.tables import Table
from engine.tables.units import convert


def read_covariate(
    table: Table, column: int, name: str, problem: Problem, subjects: Mapping[str, Ints], codes: MissingCodes
) -> Floats:
    return _in_its_unit(table, column, name, problem, _filled(table, column, subjects, codes))


def first_values(covariates: Mapping[str, Floats], rows: Ints, times: Floats) -> dict[str, float]:
    first = _from_the_start(rows, times)[0]
    return {name: float(values[first]) for name, values in covariates.items()}


def later_values(covariates: Mapping[str, Floats], rows: Ints, times: Floats) -> tuple[Step, ...]:
    """As in NONMEM, a row's covariate holds over the time that leads up to it, and for the row itself."""
    rows, steps = _from_the_start(rows, times), dict[float, dict[str, Change]]()
    gap = 2 * moment(times[rows])  # a reading may itself be a moment after its time
    for name, values in covariates.items():
        for place in np.flatnonzero(np.diff(values[rows])):
            before, row = rows[place : place + 2]
            time = times[before] + (gap if times[row] > times[before] else -gap)
            steps.setdefault(float(time), {})[name] = Change(name, "set", number(float(values[row])))
    return tuple(Step(time, tuple(changes.values())) for time, changes in steps.items())


def check_changing(steps: Collection[Step], model: Model, lags: Collection[Expr]) -> None:
    for name in sorted({change.target for step in steps for change in step.changes}):
        if name in model.driven or name in symbols_in(filter(None, model.initial.values())):
            raise InputError(
                f"{name!r} changes within a subject, but the model reads it only at the start. Compute "
                "what depends on it by a rule (:= in Antimony)."
            )
        if name in reachable(symbols_in(lags), model.rules):
            raise InputError(f"{name!r} changes within a subject, so a 'lag' cannot depend on it.")


def _from_the_start(rows: Ints, times: Floats) -> Ints:
    """Of the rows at the first time, the last one counts."""
    return rows[np.count_nonzero(times[rows] == times[rows[0]]) - 1 :]


def _filled(table: Table, column: int, subjects: Mapping[str, Ints], codes: MissingCodes) -> Floats:
    """An empty cell has the subject's last value, or before any its first."""
    values, sides = table.readings(column)
    table.refuse_any((sides != 0) | np.isinf(values), column, "a number is needed here")
    values = codes.in_settings(values, partial(table.place, column=column))
    for subject, rows in subjects.items():
        given = np.flatnonzero(~np.isnan(values[rows]))
        if not len(given):
            raise table.refusal(f"subject {subject} has no value here.", int(rows[0]), column)
        latest = np.maximum(np.searchsorted(given, np.arange(len(rows)), "right") - 1, 0)
        values[rows] = values[rows[given[latest]]]
    return values


def _in_its_unit(table: Table, column: int, name: str, problem: Problem, values: Floats) -> Floats:
    if not (unit := table.units[column]):
        return values
    if name not in problem.units:
        cause = f'it is in {unit}. State the model\'s unit, as in units.{name} = "UNIT", and it is converted.'
        raise table.refusal(cause, None, column)
    return convert(values, unit, problem.units[name])
