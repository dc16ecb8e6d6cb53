"""The sheets of an xls workbook, which older readers write. xlrd also tells what is hidden in them."""

import datetime
import io
from typing import Any

from engine.errors import InputError
from engine.tables.workbook import Worksheet, check_size

SIGNATURE = b"\xd0\xcf\x11\xe0"  # of Microsoft's compound files

_LONGEST_RUN = 366  # days: a larger number is a date, and a smaller one a duration


def read_old_workbook(content: bytes, name: str) -> list[Worksheet]:
    """Its visible sheets."""
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        sheets = [sheet for sheet in book.sheets() if not sheet.visibility]
        check_size(name, sum(sheet.nrows * sheet.ncols for sheet in sheets))
        return [_worksheet(sheet, book.datemode) for sheet in sheets]
    except InputError:
        raise
    except Exception as error:  # its parser lets errors of many kinds through
        raise InputError(f"{name} cannot be opened as an xls workbook ({error}). Save it as xlsx.") from None


def _worksheet(sheet: Any, datemode: int) -> Worksheet:
    return Worksheet(
        sheet.name,
        [
            [*(_value(cell, datemode) for cell in row), *[""] * (sheet.ncols - len(row))]
            for row in sheet.get_rows()
        ],
        [((top, left), (bottom - 1, right - 1)) for top, bottom, left, right in sheet.merged_cells],
        [range(k, k + 1) for k, row in sheet.rowinfo_map.items() if row.hidden],
        [range(k, k + 1) for k, column in sheet.colinfo_map.items() if column.hidden],
    )


def _value(cell: Any, datemode: int) -> Any:
    """xlrd gives dates, errors and truth values as numbers."""
    import xlrd

    if cell.ctype == xlrd.XL_CELL_DATE:
        is_duration = cell.value < _LONGEST_RUN
        return (
            datetime.timedelta(cell.value) if is_duration else xlrd.xldate_as_datetime(cell.value, datemode)
        )
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code[cell.value]
    return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
