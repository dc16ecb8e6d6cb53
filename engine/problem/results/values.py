"""A table's numbers become entries: with their times, units, conditions, and the sizes of their means."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from engine import limits
from engine.arrays import Floats
from engine.errors import InputError
from engine.problem.readings import Readings
from engine.problem.results.clock import Clock
from engine.problem.results.columns import missing_time
from engine.problem.results.entries import Entries
from engine.problem.results.labels import DATES
from engine.problem.results.layout import Layout, Strip
from engine.problem.results.sheet import Sheet
from engine.problem.results.task import Task, is_reveal, listed
from engine.problem.results.units import Units
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import Cell, as_text, split_heading, split_measure
from engine.tables.times import CLOCK, MOMENT, TWO_FIELDS, stamp
from engine.tables.units import looks_like_unit, same_unit, seconds_in

_ALIKE = 0.01  # two columns of times may differ by this share of the last time, through rounding


def read_times(task: Task, sheet: Sheet, layout: Layout) -> Floats:
    table = sheet.table
    if is_reveal(task.experiment):
        return np.zeros(len(table))
    if "time" not in layout.roles:
        has_clock = any(all(map(stamp, table.columns[column])) for column in sheet.free)
        is_one_read = task.times.tolist() == [np.inf] or (
            len(task.times) == 1 and task.options.plate is not None
        )
        if has_clock or not is_one_read:
            raise missing_time(task, sheet)
        return np.full(len(table), task.times[0])
    column = layout.roles["time"]
    heading, cells = sheet.headings[column], list(table.columns[column])
    cells = _with_dates(sheet, cells)
    if "time unit" in layout.roles:
        units = table.texts(layout.roles["time unit"])
        cells = [f"{as_text(c)} {u}" if c != "" and u else c for c, u in zip(cells, units, strict=True)]

    def number(row: int, cell: Cell) -> float:
        value, side = table.read(cell, row, column)
        if side:
            raise table.cell_refusal("a time cannot be a limit", row, column)
        return value

    unit = heading.time.unit if heading.time else split_heading(heading.text, ())[1]
    times = Clock(task, table.place(column=column), unit).read(cells, number)
    if "time" not in task.options.columns:
        _check_it_is_no_index(task, sheet, column, times)
        _check_one_table(task, sheet, layout)
        _compare_other_times(task, sheet, column, times)
    return times


def _with_dates(sheet: Sheet, times: list[Cell]) -> list[Cell]:
    """A column of dates that change belongs to the times of day beside it."""
    for column in sorted(sheet.free):
        dates = [text.removesuffix(" 00:00:00") for text in sheet.table.texts(column)]
        if sheet.headings[column].name in DATES and len(set(dates)) > 1:
            hours = (re.sub(r"^(\d:)", r"0\1", as_text(time)) for time in times)
            moments: list[Cell] = [f"{date} {hour}" for date, hour in zip(dates, hours, strict=True)]
            if all(":" in as_text(time) for time in times) and all(map(stamp, moments)):
                sheet.free.remove(column)
                return moments
    return times


def _check_it_is_no_index(task: Task, sheet: Sheet, column: int, times: Floats) -> None:
    time, distinct = sheet.headings[column].time, np.unique(times[~np.isnan(times)])
    counts = len(distinct) > 1 and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    if time and not time.certainty and counts and not np.isin(distinct, task.times).all():
        remedy = Remedy("column", "time=HEADING", is_pattern=True)
        cause = (
            f"it only counts 1, 2, 3. Add a column with the times, or name the one that has them: {remedy}."
        )
        task.doubt(UnsettledError(f"{sheet.table.place(column=column)}: {cause}", remedy))


def _check_one_table(task: Task, sheet: Sheet, layout: Layout) -> None:
    """The same headings again, after another time column, are a second table and no replicates."""
    for other in (column for column in sorted(sheet.free) if sheet.headings[column].time):
        left, right = (
            {
                (strip.observable, strip.perturbation, sheet.headings[strip.column].replicate)
                for strip in layout.strips
                if (strip.column < other) == is_left
            }
            for is_left in (True, False)
        )
        if left & right:
            cause = (
                "a second table starts here. Put above each the name of its perturbation, or 'replicate 1' "
                "and 'replicate 2' if it repeats the first. If it is of something else, delete it."
            )
            task.doubt(sheet.table.refusal(cause, column=other))


def _compare_other_times(task: Task, sheet: Sheet, column: int, times: Floats) -> None:
    """A second time column must say the same, or else only number or date the times of the first."""
    table, own = sheet.table, sheet.headings[column].time
    for other in [c for c in sorted(sheet.free) if sheet.headings[c].time]:
        time, texts = sheet.headings[other].time, table.texts(other)
        assert time and own
        pairs = set(zip(texts, times.astype(str).tolist(), strict=True))
        is_one_to_one = len(pairs) == len(set(texts)) == len(np.unique(times))
        kinds = {found.unit for found in map(stamp, texts) if found}
        if texts == table.texts(column) and time.unit in ("", own.unit):
            agrees = True
        elif time.unit and not kinds:
            values = table.readings(other)[0] * seconds_in(time.unit)
            values /= seconds_in(task.problem.time_unit or own.unit or time.unit)
            agrees = bool(np.nanmax(abs(values - times)) <= _ALIKE * np.nanmax(times))
        else:
            is_label = time.certainty < own.certainty or (
                bool(own.unit) and kinds <= {CLOCK, TWO_FIELDS, MOMENT} and bool(kinds)
            )
            agrees = is_one_to_one and is_label
        if not agrees and any(texts):
            remedy = Remedy("column", "time=HEADING", is_pattern=True)
            choices = [Remedy("column", f"time={sheet.label(each)}") for each in (column, other)]
            cause = (
                f"there are two time columns, and they differ. If one is the time since the start: {remedy}."
            )
            task.doubt(UnsettledError(f"{table.place(column=other)}: {cause}", remedy, *choices))
        sheet.free.remove(other)
        task.ignored.append(f"{sheet.label(other)} (the times again)")


@dataclass
class _Cells:
    values: Floats
    sides: Any
    spreads: Floats
    units: list[str]


def read_entries(task: Task, sheet: Sheet, layout: Layout, times: Floats) -> Entries:
    table, strips, count = sheet.table, layout.strips, len(sheet.table)
    if count * len(strips) > limits.READINGS:
        raise table.refusal(f"there are more than {limits.READINGS:,} readings, which is the limit.")
    units, lanes = Units(task), table.texts(layout.roles["perturbation"])
    parts = [_read_strip(task, sheet, layout, strip, units) for strip in strips]
    observable, value, censored, is_mean, spread, mean_of = map(np.concatenate, zip(*parts, strict=True))
    conditions = {
        name: _read_condition(task, sheet, name, column) for name, column in layout.conditions.items()
    }
    readings = Readings(
        np.concatenate([[strip.perturbation] * count if strip.perturbation else lanes for strip in strips]),
        observable,
        np.tile(times, len(strips)),
        value,
        censored,
        conditions={name: np.tile(column, len(strips)) for name, column in conditions.items()},
        subject=np.tile(table.texts(layout.roles["subject"]), len(strips))
        if "subject" in layout.roles
        else np.array(""),
        mean_of=mean_of,
    )

    def refusal(cause: str, entry: int, of_time: bool) -> InputError:
        column = layout.roles.get("time") if of_time else None
        return table.cell_refusal(
            cause, entry % count, strips[entry // count].column if column is None else column
        )

    return Entries(table.name, count, readings, refusal, is_mean, spread)


def _read_strip(task: Task, sheet: Sheet, layout: Layout, strip: Strip, units: Units) -> tuple[Any, ...]:
    table, column = sheet.table, strip.column
    names = np.array(
        table.texts(layout.roles["observable"])
        if strip.observable is None
        else [strip.observable] * len(table)
    )
    cells = _read_cells(task, sheet, layout, column)
    values, is_mean = cells.values, strip.is_mean | ~np.isnan(cells.spreads)
    for name in dict.fromkeys(names.tolist()):
        plain = (names == name) & (cells.sides == 0)
        values = task.codes.in_readings(values, plain, partial(table.place, column=column))
    cells.values = values
    if "blank" in layout.roles:
        if len({each.observable for each in layout.strips}) > 1:
            raise table.refusal(
                "one column of blanks cannot serve several observables.", column=layout.roles["blank"]
            )
        blanks, place = (
            table.numbers(layout.roles["blank"]),
            partial(table.place, column=layout.roles["blank"]),
        )
        values = values - task.codes.in_readings(blanks, np.isfinite(blanks), place)
        task.notes.append(f"{sheet.label(layout.roles['blank'])} is subtracted, row by row.")
    spreads, sizes = _spreads_and_sizes(sheet, strip, cells)
    in_rows = np.array(cells.units)
    is_read = ~np.isnan(values)
    for name, unit in sorted(set(zip(names[is_read].tolist(), in_rows[is_read].tolist(), strict=True))):
        rows = (names == name) & (in_rows == unit)
        converted = units.convert(
            np.r_[values[rows], values[rows] + spreads[rows]], name, unit, table.place(column=column)
        )
        values[rows], upper = np.split(converted, 2)
        spreads[rows] = upper - values[rows]
    return names, values, cells.sides, is_mean, spreads, sizes


def _read_cells(task: Task, sheet: Sheet, layout: Layout, column: int) -> _Cells:
    """A unit may stand in the cell, in the row's column of units, or in the heading."""
    table, headed = sheet.table, sheet.headings[column].unit
    in_rows = table.texts(layout.roles["unit"]) if "unit" in layout.roles else [""] * len(table)
    known: dict[tuple[Cell, str], tuple[float, int, float, str]] = {}
    found = []
    for row, (cell, in_row) in enumerate(zip(table.columns[column], in_rows, strict=True)):
        if sheet.copies and (table.rows[row], column) in sheet.copies:
            cell = ""  # a merged cell is one reading
        if (cell, in_row) not in known:
            number, spread, own = (isinstance(cell, str) and split_measure(cell)) or (cell, "", "")
            is_unit = own in (headed, in_row, *task.problem.units.values()) or (
                looks_like_unit(own) and own != "%"
            )
            if own and not is_unit:
                raise table.refusal(f"'{as_text(cell)}' is not a number.", row, column)
            stated = [unit for unit in (own, in_row, headed) if unit]
            if not all(same_unit(unit, stated[0]) for unit in stated):
                raise table.refusal(
                    f"it is in both {' and '.join(dict.fromkeys(stated))}. Keep the right one.", row, column
                )
            known[cell, in_row] = (
                *table.read(number, row, column),
                table.read(spread, row, column)[0],
                [*stated, ""][0],
            )
        found.append(known[cell, in_row])
    values, sides, spreads, units = zip(*found, strict=True)
    return _Cells(np.array(values), np.array(sides, np.int8), np.array(spreads), list(units))


