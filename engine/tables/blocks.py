"""The blocks of a plate reader's export: one channel's readings of some wells, at some times.

They are found by their shape, not by the maker's name. Gen5 puts wells across, beside "Time" and "T° 600".
Tecan's i-control and SparkControl put them across or down, with "Cycle Nr.", "Time [s]" and "Temp. [°C]", or
give each well a block of its own if it is read at several spots. Magellan writes times as "600s", under no
heading. All can also give each cycle as a grid in the shape of the plate.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from engine.tables.cells import Cell, as_text, is_number
from engine.tables.grids import Grid, is_blank
from engine.tables.times import CLOCK, MOMENT, stamp, time_heading
from engine.tables.units import SECONDS
from engine.tables.wells import plate_shapes, row_letter, well_name

Line = Sequence[Cell]

_LOG = re.compile(
    r"(cycles?|zykl\w+|kinetic read|read|temp\w*|c?o2|humidity|well positions|wells?)\b.*|t\W.*|t|<>|",
    re.IGNORECASE,
)
_TEMPERATURE_OF = re.compile(r"T[^\w\s]{1,2} (.+)|TÂ° (.+)")  # Gen5 names the channel after the degree sign
_NAMED = re.compile(r"(?:label|name)\b:? ?(.*)", re.IGNORECASE)
_SPOT = re.compile(r"\d+;\d+")  # Tecan draws the spots of a well under the title
_SPOTS_MEAN = ("mean", "mittelwert", "moyenne")
_DAY = SECONDS["d"]
_FIRST_CELLS = 12
_LINES_ABOVE = 6  # how far above the wells their times may stand


@dataclass(frozen=True, eq=False)
class Block:
    """`cells[k]` has the readings of `wells[k]`, one for each of `times`. A single read has the time "".

    `others` are further columns or rows beside the times, which are neither wells nor the reader's own log.
    """

    grid: Grid
    rows: range
    wells: list[str]
    times: Line
    time_unit: str
    cells: list[Line]
    label: str = ""
    others: Mapping[str, Line] = field(default_factory=dict)

    def part(self, start: int, stop: int) -> "Block":
        return replace(self, times=self.times[start:stop], cells=[cells[start:stop] for cells in self.cells])

    def unwrapped_times(self) -> list[Cell]:
        """A spreadsheet that saves 24:10:00 as text writes 0:10:00. A cycle with no readings is padding."""
        times, days, last = list(self.times), 0, 0.0
        for index, found in enumerate(map(stamp, self.times)):
            if found and found.unit == CLOCK and any(cells[index] != "" for cells in self.cells):
                seconds = float(found.number)
                days += last - seconds > _DAY / 2 and last < _DAY
                times[index], last = f"{days} d {times[index]}" if days else times[index], seconds
        return times


def find_blocks(grid: Grid) -> list[Block]:
    """In the order of the file. A block with no title has that of the one before."""
    found = [*_wells_across(grid), *_wells_down(grid)]
    shaped = list(_plate_grids(grid))
    # After a kinetic run, a grid with no time holds what the software made of it.
    found += [block for block in shaped if block.times[0] != "" or not found]
    blocks: list[Block] = []
    for block in sorted(found, key=lambda each: each.rows.start):
        after = blocks[-1].rows.stop if blocks else 0
        label = block.label or _title(grid.rows[after : block.rows.start])
        blocks.append(replace(block, label=label or (blocks[-1].label if blocks else "")))
    return blocks


def _at(row: Line, column: int) -> Cell:
    return row[column] if column < len(row) else ""


def _is_time(cell: Cell) -> bool:
    return is_number(cell) or stamp(cell) is not None


def _is_duration(cell: Cell) -> bool:
    found = stamp(cell)
    return found is not None and found.unit != MOMENT


def _first_filled(row: Line) -> int:
    return next((column for column, cell in enumerate(row) if cell != ""), 0)


def _title(rows: list[list[Cell]]) -> str:
    """The lone text just above a block, or else the last "Label: ..." among the settings above it."""
    lines = [[as_text(cell) for cell in row if cell != ""] for row in rows if not is_blank(row)]
    lines = [line for line in lines if not _LOG.fullmatch(line[0]) or ":" in line[0][:-1]]
    lines = [line for line in lines if not _SPOT.fullmatch(line[0])]
    if lines and len(lines[-1]) == 1 and not _NAMED.match(lines[-1][0]):
        return lines[-1][0]
    for line in reversed(lines):
        if named := _NAMED.fullmatch(" ".join(line)):
            return named[1]
    return ""


def _channel(headings: Line) -> str:
    matches = (_TEMPERATURE_OF.fullmatch(as_text(cell)) for cell in headings)
    return next((match[1] or match[2] for match in matches if match), "")


def _wells_across(grid: Grid) -> Iterator[Block]:
    rows = grid.rows
    for index, header in enumerate(rows):
        # Wells start among the first few cells, which spares a look at every reading.
        if not any(map(well_name, header[:_FIRST_CELLS])) or any(map(is_number, header[:_FIRST_CELLS])):
            continue
        wells = {column: well for column, cell in enumerate(header) if (well := well_name(cell))}
        before = range(min(wells))
        headed = {
            c: heading
            for c, cell in enumerate(header)
            if c not in wells and (heading := time_heading(as_text(cell)))
        }
        below = range(index + 1, min(index + _LINES_ABOVE, len(rows)))
        if headed:
            time = max(headed, key=lambda c: headed[c].certainty)
            start = next((row for row in below if _is_time(_at(rows[row], time))), None)
        elif len(wells) > 1:
            start, time = next(
                ((r, c) for r in below for c in before if _is_duration(_at(rows[r], c))), (None, 0)
            )
        else:
            continue
        if start is None:
            continue
        stop = _end_of_cycles(rows, start, time)
        cycles = [row for row in rows[start:stop] if not is_blank(row)]
        columns = list(zip(*([*row, *[""] * (len(header) - len(row))] for row in cycles), strict=False))
        others = {
            as_text(cell): columns[column]
            for column, cell in enumerate(header)
            if column not in wells and column not in headed and not _LOG.fullmatch(as_text(cell))
        }
        yield Block(
            grid,
            range(index, stop),
            list(wells.values()),
            columns[time],
            headed[time].unit if headed else "",
            [columns[column] for column in wells],
            _channel(header[: min(wells)]),
            others,
        )


def _end_of_cycles(rows: list[list[Cell]], start: int, time: int) -> int:
    """An empty row ends a block only if no further cycle follows it. A lone number is the next title."""
    stop = start
    for index in range(start, len(rows)):
        row = rows[index]
        if is_blank(row):
            continue
        numbers = any(is_number(cell) for column, cell in enumerate(row) if column != time)
        has_time = _is_time(_at(row, time))
        is_next = index == stop
        if not ((has_time and (numbers or is_next)) or (numbers and is_next and _at(row, time) == "")):
            break
        stop = index + 1
    return stop


def _wells_down(grid: Grid) -> Iterator[Block]:
    rows, index = grid.rows, 0
    while index < len(rows):
        column = _first_filled(rows[index])
        if not well_name(_at(rows[index], column)):
            index += 1
            continue
        start = stop = index
        while index < len(rows) and (is_blank(rows[index]) or well_name(_at(rows[index], column))):
            index += 1
            stop = stop if is_blank(rows[index - 1]) else index
        if block := _block_of_spots(grid, start, column) or _block_of_rows(grid, range(start, stop), column):
            yield block


def _block_of_rows(grid: Grid, own: range, column: int) -> Block | None:
    rows, top, time_row, unit, others = grid.rows, own.start, None, "", {}
    for index in range(own.start - 1, max(own.start - _LINES_ABOVE, 0) - 1, -1):
        row, name = rows[index], " ".join(as_text(cell) for cell in rows[index][: column + 1]).strip()
        if is_blank(row[column + 1 :]) or well_name(name):
            break
        heading = time_heading(name)
        if time_row is None and (heading or any(map(_is_duration, row[column + 1 :]))):
            time_row, unit = row, heading.unit if heading else ""
        elif not _LOG.fullmatch(name):
            if time_row is not None:
                break
            others[name] = row[column + 1 :]
        top = index
    timed = [c for c in range(column + 1, len(time_row or ())) if _is_time(_at(time_row or (), c))]
    if time_row is None or not timed:
        return None
    lines = [row for row in rows[own.start : own.stop] if not is_blank(row)]
    first, last = timed[0], timed[-1] + 1
    return Block(
        grid,
        range(top, own.stop),
        [well_name(row[column]) or "" for row in lines],
        time_row[first:last],
        unit,
        [[*row[first:last], *[""] * (last - max(len(row), first))] for row in lines],
        _channel([_at(row, column) for row in rows[top : own.start]]),
        others,
    )


def _block_of_spots(grid: Grid, index: int, column: int) -> Block | None:
    """A well's name, then the times, the mean of its spots, and each spot."""
    rows, cycles = grid.rows, slice(column + 1, None)
    names = [as_text(_at(row, column)) for row in rows[index : index + _LINES_ABOVE]]
    heading = time_heading(names[1]) if len(names) > 1 else None
    means = [rows[index + k][cycles] for k, name in enumerate(names) if name.casefold() in _SPOTS_MEAN]
    if not (heading and means):
        return None
    times, stop = rows[index + 1][cycles], index + 1
    while stop < len(rows) and not is_blank(rows[stop]) and not well_name(_at(rows[stop], column)):
        stop += 1
    cells = [_at(means[0], cycle) for cycle in range(len(times))]
    return Block(grid, range(index, stop), [well_name(names[0]) or ""], times, heading.unit, [cells])


