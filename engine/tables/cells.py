"""What one cell says: a name, a heading with its unit, or a number in one of the ways people write them."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

from engine.decimals import format_number

Cell = str | float

MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", ".", "?", "na", "n/a", "n.a.", "nan", "<na>", "null", "none", "missing"}
    | {"nd", "n.d.", "n/d", "ovrflw", "overflow", "over", "invalid", "undetermined", "?????", "missed"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
_FORMULA_STARTS = ("=", "+", "-", "@")
_TYPOGRAPHY = str.maketrans("−–－，．＜＞（）\u00a0\u202f\u2009’", "---,.<>()   '")
_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_ONE_GROUP = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_INFINITE = re.compile(r"[+-]?(?:inf|infinity|∞)", re.IGNORECASE)
_MASKED = re.compile(r"\*[^*]+\*")  # how Gen5 writes a well that its user has struck out
_DIGITS = r"[\d.,]+(?:[eE][+−-]?\d+)?"
_MEASURE = re.compile(
    rf"([<>≤≥]?=? ?[+−-]?{_DIGITS})(?:\s*(?:±|\+/?-)\s*({_DIGITS}))?\s*((?:[^\W\d_]|[%°])[^\s±]*)?"
)
_LIMIT = re.compile(r"(<=?|>=?|≤|≥)\s*(.*)", re.DOTALL)
_HEADING = re.compile(r"(.{0,200}?)[(\[]((?:[^()\[\]]|\([^()]*\)){0,200})[)\]]", re.DOTALL)


class CellError(ValueError):
    """Why a cell cannot be read. The table adds where it is."""


def as_text(cell: Cell) -> str:
    """A cell as a name. The number 3 is "3" whether it came from a text file or a spreadsheet."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else format_number(cell)
    if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS):
        cell = cell[1:]
    return unicodedata.normalize("NFC", cell)


def folded(name: str) -> str:
    """What spellings of one name have in common, whatever their case and the width of their letters."""
    return unicodedata.normalize("NFKC", name).casefold()


def guard_formula(text: str) -> str:
    """Text for a CSV file, marked so that a spreadsheet does not run it. `as_text` drops the mark."""
    text = text.strip()
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def split_heading(heading: str, whole: Collection[str]) -> tuple[str, str]:
    """The name and the unit, of "time (h)", "S [µM]" or "time / min". The names in `whole` have none."""
    if heading.casefold() in whole:
        return heading, ""
    if match := _HEADING.fullmatch(heading.translate(_TYPOGRAPHY)):
        return (match[1].strip(), match[2].strip()) if match[1] else (match[2].strip(), "")
    name, slash, unit = heading.partition("/")
    return (
        (name.strip(), unit.strip()) if slash and name.strip().casefold() in ("time", "t") else (heading, "")
    )


def is_number(cell: Cell) -> bool:
    """Whether the cell is written as a number or a limit, be it ambiguous or not."""
    if isinstance(cell, float):
        return not math.isnan(cell)
    if _PLAIN.fullmatch(cell):
        return True
    text = _split_limit(cell.translate(_TYPOGRAPHY))[1]
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text) or _INFINITE.fullmatch(text))


def split_measure(text: str) -> tuple[str, str, str] | None:
    """The number, its spread and its unit, of "9.1 ± 0.3", "9.1 µM" or "9.1 ± 0.3 µM"."""
    match = _MEASURE.fullmatch(text) if len(text) < 100 else None
    if not match or not (match[2] or match[3]) or is_number(text) or not is_number(match[1]):
        return None
    return match[1], match[2] or "", match[3] or ""


def numbers_in(cell: Cell) -> tuple[Cell, ...]:
    """The cell, or the numbers in it if it also has a spread or a unit."""
    measure = split_measure(cell) if isinstance(cell, str) else None
    return measure[:2] if measure else (cell,)


def decimal_uses(cells: Iterable[Cell]) -> set[str]:
    """How these cells beyond doubt use "." and ",": as "decimal ." or as "thousands ," and so on."""
    uses: set[str] = set()
    for cell in cells:
        if isinstance(cell, float):
            continue
        text = _split_limit(cell.translate(_TYPOGRAPHY))[1]
        if text.isdigit() or _ONE_GROUP.fullmatch(text):
            continue
        if _PLAIN.fullmatch(text):
            uses.update(f"decimal {mark}" for mark in ".," if mark in text)
        elif grouped := _GROUPED.fullmatch(text):
            uses.add(f"thousands {grouped[2]}")
            uses.update([f"decimal {grouped[3]}"] if grouped[3] else [])
    return uses


def read_cell(cell: Cell, uses: Callable[[], set[str]]) -> tuple[float, int]:
    """The value (NaN if missing), and -1 for "<x", 1 for ">x", else 0. `uses` gives `decimal_uses`."""
    if isinstance(cell, float):
        return cell, 0
    if cell.casefold() in MISSING:
        return math.nan, 0
    side, text = _split_limit(cell if cell.isascii() else cell.translate(_TYPOGRAPHY))
    if doubtful := _ONE_GROUP.fullmatch(text):
        return _settle(text, doubtful[1], uses()), side
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", ".")), side
    if grouped := _GROUPED.fullmatch(text):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}"), side
    if _INFINITE.fullmatch(text):
        return -math.inf if text[0] == "-" else math.inf, side
    if _MASKED.fullmatch(text):
        return math.nan, 0
    if text.casefold() in ("lod", "loq", "lloq", "uloq", "blq", "bql", "bloq", "blod", "bdl"):
        raise CellError(f"'{cell}' does not say what the limit is. Write it as a number, such as <0.1.")
    raise CellError(f"'{cell[:60]}' is not a number.")


def _split_limit(text: str) -> tuple[int, str]:
    limit = _LIMIT.fullmatch(text)
    return (-1 if limit[1][0] in "<≤" else 1, limit[2]) if limit else (0, text)


def _settle(text: str, mark: str, uses: set[str]) -> float:
    """Reads 1,234 or 1.234, but only where the file's other numbers show what its mark means."""
    other = "," if mark == "." else "."
    as_decimal, as_thousands = f"decimal {mark}" in uses, f"thousands {mark}" in uses
    if as_decimal and not as_thousands and f"decimal {other}" not in uses:
        return float(text.replace(",", "."))
    if as_thousands and not as_decimal:
        return float(text.replace(mark, ""))
    raise CellError(
        f"'{text}' is ambiguous: '{mark}' may mark decimals or thousands. "
        f"Write {text}0 for the one, or {text.replace(mark, '')} for the other."
    )
