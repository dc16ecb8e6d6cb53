"""The errors left after sets of experiments: one Cholesky factorisation for each set and oracle, in lanes."""

import threading
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain

import numpy as np

from engine.arrays import Floats
from engine.kernel import maths
from engine.kernel.build import Kernel, aligned_zeros, kernel
from engine.kernel.flow import FLOATS, INTS, loop, when
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import FLOAT, INT, Value, maximum, minimum, select

GROUP = 8  # oracles in one vector
ROWS = 8  # rows substituted together, so that each entry of the factor is loaded once for all of them
_STRETCH = 8
_VECTOR = FLOAT * GROUP
_scratch = threading.local()


def in_lanes(array: Floats, out: Floats | None = None) -> Floats:
    """[oracle, entry] as [group, entry, lane]."""
    grouped = array.reshape(len(array) // GROUP, GROUP, array.shape[1]).transpose(0, 2, 1)
    out = aligned_zeros(array.size).reshape(grouped.shape) if out is None else out
    out[...] = grouped
    return out


@cache
def _triangle(size: int) -> np.ndarray:
    return np.ravel_multi_index(np.tril_indices(size), (size, size))


def triangle(matrices: Floats) -> Floats:
    """The lower triangles of [..., row, column], row after row."""
    size = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], size * size).take(_triangle(size), axis=-1)


def pack(matrices: Floats, out: Floats | None = None) -> Floats:
    """The lower triangles of [oracle, row, column], in lanes."""
    return in_lanes(triangle(matrices), out)


def inverse_diagonals(triangles: Floats, size: int) -> Floats:
    """[matrix, unknown], for a multiple of GROUP matrices."""
    if not size:
        return np.empty((len(triangles), 0))
    found = variances(in_lanes(triangles), np.empty(0), np.empty((0, 0)), size, [()])
    return found[0, :, :size].transpose(0, 2, 1).reshape(len(triangles), size)


def variances(
    base: Floats, table: Floats, aims: Floats, size: int, changes: Sequence[Sequence[int]]
) -> Floats:
    """[change, group, unknown, lane]: the diagonal of the inverse of base plus some matrices of the table.

    A change lists k to add matrix k, and ~k to take it away. Two more "unknowns" come last: the summed
    variance of the linear functions in `aims`, whose rows number a multiple of ROWS, and half the logarithm
    of the matrix's determinant.
    """
    groups, entries, _ = base.shape
    needed = GROUP * (entries + (size + 2 * ROWS + 1) * (size + ROWS + 1))
    if len(getattr(_scratch, "memory", ())) < needed:
        _scratch.memory = aligned_zeros(needed)
    out = np.empty((len(changes), groups, size + 2, GROUP))
    ends = np.fromiter(accumulate(map(len, changes), initial=0), np.int64)
    picks = np.fromiter(chain.from_iterable(changes), np.int64)
    aim_rows = aims.shape[1] // size
    _compiled()(len(changes), groups, size, aim_rows, ends, picks, base, table, aims, _scratch.memory, out)
    return out


@cache
def _compiled() -> Kernel:
    return _variances.compile()


@kernel(INT, INT, INT, INT, INTS, INTS, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS)
def _variances(
    changes: Value, groups: Value, size: Value, aim_rows: Value, ends: Buffer, picks: Buffer, *arrays: Buffer
) -> None:
    base, table, aims, total, out = (array.rows(GROUP) for array in arrays)
    entries = size * (size + 1) // 2
    factor = _Factor(total.at(entries), size)
    with loop(groups) as group, loop(changes) as change:
        own = out.at((change * groups + group) * (size + 2))
        # A stretch at a time, so that the sum stays in registers while the matrices stream past.
        with loop(0, entries, _STRETCH) as first:
            places = [minimum(first + offset, entries - 1) for offset in range(_STRETCH)]
            sums = [Var(base[group * entries + place]) for place in places]
            with loop(ends[change], ends[change + 1]) as number:
                pick = picks[number]
                matrix = table.at((select(pick < 0, -1 - pick, pick) * groups + group) * entries)
                for each, place in zip(sums, places, strict=True):
                    each.set(each + select(pick < 0, -1.0, 1.0) * matrix[place])
            for each, place in zip(sums, places, strict=True):
                total[place] = each
        factor.decompose(total)
        factor.write_inverse_diagonal(own)
        own[size] = factor.summed_variance(aims.at(group * aim_rows * size), aim_rows)
        own[size + 1] = factor.half_log_determinant()


