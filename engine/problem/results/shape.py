"""Where the table is in a sheet: its header rows, its body, and what stands between its rows."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

from engine.errors import InputError
from engine.problem.results.headings import NAME_HEADINGS, Heading, Vocabulary
from engine.problem.results.sheet import Sheet, check_hidden, is_quantity
from engine.problem.results.task import Task
from engine.tables.cells import MISSING, Cell, as_text, folded, is_number
from engine.tables.grids import HEAD_ROWS, Grid, is_blank
from engine.tables.read import check_alignment, check_spacing, is_remark
from engine.tables.table import Table
from engine.tables.times import stamp
from engine.tables.units import time_unit
from engine.tables.workbook import check_size

Row = Sequence[Cell]

_HEADER_CELLS = 50  # so many of a row's cells show whether it is the header


def shape_of(labels: Iterable[str]) -> str:
    """What files with the same headings have in common."""
    return hashlib.sha256("\n".join(sorted(set(map(folded, labels)))).encode()).hexdigest()[:12]


class Shaper:
    def __init__(self, task: Task) -> None:
        self._task, self._vocabulary = task, Vocabulary(task)
        self._said = {folded(heading) for headings in task.options.columns.values() for heading in headings}
        self._meanings: dict[str, str | None] = {}

    def sheet(self, grids: list[Grid]) -> Sheet:
        merits = [max(self.header(grid.rows)[0], self._transposed(grid.rows)[0]) for grid in grids]
        best = [grid for grid, merit in zip(grids, merits, strict=True) if merit == max(merits)]
        sheets = [self._sheet(grid) for grid in (best if max(merits) else best[:1])]
        filled = [sheet for sheet in sheets if len(sheet.table)] or sheets
        if len(filled) > 1:
            names = [sheet.table.name for sheet in filled]
            raise InputError(f"Both {names[0]} and {names[1]} hold a table. Keep only the one to read.")
        others = [grid for grid in grids if grid.name != filled[0].table.name]
        numeric = [grid for grid in others if any(any(map(is_number, row)) for row in grid.rows)]
        self._task.ignored += [f"sheet {grid.sheet.title!r}" for grid in numeric if grid.sheet]
        return filled[0]

    def header(self, rows: Sequence[Row]) -> tuple[int, int]:
        """The merit and the index of the first row with two known headings, or else of the likeliest."""
        best, best_index = (0, 0), 0
        for index, row in enumerate(rows[:HEAD_ROWS]):
            words = [as_text(cell) for cell in row if cell != "" and not is_quantity(cell)]
            known = len(set(map(self._meaning, words[:_HEADER_CELLS])) - {None})
            if known >= 2:
                return 2, index
            if (known, len(words)) > best and not is_remark(row):
                best, best_index = (known, len(words)), index
        return best[0], best_index

    def _meaning(self, text: str) -> str | None:
        if text not in self._meanings:
            heading = self._vocabulary.parse([text.lstrip("# ")])
            is_role = heading.name in (*NAME_HEADINGS, "perturbation") or folded(text) in self._said
            held = None if heading.rest else heading.observable or heading.value_word
            self._meanings[text] = "(time)" if heading.time else held or (text if is_role else None)
        return self._meanings[text]

    def _transposed(self, rows: Sequence[Row]) -> tuple[int, int, int]:
        """A merit of 2 if a row has the times and its observables stand below. Then also its first cell."""
        for index, row in enumerate(rows[:HEAD_ROWS]):
            cells = [(column, cell) for column, cell in enumerate(row) if cell != ""]
            if len(cells) < 2 or not _are_mostly_quantities([cell for _, cell in cells[1:_HEADER_CELLS]]):
                continue
            column, label = cells[0][0], as_text(cells[0][1])
            if column and all(stamp(cell) for _, cell in cells):  # "30 min" needs no heading
                column, label = column - 1, "time"
            elif folded(label) in NAME_HEADINGS and all(stamp(cell) for _, cell in cells[1:]):
                label = "time"
            if self._meaning(label) == "(time)" or folded(label) in self._said:
                below = [
                    as_text(r[column])
                    for r in rows[index + 1 :][:HEAD_ROWS]
                    if any(map(is_quantity, r[column + 1 :][:_HEADER_CELLS]))
                ]
                if set(map(self._meaning, below)) - {None, "(time)"} or (
                    len(cells) > 3 and not _are_mostly_quantities(below)
                ):
                    return 2, index, column
        return 0, 0, 0

    def _sheet(self, grid: Grid) -> Sheet:
        (merit, index), (turned, top, left) = self.header(grid.rows), self._transposed(grid.rows)
        if turned > merit:
            sheet, first = self._turned(grid, top, left), top
        else:
            sheet, first = self._upright(grid, index), index
        check_hidden(self._task, grid, range(first, len(grid.rows)))
        check_alignment(sheet.table)
        sheet.free = set(range(len(sheet.headings)))
        return sheet

    def _upright(self, grid: Grid, index: int) -> Sheet:
        rows, copies = grid.filled_rows()
        own = [as_text(cell) for cell in rows[index]]
        own[0] = own[0].lstrip("# ") or own[0]  # NumPy writes its header as a comment
        upper = [as_text(cell) for cell in rows[index - 1]] if index else []
        if any(map(self._meaning, upper[1:])) and not any(map(self._meaning, own[1:])):
            index, own = index - 1, upper  # the names are in the upper row
        header = [own]
        while len(header) < 3 and self._continues_header(header, rows[index + len(header) :][:1]):
            header.append([as_text(cell) for cell in rows[index + len(header)]])
        start = index + len(header)
        body, asides = self._body(grid, rows, start, rows[index:start])
        width = max(map(len, [*header, *body.values()]))
        check_size(grid.name, len(body) * width)
        check_spacing(grid, body, len(own))
        above = (
            [as_text(cell) for cell in rows[index - 1]] if index and not is_remark(rows[index - 1]) else []
        )
        headings = self._headings([[*row, *[""] * (width - len(row))] for row in [above, *header]], width)
        columns: list[Row] = list(zip_longest(*body.values(), fillvalue=""))
        columns += [("",) * len(body)] * (width - len(columns))
        preamble = [as_text(cell) for row in grid.rows[:index] for cell in row if cell != ""]
        texts = [heading.text for heading in headings]
        table = Table(grid.name, texts, [""] * width, columns, list(body), preamble, grid.decimal_point)
        is_title = not any(above[1:]) and not any(map(self._vocabulary.observable, above))
        spanning = set() if is_title else set(above) - {heading.group for heading in headings}
        return Sheet(table, headings, asides, copies, spanning)

    def _continues_header(self, header: list[list[str]], below: Sequence[Row]) -> bool:
        """A row of units, statistics or replicates' numbers. Only the time's column can tell it from data."""
        if not below or is_blank(below[0]) or is_remark(below[0]):
            return False
        texts = [as_text(cell) for cell in below[0]]
        timed = [
            c for row in (*header, texts) for c, text in enumerate(row) if self._meaning(text) == "(time)"
        ]
        numbers = [text for text in texts if is_quantity(text)]
        if not timed or not (any(texts[1:]) or time_unit(texts[0].strip("()[]")) or texts[0][0] in "(["):
            return False
        if not numbers:
            return True
        has_time = timed[0] < len(texts) and is_quantity(texts[timed[0]])
        return not has_time and numbers[:2] == ["1", "2"] and all(map(str.isdigit, numbers))

    def _headings(self, rows: list[list[str]], width: int) -> list[Heading]:
        """A merged heading that was saved as text has left empty cells, over the cells that it spanned."""
        above, *header = rows
        for upper, lower in pairwise(header):
            for column in range(1, width):
                if not upper[column] and lower[column] and self._meaning(upper[column - 1]) != "(time)":
                    upper[column] = upper[column - 1]
        if not any(above[1:]) and not (
            self._vocabulary.observable(above[0]) or self._vocabulary.is_time_unit(above[0])
        ):
            above[0] = ""  # a title
        for column in range(1, width):
            if (
                header[0][column]
                and not above[column]
                and not self._vocabulary.is_time_unit(above[column - 1])
            ):
                above[column] = above[column - 1]
        return [self._vocabulary.parse([row[c] for row in header], above[c]) for c in range(width)]

    def _body(
        self, grid: Grid, rows: list[list[Cell]], start: int, header: Sequence[Row]
    ) -> tuple[dict[int, Row], dict[int, str]]:
        body: dict[int, Row] = {}
        asides: dict[int, str] = {}
        repeats = [_filled(row) for row in header]
        openings = {row[0] for row in header}
        for number, row in enumerate(rows[start:], start=start + 1):
            if is_blank(row) or (row[0] in openings and _filled(row) in repeats):
                asides[number] = ""
            elif is_remark(row):
                is_struck_out = sum(map(is_number, [as_text(row[0]).lstrip("# "), *row[1:]])) > 1
                asides |= {} if is_struck_out else {number: ", ".join(_filled(row).values())}
            elif any(map(is_quantity, row)) or self._is_unmeasured(row):
                body[number] = row
            elif self.header([row])[0] == 2:
                raise InputError(
                    f"{grid.name}, row {number}: a second table starts here, with other headings. "
                    "Join the two under one header, or hand in each on its own."
                )
            else:
                asides[number] = ", ".join(_filled(grid.rows[number - 1]).values())
        return body, asides

    def _is_unmeasured(self, row: Row) -> bool:
        """A row such as "Km, NA", which has no number and is no title."""
        texts = list(_filled(row).values())
        named = bool(self._vocabulary.observable(texts[0])) and len(texts) > 1 and not self._meaning(texts[1])
        return named or all(text.casefold() in MISSING for text in texts)

    def _turned(self, grid: Grid, top: int, left: int) -> Sheet:
        """Rows of labels above the times belong to it, and a footnote does not."""
        rows, stop = grid.rows, len(grid.rows)
        while top and len(_filled(rows[top - 1])) > max(2, len(_filled(rows[top])) // 2):
            top -= 1
        while stop > top + 1 and is_blank(rows[stop - 1][left + 1 :]):
            if self._meaning(_filled(rows[stop - 1]).get(left, "")):
                break
            self._task.ignored += [] if is_blank(rows[stop - 1]) else [f"the text in row {stop}"]
            stop -= 1
        lines = [[] if is_remark(row) else row for row in rows[top:stop]]
        self._check_one_block(grid, top, [line[left:] for line in lines])
        width = max(map(len, lines))
        check_size(grid.name, len(lines) * width)
        check_spacing(grid, {top + k + 1: line for k, line in enumerate(lines) if line}, width)
        turned = [list(column) for column in zip_longest(*lines, fillvalue="")]
        if folded(as_text(turned[left][0])) in ("", *NAME_HEADINGS):
            turned[left][0] = "time"
        sheet = self._upright(replace(grid, rows=turned, is_spaced=False, sheet=None), left)
        preamble = [text for row in rows[:top] for text in _filled(row).values()]
        sheet.table = replace(sheet.table, preamble=preamble, is_transposed=True, first_column=top + 1)
        return sheet

    def _check_one_block(self, grid: Grid, top: int, lines: list[list[Cell]]) -> None:
        labels = [as_text(line[0]) if line else "" for line in lines]
        for index, line in enumerate(lines):
            is_break = is_blank(line[1:]) and not self._meaning(labels[index])
            if is_break and (labels[index] or set(labels[:index]) & set(labels[index:]) - {""}):
                cause = "a second block starts here. Hand in each on its own."
                raise InputError(f"{grid.name}, row {top + index + 1}: {cause}")


def _are_mostly_quantities(cells: Row) -> bool:
    return 2 * sum(map(is_quantity, cells)) > len(cells)


def _filled(row: Row) -> dict[int, str]:
    return {column: as_text(cell) for column, cell in enumerate(row) if cell != ""}
