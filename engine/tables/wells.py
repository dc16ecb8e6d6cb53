"""The names of a plate's wells, and tables that have the shape of a plate."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from engine.tables.cells import Cell, as_text
from engine.tables.grids import is_blank

_LETTERS = [*"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AA", "AB", "AC", "AD", "AE", "AF"]  # of 1,536 wells
_COLUMNS = 48
_WELL = re.compile(r"([A-Z]|A[A-F]) ?0?([1-9]\d?)", re.IGNORECASE)


def well_name(cell: Cell) -> str | None:
    """ "A1" for "A1", "a01" and so on."""
    match = _WELL.fullmatch(cell) if isinstance(cell, str) else None
    return f"{match[1].upper()}{match[2]}" if match and int(match[2]) <= _COLUMNS else None


def wells_in(text: str) -> list[str] | None:
    """The wells of a list such as "A1, B2-C3", where a range is a rectangle. None if it is no such list."""
    wells = []
    for item in re.split(r"[,;\s]+", re.sub(r"\s*[-–:]\s*", ":", text.strip(" ,;"))):
        corners = [_WELL.fullmatch(corner) for corner in item.split(":") if well_name(corner)]
        if not 0 < len(corners) == item.count(":") + 1 < 3:
            return None
        rows = [_LETTERS.index(corner[1].upper()) for corner in corners if corner]
        columns = [int(corner[2]) for corner in corners if corner]
        for letter in _LETTERS[min(rows) : max(rows) + 1]:
            wells += [f"{letter}{column}" for column in range(min(columns), max(columns) + 1)]
    return wells


def row_letter(cell: Cell) -> str | None:
    return cell.upper() if isinstance(cell, str) and cell.upper() in _LETTERS else None


def plate_shapes(rows: Sequence[Sequence[Cell]]) -> Iterator[tuple[int, int, dict[int, int]]]:
    """Each grid of numbered columns and lettered rows: the row of the numbers, the column of the letters,
    and the plate's column for each of the table's."""
    filled = [(index, row) for index, row in enumerate(rows) if not is_blank(row)]
    for (index, row), (_, below) in pairwise(filled):
        letters = next((column for column, cell in enumerate(below[:3]) if cell != ""), None)
        if letters is None or not row_letter(below[letters]):
            continue
        numbers: dict[int, int] = {}
        for column in range(letters + 1, len(row)):
            text = as_text(row[column])
            if not (text.isascii() and text.isdigit() and len(text) < 3 and 0 < int(text) <= _COLUMNS):
                break
            numbers[column] = int(text)
        if numbers and len({number - column for column, number in numbers.items()}) == 1:
            yield index, letters, numbers
