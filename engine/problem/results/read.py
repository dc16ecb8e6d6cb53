"""The way in: a result is a table, or a plate reader's export with a plate map."""

from bisect import bisect
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Account, Readings
from engine.problem.results.channels import by_channel
from engine.problem.results.checks import checked
from engine.problem.results.columns import find_layout
from engine.problem.results.coverage import check_coverage
from engine.problem.results.doses import check_doses
from engine.problem.results.entries import Entries, less_blanks
from engine.problem.results.overlap import copied_rows, first_copied_row
from engine.problem.results.plate import read_plate
from engine.problem.results.rows import choose_rows
from engine.problem.results.shape import Shaper, shape_of
from engine.problem.results.sheet import Sheet, is_quantity
from engine.problem.results.strays import check_strays
from engine.problem.results.task import ROLES, Task
from engine.problem.results.title import check_title
from engine.problem.results.values import read_entries, read_times
from engine.record.options import Options, Remedy, UnsettledError
from engine.tables import TableSource
from engine.tables.blocks import Block, find_blocks
from engine.tables.cells import Cell, as_text, folded, split_heading
from engine.tables.grids import Grid
from engine.tables.read import read_grids

_SCORED_CELLS = 20  # of each row, to choose the separator


def read_result(
    problem: Problem,
    experiment: Experiment,
    source: TableSource,
    options: Options = Options(),  # noqa: B008 (it is never changed)
    *,
    any_observable: bool = False,
    name: str | None = None,
    order: str | None = None,
    ordered_as: str | None = None,
    settled: Mapping[str, Mapping[str, Any]] | None = None,
    lenient: bool = False,
    is_new: bool = False,
) -> Readings:
    """Reads and checks the result of an experiment. Messages call the source `name`, if that is given.

    `settled` has, by the shape of earlier files, the lasting options that they were read with. `Task`
    explains the other arguments.
    """

    def task(options: Options, usual_time_unit: str | None = None) -> Task:
        return Task(
            problem, experiment, options, any_observable, order, usual_time_unit, lenient, ordered_as, is_new
        )

    shaper = Shaper(task(options))
    grids = read_grids(source, lambda rows: _separator_merit(shaper, rows), name)
    for shape, lasting in (settled or {}).items():
        earlier = Options(**lasting)
        recalled = _recalled(task(options), earlier)
        if _has_shape(task(recalled), grids, shape):
            reading = task(recalled, earlier.time_unit)
            if added := _added(recalled, options):
                reading.notes.append(f"As for an earlier file like this: {added}.")
            return _read(reading, grids)
    return _read(task(options), grids)


def _separator_merit(shaper: Shaper, rows: list[list[Cell]]) -> tuple[bool, int]:
    """The right separator shows the header, and leaves numbers alone in their cells."""
    cells = [str(cell) for row in rows for cell in row[:_SCORED_CELLS]]
    score = sum(-1 if ";" in cell or "\t" in cell else is_quantity(cell) for cell in cells)
    return shaper.header(rows)[0] == 2, score


def _recalled(task: Task, earlier: Options) -> Options:
    """What the columns were for another experiment's observables says nothing of this one's."""
    known = {*task.ordered, *task.condition_names, *ROLES}
    columns = {name: headings for name, headings in earlier.columns.items() if name in known}
    return task.options.after(replace(earlier, columns=columns))


def _added(options: Options, given: Options) -> str:
    columns = [
        Remedy("column", f"{name}={text}")
        for name, texts in options.columns.items()
        for text in texts
        if name not in given.columns
    ]
    return " ".join(
        map(str, [*columns, *(Remedy("ignore", text) for text in options.ignore if text not in given.ignore)])
    )


def _channels(task: Task, grids: Sequence[Grid]) -> dict[str, list[Block]]:
    if said := {folded(text) for text in task.options.columns.get("time", ())}:
        grids = [replace(grid, rows=[_with_time(row, said) for row in grid.rows]) for grid in grids]
    return by_channel([block for grid in grids for block in find_blocks(grid)])


