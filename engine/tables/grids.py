"""Files and tables in memory become grids of cells. Nothing here knows what a header is."""

import csv
import io
import itertools
import math
import numbers
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from engine import limits
from engine.errors import InputError
from engine.files import decode, placed, read_bytes
from engine.tables.cells import Cell

HEAD_ROWS = 200  # how far down a header is looked for
_PLACED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>/]*>""")
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


@dataclass(frozen=True)
class Grid:
    """`rows[k]` is what the user knows as row k + 1. With `decimal_point`, 1.234 is no thousand."""

    name: str
    rows: list[list[Cell]]
    decimal_point: bool = False


def file_grids(path: Path, name: str, merit: Callable[[list[list[Cell]]], Any]) -> list[Grid]:
    """A grid for each sheet. A text file is split at the separator that gives the greatest `merit`."""
    with placed(name):
        content = read_bytes(path)
    if content.startswith(b"PK\x03\x04"):
        return _workbook_grids(content, name)
    with placed(name):
        text = decode(content)
    separator = max(",\t;", key=lambda candidate: merit(_head(text, candidate)))
    if text.count(separator) + max(text.count("\n"), text.count("\r")) > limits.TABLE_CELLS:
        raise _too_many_cells(name)
    return [Grid(name, _split(text, separator, name), decimal_point=separator == ",")]


def memory_grid(table: Any, name: str) -> Grid:
    """Takes a data frame, a mapping of columns, mappings as rows, a record array, or a header and rows."""
    rows: list[Any]
    if hasattr(table, "to_dict") and hasattr(table, "columns"):
        named_index = any(getattr(getattr(table, "index", None), "names", ()))
        frame = table.reset_index() if named_index else table
        rows = [list(frame.columns), *frame.to_numpy().tolist()]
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


def check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > limits.TABLE_CELLS:
        raise _too_many_cells(name)


def _too_many_cells(name: str) -> InputError:
    return InputError(f"{name} spans more than {limits.TABLE_CELLS:,} cells, which is the limit.")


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
    start = text[: csv.field_size_limit() - 1]  # too short to hold a field that the reader would refuse
    return [[cell.strip() for cell in row] for row in itertools.islice(_reader(start, separator), HEAD_ROWS)]


def _workbook_grids(content: bytes, name: str) -> list[Grid]:
    try:
        _check_workbook(content, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        return [
            Grid(
                f"{name}, sheet '{sheet}'" if len(sheets) > 1 else name,
                [
                    list(map(_cell, row))
                    for row in book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(False)
                ],
            )
            for sheet in sheets
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} is a damaged workbook: {error}.") from None


def _check_workbook(content: bytes, name: str) -> None:
    """The parser fills the whole rectangle around the used cells, so its size must be known beforehand."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is not an xlsx workbook. Save it as xlsx or CSV.")
        if sum(part.file_size for part in archive.infolist()) > limits.UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to more than {limits.UNPACKED_BYTES // 2**20} MiB, the limit.")
        cells = 0
        for part in archive.infolist():
            with archive.open(part) as file:
                xml = file.read(part.file_size)
            if formula := _UNCALCULATED.search(xml):
                raise InputError(
                    f"{name}, cell {formula[1].decode()}: its formula has never been calculated. "
                    "Open the workbook in a spreadsheet and save it."
                )
            if places := _PLACED_CELL.findall(xml):
                width = max(map(_column_number, {letters.upper() for letters, _ in places}))
                cells += width * max(int(row) for _, row in places)
                check_size(name, cells, 1)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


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
    if isinstance(value, float | numbers.Real) and not isinstance(value, bool):
        return "" if math.isnan(value) else float(value)
    return "" if value is None else str(value).strip()
