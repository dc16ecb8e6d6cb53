"""What each column is for. It gets its role from its name or from the user's word, and from nothing else."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from engine.errors import InputError, nearest
from engine.problem.results.headings import NAME_HEADINGS, Heading, Vocabulary
from engine.problem.results.layout import Layout
from engine.problem.results.sheet import Sheet
from engine.problem.results.strips import find_statistics, find_strips
from engine.problem.results.task import BLANK, Task, is_reveal
from engine.record.options import Remedy, UnsettledError
from engine.tables.cells import Cell, folded, split_heading
from engine.tables.times import stamp
from engine.tables.units import looks_like_unit, time_unit

_HELD_TIMES = 3  # a state that keeps its value over so many times was set, not measured


def find_layout(task: Task, sheet: Sheet) -> Layout:
    layout = Layout()
    _follow_user(task, sheet, layout)
    if "time" not in layout.roles and not is_reveal(task.experiment):
        _find_time(sheet, layout)
    values = [c for c in sorted(sheet.free) if _is_value(sheet.headings[c])]
    names = [name for name in NAME_HEADINGS if not Vocabulary(task).observable(name)]
    if values and "observable" not in layout.roles and (column := sheet.take(*names)) is not None:
        layout.roles["observable"] = column
    _find_units(sheet, layout)
    _find_start_values(task, sheet, layout)
    find_strips(task, sheet, layout, values)
    find_statistics(task, sheet, layout)
    for column in sorted(sheet.free):
        if name := _condition(task, sheet.headings[column]):
            _add_condition(sheet, layout, name, column)
    _find_units_of_columns(sheet, layout)
    return layout


def _follow_user(task: Task, sheet: Sheet, layout: Layout) -> None:
    for text in task.options.ignore:
        for column in require_columns(sheet, text):
            sheet.free.discard(column)
            task.ignored.append(f"{sheet.label(column)} (as asked)")
    for name, texts in task.options.columns.items():
        is_observable = name in task.observable_names and name not in task.experiment.sweep
        if is_observable and not all(map(sheet.named, texts)) and _is_mentioned(task, sheet, name):
            continue
        for column in dict.fromkeys(column for text in texts for column in require_columns(sheet, text)):
            heading = sheet.headings[column]
            if column not in sheet.free:
                raise sheet.table.refusal("two options speak of this column.", column=column)
            if is_observable or name == "value":
                heading.observable, heading.value_word = (name, None) if is_observable else (None, name)
                heading.rest, heading.replicate, heading.time = [], None, None
                heading.statistics = ["mean"] if heading.statistic == "mean" else []
            elif setting := task.started_by(name) or (name in task.condition_names and name != "n" and name):
                _add_condition(sheet, layout, setting, column)
            elif layout.roles.setdefault(name, column) != column:
                raise sheet.table.refusal(f"two columns cannot both be the {name}.", column=column)
            else:
                sheet.free.remove(column)


def _is_mentioned(task: Task, sheet: Sheet, name: str) -> bool:
    """Whether the user's word for an observable starts several headings, or stands in a long table."""
    if any(heading.observable == name for heading in sheet.headings):
        return True
    listing = [column for column, heading in enumerate(sheet.headings) if heading.name in NAME_HEADINGS]
    listing += [column for text in task.options.columns.get("observable", ()) for column in sheet.named(text)]
    cells = {folded(cell) for column in listing for cell in sheet.table.texts(column)}
    return not cells.isdisjoint(map(folded, task.options.columns[name]))


def require_columns(sheet: Sheet, text: str) -> list[int]:
    if columns := sheet.named(text):
        return columns
    hint = nearest(text, filter(None, sheet.table.header))
    raise sheet.table.refusal(f"there is no column '{text}'.{hint} {sheet.table.listing()}")


def _find_time(sheet: Sheet, layout: Layout) -> None:
    """The surest heading, and of several the one with a unit. The others are compared with it later."""
    timed = {c: time for c in sorted(sheet.free) if (time := sheet.headings[c].time)}
    if timed:
        layout.roles["time"] = max(timed, key=lambda c: (timed[c].certainty, bool(timed[c].unit)))
        sheet.free.remove(layout.roles["time"])


def _find_units(sheet: Sheet, layout: Layout) -> None:
    while (column := sheet.take("time unit", "time units", "timeunit", "unit", "units")) is not None:
        of_time = "time" in layout.roles and all(map(time_unit, set(sheet.table.texts(column)) - {""}))
        role = "time unit" if of_time or "time" in sheet.headings[column].name else "unit"
        if layout.roles.setdefault(role, column) != column:
            raise sheet.table.refusal(
                "there are two columns of units. Put each in its heading.", column=column
            )


