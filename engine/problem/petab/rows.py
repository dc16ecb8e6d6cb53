"""The rows of PEtab tables, each of which knows where it stands."""

import math
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.errors import InputError
from engine.problem.petab.names import BLANKS, IDENTIFIER
from engine.problem.petab.sheets import Column, PetabSheet
from engine.tables.cells import is_number


class Row:
    def __init__(self, sheet: PetabSheet, index: int) -> None:
        self.sheet, self._index = sheet, index

    def optional(self, column: Column, ids: Container[str] = ()) -> str:
        """The cell's text; empty if it is blank or NaN, or if the table lacks the column.

        A word such as NA is not blank where it is one of the `ids` that the cell may name.
        """
        text = self.text(column)
        return "" if text in BLANKS and text not in ids else text

    def required(self, column: Column) -> str:
        text = self.text(column)
        if not text:
            raise self.refusal("the cell is empty.", column)
        return text

    def identifier(self, column: Column) -> str:
        text = self.required(column)
        if not IDENTIFIER.fullmatch(text):
            raise self.refusal(
                f"'{text[:60]}' is no identifier: use letters, digits and _, with no digit first.",
                column,
            )
        return text

    def choice(self, column: Column, choices: Iterable[str], default: str) -> str:
        text = self.optional(column) or default
        for choice in choices:
            if choice.casefold() == text.casefold():
                return choice
        raise self.refusal(f"'{text[:60]}' is not one of {', '.join(choices)}.", column)

    def parts(self, column: Column, ids: Container[str] = ()) -> list[str]:
        text = self.optional(column, ids)
        return [part.strip() for part in text.split(";")] if text else []

    def holds_number(self, column: Column) -> bool:
        return is_number(self.text(column)) and not _is_infinite(self.text(column))

    def number(self, column: Column, *, infinite: bool = False) -> float:
        position = self.sheet.position(column)
        if position is None:
            raise self.refusal(f"a '{column}' is needed, but the table has no such column.")
        if infinite and _is_infinite(text := self.text(column)):
            return -math.inf if text.startswith("-") else math.inf
        return self.sheet.table.number(self._index, position)

    def refusal(self, cause: str, column: Column | None = None) -> InputError:
        return self.sheet.table.refusal(
            cause, self._index, None if column is None else self.sheet.position(column)
        )

    @contextmanager
    def blamed(self, column: Column | None = None) -> Iterator[None]:
        """Puts this row's place in front of a refusal that has none."""
        try:
            yield
        except InputError as error:
            raise self.refusal(str(error), column) from None

    def text(self, column: Column) -> str:
        position = self.sheet.position(column)
        return "" if position is None else self.sheet.texts[position][self._index]


def _is_infinite(text: str) -> bool:
    return text.lstrip("+-").casefold() in ("inf", "infinity")


def read_rows(paths: Iterable[Path], *required: str) -> list[Row]:
    """The rows of a table that may be split over several files."""
    sheets = [PetabSheet(path, required) for path in paths]
    return [Row(sheet, index) for sheet in sheets for index in range(len(sheet.table))]


def by_identifier(rows: Iterable[Row], column: str) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows:
        name = row.identifier(column)
        if found.setdefault(name, row) is not row:
            raise row.refusal(f"'{name}' is defined twice.", column)
    return found