def _plate_grids(grid: Grid) -> Iterator[Block]:
    """Gen5 may give each row of the plate several lines, and names each at its end."""
    rows = grid.rows
    for index, letters, numbers in plate_shapes(rows):
        by_label: dict[str, dict[str, Cell]] = {}
        stop, letter = index + 1, ""
        while stop < len(rows) and not is_blank(rows[stop]):
            row, label = rows[stop], as_text(_at(rows[stop], max(numbers) + 1))
            if not (row_letter(_at(row, letters)) or (label and _at(row, letters) == "")):
                break
            letter = row_letter(_at(row, letters)) or letter
            by_label.setdefault(label, {}).update({f"{letter}{n}": _at(row, c) for c, n in numbers.items()})
            stop += 1
        top, time, unit, title = _time_above(rows, index)
        for label, wells in by_label.items():
            cells: list[Line] = [[cell] for cell in wells.values()]
            label = title or (re.sub(r" ?\bRead#\d+$", "", label) if time != "" else label)
            yield Block(grid, range(top, stop), list(wells), [time], unit, cells, label)


def _time_above(rows: list[list[Cell]], index: int) -> tuple[int, Cell, str, str]:
    """The row, the time, its unit and any title, from "Time [s], 900" or "600 - Time 2 (0:15:00)"."""
    for top in range(index - 1, max(index - 4, 0) - 1, -1):
        cells = [cell for cell in rows[top] if cell != ""]
        if len(cells) == 2 and (heading := time_heading(as_text(cells[0]))) and heading.unit:
            return top, cells[1], heading.unit, ""
        cycle = (
            re.fullmatch(r"(.*?)[ -]*(?:time|kinetic read) \d+ \((.+)\)", as_text(cells[0]), re.I)
            if cells
            else None
        )
        if cycle and _is_duration(cycle[2]):
            return top, cycle[2], "", cycle[1]
    return index, "", "", ""