def _find_units_of_columns(sheet: Sheet, layout: Layout) -> None:
    """A column such as "dose unit" that holds one unit says what a heading would."""
    for column in (*layout.conditions.values(), *(strip.column for strip in layout.strips)):
        heading = sheet.headings[column]
        for other in sorted(sheet.free):
            if sheet.headings[other].name in (f"{heading.name} unit", f"{heading.name} units"):
                units = {heading.unit, *sheet.table.texts(other)} - {""}
                if len(units) > 1:
                    raise sheet.table.refusal(f"{heading.text} must keep to one unit.", column=other)
                heading.unit = "".join(units)
                sheet.free.remove(other)


def _is_value(heading: Heading) -> bool:
    """ "Value", or a mean or a perturbation's name with no observable."""
    is_named = heading.value_word or heading.statistic == "mean" or heading.perturbation not in (None, BLANK)
    return bool(is_named) and not (heading.observable or heading.rest) and heading.statistic in ("", "mean")


def _find_start_values(task: Task, sheet: Sheet, layout: Layout) -> None:
    """A state's column is its readings, unless it is called so, or keeps each value for a whole curve."""
    times = sheet.table.columns[layout.roles["time"]] if "time" in layout.roles else ()
    measured = {sheet.headings[column].observable for column in sheet.free} - {None}
    for column in sorted(sheet.free):
        heading, cells = sheet.headings[column], sheet.table.columns[column]
        name = heading.observable
        if started := task.started_by(heading.text):
            _add_condition(sheet, layout, started, column)
        elif name in task.condition_names and not (heading.rest or heading.statistic):
            is_read = name in task.ordered and (
                not task.any_observable or name in task.options.columns or len(measured) < 2
            )
            is_set = name in task.experiment.sweep or name in task.experiment.settings
            if not is_read and (is_set or _is_held(cells, times)):
                _add_condition(sheet, layout, str(name), column)
            elif not is_read and len(set(times)) == 1 and _is_series(sheet, column):
                task.doubt(_set_or_read(task, sheet, str(name), column))


def _is_series(sheet: Sheet, column: int) -> bool:
    """Whether it has several values, too far apart for replicates."""
    values = sheet.table.readings(column)[0]
    values = np.unique(values[np.isfinite(values)])
    return len(values) > 2 and bool(values[-1] > 2 * values[0] >= 0)


def _set_or_read(task: Task, sheet: Sheet, name: str, column: int) -> InputError:
    label = sheet.label(column)
    started = Remedy("column", f"{name}(0)={label}")
    read = Remedy("column", f"{name}={label}") if name in task.ordered else Remedy("ignore", label)
    cause = (
        f"it varies widely at one time. If {name} was set to this at the start: {started}. "
        f"If it was measured: {read}."
    )
    return UnsettledError(f"{sheet.table.place(column=column)}: {cause}", started, read)


def _is_held(cells: Sequence[Cell], times: Sequence[Cell]) -> bool:
    held: dict[object, set[object]] = defaultdict(set)
    for cell, time in zip(cells, times, strict=False):
        held[cell].add(time)
    numbers = [re.sub(r"[0.,]", "", str(cell)) for cell in held]
    if not any(numbers) or not all(text == "" or text[0].isdigit() for text in numbers) or "" in held:
        return False  # nothing but zeros, limits or gaps is what an assay may well give
    shortest = min(map(len, held.values()))
    side_by_side = sum(map(len, held.values())) >= 2 * len(set(times))
    return (shortest >= _HELD_TIMES and len(held) == 1) or (shortest > 1 and side_by_side)


def _add_condition(sheet: Sheet, layout: Layout, name: str, column: int) -> None:
    if layout.conditions.setdefault(name, column) != column:
        raise sheet.table.refusal(f"two columns give {name}. Keep one.", column=column)
    sheet.free.remove(column)


def _condition(task: Task, heading: Heading) -> str | None:
    """Its name may be followed by a unit, as in "dose (mg)" or "dose_mg"."""
    name = split_heading(heading.text, ())[0]
    stem, _, unit = name.replace(" ", "_").rpartition("_")
    spellings = [name, name.replace(" ", "_"), *([stem] if looks_like_unit(unit) else [])]
    return None if heading.time else next(filter(None, map(task.conditions.find, spellings)), None)


def missing_time(task: Task, sheet: Sheet) -> InputError:
    """A column of clock times or durations is named. Plain numbers could be anything."""
    table = sheet.table
    timed = [c for c in sorted(sheet.free) if all(map(stamp, table.columns[c]))]
    remedy = Remedy(
        "column", f"time={sheet.label(timed[0]) if len(timed) == 1 else 'HEADING'}", len(timed) != 1
    )
    others = [Remedy("column", f"time={sheet.label(column)}") for column in sorted(sheet.free)]
    message = f"{table.name}: there is no 'time' column. {table.listing()} Say which it is with {remedy}."
    return UnsettledError(message, remedy, *(other for other in others if other != remedy))
