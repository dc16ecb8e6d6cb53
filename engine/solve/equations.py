"""From a system's equations to the libraries of functions that the integrators call."""

from collections.abc import Callable, Sequence
from typing import Any

from engine.kernel.build import LibraryWriter
from engine.kernel.calculus import directional, jacobian
from engine.kernel.flow import FLOATS
from engine.kernel.memory import Buffer
from engine.kernel.values import Value
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, symbol, walk
from engine.model.system import System
from engine.solve import sparse
from engine.solve.functions import FunctionWriter, in_parts, stored
from engine.solve.layout import BLOCK
from engine.solve.powers import ATOL, RTOL, depending_on, guard_powers
from engine.solve.switches import Freezer


def can_compile(system: System) -> bool:
    freezer = Freezer([symbol(name) for name in system.states])
    freezer.freeze(system.rates)
    return not system.events and not freezer.other_switches


def _smooth_rates(system: System, states: Sequence[Expr], for_slopes: bool) -> tuple[list[Expr], Expr, Expr]:
    """The rates within a segment, the segment's end, and whether a state is outside their domain."""
    freezer = Freezer(states)
    rates, outside = guard_powers(freezer.freeze(system.rates), states, for_slopes)
    return _without_constant_divisors(rates, states), freezer.next_break, outside


def _without_constant_divisors(roots: Sequence[Expr], states: Sequence[Expr]) -> list[Expr]:
    varying = depending_on([*states, TIME], roots)
    new: dict[Expr, Expr] = {}
    for node in walk(roots):
        args = [new[arg] for arg in node.args]
        if node.op == "div" and node in varying and node.args[1] not in varying:
            new[node] = args[0] * (1 / args[1])
        else:
            new[node] = apply(node.op, *args) if args else node
    return [new[root] for root in roots]


def _with_tangent(writer: FunctionWriter, name: str, formulas: Sequence[Expr]) -> list[Expr]:
    """Writes the formulas' tangent, and gives the outputs from which it takes its derivatives."""
    entries = jacobian(formulas, writer.variables)
    outputs = [*formulas, *stored(entries)]
    writer.tangent(
        f"{name}_tangent", len(formulas), entries, {entry: row for row, entry in enumerate(outputs)}
    )
    return outputs


def _write_model(system: System, lanes: int, gradients: bool) -> dict[str, Any]:
    writer = FunctionWriter(system, lanes)
    rates, next_break, outside = _smooth_rates(system, writer.states, gradients)
    writer.constant_row(next_break)
    outputs: dict[str, Sequence[Expr]] = {"rates": rates, "initial": system.initial, "jumps": system.jumps}
    if gradients:
        outputs = {name: _with_tangent(writer, name, formulas) for name, formulas in outputs.items()}
        if shifts := jacobian([next_break], writer.variables):
            writer.tangent("break_tangent", 1, shifts, {d: writer.constant_row(d) for d in stored(shifts)})
    writer.vector("rates", outputs["rates"])
    if outside is not ZERO:
        writer.vector("outside_domain", [outside], [ATOL, RTOL])
    writer.scalar("initial", outputs["initial"])
    writer.scalar("jumps", outputs["jumps"])
    writer.scalar("prepare", list(writer.constants))
    directions = writer.directions if gradients else []
    return {
        "states": len(rates),
        "constants": len(writer.constants),
        "rate_rows": len(outputs["rates"]),
        "map_rows": max(len(outputs["initial"]), len(outputs["jumps"])),
        "blocks": -(-len(directions) // BLOCK),
        "direction_count": len(directions),
        "directions": directions,
        "lengths": writer.lengths,
    }


def _write_matrix(system: System, lanes: int, gradients: bool) -> dict[str, Any]:
    writer = FunctionWriter(system, lanes)
    rates, _, _ = _smooth_rates(system, writer.states, for_slopes=True)
    entries = jacobian(rates, writer.states)
    pivots = sparse.eliminate(len(rates), entries)
    matrix = [*directional(rates, {TIME: ONE}), *(-entries.get(at, ZERO) for at in sparse.places(pivots))]
    writer.vector("matrix", matrix)
    writer.lengths["solve"] = _write_solve("solve", pivots, lanes, lambda factors: factors.rows(lanes))
    curvature = _write_curvature(writer, rates) if gradients else []
    if gradients:
        length = _write_solve("solve_tangent", pivots, BLOCK, lambda factors: factors.rows(lanes).lane(0))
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
    entries = jacobian(directional(rates, stage), writer.variables)
    outputs = stored(entries)
    writer.vector("curvature", outputs, list(stage.values()))
    writer.tangent(
        "curvature_tangent", len(rates), entries, {d: row for row, d in enumerate(outputs)}, add=True
    )
    return outputs


def _write_solve(name: str, pivots: list[sparse.Pivot], width: int, view: Callable[[Buffer], Buffer]) -> int:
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
        factors, b, x = view(factors), b.rows(width), x.rows(width)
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


model_library = LibraryWriter(_write_model)
matrix_library = LibraryWriter(_write_matrix)
