"""The plan of a sparse LU factorisation with pivots on the diagonal, the same for every lane and step.

The matrix is 1 / (hγ) - J. A poor pivot gives a large error estimate, and a shorter step cures it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

MOST_ENTRIES, MOST_UPDATES = 150_000, 10_000_000  # about half a minute of compiling


@dataclass(frozen=True)
class Pivot:
    index: int
    below: list[int]  # the rows that it is eliminated from
    beside: list[int]  # the columns left in its own row


def eliminate(size: int, entries: Iterable[tuple[int, int]]) -> list[Pivot] | None:
    """Markowitz's order: next is the pivot that touches the fewest entries. None if there are too many."""
    in_row: dict[int, set[int]] = {k: set() for k in range(size)}
    in_column: dict[int, set[int]] = {k: set() for k in range(size)}
    for row, column in entries:
        if row != column:
            in_row[row].add(column)
            in_column[column].add(row)
    pivots, stored, updates = [], 0, 0
    while in_row:
        k = min(in_row, key=lambda k: len(in_row[k]) * len(in_column[k]))
        below, beside = in_column.pop(k), in_row.pop(k)
        stored, updates = stored + len(below) + len(beside), updates + len(below) * len(beside)
        if stored > MOST_ENTRIES or updates > MOST_UPDATES:
            return None
        for row in below:
            in_row[row] |= beside
            in_row[row] -= {k, row}
        for column in beside:
            in_column[column] |= below
            in_column[column] -= {k, column}
        pivots.append(Pivot(k, sorted(below), sorted(beside)))
    return pivots


def places(pivots: list[Pivot]) -> dict[tuple[int, int], int]:
    """Where each entry of the factors is stored: every pivot, then its row, then its column."""
    order = []
    for pivot in pivots:
        k = pivot.index
        order += [(k, k), *((k, column) for column in pivot.beside), *((row, k) for row in pivot.below)]
    return {entry: place for place, entry in enumerate(order)}


def update_targets(pivots: list[Pivot]) -> list[int]:
    """The place that each product of an entry below a pivot and one beside it is taken from, in turn."""
    place = places(pivots)
    return [place[row, column] for pivot in pivots for row in pivot.below for column in pivot.beside]
