"""Blocks with a row for each well, and a column for each cycle."""

from collections.abc import Iterator

from engine.tables.blocks.block import LINES_ABOVE, Block, Line, at, channel_in, is_duration, is_log, is_time
from engine.tables.cells import as_text, is_number
from engine.tables.grids import Grid, is_blank
from engine.tables.times import time_heading
from engine.tables.wells import well_name

_SPOTS_MEAN = ("mean", "mittelwert", "moyenne")
_LABELS = 4  # a well's name, and a row's heading, are among its first cells


def wells_down(grid: Grid) -> Iterator[Block]:
    rows, index = grid.rows, 0
    while index < len(rows):
        column = next((c for c, cell in enumerate(rows[index][:_LABELS]) if well_name(cell)), None)
        if column is None or _are_across(rows[index], column):
            index += 1
            continue
        start = stop = index
        while index < len(rows) and (is_blank(rows[index]) or well_name(at(rows[index], column))):
            index += 1
            stop = stop if is_blank(rows[index - 1]) else index
        if block := _block_of_spots(grid, start, column) or _block_of_rows(grid, range(start, stop), column):
            yield block


def _are_across(row: Line, column: int) -> bool:
    return bool(well_name(at(row, column + 1))) and not any(map(is_number, row[column:]))


def _heading(row: Line, column: int) -> tuple[str, int]:
    """What a row above the wells is called, and the column of its first cycle."""
    first = next((c for c in range(column + 1, len(row)) if is_time(row[c])), len(row))
    texts = [as_text(cell) for cell in row[: first if first < len(row) else column + 1] if cell != ""]
    return next((text for text in texts if time_heading(text)), " ".join(texts)), first


def _block_of_rows(grid: Grid, own: range, column: int) -> Block | None:
    rows, top, unit, first = grid.rows, own.start, "", 0
    time_row: Line = ()
    above: dict[str, Line] = {}
    filled = [k for k in range(max(own.start - 2 * LINES_ABOVE, 0), own.start) if not is_blank(rows[k])]
    for index in reversed(filled[-LINES_ABOVE:]):
        row, (name, start) = rows[index], _heading(rows[index], column)
        if is_blank(row[column + 1 :]) or well_name(at(row, column)):
            break
        heading = time_heading(name)
        if not time_row and start < len(row) and (heading or is_duration(row[start])):
            time_row, unit, first = row, heading.unit if heading else "", start
        elif time_row and not (is_log(name) or heading):
            break
        elif not heading:
            above[name] = row
        top = index
    if not time_row:
        return None
    lines = [row for row in rows[own.start : own.stop] if not is_blank(row)]
    width = max(map(len, lines))
    last = max(c for c in range(first, len(time_row)) if is_time(time_row[c])) + 1
    # A number under no time is kept, so that it is refused and not lost.
    while at(time_row, last) == "" and any(is_number(at(row, last)) for row in lines):
        last += 1

    def cycles(row: Line) -> Line:
        return [*row[first:last], *[""] * (last - max(len(row), first))]

    def title(c: int) -> str:
        texts = (as_text(at(row, c)) for row in rows[top : own.start])
        return next(filter(None, texts), f"column {c + 1}")

    beside = (c for c in (*range(first), *range(last, width)) if c != column)
    return Block(
        grid,
        range(top, own.stop),
        [well_name(row[column]) or "" for row in lines],
        cycles(time_row),
        unit,
        list(map(cycles, lines)),
        channel_in(list(above)),
        {name: cycles(row) for name, row in above.items()},
        {title(c): cells for c in beside if not is_blank(cells := [at(row, c) for row in lines])},
    )


def _block_of_spots(grid: Grid, index: int, column: int) -> Block | None:
    """A well's name, then the times, the mean of its spots, and each spot."""
    rows, cycles = grid.rows, slice(column + 1, None)
    names = [as_text(at(row, column)) for row in rows[index : index + LINES_ABOVE]]
    heading = time_heading(names[1]) if len(names) > 1 else None
    means = [rows[index + k][cycles] for k, name in enumerate(names) if name.casefold() in _SPOTS_MEAN]
    if not (heading and means):
        return None
    times, stop = rows[index + 1][cycles], index + 1
    while stop < len(rows) and not is_blank(rows[stop]) and not well_name(at(rows[stop], column)):
        stop += 1
    cells = [at(means[0], cycle) for cycle in range(len(times))]
    return Block(grid, range(index, stop), [well_name(names[0]) or ""], times, heading.unit, [cells])
