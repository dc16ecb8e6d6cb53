"""The sheets of an xlsx workbook, with what is merged and what is hidden in them."""

import io
import re
import string
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from engine import limits
from engine.errors import InputError

Place = tuple[int, int]  # a row and a column, counted from 0

_PLACED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,9}\d{1,12})["'][^<>/]*>""")
_FORMULA = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>([^<]*)</v>)?</c>')
_HIDDEN = re.compile(rb"""<(?:\w+:)?(row|col)\s([^<>]{0,400}?\bhidden=["'](?:1|true)["'][^<>]{0,400})>""")
_NUMBER_OF = re.compile(rb"""\b(r|min|max)=["'](\d{1,7})["']""")
_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    KeyError,
    ElementTree.ParseError,
)


@dataclass(frozen=True)
class Worksheet:
    title: str
    rows: list[list[Any]]
    merged: list[tuple[Place, Place]]  # the first and the last cell of each range
    hidden_rows: list[range]
    hidden_columns: list[range]


def read_workbook(content: bytes, name: str) -> list[Worksheet]:
    """Its visible sheets."""
    try:
        parts = _checked_parts(content, name)
        xml_of = _xml_of_sheets(parts)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = []
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                xml = xml_of[about.name]
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=b"mergeCell" in xml)
                merged = sheet.merged_cell_ranges if b"mergeCell" in xml else []
                sheets.append(Worksheet(about.name, sheet.to_python(False), merged, *_hidden(xml)))
        return sheets
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged workbook: {error}.") from None


def check_size(name: str, cells: int) -> None:
    if cells > limits.TABLE_CELLS:
        raise InputError(f"{name} spans more than {limits.TABLE_CELLS:,} cells, which is the limit.")


def _checked_parts(content: bytes, name: str) -> dict[str, bytes]:
    """The parser fills the whole rectangle around the used cells, so its size must be known beforehand."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is not an xlsx workbook. Save it as xlsx or CSV.")
        if sum(part.file_size for part in archive.infolist()) > limits.UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to more than {limits.UNPACKED_BYTES // 2**20} MiB, the limit.")
        parts = {}
        for part in archive.infolist():
            with archive.open(part) as file:
                parts[part.filename] = file.read(part.file_size)
    cells = 0
    for xml in parts.values():
        _check_formulas(xml, b"fullCalcOnLoad" in parts["xl/workbook.xml"], name)
        if places := b" ".join(_PLACED_CELL.findall(xml)):
            letters = places.translate(None, string.digits.encode()).split()
            rows = places.translate(None, string.ascii_letters.encode()).split()
            cells += max(map(_column_number, set(letters))) * max(map(int, set(rows)))
            check_size(name, cells)
    return parts


def _check_formulas(xml: bytes, awaits_calculation: bool, name: str) -> None:
    """Programs that cannot calculate save a formula with no value, or with 0 and a request to calculate."""
    formulas = _FORMULA.findall(xml) if b"<f" in xml else []
    for cell, value in formulas:
        if not value or (value == b"0" and awaits_calculation):
            raise InputError(
                f"{name}, cell {cell.decode()}: its formula has never been calculated. "
                "Open the workbook in a spreadsheet, recalculate it and save it."
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _xml_of_sheets(parts: dict[str, bytes]) -> dict[str, bytes]:
    links = ElementTree.fromstring(parts["xl/_rels/workbook.xml.rels"])
    targets = {link.get("Id"): link.get("Target", "").lstrip("/").removeprefix("xl/") for link in links}
    return {
        sheet.attrib["name"]: parts.get(f"xl/{targets.get(link)}", b"")
        for sheet in ElementTree.fromstring(parts["xl/workbook.xml"]).iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id")
    }


def _hidden(xml: bytes) -> tuple[list[range], list[range]]:
    """The rows and the columns, counted from 0."""
    found: dict[bytes, list[range]] = {b"row": [], b"col": []}
    for kind, attributes in _HIDDEN.findall(xml) if b"hidden" in xml else ():
        if numbers := [int(number) for _, number in _NUMBER_OF.findall(attributes)]:
            found[kind].append(range(min(numbers) - 1, max(numbers)))
    return found[b"row"], found[b"col"]
