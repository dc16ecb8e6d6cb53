"""Tables that are told from Python become files, since a run keeps whatever it was handed."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.record.options import UnsettledError
from engine.tables import TableSource
from engine.tables.cells import as_text
from engine.tables.grids import memory_grid
from engine.tables.wells import wells_in


class ToldFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[str, str] = {}

    def result(self, table: TableSource) -> str:
        return self._file(table, "told.csv", "the table")

    def plate_map(self, table: TableSource) -> str:
        if isinstance(table, Mapping) and all(isinstance(key, str) and wells_in(key) for key in table):
            table = [("well", "perturbation"), *table.items()]
        return self._file(table, "plate-map.csv", "the plate map")

    def look(self) -> str:
        return str(self._folder / "look.npz")

    def reworded(self, error: InputError) -> InputError:
        """It speaks of the table and of Python's arguments, not of a file and of the command's options."""
        message = str(error.spelled("python") if isinstance(error, UnsettledError) else error)
        for path, name in self._names.items():
            message = message.replace(path, name)
        return InputError(message)

    def _file(self, table: TableSource, file_name: str, name: str) -> str:
        if isinstance(table, str | os.PathLike):
            return str(Path(table).absolute())
        path = self._folder / file_name
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(memory_grid(table, name).rows)
        self._names[str(path)] = name
        return str(path)


@contextmanager
def told_files() -> Iterator[ToldFiles]:
    with tempfile.TemporaryDirectory() as scratch:
        files = ToldFiles(Path(scratch))
        try:
            yield files
        except InputError as error:
            raise files.reworded(error) from None


def as_texts(given: object) -> list[str]:
    """Of an argument that may be one value or several."""
    return list(map(str, one_or_many(given)))


def one_or_many(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def as_cell(value: Any) -> str:
    return as_text(value if isinstance(value, str) else float(value))
