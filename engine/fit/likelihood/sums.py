"""A kernel that adds up formulas over stretches of readings. Sampling spends its time here and in solves."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernel.build import address_of, kernel
from engine.kernel.flow import FLOATS, INTS, loop
from engine.kernel.formulas import Emitter
from engine.kernel.host import LANES
from engine.kernel.memory import Buffer, Var, buffer_at
from engine.kernel.values import FLOAT, INT, Value, lane_numbers, select, sum_lanes
from engine.model.expr import Expr


@kernel(INT, INT, INT, INT, INTS, INTS, FLOATS, optimise=False)
def _sum_stretches(
    formulas: list[Expr],
    symbols: list[Expr],
    solutions: Value,
    row_bytes: Value,
    rows: Value,
    stretches: Value,
    edges: Buffer,
    inputs: Buffer,
    out: Buffer,
) -> None:
    """For each symbol `inputs` has an address and 0, or an offset into the solution and 1."""
    with loop(rows) as row:
        own = solutions + row * row_bytes
        arrays = {name: buffer_at(inputs[2 * k] + own * inputs[2 * k + 1]) for k, name in enumerate(symbols)}
        with loop(stretches) as stretch:
            totals = [Var(0.0, FLOAT * LANES) for _ in formulas]
            end = edges[stretch + 1]
            with loop(edges[stretch], end, LANES) as first:
                inside = lane_numbers(LANES) < end - first
                emit = Emitter(
                    FLOAT * LANES, lambda n: None if n.args else arrays[n].load(first, LANES, inside)
                )
                for total, formula in zip(totals, formulas, strict=True):
                    total.set(total + select(inside, emit(formula), 0.0))
            for k, total in enumerate(totals):
                out[(rows * k + row) * stretches + stretch] = sum_lanes(total)


class StretchSums:
    def __init__(self, formulas: Sequence[Expr], symbols: Sequence[Expr]) -> None:
        self._count = len(formulas)
        self._kernel = _sum_stretches.compile(list(formulas), list(symbols))

    def bind(self, edges: Ints, inputs: Sequence[Floats | slice]) -> Callable[[Floats], Floats]:
        """A function from solutions [row, position] to sums [formula, row, stretch].

        An input is an array [reading], or a slice of each solution. Their addresses are found here, once,
        because that takes longer than the sums of a single solution do.
        """
        arrays = [each if isinstance(each, slice) else np.ascontiguousarray(each, float) for each in inputs]
        places = np.array([(8 * a.start, 1) if isinstance(a, slice) else (a.ctypes.data, 0) for a in arrays])
        edges = np.ascontiguousarray(edges, np.int64)
        fixed = len(edges) - 1, address_of(edges), address_of(places)

        def sums(solutions: Floats, _kept_alive: object = (arrays, edges, places)) -> Floats:
            solutions = np.ascontiguousarray(solutions, float)
            rows, width = solutions.shape
            out = np.empty((self._count, rows, len(edges) - 1))
            self._kernel.unchecked(address_of(solutions), 8 * width, rows, *fixed, address_of(out))
            return out

        return sums
