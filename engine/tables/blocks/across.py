"""Blocks with a column for each well, and a row for each cycle."""

from collections.abc import Iterator
from itertools import pairwise

from engine.errors import InputError
from engine.tables.blocks.block import (
    LINES_ABOVE,
    Block,
    Line,
    at,
    channel_in,
    is_duration,
    is_time,
    rough_time,
)
from engine.tables.cells import Cell, as_text, is_number
from engine.tables.grids import Grid, is_blank
from engine.tables.times import time_heading
from engine.tables.units import time_unit
from engine.tables.wells import row_letter, well_name

_FIRST_CELLS = 12  # wells start among these, which spares a look at every reading


def wells_across(grid: Grid) -> Iterator[Block]:
    for index, header in enumerate(grid.rows):
        if _is_header(header):
            for columns in _side_by_side(header):
                yield from _blocks(grid, index, columns)


def _well(cell: Cell) -> str | None:
    """Gen5 may put the sample's name first, as in "SPL1:A2"."""
    return well_name(cell.rpartition(":")[2]) if isinstance(cell, str) else None


def _is_header(row: Line) -> bool:
    return any(map(_well, row[:_FIRST_CELLS])) and not any(map(is_number, row[:_FIRST_CELLS]))


def _side_by_side(header: Line) -> list[range]:
    """The columns of each block. A time heading between wells starts another."""
    wells = [column for column, cell in enumerate(header) if _well(cell)]
    starts = [
        left + 1
        for left, right in pairwise(wells)
        if any(time_heading(as_text(cell)) for cell in header[left + 1 : right])
    ]
    return [range(*ends) for ends in pairwise([0, *starts, len(header)])]


def _blocks(grid: Grid, index: int, own: range) -> Iterator[Block]:
    """Under one row of wells, Magellan may put several channels, each below its title."""
    rows, header = grid.rows, grid.rows[index]
    wells = {column: well for column in own if (well := _well(header[column]))}
    headed = {c: heading for c in own if c not in wells and (heading := time_heading(as_text(header[c])))}
    before, below = range(own.start, min(wells)), range(index + 1, min(index + LINES_ABOVE, len(rows)))
    if headed:
        time = max(headed, key=lambda c: (headed[c].certainty, bool(headed[c].unit)))
        start = next((row for row in below if is_time(at(rows[row], time))), None)
    elif len(wells) > 1:
        start, time = next(((r, c) for r in below for c in before if is_duration(at(rows[r], c))), (None, 0))
    else:
        return
    if start is None:
        return
    under = (time_unit(as_text(at(row, time)).strip("()[]")) for row in rows[index + 1 : start])
    unit = (headed[time].unit if headed else "") or next(filter(None, under), "")
    top, title = index, _title_under(rows[index + 1 : start])
    while start is not None:
        stop, following = _end_of_cycles(grid, start, time, list(wells))
        cycles = [row for row in rows[start:stop] if not is_blank(row)]
        columns = list(zip(*([*row, *[""] * (len(header) - len(row))] for row in cycles), strict=False))
        yield Block(
            grid,
            range(top, stop),
            list(wells.values()),
            columns[time],
            unit,
            [columns[column] for column in wells],
            channel_in(header[before.start : before.stop]) or (title if following else ""),
            {as_text(header[c]): columns[c] for c in own if c not in wells and c not in headed and c != time},
        )
        start, top, title = following, following or 0, ""


def _title_under(rows: list[list[Cell]]) -> str:
    texts = [as_text(cell) for row in rows[-1:] for cell in row if cell != ""]
    return texts[0] if len(texts) == 1 else ""


def _end_of_cycles(grid: Grid, start: int, time: int, wells: list[int]) -> tuple[int, int | None]:
    """Neither an empty row nor a time that cannot be read ends a block. Text does.

    Also gives the row at which the times start again under that text, if they do.
    """
    stop, text = start, None
    for index in range(start, len(grid.rows)):
        row = grid.rows[index]
        if is_blank(row):
            continue
        is_next, has_time = index == stop, is_time(at(row, time))
        readings = (at(row, column) for column in wells)
        if _is_header(row) or (text is not None and index > text + LINES_ABOVE) or _starts_grid(grid, index):
            break
        if text is not None and has_time and all(map(is_number, readings)):
            if any(_well(cell) for line in grid.rows[text:index] for cell in line):
                raise InputError(
                    f"{grid.name}, row {index + 1}: the wells above it have a number among them, so they may "
                    "have shifted. If a name such as 485,528 was split, export with tabs or as xlsx."
                )
            if rough_time(row[time], "") < rough_time(at(grid.rows[stop - 1], time), ""):
                return stop, index
            raise InputError(f"{grid.name}, row {text + 1}: it interrupts the cycles. Delete it.")
        is_cycle = (has_time and is_next) or ((has_time or is_next) and any(map(is_number, readings)))
        if text is None and is_cycle:
            stop = index + 1
        elif text is None:
            text = index
    return stop, None


def _starts_grid(grid: Grid, index: int) -> bool:
    """The numbers over a plate's columns would pass for a cycle."""
    return any(row_letter(cell) for row in grid.rows[index + 1 : index + 2] for cell in row[:2])
