"""An entry of `data` with `doses_into` becomes a data set, with a protocol for each subject."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from engine import limits
from engine.arrays import Floats, Ints
from engine.errors import InputError
from engine.model.expr import Expr, number, symbol
from engine.model.protocol import Protocol
from engine.problem.binding import measured_from
from engine.problem.conditions import Conditions
from engine.problem.events.columns import HEADINGS, Columns
from engine.problem.events.covariates import check_changing, first_values, later_values, read_covariate
from engine.problem.events.doses import Doses, Route
from engine.problem.events.observations import Observed, observations
from engine.problem.keys import require, under
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Problem
from engine.problem.readings import Readings
from engine.problem.results.missing import MissingCodes
from engine.problem.results.overlap import copied_rows, first_copied_row
from engine.problem.results.task import refuse_or_note
from engine.problem.results.units import unconverted
from engine.problem.schema.campaign import DataSpec
from engine.problem.scope import Scope
from engine.problem.subjects import one_after
from engine.problem.variation import several_subjects
from engine.tables import Table, read_table
from engine.tables.units import convert, same_unit, seconds_in


def read_events(
    name: str,
    path: Path,
    entry: DataSpec,
    curves: Mapping[str, Series],
    problem: Problem,
    scope: Scope,
    lenient: bool,
) -> tuple[DataSet, str]:
    """`curves` are by observable, before any dose. Also gives an account of what was read."""
    columns = _columns(path, entry)
    table, per_time = columns.table, _time_factor(columns, entry, problem)
    times = table.numbers(columns["time"]) * per_time
    routes = _routes(entry, scope)
    _check_unit_of_doses(columns, routes, problem)
    doses = Doses(columns, times, per_time, routes)
    doses.check_steady_states(columns, _largest_values(problem))
    observed = observations(columns, _headings(entry, curves, table), doses.evid == 0)
    notes: list[str] = []
    doubt = partial(refuse_or_note, lenient, notes)
    codes = MissingCodes(list(map(str, entry.missing)), doubt)
    observed = {
        name: _checked(table, name, each, curves[name], problem, codes) for name, each in observed.items()
    }
    if not entry.new and (row := _first_copy(columns, doses, observed)) is not None:
        doubt(copied_rows(table.place(row)))
    read = np.any([~np.isnan(each.values) for each in observed.values()], axis=0)
    subjects = _subjects(columns, doses)
    dosed = len(subjects)
    subjects = {subject: rows for subject, rows in subjects.items() if read[rows].any()}
    if not subjects:
        raise table.refusal("there are no readings.")
    if len(subjects) > 1 and not problem.has_subjects:
        raise table.refusal(several_subjects(problem, len(subjects)))

    conditions, lane = Conditions.of(problem), next(iter(curves.values())).perturbation
    covariates = {
        name: read_covariate(table, c, name, problem, subjects, codes)
        for name, c in columns.covariates(conditions.names(lane)).items()
    }
    measured: list[Measured] = []
    for subject, rows in subjects.items():
        occasions = doses.occasions(rows)
        if _is_followed(problem, subject) and not read[occasions[-1]].any():
            cause = (
                f"subject {subject} is followed up, so it needs a reading after its last reset or SS dose."
            )
            raise table.refusal(cause, int(occasions[-1][0]))
        for occasion in occasions:
            given = first_values(covariates, occasion, times)
            changing = later_values(covariates, occasion, times)
            check_changing(changing, problem.model, [route.lag for route in routes.values()])
            dosing = one_after(doses.protocol(occasion, read), Protocol(steps=changing, start=np.inf))
            for name_read, each in observed.items():
                series = conditions.series(curves[name_read], given)
                protocol = replace(one_after(series.protocol, dosing), start=dosing.start, cycle=dosing.cycle)
                series = replace(series, protocol=protocol, subject=subject)
                conditions.require_all([series], "Give it in a column {}.")
                measured += _measured(series, each, occasion, doses)
    account = _account(columns, doses, measured, subjects, dosed, covariates)
    named = {name: table.units[each.column] for name, each in observed.items()}
    named["time"] = table.units[columns["time"]]
    stated = {**problem.units, "time": problem.time_unit}
    units = {name: stated.get(name) or unit for name, unit in named.items() if unit}
    notes += [unconverted(name, unit) for name, unit in units.items() if not stated.get(name)]
    return DataSet(name, tuple(measured), units=units), " ".join([account, *notes])


def _first_copy(columns: Columns, doses: Doses, observed: Mapping[str, Observed]) -> int | None:
    """A table that was pasted twice and then sorted has each dose twice, too."""
    keys = list(zip(*map(columns.texts, ("id", "dvid", "cmt")), doses.times.tolist(), strict=True))
    values = np.column_stack([np.where(each.censored, np.nan, each.values) for each in observed.values()])
    return first_copied_row(keys, values)


def _columns(path: Path, entry: DataSpec) -> Columns:
    for key in (key for key, headings in entry.columns.items() if len(headings) > 1):
        raise InputError(f"in an event table {key!r} has one column.")
    renamed = {key.lower(): each[0] for key, each in entry.columns.items() if key.lower() in HEADINGS}
    expected = [heading for headings in HEADINGS.values() for heading in headings]
    table = read_table(path, [*expected, "dv", *renamed.values()])
    table = replace(table, header=[table.header[0].lstrip("#@"), *table.header[1:]])
    columns = Columns(table, [*entry.ignore, *entry.only], renamed)
    kept = np.array([not text for text in columns.texts("comment")])
    kept &= np.array([not text.startswith("#") for text in table.texts(0)])
    for heading, value in entry.only.items():
        column = columns.named(heading)
        kept &= (
            np.array(table.texts(column)) == value
            if isinstance(value, str)
            else table.readings(column)[0] == value
        )
    if not kept.any():
        raise table.refusal("there are no rows to read.")
    return Columns(
        table.select(kept),
        [*entry.ignore, *(key for key in entry.only if key.lower() not in HEADINGS)],
        renamed,
    )


def _largest_values(problem: Problem) -> dict[Expr, Expr]:
    known = {symbol(name): v for name, v in problem.model.initial.items() if v is not None and v.is_number}
    return known | {symbol(unknown.name): number(unknown.upper) for unknown in problem.unknowns}


def _is_followed(problem: Problem, subject: str) -> bool:
    """Its later experiments go on from the protocol of its last reading."""
    deviations = {variation.deviation_of(subject) for variation in problem.variations}
    return any(unknown.name in deviations for unknown in problem.unknowns)


def _time_factor(columns: Columns, entry: DataSpec, problem: Problem) -> float:
    """The model's units of time in one of the table's."""
    unit = columns.table.units[columns["time"]] or entry.time_unit
    if entry.time_unit and not problem.time_unit:
        raise InputError("the times cannot be converted, as the campaign has no 'time_unit'.")
    return seconds_in(unit) / seconds_in(problem.time_unit) if unit and problem.time_unit else 1.0


def _routes(entry: DataSpec, scope: Scope) -> dict[str, Route]:
    assert entry.doses_into is not None
    states = {"": entry.doses_into} if isinstance(entry.doses_into, str) else entry.doses_into
    formulas = {}
    for key, usual in ("lag", 0.0), ("fraction", 1.0):
        with under(key):
            given = getattr(entry, key)
            given = given if isinstance(given, dict) else dict.fromkeys(states.values(), given)
            for state in given:
                require(state, list(states.values()), "a state in 'doses_into'")
            formulas[key] = {state: scope.formula(given.get(state, usual)) for state in states.values()}
    with under("doses_into"):
        for state in states.values():
            require(
                state, [name for name in scope.symbols if name in scope.model.driven], "a state of the model"
            )
    volume = scope.model.volume
    return {
        cmt: Route(s, volume(s), formulas["lag"][s], formulas["fraction"][s]) for cmt, s in states.items()
    }


def _headings(entry: DataSpec, curves: Mapping[str, Series], table: Table) -> dict[str, str]:
    headings = {key: each[0] for key, each in entry.columns.items() if key.lower() not in HEADINGS}
    with under("columns"):
        for name in headings:
            require(name, curves, "an observable with a noise")
    headings = headings or {name: name for name in curves if name in table.header}
    if not headings:
        raise InputError(f'say what was measured, as in columns = {{ {list(curves)[-1]} = "DV" }}.')
    return headings


def _checked(
    table: Table, name: str, observed: Observed, series: Series, problem: Problem, codes: MissingCodes
) -> Observed:
    noise, unit = series.noise, table.units[observed.column]
    place = partial(table.place, column=observed.column)
    values = codes.in_readings(observed.values, observed.censored == 0, place)
    read = ~np.isnan(values)
    if noise.scale != "linear" and noise.floor is None:
        table.refuse_any(values <= 0, observed.column, "under log-normal noise a reading must be positive")
    if noise.kind.is_count:
        wrong = read & ((values < 0) | (values % 1 != 0) | (values > (noise.individuals or np.inf)))
        table.refuse_any(wrong, observed.column, "a count must be a whole number, from 0 to any 'trials'")
    if unit and name in problem.units:
        values[read] = convert(values[read], unit, problem.units[name])
    return replace(observed, values=values)


def _subjects(columns: Columns, doses: Doses) -> dict[str, Ints]:
    ids = columns.texts("id")
    columns.refuse(np.array(ids) == "", "id", "each row needs its subject")
    rows: dict[str, list[int]] = {}
    for row, subject in enumerate(ids):
        rows.setdefault(subject, []).append(row)
    if len(rows) > limits.SUBJECTS:
        raise columns.table.refusal(f"there are more subjects than the limit of {limits.SUBJECTS:,}.")
    backward = np.zeros(len(ids), bool)
    for own in rows.values():
        backward[own[1:]] = np.diff(doses.times[own]) < 0
    cause = (
        "a subject's time cannot go back but at a reset (EVID 3 or 4), and two subjects cannot share an ID"
    )
    columns.refuse(backward & (doses.evid < 3), "time", cause)
    return {subject: np.array(own) for subject, own in rows.items()}


def _check_unit_of_doses(columns: Columns, routes: Mapping[str, Route], problem: Problem) -> None:
    """A state may be a concentration, such as mg/L. Its doses are then in mg."""
    unit = columns.table.units[columns["amt"]] if "amt" in columns else ""
    for state in (route.state for route in routes.values() if unit):
        own = problem.units.get(state, "").partition("/")[0].strip()
        if not own or not same_unit(unit, own):
            cause = (
                f"it is in {unit}, but {state} is in {own}. Give the doses in {own}."
                if own
                else f'it is in {unit}. State the model\'s, as in units.{state} = "{unit}" or "{unit}/L".'
            )
            raise columns.table.refusal(cause, None, columns["amt"])


def _measured(series: Series, observed: Observed, rows: Ints, doses: Doses) -> Iterator[Measured]:
    read = ~np.isnan(observed.values[rows])
    if read.any():
        times, own = doses.reading_times(rows, series.protocol.start)[read], rows[read]
        nameless = np.array("")
        yield measured_from(
            series, Readings(nameless, nameless, times, observed.values[own], observed.censored[own])
        )


def _account(
    columns: Columns,
    doses: Doses,
    measured: Sequence[Measured],
    subjects: Mapping[str, Ints],
    listed: int,
    covariates: Mapping[str, Floats],
) -> str:
    readings = sum(len(each.values) for each in measured)
    censored = sum(np.count_nonzero(each.censored) for each in measured)
    text = f"{readings:,} readings of {len(subjects):,} subjects, {censored:,} censored, "
    text += f"and {doses.given.sum():,} dose records."
    if covariates:
        text += f" Covariates: {', '.join(covariates)}."
    if ignored := columns.left_out(list(subjects.values())):
        text += f" Ignored: {', '.join(ignored)}."
    if listed > len(subjects):
        text += f" Subjects with no reading are left out: {listed - len(subjects):,}."
    return text
