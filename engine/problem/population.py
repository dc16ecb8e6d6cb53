"""A table of parameter vectors: a row per member and a column per unknown."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from engine.errors import nearest
from engine.problem.problem import Population
from engine.tables import Table, read_table
from engine.tables.table import Names


def read_population(
    path: Path, known: Collection[str], per_result: Collection[str], typical: Collection[str]
) -> Population:
    """An earlier run's copies of per-result unknowns, as in `gel[start]`, say nothing of new results.

    Nor do those that stand beside a plain column for one of the `typical` values.
    """
    table = read_table(path, known)
    names, columns = Names(known), dict[str, int]()
    plain = {names.find(heading) for heading, unit in zip(table.header, table.units, strict=True) if not unit}
    copied = {*per_result, *plain.intersection(typical)}
    for column, heading in enumerate(table.header):
        name = names.find(heading)
        if not heading or (name is None and _is_remarks(table, column)):
            continue  # pandas and R write row numbers under no heading
        if name in copied and table.units[column]:
            continue
        if name is None:
            raise table.refusal(f"this is no parameter of the model.{nearest(heading, known)}", None, column)
        if name in columns:
            raise table.refusal(f"column {columns[name] + 1} is {name!r} too.", None, column)
        columns[name] = column
    if len(table) < 2 or not columns:
        raise table.refusal("a population needs a header of parameter names and at least two rows.")
    return Population(tuple(columns), np.column_stack([table.numbers(column) for column in columns.values()]))


def _is_remarks(table: Table, column: int) -> bool:
    """A column of numbers under an unknown heading is more likely a misspelled parameter."""
    return all(not text or text[0].isalpha() for text in table.texts(column))
