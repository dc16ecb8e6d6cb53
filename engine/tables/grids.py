"""Files and tables in memory become grids of cells. Nothing here knows what a header is."""

import csv
import datetime
import io
import itertools
import logging
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.files import placed, read_bytes
from engine.tables.cells import Cell, is_number
from engine.tables.old_workbook import SIGNATURE, read_old_workbook
from engine.tables.workbook import Worksheet, check_size, read_workbook

HEAD_ROWS = 200  # how far down a header is looked for
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # it would remark on every odd byte
_EXCEL_DAY_ZERO = datetime.datetime(1899, 12, 31)


@dataclass(frozen=True, eq=False)
class Grid:
    """`rows[k]` is what the user knows as row k + 1. With `decimal_point`, 1.234 is no thousand.

    `sheet` tells what is merged and hidden, if it comes from a workbook.
    """

    name: str
    rows: list[list[Cell]]
    decimal_point: bool = False
    is_spaced: bool = False  # then an empty cell cannot be seen
    sheet: Worksheet | None = None

    def filled_rows(self) -> tuple[list[list[Cell]], set[tuple[int, int]]]:
        """With a merged range's value in each of its cells. Also the row numbers and columns filled so."""
        if self.sheet is None or not self.sheet.merged:
            return self.rows, set()
        rows, copies, filled = [list(row) for row in self.rows], set(), 0
        for (top, left), (bottom, right) in self.sheet.merged:
            for row in range(top, min(bottom + 1, len(rows))):
                columns = range(left, min(right + 1, len(rows[row])))
                check_size(self.name, filled := filled + len(columns))
                for column in columns:
                    rows[row][column] = rows[top][left]
                    copies |= {(row + 1, column)} - {(top + 1, left)}
        return rows, copies


def file_grids(path: Path, name: str, merit: Callable[[list[list[Cell]]], Any]) -> list[Grid]:
    """A grid for each sheet. A text file is split at the separator that gives the greatest `merit`."""
    with placed(name):
        content = read_bytes(path)
    if content.startswith((b"PK\x03\x04", SIGNATURE)):
        sheets = (read_old_workbook if content.startswith(SIGNATURE) else read_workbook)(content, name)
        return [
            Grid(
                f"{name}, sheet '{sheet.title}'" if len(sheets) > 1 else name,
                [[value if type(value) is float else _cell(value) for value in row] for row in sheet.rows],
                sheet=replace(sheet, rows=[]),
            )
            for sheet in sheets
        ]
    with placed(name):
        text = _decode(content)
    start = text[: csv.field_size_limit() - 1]  # too short to hold a field that the reader would refuse
    separator = max(",\t;" + " " * _is_spaced(start), key=lambda candidate: merit(_head(start, candidate)))
    separators = len(text.split()) if separator == " " else text.count(separator)
    check_size(name, separators + max(text.count("\n"), text.count("\r")))
    rows = _split(text, separator, name)
    if separator == " ":
        return [Grid(name, list(map(_rejoined, rows)), is_spaced=True)]
    return [Grid(name, rows, decimal_point=separator == ",")]


def memory_grid(table: Any, name: str) -> Grid:
    """Takes a data frame, a mapping of columns, mappings as rows, a record array, or a header and rows."""
    rows: list[Any]
    if hasattr(table, "to_dict") and hasattr(table, "columns"):
        named_index = any(getattr(getattr(table, "index", None), "names", ()))
        frame = table.reset_index() if named_index else table
        has_levels = getattr(frame.columns, "nlevels", 1) > 1
        header = zip(*frame.columns, strict=True) if has_levels else [list(frame.columns)]
        rows = [*header, *frame.to_numpy().tolist()]
    elif getattr(getattr(table, "dtype", None), "names", None):
        rows = [table.dtype.names, *table.tolist()]
    elif isinstance(table, Mapping):
        rows = _rows_of_columns(table, name)
    else:
        rows = list(table) if _is_many(table) else [table]
        if rows and all(isinstance(row, Mapping) for row in rows):
            keys = list(dict.fromkeys(key for row in rows for key in row))
            rows = [keys, *([row.get(key) for key in keys] for row in rows)]
    if not all(map(_is_many, rows)):
        raise InputError(
            f"Expected a file, a dict of columns, rows or a data frame, not {type(table).__name__}."
        )
    return Grid(name, [[_cell(value) for value in row] for row in rows], decimal_point=True)


def is_blank(row: Sequence[Cell]) -> bool:
    return row.count("") == len(row)


def _decode(content: bytes) -> str:
    from bs4.dammit import UnicodeDammit  # slow to import

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError("it is not a text file. Save it as text in UTF-8, or a table as xlsx.")
    return text


def _is_spaced(text: str) -> bool:
    """Whether spaces may be the separator: then most lines fall into several cells, numbers among them."""
    lines = [line for line in text.splitlines()[:HEAD_ROWS] if line.strip()]
    split = [line.split() for line in lines if not re.search(r"[\t;]|,(?!\d)|,\d*[.,]", line)]
    return 2 * sum(len(cells) > 1 and any(map(is_number, cells)) for cells in split) >= len(lines)


def _rejoined(row: list[Cell]) -> list[Cell]:
    """Spaces also split "Time (min)", "9.1 ± 0.3" and "< 0.1", which belong together."""
    cells: list[str] = []
    for cell in filter(None, map(str, row)):
        if cells and (
            cell.startswith(("(", "[", "±")) or cells[-1].endswith(("±", "<", ">")) or cells[-1] == "#"
        ):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return list(cells)


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _split(text: str, separator: str, name: str) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    try:
        # An open quotation mark swallows the rest of the file, and so the empty line that is added here.
        for row in _reader(text + "\n\n", separator):
            rows.append([cell.strip() for cell in row])
    except csv.Error:
        raise InputError(
            f"{name}, row {len(rows) + 1}: a cell is too long. Is a quotation mark open?"
        ) from None
    if rows[-1]:
        raise InputError(f"{name}, row {len(rows)}: a quotation mark is opened and never closed.")
    return rows


def _head(text: str, separator: str) -> list[list[Cell]]:
    return [[cell.strip() for cell in row] for row in itertools.islice(_reader(text, separator), HEAD_ROWS)]


def _is_many(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
    )


def _rows_of_columns(table: Mapping[Any, Any], name: str) -> list[Sequence[Any]]:
    lists = {key: list(column) for key, column in table.items() if _is_many(column)}
    lengths = {len(column) for column in lists.values()} or {1}
    if len(lengths) > 1:
        sizes = ", ".join(f"{key} has {len(column)}" for key, column in lists.items())
        raise InputError(f"{name}: the columns differ in length ({sizes}).")
    length = lengths.pop()
    columns = [lists[key] if key in lists else [table[key]] * length for key in table]
    return [list(table), *zip(*columns, strict=True)]


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value.strip()
    if value is None or str(value) in ("nan", "NaT"):
        return ""
    if isinstance(value, np.timedelta64):
        value = datetime.timedelta(seconds=value / np.timedelta64(1, "s"))
    if isinstance(value, datetime.date) and value.year == 1900:  # how a spreadsheet shows more than 24 hours
        value = datetime.datetime.fromisoformat(value.isoformat()) - _EXCEL_DAY_ZERO
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:02g}"
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return float(value)
    return str(value).strip()
