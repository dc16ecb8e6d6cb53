"""Which wells of a plate hold what: a grid in the shape of the plate, or a list."""

import difflib
import os
import re
from dataclasses import dataclass, field

import numpy as np

from engine.errors import InputError
from engine.problem.results.labels import SUBJECT
from engine.problem.results.task import BLANK, Task, counted, listed
from engine.problem.results.units import Units
from engine.record.ids import base_id
from engine.tables import Table, TableSource, read_table
from engine.tables.cells import MISSING, Cell, as_text, folded
from engine.tables.grids import Grid, is_blank
from engine.tables.read import read_grids
from engine.tables.wells import plate_shapes, row_letter, wells_in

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
_COLUMNS = ("column", "col")
_LABELS = ("replicate", "rep", "row", *_COLUMNS)
_REPLICATE = re.compile(r"[ _-]+\(?(?:r|rep|replicate)[ _.]?\d+\)?$", re.IGNORECASE)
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
    shaped = [marks for grid in grids if not _is_list(grid) for marks in _marks_of_grids(grid)]
    if len(shaped) > 1:
        raise InputError(f"{name} has {len(shaped)} grids. Keep one, or write a list with a column for each.")
    table = None if shaped else _list(source, grids, name)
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


def _is_list(grid: Grid) -> bool:
    """One that gives each well's row and column would pass for a grid."""
    return any({"row"} < {folded(as_text(cell)) for cell in row} & {"row", *_COLUMNS} for row in grid.rows)


def _list(source: TableSource, grids: list[Grid], name: str) -> Table:
    """Two columns, of which the first has the wells, need no header."""
    rows = [row for row in grids[0].rows if not is_blank(row)]
    if len(grids) == 1 and all(wells_in(as_text(row[0])) and is_blank(row[2:]) for row in rows):
        source = [["well", "perturbation"], *rows]
    return read_table(source, [*_WELLS, *_CONTENTS, *_LABELS, "order"], name=name)


def _contents(task: Task, table: Table) -> int:
    """The column that says what is in the wells: by its heading, or as the one that names perturbations."""
    naming = [c for c in range(len(table.header)) if any(map(task.perturbation, table.texts(c)))]
    if table.find("perturbation") is None and len(naming) == 1:
        return naming[0]
    return table.require(*_CONTENTS)


def _merit(rows: list[list[Cell]]) -> int:
    cells = [as_text(cell) for row in rows for cell in row[:2]]
    return sum(bool(row_letter(cell) or wells_in(cell) or folded(cell) in _WELLS) for cell in cells)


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
    if table.find(*_WELLS) is None and (column := table.find("row")) is not None:
        numbers = table.texts(table.require(*_COLUMNS))
        texts = [letter + number for letter, number in zip(table.texts(column), numbers, strict=True)]
    else:
        texts = table.texts(column := table.require(*_WELLS))
    rows: dict[str, int] = {}
    for row, text in enumerate(texts):
        wells = wells_in(text) if text else []
        if wells is None:
            raise table.cell_refusal("wells are needed here, such as A1 or B2-B4", row, column)
        for well in wells:
            if rows.setdefault(well, row) != row:
                raise table.refusal(f"{well} is listed twice.", row, column)
    return rows


def _marks_of_list(task: Task, table: Table, rows: dict[str, int]) -> dict[str, str]:
    """The wells of another order are marked with that order's id."""
    marks = list(table.texts(_contents(task, table)))
    orders, experiments = (
        [""] * len(marks) if (column := table.find(heading)) is None else table.texts(column)
        for heading in ("order", "experiment")
    )
    for row, (order, experiment) in enumerate(zip(orders, experiments, strict=True)):
        # A batch's map may have been written before this order's settings were changed, and its id with them.
        is_this_order = order and order == task.order and base_id(experiment) == base_id(task.experiment.id)
        if task.order and order not in ("", task.order) and not task.is_blank(marks[row]):
            marks[row] = f"order {order}"
        elif task.is_other(experiment) and not is_this_order:
            marks[row] = experiment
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
    if lane := task.perturbation(mark) or task.perturbation(_REPLICATE.sub("", mark)):
        return lane if lane in task.lanes else None
    names = {folded(name): name for name in (*task.lanes, "blank")}
    close = difflib.get_close_matches(folded(mark), names, 1, _MISSPELT)
    if "blank" in re.split(r"[\W_]+", folded(mark)):  # left out, it would stay in every reading
        close = ["blank"]
    if close and not task.is_other(mark):
        raise InputError(
            f"{place}: '{mark}' is no perturbation. Did you mean '{names[close[0]]}'? If not, empty it."
        )
    return None


def _add_conditions(task: Task, table: Table, rows: dict[str, int], found: PlateMap) -> None:
    """A column that tells one perturbation's wells apart must be a quantity of the model."""
    contents = _contents(task, table)
    samples = {well: row for well, row in rows.items() if found.lanes[well] != BLANK}
    said = {
        folded(text): name
        for name, texts in task.options.columns.items()
        for text in texts
        if name in task.condition_names
    }
    for column, heading in enumerate(table.header):
        texts, unit = table.texts(column), table.units[column]
        label = f"{heading} ({unit})" if unit else heading
        if (
            column == contents
            or folded(heading) in (*_WELLS, *_LABELS, "order", "experiment")
            or not any(texts[row] for row in samples.values())
        ):
            continue
        if SUBJECT.fullmatch(folded(heading)) and task.problem.has_subjects:
            found.subjects = {well: texts[row] for well, row in rows.items()}
        elif name := said.get(folded(label)) or said.get(folded(heading)) or task.conditions.find(heading):
            stated = np.array([table.number(row, column) for row in samples.values()])
            numbers = Units(task).of_condition(stated, name, unit, table.place(column=column), label)
            values = dict(zip(samples, numbers.tolist(), strict=True))
            found.conditions[name] = {well: values.get(well, min(values.values())) for well in rows}
            shown = listed([f"{value:g}" for value in sorted(set(values.values()))])
            task.notes.append(f"The plate map sets {name} ({shown}).")
        elif task.ignores(heading) or len(
            {(found.lanes[well], texts[row]) for well, row in samples.items()}
        ) == len({found.lanes[well] for well in samples}):
            task.ignored.append(f"{heading or 'a column'} in the plate map")
        else:
            cause = (
                "wells of one perturbation differ in it, so they are no replicates. "
                "Name the column after a quantity of the model, or delete it if it does not matter."
            )
            raise table.refusal(cause, column=column)
