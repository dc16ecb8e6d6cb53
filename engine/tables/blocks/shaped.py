"""Blocks in the shape of the plate, each of one cycle."""

import re
from collections.abc import Iterator

from engine.tables.blocks.block import Block, Line, at, is_duration
from engine.tables.cells import Cell, as_text
from engine.tables.grids import Grid, is_blank
from engine.tables.times import time_heading
from engine.tables.wells import plate_shapes, row_letter


def plate_grids(grid: Grid) -> Iterator[Block]:
    """Gen5 may give each row of the plate several lines, and names each at its end."""
    rows = grid.rows
    for index, letters, numbers in plate_shapes(rows):
        by_label: dict[str, dict[str, Cell]] = {}
        stop, letter = index + 1, ""
        while stop < len(rows) and not is_blank(rows[stop]):
            row, label = rows[stop], as_text(at(rows[stop], max(numbers) + 1))
            if not (row_letter(at(row, letters)) or (label and at(row, letters) == "")):
                break
            letter = row_letter(at(row, letters)) or letter
            by_label.setdefault(label, {}).update({f"{letter}{n}": at(row, c) for c, n in numbers.items()})
            stop += 1
        top, time, unit, title = _time_above(rows, index)
        for label, wells in by_label.items():
            cells: list[Line] = [[cell] for cell in wells.values()]
            label = title or (re.sub(r" ?\bRead#\d+$", "", label) if time != "" else label)
            yield Block(grid, range(top, stop), list(wells), [time], unit, cells, label)


def _time_above(rows: list[list[Cell]], index: int) -> tuple[int, Cell, str, str]:
    """The row, the time, its unit and any title, from "Time [s], 900", "900s" or "600 - Time 2 (0:15:00)"."""
    for top in range(index - 1, max(index - 4, 0) - 1, -1):
        cells = [cell for cell in rows[top] if cell != ""]
        if len(cells) == 2 and (heading := time_heading(as_text(cells[0]))) and heading.unit:
            return top, cells[1], heading.unit, ""
        if len(cells) == 1 and is_duration(cells[0]):
            return top, cells[0], "", ""
        cycle = (
            re.fullmatch(r"(.*?)[ -]*(?:time|kinetic read) \d+ \((.+)\)", as_text(cells[0]), re.I)
            if cells
            else None
        )
        if cycle and is_duration(cycle[2]):
            return top, cycle[2], "", cycle[1]
    return index, "", "", ""
