"""One file of a PEtab table. Unlike a lab's table it has no comments and no units: every row is data."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from engine.errors import InputError
from engine.tables.cells import Cell, as_text, is_number
from engine.tables.grids import HEAD_ROWS, Grid, file_grids, is_blank
from engine.tables.table import Table
from engine.tables.workbook import check_size

Column = str | int  # a heading of the standard, or a position


class PetabSheet:
    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.table = _read(path, {heading.casefold() for heading in required})
        self.texts = [self.table.texts(column) for column in range(len(self.table.header))]
        self._positions: dict[str, int | None] = {}
        for heading in required:
            if self.position(heading) is None:
                raise self.table.refusal(f"there is no '{heading}' column. {self.table.listing()}")

    def position(self, column: Column) -> int | None:
        """Case does not matter, unless an extra column differs from the standard's in nothing else."""
        if isinstance(column, int):
            return column
        if column not in self._positions:
            header = self.table.header
            is_exact = header.count(column) == 1
            self._positions[column] = header.index(column) if is_exact else self.table.find(column.casefold())
        return self._positions[column]


def _read(path: Path, required: set[str]) -> Table:
    def merit(rows: list[list[Cell]]) -> int:
        return _header(rows, required)[0]

    grids = [grid for grid in file_grids(path, str(path), merit) if not all(map(is_blank, grid.rows))]
    if not grids:
        raise InputError(f"{path} is empty.")
    best = max(merit(grid.rows) for grid in grids)
    first, *others = (grid for grid in grids if merit(grid.rows) == best)
    if others and best:
        raise InputError(f"Both {first.name} and {others[0].name} hold a table. Keep only the one to read.")
    return _table(first, _header(first.rows, required)[1])


def _header(rows: list[list[Cell]], required: set[str]) -> tuple[int, int]:
    """The first row with the most of the required headings: their number, and its index."""
    counts = {
        index: len(required.intersection(as_text(cell).casefold() for cell in row))
        for index, row in enumerate(rows[:HEAD_ROWS])
        if not is_blank(row)
    }
    index = max(counts, key=counts.__getitem__, default=0)
    return counts.get(index, 0), index


def _table(grid: Grid, header_index: int) -> Table:
    header = [as_text(cell) for cell in grid.rows[header_index]]
    for number, row in enumerate(grid.rows[:header_index], start=1):
        if any(map(is_number, row)) and len(row) - row.count("") >= len(header) - header.count(""):
            raise InputError(f"{grid.name}, row {number}: data stand above the header. Move the header up.")
    below = enumerate(grid.rows[header_index + 1 :], start=header_index + 2)
    body = {number: row for number, row in below if not is_blank(row)}
    width = max([len(header), *map(len, body.values())])
    check_size(grid.name, len(body) * width)
    header += [""] * (width - len(header))
    columns: list[Sequence[Cell]] = list(zip_longest(*body.values(), fillvalue=""))
    columns += [("",) * len(body)] * (width - len(columns))
    # PEtab prescribes the decimal point, so 1.234 is never a thousand.
    table = Table(grid.name, header, [""] * width, columns, list(body), [], decimal_point=True)
    _refuse_lost_cells(table)
    return table


def _refuse_lost_cells(table: Table) -> None:
    first_named = next((column for column, heading in enumerate(table.header) if heading), 0)
    for column, cells in enumerate(table.columns):
        is_unnamed = column > first_named and not table.header[column]  # pandas writes its index first
        for row, cell in enumerate(cells):
            if is_unnamed and is_number(cell):
                raise table.refusal(f"'{as_text(cell)}' stands under no heading.", row, column)
            if isinstance(cell, str) and "\n" in cell and "\t" in cell:
                raise table.refusal("a quotation mark here swallows the rows below it.", row, column)