class _Factor:
    """Writes the code for a lower triangular factor, kept by rows with its diagonal inverted."""

    def __init__(self, memory: Buffer, size: Value) -> None:
        self._size, self._stride = size, size + 1 - size % 2  # odd, so that rows fall in different cache sets
        self._inverse = memory
        self._spare = [memory.at((1 + row) * self._stride) for row in range(ROWS)]
        self._rows = memory.at((1 + ROWS) * self._stride)

    def _remainders(
        self, rows: list[Buffer], starts: list[Value], first: Value | int, column: Value
    ) -> list[Var]:
        """Each start, less its row's product with the factor's row `column` up to the diagonal."""
        sums, own = [Var(start, _VECTOR) for start in starts], self._rows.at(column * self._stride)
        with loop(first, column) as k:
            entry = own[k]
            for total, row in zip(sums, rows, strict=True):
                total.set(total - row[k] * entry)
        return sums

    def decompose(self, packed: Buffer) -> None:
        with loop(0, self._size, ROWS) as top:
            # Rows past the end repeat the last one.
            numbers = [minimum(top + offset, self._size - 1) for offset in range(ROWS)]
            rows = [self._rows.at(number * self._stride) for number in numbers]
            with loop(numbers[-1] + 1) as column:
                starts = [packed[n * (n + 1) // 2 + minimum(column, n)] for n in numbers]
                sums = self._remainders(rows, starts, 0, column)
                for row, total in zip(rows, sums, strict=True):
                    row[column] = total
                with when(column >= top):
                    pivot = self._rows[column * self._stride + column]
                    least = 1e-15 * abs(packed[column * (column + 3) // 2])
                    self._inverse[column] = 1.0 / maths.sqrt(maximum(pivot, least))
                for number, row, total in zip(numbers, rows, sums, strict=True):
                    row[column] = total * self._inverse[column] * select(number > column, 1.0, 0.0)

    def _substitute(self, starts: list[Value], first: Value | int, column: Value, squares: list[Var]) -> None:
        sums = self._remainders(self._spare, starts, first, column)
        for row, total, square in zip(self._spare, sums, squares, strict=True):
            row[column] = solved = total * self._inverse[column]
            square.set(square + solved * solved)

    def write_inverse_diagonal(self, out: Buffer) -> None:
        with loop(0, self._size, ROWS) as top:
            squares = [Var(0.0, _VECTOR) for _ in range(ROWS)]
            with loop(top, self._size) as column:
                units = [select(column.equals(top + offset), 1.0, 0.0) for offset in range(ROWS)]
                self._substitute(units, top, column, squares)
            for offset, square in enumerate(squares):
                out[minimum(top + offset, self._size)] = square

    def summed_variance(self, aims: Buffer, count: Value) -> Value:
        squares = [Var(0.0, _VECTOR) for _ in range(ROWS)]
        with loop(0, count, ROWS) as top, loop(self._size) as column:
            self._substitute([aims[(top + k) * self._size + column] for k in range(ROWS)], 0, column, squares)
        return sum(squares[1:], squares[0].get())

    def half_log_determinant(self) -> Value:
        total = Var(0.0, _VECTOR)
        with loop(self._size) as column:
            total.set(total - maths.log(self._inverse[column]))
        return total.get()