def _with_time(row: list[Cell], said: set[str]) -> list[Cell]:
    """The user's word for the time becomes one that the search for blocks knows."""
    for column, cell in enumerate(row[:_SCORED_CELLS]):
        name, unit = split_heading(as_text(cell), ())
        if not said.isdisjoint((folded(name), folded(as_text(cell)))):
            return [*row[:column], f"time ({unit})", *row[column + 1 :]]
    return row


def _has_shape(task: Task, grids: list[Grid], shape: str) -> bool:
    channels = _channels(task, grids) if task.options.plate is not None else {}
    with suppress(InputError):  # it is raised again when the file is read
        return shape == shape_of(channels or Shaper(task).sheet(grids).table.header)
    return False


def _read(task: Task, grids: list[Grid]) -> Readings:
    name = grids[0].name.partition(", sheet '")[0]
    if task.options.plate is not None and (channels := _channels(task, grids)):
        if task.options.only:
            raise InputError(f"{name}: a plate's wells are chosen by its map, not by 'only'.")
        entries, shape = read_plate(task, name, channels), shape_of(channels)
    else:
        try:
            entries, shape = _read_table(task, grids)
        except InputError:
            _check_it_is_no_plate(task, name, grids)
            raise
    readings, missing, floored = checked(task, less_blanks(task, entries))
    ignored, notes = (list(dict.fromkeys(texts)) for texts in (task.ignored, task.notes))
    account = Account(
        rows=entries.rows,
        readings=0,
        missing=missing,
        censored=0,
        floored=floored,
        ignored=ignored,
        notes=notes,
        shape=shape,
        units=task.units,
    )
    return replace(readings, account=account)


def _read_table(task: Task, grids: list[Grid]) -> tuple[Entries, str]:
    sheet = Shaper(task).sheet(grids)
    shape = shape_of(sheet.table.header)
    if not len(sheet.table):
        raise sheet.table.refusal("there are no readings under the header.")
    layout = find_layout(task, sheet)
    dose_rows = choose_rows(task, sheet, layout)
    check_coverage(task, sheet, layout)
    check_title(task, sheet, layout)
    times = read_times(task, sheet, layout)
    keys = check_strays(task, sheet, layout, times)
    if dose_rows:
        check_doses(task, sheet, layout, dose_rows)
    entries = read_entries(task, sheet, layout, times)
    _check_copies(task, sheet, keys, entries.readings)
    return entries, shape


def _check_copies(task: Task, sheet: Sheet, keys: Sequence[Hashable], readings: Readings) -> None:
    """Rows under a title of their own, such as "replicate 2", are replicates by the user's word."""
    if task.is_new or task.experiment.series[0].noise.distribution == "exact":
        return
    table, titles = sheet.table, sorted(number for number, text in sheet.asides.items() if text)
    titled = [(key, bisect(titles, number)) for key, number in zip(keys, table.rows, strict=True)]
    values = np.where(readings.censored, np.nan, readings.value).reshape(-1, len(table)).T
    ordered = np.unique(task.experiment.series[0].times, return_counts=True)[1].max(initial=1)
    if (row := first_copied_row(titled, values, ordered)) is not None:
        task.doubt(copied_rows(table.place(row)))


def _check_it_is_no_plate(task: Task, name: str, grids: list[Grid]) -> None:
    """Observables may be called S1 and S2, so wells are looked for only in what is no table."""
    blocks = [block for channel in _channels(task, grids).values() for block in channel]
    wells = {well for each in blocks if each.times[0] != "" or each.wells[0] == "A1" for well in each.wells}
    are_numbered_columns = len(blocks) == 1 and {well[0] for well in wells} <= set(task.ordered)
    if len(wells) > 1 and wells.isdisjoint(task.observable_names) and not are_numbered_columns:
        remedy = Remedy("plate", "MAP", is_pattern=True)
        cause = f"this is a plate reader's export, of {len(wells)} wells. Say what is in them with {remedy}"
        raise UnsettledError(
            f"{name}: {cause}: a grid like the plate, or a list of 'well, perturbation'.", remedy
        ) from None
