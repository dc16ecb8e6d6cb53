"""Many variants of a formula become one formula of settings, with one row of numbers for each variant."""

from collections.abc import Mapping

import numpy as np

from engine.arrays import Floats
from engine.model.expr import Expr, apply, flatten, substitute, symbol, walk, where


class SettingsTable:
    """A table with a row for each period of each protocol, and a column for each number that differs."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._columns: dict[bytes, Expr] = {}
        self._named: dict[str, Floats] = {}

    def give(self, name: str, rows: range, value: float) -> None:
        """A column of its own, whatever its values. Rows that do not use it hold its first value."""
        if name not in self._named:
            self._named[name] = np.full(self._rows, float(value))
        self._named[name][rows] = value

    def merge(self, usual: Expr, variants: Mapping[Expr, list[int]]) -> Expr:
        """A formula that is each variant in its rows, and `usual` in all other rows."""
        others = np.ones(self._rows, bool)
        for rows in variants.values():
            others[rows] = False
        if others.any():
            variants = {**variants, usual: [*variants.get(usual, ()), *np.flatnonzero(others)]}
        shapes: dict[tuple, dict[Expr, list[int]]] = {}
        for variant, rows in variants.items():
            shape = tuple((op, name, args) for op, name, _, args in flatten([variant]))
            shapes.setdefault(shape, {})[variant] = rows
        choice = np.zeros(self._rows)
        for index, alike in enumerate(shapes.values()):
            choice[np.concatenate(list(alike.values()))] = index
        formulas = [self._lift_numbers(alike) for alike in shapes.values()]
        return formulas[0] if len(formulas) == 1 else _choose(self._column(choice), formulas)

    def table(self, used: set[str]) -> tuple[tuple[str, ...], Floats]:
        """The names and the rows of the columns that are used."""
        columns = {s.name: np.frombuffer(data) for data, s in self._columns.items() if s.name in used}
        columns |= {name: self._named[name] for name in sorted(self._named) if name in used}
        return tuple(columns), np.array(list(columns.values())).reshape(-1, self._rows).T.copy()

    def _lift_numbers(self, alike: Mapping[Expr, list[int]]) -> Expr:
        """One formula for variants that differ only in their numbers."""
        lifted = {}
        for numbers in zip(*([n for n in walk([v]) if n.is_number] for v in alike), strict=True):
            if len(set(numbers)) > 1:
                column = np.full(self._rows, numbers[0].value)
                for each, rows in zip(numbers, alike.values(), strict=True):
                    column[rows] = each.value
                lifted[numbers[0]] = self._column(column)
        return substitute([next(iter(alike))], lifted)[0]

    def _column(self, values: Floats) -> Expr:
        return self._columns.setdefault(values.tobytes(), symbol(f"@setting{len(self._columns)}"))


def _choose(index: Expr, formulas: list[Expr], first: int = 0) -> Expr:
    if len(formulas) == 1:
        return formulas[0]
    half = len(formulas) // 2
    low, high = _choose(index, formulas[:half], first), _choose(index, formulas[half:], first + half)
    return where(apply("lt", index, first + half), low, high)
