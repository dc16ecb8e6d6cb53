"""A table with a header. Every complaint about it names the file, the row and the column."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bools, Floats
from engine.errors import InputError
from engine.tables.cells import Cell, CellError, as_text, decimal_uses, folded, numbers_in, read_cell


class Names:
    """Finds a name whatever its case, unless two known names differ only in case."""

    def __init__(self, known: Iterable[str]) -> None:
        self._by_folded: dict[str, list[str]] = {}
        for name in dict.fromkeys(known):
            self._by_folded.setdefault(folded(name), []).append(name)

    def find(self, text: str) -> str | None:
        candidates = self._by_folded.get(folded(text), [])
        if text in candidates:
            return text
        return candidates[0] if len(candidates) == 1 else None


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are known by position, and rows by their index in a column; `rows` has the user's numbers.

    `header` has the names without their `units` (what follows in brackets, or stands in a row below).
    `preamble` is the text above the header.
    """

    name: str
    header: list[str]
    units: list[str]
    columns: list[Sequence[Cell]]
    rows: list[int]
    preamble: list[str]
    decimal_point: bool
    is_transposed: bool = False  # its rows are the file's columns
    first_column: int = 1  # the user's number for it
    whole: "Table | None" = None  # that it was selected from

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *names: str) -> int | None:
        """The column with the first of these lower-case names that the header has, whatever its case."""
        for name in names:
            found = [column for column, heading in enumerate(self.header) if heading.casefold() == name]
            if len(found) > 1:
                raise self.refusal(f"columns {found[0] + 1} and {found[1] + 1} are both headed '{name}'.")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            raise self.refusal(f"there is no '{names[0]}' column. {self.listing()}")
        return column

    def listing(self) -> str:
        named = [heading[:40] for heading in self.header if heading]
        return f"The columns are: {', '.join(named[:12])}{', …' if len(named) > 12 else ''}."

    def others(self, used: Collection[int | None]) -> list[str]:
        """The labels of the columns that are not among `used`."""
        return [
            heading or f"column {column + 1}"
            for column, heading in enumerate(self.header)
            if column not in used and (heading or any(cell != "" for cell in self.columns[column]))
        ]

    def texts(self, column: int) -> list[str]:
        return list(map(as_text, self.columns[column]))

    def readings(self, column: int, where: Bools | None = None) -> tuple[Floats, NDArray[np.int8]]:
        """Values, NaN where missing or not `where`; and -1 for "<x", 1 for ">x", else 0."""
        cells = self.columns[column]
        if where is not None:
            cells = [cell if wanted else "" for cell, wanted in zip(cells, where.tolist(), strict=True)]
        known: dict[Cell, tuple[float, int]] = {}
        for row, cell in enumerate(cells):
            if cell not in known:
                known[cell] = self.read(cell, row, column)
        values, sides = np.array([known[cell] for cell in cells]).reshape(-1, 2).T
        return values.copy(), sides.astype(np.int8)

    def numbers(self, column: int) -> Floats:
        """A column that must have a finite number in every row."""
        values, sides = self.readings(column)
        self.refuse_any(~np.isfinite(values) | (sides != 0), column, "a number is needed here")
        return values

    def number(self, row: int, column: int) -> float:
        value, side = self.read(self.columns[column][row], row, column)
        if side or not np.isfinite(value):
            raise self.cell_refusal("a number is needed here", row, column)
        return value

    def refuse_any(self, faulty: Bools, column: int, cause: str) -> None:
        if faulty.any():
            raise self.cell_refusal(cause, int(faulty.argmax()), column)

    def cell_refusal(self, cause: str, row: int, column: int) -> InputError:
        text = as_text(self.columns[column][row])
        found = f"holds '{text[:60]}'" if text else "is empty"
        return self.refusal(f"{cause}, but the cell {found}.", row, column)

    def refusal(self, cause: str, row: int | None = None, column: int | None = None) -> InputError:
        return InputError(f"{self.place(row, column)}: {cause}")

    def place(self, row: int | None = None, column: int | None = None) -> str:
        down, across = ("column", "row") if self.is_transposed else ("row", "column")
        place = [self.name]
        if row is not None:
            place.append(f"{down} {self.rows[row]}")
        if column is not None:
            heading = f" ('{self.header[column]}')" if self.header[column] else ""
            place.append(f"{across} {column + self.first_column}{heading}")
        return ", ".join(place)

    def select(self, where: Bools) -> "Table":
        """Some of the rows. The others still tell what a decimal mark means."""
        wanted = where.tolist()
        if all(wanted):
            return self
        columns: list[Sequence[Cell]] = [list(compress(cells, wanted)) for cells in self.columns]
        return replace(
            self, columns=columns, rows=list(compress(self.rows, wanted)), whole=self.whole or self
        )

    def read(self, cell: Cell, row: int, column: int) -> tuple[float, int]:
        """One value and its side, by this table's decimal mark. The place is for the message."""
        if isinstance(cell, str) and self.units[column][:1].isalpha():
            cell = cell.removesuffix(self.units[column]).strip() or cell  # "5 h" under "time (h)"
        try:
            return read_cell(cell, lambda: self._decimal_uses)
        except CellError as error:
            raise self.refusal(str(error), row, column) from None

    @cached_property
    def _decimal_uses(self) -> set[str]:
        cells = {cell for column in (self.whole or self).columns for cell in column}
        uses = decimal_uses(part for cell in cells for part in numbers_in(cell))
        return uses | {"decimal ."} if self.decimal_point and "decimal ," not in uses else uses
