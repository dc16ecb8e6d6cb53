"""Which wells of a plate hold what: a grid in the shape of the plate, or a list."""

import difflib
import os
from dataclasses import dataclass, field

from engine.errors import InputError
from engine.problem.results.labels import SUBJECT
from engine.problem.results.task import BLANK, Task, counted, listed, unconverted
from engine.record.ids import base_id
from engine.tables import Table, read_table
from engine.tables.cells import MISSING, Cell, as_text, folded
from engine.tables.grids import Grid, is_blank
from engine.tables.read import read_grids
from engine.tables.wells import plate_shapes, row_letter, well_name, wells_in

_WELLS = ("well", "wells", "well position", "well positions", "position")
_CONTENTS = (
    "perturbation",
    "experiment",
    "sample",
    "condition",
    "treatment",
    "strain",
    "content",
    "contents",
)
_LABELS = ("replicate", "rep", "row", "col", "column")
_UNUSED = MISSING | {"empty", "unused", "x"}
_MISSPELT = 0.85  # a mark that is this much like a name is taken for a slip, not for another experiment


class NotOnPlateError(InputError):
    """The map has no wells of this experiment."""


@dataclass
class PlateMap:
    """Of this experiment's wells and the blanks: each one's perturbation, and by name its conditions."""

    lanes: dict[str, str] = field(default_factory=dict)
    conditions: dict[str, dict[str, float]] = field(default_factory=dict)
    subjects: dict[str, str] = field(default_factory=dict)


def read_map(task: Task) -> PlateMap:
    source = task.options.plate
    name = task.options.plate_name or (
        os.fspath(source) if isinstance(source, str | os.PathLike) else "the plate map"
    )
    grids = read_grids(source, _merit, name)
    shaped = [marks for grid in grids for marks in _marks_of_grids(grid)]
    if len(shaped) > 1:
        raise InputError(f"{name} has {len(shaped)} grids. Keep one, or write a list with a column for each.")
    table = None if shaped else read_table(source, [*_WELLS, *_CONTENTS, "order"], name=name)
    rows = {} if table is None else _rows_of_wells(table)
    marks = shaped[0] if table is None else _marks_of_list(task, table, rows)
    found, others = PlateMap(), {}
    for well, mark in marks.items():
        if lane := _lane(task, mark, f"{name}, well {well}"):
            found.lanes[well] = lane
        elif folded(mark) not in _UNUSED:
            others[well] = mark
    names = listed(list(dict.fromkeys(others.values())))
    if set(found.lanes.values()) <= {BLANK}:
        raise NotOnPlateError(
            f"{name}: no well is marked {listed(task.lanes)}. It has {names or 'no samples'}."
        )
    task.ignored += [f"{counted(len(others), 'well')} of {names}"] if others else []
    if table is not None:
        _add_conditions(task, table, {well: rows[well] for well in found.lanes}, found)
    return found


def _merit(rows: list[list[Cell]]) -> int:
    cells = [as_text(cell) for row in rows for cell in row[:2]]
    return sum(bool(row_letter(cell) or well_name(cell) or folded(cell) in _WELLS) for cell in cells)


def _marks_of_grids(grid: Grid) -> list[dict[str, str]]:
    rows, found = grid.filled_rows()[0], []
    for index, letters, numbers in plate_shapes(rows):
        marks: dict[str, str] = {}
        for number, row in enumerate(rows[index + 1 :], start=index + 2):
            if is_blank(row):
                continue
            if not (letter := row_letter([*row, "", ""][letters])):
                break
            if f"{letter}{min(numbers.values())}" in marks or not is_blank(row[max(numbers) + 1 :]):
                raise InputError(
                    f"{grid.name}, row {number}: it repeats a row of the plate, or is longer than the plate."
                )
            marks |= {f"{letter}{n}": as_text(row[c]) if c < len(row) else "" for c, n in numbers.items()}
        found.append(marks)
    return found


def _rows_of_wells(table: Table) -> dict[str, int]:
    column = table.require(*_WELLS)
    rows: dict[str, int] = {}
    for row, text in enumerate(table.texts(column)):
        wells = wells_in(text) if text else []
        if wells is None:
            raise table.cell_refusal("wells are needed here, such as A1 or B2-B4", row, column)
        for well in wells:
            if rows.setdefault(well, row) != row:
                raise table.refusal(f"{well} is listed twice.", row, column)
    return rows


def _marks_of_list(task: Task, table: Table, rows: dict[str, int]) -> dict[str, str]:
    """The wells of another order are marked with that order's id."""
    marks = table.texts(table.require(*_CONTENTS))
    if (column := table.find("experiment")) is not None:
        marks = [
            text if task.is_other(text) else mark
            for text, mark in zip(table.texts(column), marks, strict=True)
        ]
    if (column := table.find("order")) is not None and task.order:
        orders = table.texts(column)
        marks = [
            m if task.is_blank(m) or o in ("", task.order) else f"order {o}"
            for o, m in zip(orders, marks, strict=True)
        ]
    return {well: marks[row] for well, row in rows.items()}


def _lane(task: Task, mark: str, place: str) -> str | None:
    """A well is marked with its perturbation, or with the id of its experiment or order."""
    if task.is_blank(mark):
        return BLANK
    if mark in (task.order, task.experiment.id, base_id(task.experiment.id)):
        if len(task.lanes) > 1:
            raise InputError(
                f"{place}: '{mark}' covers {listed(task.lanes)}. Mark the well with one of them."
            )
        return task.lanes[0]
    if lane := task.perturbation(mark):
        return lane if lane in task.lanes else None
    names = {folded(name): name for name in (*task.lanes, "blank")}
    if close := difflib.get_close_matches(folded(mark), names, 1, _MISSPELT):
        raise InputError(
            f"{place}: '{mark}' is no perturbation. Did you mean '{names[close[0]]}'? If not, empty it."
        )
    return None


def _add_conditions(task: Task, table: Table, rows: dict[str, int], found: PlateMap) -> None:
    """A column that tells one perturbation's wells apart must be a quantity of the model."""
    contents = table.find(*_CONTENTS)
    samples = {well: row for well, row in rows.items() if found.lanes[well] != BLANK}
    said = {
        folded(text): name
        for name, texts in task.options.columns.items()
        for text in texts
        if name in task.condition_names
    }
    for column, heading in enumerate(table.header):
        texts = table.texts(column)
        if (
            column == contents
            or folded(heading) in (*_WELLS, *_LABELS, "order", "experiment")
            or not any(texts[row] for row in samples.values())
        ):
            continue
        if SUBJECT.fullmatch(folded(heading)) and task.problem.has_subjects:
            found.subjects = {well: texts[row] for well, row in rows.items()}
        elif name := said.get(folded(heading)) or task.conditions.find(heading):
            values = {well: table.number(row, column) for well, row in samples.items()}
            found.conditions[name] = {well: values.get(well, min(values.values())) for well in rows}
            shown = listed([f"{value:g}" for value in sorted(set(values.values()))])
            task.notes.append(f"The plate map sets {name} ({shown}).")
            task.notes += [unconverted(name, unit)] if (unit := table.units[column]) else []
        elif folded(heading) in map(folded, task.options.ignore) or len(
            {(found.lanes[well], texts[row]) for well, row in samples.items()}
        ) == len({found.lanes[well] for well in samples}):
            task.ignored.append(f"{heading or 'a column'} in the plate map")
        else:
            cause = (
                "wells of one perturbation differ in it, so they are no replicates. "
                "Name the column after a quantity of the model, or delete it if it does not matter."
            )
            raise table.refusal(cause, column=column)
