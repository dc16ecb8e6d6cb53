"""Finds the table in a grid: its header, its units, and the rows that hold data."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.tables.cells import Cell, as_text, is_number, split_heading
from engine.tables.grids import HEAD_ROWS, Grid, file_grids, is_blank, memory_grid
from engine.tables.table import Table
from engine.tables.workbook import check_size

TableSource = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any]


def read_table(source: TableSource, expect: Collection[str] = (), *, name: str | None = None) -> Table:
    """Reads a file or a table in memory. Messages call it `name`, if that is given.

    The header is the first row with two of the `expect`ed names, or else the row that looks most like one.
    """
    expected = {heading.casefold() for heading in expect}
    return _choose_sheet(read_grids(source, lambda rows: _separator_merit(rows, expected), name), expected)


def read_grids(source: TableSource, merit: Callable[[list[list[Cell]]], Any], name: str | None) -> list[Grid]:
    """The sheets that are not empty. Text is split at the separator that gives the greatest `merit`."""
    if isinstance(source, str | os.PathLike):
        name = name or os.fspath(source)
        grids = file_grids(Path(source), name, merit)
    else:
        name = name or "the table"
        grids = [memory_grid(source, name)]
    grids = [grid for grid in grids if not all(map(is_blank, grid.rows))]
    if not grids:
        raise InputError(f"{name} is empty.")
    return grids


def check_spacing(grid: Grid, body: Mapping[int, Sequence[Cell]], width: int) -> None:
    """Between spaces, an empty cell would move the rest of its row under other headings."""
    for number, row in body.items() if grid.is_spaced else ():
        if len(row) != width:
            raise InputError(
                f"{grid.name}, row {number}: it has {len(row)} cells under {width} headings. "
                "Where spaces separate the columns, write NA or . for a missing value, "
                "and no space in a name."
            )


def _choose_sheet(grids: list[Grid], expected: set[str]) -> Table:
    headers = [_find_header(grid.rows, expected) for grid in grids]
    best = max(merit[0] for merit, _ in headers)
    tables = [
        _table(grid, at, expected)
        for grid, (merit, at) in zip(grids, headers, strict=True)
        if merit[0] == best
    ]
    filled = [table for table in tables if len(table)] or tables[:1]
    if len(filled) > 1 and (best or not expected):
        raise InputError(
            f"Both {filled[0].name} and {filled[1].name} hold a table. Keep only the one to read."
        )
    return filled[0]


def _matches(row: Sequence[Cell], expected: set[str]) -> int:
    return len({split_heading(as_text(cell), expected)[0].casefold() for cell in row} & expected)


def _find_header(rows: list[list[Cell]], expected: set[str]) -> tuple[tuple[int, int], int]:
    """The best row's merit and index. A title has fewer words than the header, and data have numbers."""
    best, best_index = (0, 0), 0
    for index, row in enumerate(rows[:HEAD_ROWS]):
        merit = _matches(row, expected), sum(cell != "" and not is_number(cell) for cell in row)
        if merit[0] >= 2:
            return (2, merit[1]), index
        if merit > best and not is_remark(row):
            best, best_index = merit, index
    return best, best_index


def _separator_merit(rows: list[list[Cell]], expected: set[str]) -> tuple[int, int]:
    """The right separator shows the header, and splits the rows under it as it splits the header."""
    (matches, _), index = _find_header(rows, expected)
    width = len(rows[index]) if rows else 0
    return matches, sum(len(row) == width > 1 for row in rows[index:])


def is_remark(row: Sequence[Cell]) -> bool:
    """A comment or a code fence. "#N/A" is a missing value, and "#3" or "#" may well be a label."""
    first = row[0] if row else ""
    return isinstance(first, str) and (
        first.startswith(("# ", "```")) or (first.startswith("#") and is_blank(row[1:]))
    )


def _table(grid: Grid, header_index: int, expected: set[str]) -> Table:
    below = enumerate(grid.rows[header_index + 1 :], start=header_index + 2)
    body = {number: row for number, row in below if not is_blank(row) and not is_remark(row)}
    headings = list(map(as_text, grid.rows[header_index]))
    headings[0] = headings[0].lstrip("# ")  # NumPy writes its header as a comment
    width = max([len(headings), *map(len, body.values())])
    check_size(grid.name, len(body) * width)
    check_spacing(grid, body, len(headings))
    parts = [split_heading(heading, expected) for heading in headings + [""] * (width - len(headings))]
    header, units = [name for name, _ in parts], [unit for _, unit in parts]
    first = next(iter(body), None)
    if first is not None and "time" in expected and _is_row_of_units(header, body[first]):
        for column, cell in enumerate(body.pop(first)):
            units[column] = units[column] or as_text(cell).strip("()[]-")
    columns: list[Sequence[Cell]] = list(zip_longest(*body.values(), fillvalue=""))
    columns += [("",) * len(body)] * (width - len(columns))
    preamble = [as_text(cell) for row in grid.rows[:header_index] for cell in row if cell != ""]
    table = Table(grid.name, header, units, columns, list(body), preamble, grid.decimal_point)
    check_alignment(table)
    return table


def _is_row_of_units(header: list[str], row: list[Cell]) -> bool:
    """Only under a heading that calls for a number can a row of words be told from data."""
    calls_for_number = any(heading.casefold() in ("time", "t") for heading in header)
    return calls_for_number and not any(isinstance(cell, float) or is_number(cell) for cell in row)


def check_alignment(table: Table) -> None:
    """A number under no heading is a replicate that would be lost, or the sign of a row that has shifted."""
    first_named = next((column for column, heading in enumerate(table.header) if heading), 0)
    for column, cells in enumerate(table.columns):
        if column > first_named and not table.header[column]:
            row = next((row for row, cell in enumerate(cells) if cell != "" and is_number(cell)), None)
            if row is not None:
                raise table.refusal(
                    f"'{as_text(cells[row])}' stands under no heading. Name the column; or, if commas mark "
                    "decimals or thousands, separate the columns with semicolons.",
                    row,
                    column,
                )
