"""A lab's table becomes readings."""

import numpy as np
from numpy.typing import NDArray

from engine import limits
from engine.problem import result_layout
from engine.problem import result_origin as origin
from engine.problem import result_values as values
from engine.problem.binding import distinct_series
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Account, Readings
from engine.problem.result_layout import NAME_HEADINGS, VALUE_HEADINGS, Layout
from engine.problem.result_values import Entries
from engine.tables import Table, TableSource, read_table

__all__ = ["Account", "Readings", "is_reveal", "read_result"]


def read_result(
    problem: Problem,
    experiment: Experiment,
    source: TableSource,
    pool: bool = False,
    *,
    any_observable: bool = False,
    name: str | None = None,
) -> Readings:
    """Reads and checks the result of an experiment. Messages call the source `name`, if that is given.

    With `pool`, several subjects count as replicates. With `any_observable`, the experiment's series are
    what the table may hold, not what it must hold.
    """
    ordered = list(dict.fromkeys(series.observable for series in experiment.series))
    known = [*problem.observables, *(unknown.name for unknown in problem.unknowns)]
    headings = ["time", "perturbation", *NAME_HEADINGS, *VALUE_HEADINGS, *ordered, *problem.observables]
    table = read_table(source, headings, name=name)
    id_column = origin.check_experiment(problem, experiment, table)
    if not len(table):
        raise table.refusal("there are no readings under the header.")
    layout = result_layout.find_layout(table, ordered, known)
    _check_coverage(problem, table, experiment, layout, any_observable)
    perturbations, perturbation_column = origin.perturbations_of_rows(problem, experiment, table, layout.used)
    notes = origin.check_subjects(table, pool, layout.used)
    notes += result_layout.check_units(table, layout.strips) + result_layout.replicate_notes(layout.strips)
    result_layout.check_flags(table)
    time_column, unit = (None, "") if is_reveal(experiment) else result_layout.find_time(table, layout.used)
    found = _entries(table, experiment, layout, perturbations, time_column)
    if time_column is not None:
        notes += values.check_times(table, time_column, unit, found)
    for entries in found:
        values.check_values(problem, table, entries)
    ignored = table.others({*layout.used, id_column, perturbation_column, time_column})
    ignored += [name for name, (row, _) in layout.foreign.items() if row is not None]
    missing = sum(int(np.isnan(entries.values).sum()) for entries in found)
    if _is_count(experiment):
        found, derived = values.complete_counts(table, found)
        notes += derived
    notes += _notes(found, any_observable)
    return _readings(
        table,
        found,
        Account(rows=len(table), readings=0, missing=missing, censored=0, ignored=ignored, notes=notes),
    )


def is_reveal(experiment: Experiment) -> bool:
    """Whether it measures parameters directly: it has no perturbation, and its result has no times."""
    return all(not series.perturbation and not series.times.any() for series in experiment.series)


def _is_count(experiment: Experiment) -> bool:
    return experiment.series[0].noise.distribution == "count"


def _check_coverage(
    problem: Problem, table: Table, experiment: Experiment, layout: Layout, any_observable: bool
) -> None:
    """An ordered observable may be left out, unless that points to a slip or to another experiment."""
    ordered = list(dict.fromkeys(series.observable for series in experiment.series))
    given = {strip.observable for strip in layout.strips}
    absent = [name for name in ordered if name not in given]
    remainder = _is_count(experiment) and len(absent) == 1 and not layout.foreign
    if not absent or (given and (any_observable or remainder)):
        return
    if any_observable:
        raise table.refusal(f"nothing here is an observable of the model. {table.listing()}")
    lack = f"'{experiment.id}' measures {', '.join(ordered)}, but there is no {absent[0]}"
    if layout.foreign:
        name, place = next(iter(layout.foreign.items()))
        raise table.refusal(f"{lack} and there is {name}. Is this another experiment's result?", *place)
    part, listing = ("column", f" {table.listing()}") if layout.name_column is None else ("row", "")
    remedy = f"If it was not measured, give it a {part} with no value."
    if not given or _is_count(experiment) or result_layout.has_unexplained_numbers(table, layout):
        raise table.refusal(f"{lack}.{listing} {remedy}")
    for other in problem.experiments.values():
        if {series.observable for series in other.series} == given:
            raise table.refusal(f"{lack}. Is this the result of another, such as '{other.id}'? {remedy}")


def _entries(
    table: Table,
    experiment: Experiment,
    layout: Layout,
    perturbations: NDArray[np.str_],
    time_column: int | None,
) -> list[Entries]:
    if sum(int(strip.rows.sum()) for strip in layout.strips) > limits.READINGS:
        raise table.refusal(f"there are more than {limits.READINGS:,} readings, which is the limit.")
    cells = {}
    for column in dict.fromkeys(strip.column for strip in layout.strips):
        wanted = np.logical_or.reduce([strip.rows for strip in layout.strips if strip.column == column])
        cells[column] = table.readings(column, wanted)
    times = np.zeros(len(table))
    if time_column is not None:
        times, sides = table.readings(time_column)
        table.refuse_any(sides != 0, time_column, "a time cannot be a limit")
    under = {name: perturbations == name for name in {series.perturbation for series in experiment.series}}
    found = []
    for series in distinct_series(experiment):
        parts = [
            (np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0, np.int8))
        ]
        for strip in layout.strips:
            if strip.observable == series.observable:
                rows = np.flatnonzero(strip.rows & under[series.perturbation])
                numbers, sides = cells[strip.column]
                parts.append(
                    (rows, np.full(len(rows), strip.column), times[rows], numbers[rows], sides[rows])
                )
        found.append(Entries(series, *map(np.concatenate, zip(*parts, strict=True))))
    return found


def _notes(found: list[Entries], any_observable: bool) -> list[str]:
    notes = []
    floors = [(entries, entries.series.noise.floor) for entries in found]
    if low := sum(
        int((e.values[e.censored == 0] <= floor).sum()) for e, floor in floors if floor is not None
    ):
        notes.append(f"Readings at or under the noise's floor count as censored there ({low} of them).")
    empty = [entries.series for entries in found if np.isnan(entries.values).all()]
    if empty and not any_observable:
        names = ", ".join(f"{series.observable} ({series.perturbation or 'direct'})" for series in empty)
        notes.append(f"There are no readings of {names}.")
    return notes


def _readings(table: Table, found: list[Entries], account: Account) -> Readings:
    parts = []
    for entries in found:
        read = ~np.isnan(entries.values)
        names = (
            np.full(read.sum(), name) for name in (entries.series.perturbation, entries.series.observable)
        )
        parts.append((*names, entries.times[read], entries.values[read], entries.censored[read]))
    perturbation, observable, time, value, censored = map(np.concatenate, zip(*parts, strict=True))
    if not len(value):
        raise table.refusal(
            f"there are no readings: rows {table.rows[0]} to {table.rows[-1]} have no values."
        )
    return Readings(perturbation, observable, time, value, censored, account)
