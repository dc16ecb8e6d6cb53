"""Which cells of a wide or long table are readings of which observable, and in what unit."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from engine.arrays import Bools
from engine.errors import nearest
from engine.tables.cells import is_number
from engine.tables.table import Names, Table

NAME_HEADINGS = ("observable", "parameter", "observableid", "variable", "species", "analyte", "state")
VALUE_HEADINGS = ("value", "measurement", "reading", "count")
TIME_HEADINGS = ("time", "timepoint", "time point", "time_point", "times", "t")
_CENSORING_HEADINGS = ("censored", "censoring", "cens", "blq")
_TIME_UNIT = r"s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|weeks?"
_TIME_WITH_UNIT = re.compile(
    rf"(?:time|t)[ _](?:in[ _])?({_TIME_UNIT})|((?=..)(?:{_TIME_UNIT}))", re.IGNORECASE
)
_REPLICATE = r"(?:r|rep\.?|replicate|#)?[ _]?\d{1,3}"
_NUMBERED = re.compile(rf"(.+?)[ _.-]+{_REPLICATE}", re.IGNORECASE)
_STATISTIC = re.compile(r"\b(sd|se|sem|std|stdev|err|error|cv|ci|variance)\b|±|^n$", re.IGNORECASE)
_TRANSFORMED = re.compile(r"\b(log\d*|ln)\b|[x×*] ?10|10\^|\b1e|\b1000s?\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Strip:
    """The `rows` of one column that hold readings of one observable."""

    observable: str
    column: int
    rows: Bools


@dataclass(frozen=True, eq=False)
class Layout:
    """`foreign` has what the model knows and the experiment did not order, each with its row and column."""

    strips: list[Strip]
    used: set[int]
    foreign: dict[str, tuple[int | None, int]]
    name_column: int | None = None


def find_layout(table: Table, ordered: Collection[str], known: Collection[str]) -> Layout:
    names = Names([*ordered, *known])
    name_column = table.find(*(heading for heading in NAME_HEADINGS if heading not in ordered))
    value_names = Names(VALUE_HEADINGS)
    values = [column for column in range(len(table.header)) if _heads(table, column, value_names)]
    if name_column is not None and values:
        first = _heads(table, min(values, key=lambda c: _rank(table, c, value_names)), value_names)
        values = [column for column in values if _heads(table, column, value_names) == first]
        return _long(table, ordered, names, name_column, values)
    everywhere = np.ones(len(table), bool)
    heads = {column: _heads(table, column, names) for column in range(len(table.header))}
    if "t" in table.header and "t" not in ordered and "time" not in map(str.casefold, table.header):
        heads[table.header.index("t")] = None  # the time, even where the model has a T
    if len(ordered) == 1 and not any(heads.values()):
        heads = dict.fromkeys(values, next(iter(ordered)))
    strips = [Strip(name, column, everywhere) for column, name in heads.items() if name and name in ordered]
    foreign = {name: (None, column) for column, name in heads.items() if name and name not in ordered}
    return Layout(strips, {strip.column for strip in strips}, dict(foreign))


def has_unexplained_numbers(table: Table, layout: Layout) -> bool:
    """Whether a wide table has numbers, besides its times and replicates' labels, under no known name."""
    others = [
        column
        for column, heading in enumerate(table.header)
        if heading and column not in layout.used and heading.casefold() not in ("replicate", "rep")
    ]
    numeric = sum(any(map(is_number, table.columns[column])) for column in others)
    return layout.name_column is None and numeric > 1


def find_time(table: Table, taken: set[int]) -> tuple[int, str]:
    """The time column and its unit. An observable may be called T, so columns in `taken` are passed over."""
    free = {column: heading for column, heading in enumerate(table.header) if column not in taken}
    for name in TIME_HEADINGS:
        columns = [column for column, heading in free.items() if heading.casefold() == name]
        for column in columns[1:]:
            if table.texts(column) != table.texts(columns[0]):
                raise table.refusal("there are two time columns, and they differ.", column=column)
        if columns:
            return columns[0], table.units[columns[0]]
    for column, heading in free.items():
        if match := _TIME_WITH_UNIT.fullmatch(heading):
            return column, match[1] or match[2]
    raise table.refusal(f"there is no 'time' column. {table.listing()}")


def check_units(table: Table, strips: list[Strip]) -> list[str]:
    """Nothing is converted, so each observable must have one unit, and the user is told which it was."""
    unit_column = table.find("unit", "units")
    in_rows = np.array(table.texts(unit_column) if unit_column is not None else [""] * len(table))
    units: dict[str, str] = {}
    for strip in strips:
        headed = table.units[strip.column]
        headed = "" if re.fullmatch(_REPLICATE, headed, re.IGNORECASE) else headed
        stated = dict.fromkeys(in_rows[strip.rows].tolist() if unit_column is not None else ())
        for unit in list(filter(None, [headed, *stated])) or [""]:
            if _TRANSFORMED.search(unit):
                cause = f"'{unit}' suggests transformed values. Give {strip.observable} as the model has it."
                raise table.refusal(cause, column=strip.column)
            if units.setdefault(strip.observable, unit) != unit:
                cause = f"{strip.observable} comes both as '{units[strip.observable]}' and as '{unit}'."
                raise table.refusal(f"{cause} Replicates must share a unit.", column=strip.column)
    listed = ", ".join(f"{name} in '{unit}'" for name, unit in units.items() if unit)
    return [f"Nothing is converted: check that the model too has {listed}."] if listed else []


def check_flags(table: Table) -> None:
    """A limit that is flagged in a column of its own would pass for a plain reading."""
    if (column := table.find(*_CENSORING_HEADINGS)) is not None:
        flagged = [text.casefold() not in ("", "0", "no", "false", "none") for text in table.texts(column)]
        table.refuse_any(np.array(flagged), column, "a limit is written in the reading's own cell, as <0.1")


def replicate_notes(strips: list[Strip]) -> list[str]:
    columns = Counter(strip.observable for strip in strips)
    listed = ", ".join(f"{count} of {name}" for name, count in columns.items() if count > 1)
    return [f"Columns are taken as replicates: {listed}."] if listed else []


def _heads(table: Table, column: int, names: Names) -> str | None:
    """What a column holds readings of: "S", "S_2" and "S rep 3" are all S, but "S (SD)" is not."""
    heading = table.header[column]
    if _STATISTIC.search(table.units[column]):
        return None
    numbered = _NUMBERED.fullmatch(heading)
    return names.find(heading) or (names.find(numbered[1]) if numbered else None)


def _rank(table: Table, column: int, names: Names) -> int:
    return VALUE_HEADINGS.index(_heads(table, column, names))


def _long(
    table: Table, ordered: Collection[str], names: Names, name_column: int, values: list[int]
) -> Layout:
    texts = table.texts(name_column)
    resolved: dict[str, str] = {}
    for row, text in enumerate(texts):
        if text not in resolved:
            if (name := names.find(text)) is None:
                cause = (
                    f"'{text}' is not in the model.{nearest(text, ordered)}" if text else "a name is missing."
                )
                raise table.refusal(cause, row, name_column)
            resolved[text] = name
    numbers = {name: number for number, name in enumerate(dict.fromkeys(resolved.values()))}
    of_row = np.array([numbers[resolved[text]] for text in texts])
    rows = {name: of_row == number for name, number in numbers.items()}
    strips = [Strip(name, column, rows[name]) for name in rows if name in ordered for column in values]
    foreign = {name: (int(rows[name].argmax()), name_column) for name in rows if name not in ordered}
    return Layout(strips, {name_column, *values}, dict(foreign), name_column)