def _spreads_and_sizes(sheet: Sheet, strip: Strip, cells: _Cells) -> tuple[Floats, Floats]:
    """Each mean's SD and n. As SEM = SD / √n, any two of the three give the third."""
    table, said = sheet.table, sheet.headings[strip.column].statistics
    given = {kind: table.readings(column)[0] for kind, column in strip.statistics.items()}
    if "sem" in said or "sd" in said:
        given.setdefault("sem" if "sem" in said else "sd", cells.spreads)
    sd, sem, sizes = (given.get(kind, np.full(len(table), np.nan)) for kind in ("sd", "sem", "n"))
    if "n" not in given and (size := sheet.headings[strip.column].size):
        sizes = np.full(len(table), float(size))
    elif "n" in given:
        is_whole = np.isfinite(sizes) & (sizes >= 1) & (sizes <= limits.READINGS) & (sizes == np.round(sizes))
        faulty = ~is_whole & ~np.isnan(sizes) & ~np.isnan(cells.values)
        table.refuse_any(faulty, strip.statistics["n"], "the number of readings in a mean is a whole number")
    elif "sd" in given and "sem" in given and (known := (sd > 0) & (sem > 0)).any():
        # Rounding in the file blurs each ratio, so one n is taken for the column.
        sizes = np.full(len(table), min(np.round(np.median((sd[known] / sem[known]) ** 2)), limits.READINGS))
    spreads = np.where(np.isnan(sd), sem * np.sqrt(sizes.clip(0)), sd)
    return spreads, np.nan_to_num(sizes, nan=1, posinf=1).clip(1, limits.READINGS)


def _read_condition(task: Task, sheet: Sheet, name: str, column: int) -> Floats:
    table, unit = sheet.table, sheet.headings[column].unit
    values, sides = table.readings(column)
    table.refuse_any((sides != 0) | np.isinf(values), column, f"{name} needs a plain number")
    values = task.codes.in_settings(values, partial(table.place, column=column))
    if np.isnan(values).any() and not np.isnan(values).all():
        table.refuse_any(np.isnan(values), column, f"{name} is needed in every row")
    values = Units(task).of_condition(values, name, unit, table.place(column=column), sheet.label(column))
    if not np.isnan(values).all():
        shown = listed([f"{value:g}" for value in np.unique(values).tolist()])
        task.notes.append(f"The column {sheet.label(column)} sets {name} ({shown}).")
    return values
