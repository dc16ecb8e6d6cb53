"""From a system's equations to the libraries of functions that the integrators call."""

from collections.abc import Callable, Sequence
from typing import Any

from engine.kernel.build import LibraryWriter
from engine.kernel.calculus import directional, jacobian
from engine.kernel.flow import FLOATS
from engine.kernel.host import LANES
from engine.kernel.memory import Buffer
from engine.kernel.values import FLOAT32, Value
from engine.model.definitions import depending_on
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, symbol, walk, where
from engine.model.system import System
from engine.solve import events, sparse
from engine.solve.functions import FunctionWriter, in_parts, stored
from engine.solve.powers import ATOL, RTOL, guard_powers
from engine.solve.switches import Freezer


def _freeze(system: System) -> tuple[Freezer, list[Expr], list[Expr]]:
    """Also gives the rates and the triggers within a segment."""
    freezer = Freezer(dict(zip(map(symbol, system.states), system.rates, strict=True)))
    rates = freezer.freeze(system.rates)
    return freezer, rates, freezer.freeze([where(event.trigger, 1, 0) for event in system.events])


def can_compile(system: System) -> bool:
    return _freeze(system)[0].is_complete and len(system.events) <= events.MOST_EVENTS


def _guarded(rates: Sequence[Expr], states: Sequence[Expr], for_slopes: bool) -> tuple[list[Expr], Expr]:
    """The rates as they are computed, and whether a state is outside their domain."""
    guarded, outside = guard_powers(rates, states, for_slopes)
    return _without_constant_divisors(guarded, states), outside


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
    entries = writer.derivatives(formulas, by_time=name == "events")
    outputs = [*formulas, *stored(entries)]
    writer.tangent(f"{name}_tangent", len(formulas), entries, outputs)
    if name == "rates" and writer.block > LANES:
        writer.tangent("single_tangent", len(formulas), entries, outputs, kind=FLOAT32)
    return outputs


def _differ(a: Expr, b: Expr) -> Expr:
    return apply("abs", a - b)


def _write_watch(writer: FunctionWriter, freezer: Freezer) -> None:
    """A parabola through three values stays between its ends and the meeting point of its tangents."""
    writer.vector("margins", [condition.args[0] for condition in freezer.watched])
    seen = [[symbol(f"@{at}{k}") for k in range(len(freezer.watched))] for at in ("low", "middle", "high")]
    changes = [
        _differ(apply(condition.op, margin, 0), frozen)
        for (condition, frozen), low, middle, high in zip(freezer.watched.items(), *seen, strict=True)
        for margin in (high, 2 * middle - 0.5 * (low + high))
    ]
    writer.vector("may_change", [sum(changes, ZERO)], [margin for row in seen for margin in row])


def _shifts(writer: FunctionWriter, freezer: Freezer, rates: Sequence[Expr]) -> dict[tuple[int, int], Expr]:
    """Derivatives of the time of the switch just reached: a watched one if any has changed, or the break."""
    at_break = apply("le", freezer.at_entry(freezer.next_break), TIME)
    foreseen = writer.derivatives([freezer.next_break])
    shifts = {at: where(at_break, freezer.at_entry(slope), 0) for at, slope in foreseen.items()}
    for condition, frozen in freezer.watched.items():
        margin = condition.args[:1]
        (speed,) = directional(margin, dict(zip([*writer.states, TIME], [*rates, ONE], strict=True)))
        crossed = where(speed, _differ(condition, frozen), 0)
        own = writer.derivatives(margin)
        shifts = {at: where(crossed, -own.get(at, ZERO) / speed, shifts.get(at, ZERO)) for at in shifts | own}
    return shifts


def _write_model(system: System, lanes: int, gradients: bool) -> dict[str, Any]:
    writer = FunctionWriter(system, lanes)
    freezer, rates, triggers = _freeze(system)
    rates, outside = _guarded(rates, writer.states, gradients)
    writer.constant_row(freezer.next_break)
    outputs: dict[str, Sequence[Expr]] = {"rates": rates, "initial": system.initial, "jumps": system.jumps}
    if system.events:
        outputs["events"] = events.after_firing(system.events, writer.states)
    shifts = _shifts(writer, freezer, rates) if gradients else {}
    if gradients:
        outputs = {name: _with_tangent(writer, name, formulas) for name, formulas in outputs.items()}
        writer.vector("shift", stored(shifts))
        writer.tangent("shift_tangent", 1, shifts, stored(shifts))
    if system.events:
        outputs["triggers_now"] = events.look_at_triggers(system.events, [e.trigger for e in system.events])
        outputs["triggers_after"] = events.look_at_triggers(system.events, triggers)
    if freezer.watched:
        _write_watch(writer, freezer)
    if outside is not ZERO:
        writer.vector("outside_domain", [outside], [ATOL, RTOL])
    for name, formulas in outputs.items():
        (writer.vector if name == "rates" else writer.scalar)(name, formulas)
    writer.scalar("prepare", list(writer.constants))
    directions = writer.directions if gradients else []
    return {
        "states": len(rates),
        "constants": len(writer.constants),
        "rate_rows": len(outputs.pop("rates")),
        "map_rows": max(len(shifts), *map(len, outputs.values())),
        "blocks": -(-len(directions) // writer.block),
        "block": writer.block if directions else 0,
        "margin_count": len(freezer.watched),
        "event_count": len(system.events),
        "initially_true": [event.initially_true for event in system.events],
        "direction_count": len(directions),
        "directions": directions,
        "switches": bool(system.events or freezer.watched or shifts),
        "lengths": writer.lengths,
    }


def _write_matrix(system: System, lanes: int, gradients: bool) -> dict[str, Any] | None:
    writer = FunctionWriter(system, lanes)
    rates, _ = _guarded(_freeze(system)[1], writer.states, for_slopes=True)
    entries = jacobian(rates, writer.states)
    pivots = sparse.eliminate(len(rates), entries)
    if pivots is None:
        return None
    matrix = [*directional(rates, {TIME: ONE}), *(-entries.get(at, ZERO) for at in sparse.places(pivots))]
    writer.vector("matrix", matrix)
    writer.lengths["solve"] = _write_solve("solve", pivots, lanes, lambda factors: factors.rows(lanes))
    curvature = _write_curvature(writer, rates) if gradients else []
    if gradients:
        length = _write_solve(
            "solve_tangent", pivots, writer.block, lambda factors: factors.rows(lanes).lane(0)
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
