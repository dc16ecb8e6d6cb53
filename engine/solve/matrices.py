"""The library of functions that only the implicit method needs: a Jacobian, and solves with its factors."""

from collections.abc import Callable, Sequence
from typing import Any

from engine.kernel.build import LibraryWriter
from engine.kernel.calculus import directional, jacobian
from engine.kernel.flow import FLOATS
from engine.kernel.memory import Buffer
from engine.kernel.values import FLOAT, FLOAT32, Type, Value
from engine.model.expr import ONE, TIME, ZERO, Expr, symbol
from engine.model.system import System
from engine.solve import sparse
from engine.solve.equations import freeze, guarded
from engine.solve.functions import FunctionWriter, in_parts, stored
from engine.solve.singularities import soften


def _write_matrix(system: System, lanes: int, gradients: bool, single: bool) -> dict[str, Any] | None:
    writer = FunctionWriter(system, lanes)
    rates, _ = guarded(soften(freeze(system)[1], writer.states)[0], writer.states, for_slopes=True)
    entries = jacobian(rates, writer.states)
    pivots = sparse.eliminate(len(rates), entries)
    if pivots is None:
        return None
    matrix = [*directional(rates, {TIME: ONE}), *(-entries.get(at, ZERO) for at in sparse.places(pivots))]
    kind = FLOAT32 if single else FLOAT
    writer.vector("matrix", matrix, kind=kind)
    row = kind * lanes
    writer.lengths["solve"] = _write_solve("solve", pivots, row, lambda factors: factors.retyped(row))
    curvature = _write_curvature(writer, rates) if gradients else []
    if gradients:
        length = _write_solve(
            "solve_tangent", pivots, FLOAT * writer.block, lambda factors: factors.rows(lanes).lane(0)
        )
        writer.lengths["solve_tangent"] = length
    writer.scalar("prepare", list(writer.constants))
    return {
        "constants": len(writer.constants),
        "matrix_rows": len(matrix),
        "curvature_rows": len(curvature),
        "pivot_shapes": [(len(pivot.beside), len(pivot.below)) for pivot in pivots],
        "update_targets": sparse.update_targets(pivots),
        "lengths": writer.lengths,
    }


def _write_curvature(writer: FunctionWriter, rates: Sequence[Expr]) -> list[Expr]:
    """How the Jacobian's product with a stage changes, as the state and the unknowns do."""
    stage = {variable: symbol(f"@stage{k}") for k, variable in enumerate([*writer.states, TIME])}
    entries = writer.derivatives(directional(rates, stage))
    outputs = stored(entries)
    writer.vector("curvature", outputs, list(stage.values()))
    writer.tangent("curvature_tangent", len(rates), entries, outputs, add=True)
    return outputs


def _write_solve(name: str, pivots: list[sparse.Pivot], kind: Type, view: Callable[[Buffer], Buffer]) -> int:
    """(factors, b, x): x becomes the solution for the right-hand side x + b. Pivots are stored inverted."""
    place = sparse.places(pivots)
    before: dict[int, list[int]] = {pivot.index: [] for pivot in pivots}
    for pivot in pivots:
        for row in pivot.below:
            before[row].append(pivot.index)
    rank = {pivot.index: k for k, pivot in enumerate(pivots)}
    forward = [(True, pivot.index, before[pivot.index]) for pivot in pivots]
    # The newest unknown comes last in each sum, so that the rest need not wait for it.
    backward = [(False, p.index, sorted(p.beside, key=lambda k: -rank[k])) for p in reversed(pivots)]

    def begin(factors: Buffer, b: Buffer, x: Buffer) -> Callable:
        factors, b, x = view(factors), b.retyped(kind), x.retyped(kind)
        known: dict[int, Value] = {}

        def read(row: int) -> Value:
            return known[row] if row in known else x[row]

        def substitute_row(item: tuple[bool, int, list[int]]) -> None:
            is_forward, row, columns = item
            total = x[row] + b[row] if is_forward else read(row)
            for column in columns:
                total = total - factors[place[row, column]] * read(column)
            x[row] = known[row] = total if is_forward else total * factors[place[row, row]]

        return substitute_row

    return in_parts(name, [FLOATS] * 3, forward + backward, begin)


matrix_library = LibraryWriter(_write_matrix)
