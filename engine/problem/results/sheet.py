"""A table while it is being understood."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from engine.errors import InputError
from engine.problem.results.headings import Heading
from engine.problem.results.task import Task, counted
from engine.tables.cells import Cell, folded, is_number, split_measure
from engine.tables.grids import Grid
from engine.tables.table import Table
from engine.tables.times import stamp


@dataclass(eq=False)
class Sheet:
    """`free` has the columns that nothing has explained yet.

    `asides` has, by the user's row number, the titles and remarks within the body, and "" for an empty row or
    a repeated header. `copies` are the places, as row number and column, that a merged cell only covers.
    """

    table: Table
    headings: list[Heading]
    asides: dict[int, str] = field(default_factory=dict)
    copies: set[tuple[int, int]] = field(default_factory=set)
    above: set[str] = field(default_factory=set)  # what the row over the header adds to the headings
    free: set[int] = field(default_factory=set)

    def label(self, column: int) -> str:
        return self.headings[column].text or f"column {column + 1}"

    def named(self, text: str) -> list[int]:
        """The columns that the user means, by their whole heading or by the heading without its unit."""
        columns = range(len(self.headings))
        whole = [column for column in columns if folded(self.label(column)) == folded(text)]
        exact = [column for column in whole if self.label(column) == text]
        bare = [column for column in columns if self.headings[column].name == folded(text).replace("_", " ")]
        return exact or whole or bare

    def take(self, *names: str) -> int | None:
        """The first free column that has one of these names, which is then explained."""
        for name in names:
            for column in sorted(self.free):
                if self.headings[column].name == name:
                    self.free.remove(column)
                    return column
        return None


def is_quantity(cell: Cell) -> bool:
    """A number in any form: also a limit, a time, or a number with its spread or unit."""
    return is_number(cell) or stamp(cell) is not None or split_measure(str(cell)) is not None


def check_hidden(task: Task, grid: Grid, own: range) -> None:
    """Whoever hid or filtered them may have meant them not to count, or only not to show."""
    if grid.sheet is None:
        return
    rows = grid.rows
    hidden_rows = (k for each in grid.sheet.hidden_rows for k in range(len(rows))[each.start : each.stop])
    columns = (k for each in grid.sheet.hidden_columns for k in range(len(rows[0]))[each.start : each.stop])
    hidden = [f"row {k + 1}" for k in hidden_rows if k in own and any(map(is_quantity, rows[k]))]
    hidden += [f"column {k + 1}" for k in columns if any(is_quantity(rows[row][k]) for row in own)]
    if hidden:
        cause = "it is hidden or filtered out. Unhide it if it counts, and delete it if it does not."
        task.doubt(InputError(f"{grid.name}, {hidden[0]}: {cause}"))


def keep(task: Task, sheet: Sheet, wanted: Iterable[bool], reason: str) -> None:
    where = np.fromiter(wanted, bool)
    if not where.all():
        task.ignored.append(f"{counted(int((~where).sum()), 'row')} {reason}")
        sheet.table = sheet.table.select(where)
    if not len(sheet.table):
        raise sheet.table.refusal(f"there are no readings, only rows {reason}.")


def add_column(sheet: Sheet, heading: str, cells: Iterable[Cell]) -> int:
    table = sheet.table
    sheet.table = replace(
        table,
        header=[*table.header, ""],
        units=[*table.units, ""],
        columns=[*table.columns, list(cells)],
    )
    sheet.headings.append(Heading(heading))
    return len(table.header)
