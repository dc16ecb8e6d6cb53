"""A kernel that adds up formulas over stretches of readings. Sampling spends its time here and in solves."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernel.build import kernel
from engine.kernel.flow import FLOATS, INTS, loop
from engine.kernel.formulas import Emitter
from engine.kernel.host import LANES
from engine.kernel.memory import Buffer, Var, buffer_at
from engine.kernel.values import FLOAT, INT, Value, lane_numbers, select, sum_lanes
from engine.model.expr import Expr


@kernel(INT, INT, INTS, INTS, FLOATS, optimise=False)
def _sum_stretches(
    formulas: list[Expr],
    symbols: list[Expr],
    rows: Value,
    stretches: Value,
    edges: Buffer,
    inputs: Buffer,
    out: Buffer,
) -> None:
    with loop(rows) as row:
        arrays = {name: buffer_at(inputs[2 * k] + row * inputs[2 * k + 1]) for k, name in enumerate(symbols)}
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

    def __call__(self, edges: Ints, *arrays: Floats) -> Floats:
        """[formula, row, stretch]. The first array is [row, reading]; the others may be just [reading]."""
        assert all(a.dtype == np.float64 and (a.strides[-1] == 8 or a.shape[-1] == 1) for a in arrays)
        inputs = np.array([(a.ctypes.data, a.strides[0] if a.ndim == 2 else 0) for a in arrays], np.int64)
        out = np.empty((self._count, len(arrays[0]), len(edges) - 1))
        self._kernel(len(arrays[0]), len(edges) - 1, edges, inputs, out)
        return out
