"""Tables for spreadsheets, in which text stays text."""

import csv
import io
import math
import re
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from engine.tables.cells import Cell, as_text, guard_formula

Row = list[Cell]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_NARROWEST, _WIDEST = 12, 120


def printable(text: str) -> str:
    return _CONTROL.sub(" ", text)


def csv_bytes(rows: list[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [as_text(cell) if isinstance(cell, float) else guard_formula(printable(cell)) for cell in row]
        for row in rows
    )
    # Excel needs the byte-order mark to see UTF-8, but simpler readers trip on it.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def workbook_bytes(sheets: Mapping[str, list[Row]]) -> bytes:
    from openpyxl import Workbook  # slow to import
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for column, cells in enumerate(zip_longest(*rows, fillvalue=""), start=1):
            width = max(_NARROWEST, *(len(str(cell)) + 2 for cell in cells))
            sheet.column_dimensions[get_column_letter(column)].width = min(width, _WIDEST)
        for row in rows:
            sheet.append([_workbook_cell(sheet, cell) for cell in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _workbook_cell(sheet: Any, cell: Cell) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if cell == "":
        return None
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    text = WriteOnlyCell(sheet, printable(str(cell)))
    text.data_type = "s"  # else text that starts with "=" would be a formula
    return text
