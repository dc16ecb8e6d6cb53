"""From a system's equations to the library of functions that both integrators call."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from engine.kernel.build import LibraryWriter
from engine.kernel.calculus import directional
from engine.kernel.host import LANES
from engine.kernel.values import FLOAT32
from engine.model.definitions import depending_on
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, rebuilt, symbol, walk, where
from engine.model.system import System
from engine.solve import events
from engine.solve.functions import FunctionWriter, stored
from engine.solve.powers import ATOL, RTOL, guard_powers
from engine.solve.pulses import at_step_start, leap_over_pulse
from engine.solve.singularities import soften
from engine.solve.switches import Freezer


@lru_cache(maxsize=2)
def freeze(system: System) -> tuple[Freezer, list[Expr], list[Expr]]:
    """Also gives the rates and the triggers within a segment."""
    freezer = Freezer(dict(zip(map(symbol, system.states), system.rates, strict=True)))
    rates = freezer.freeze(system.rates)
    return freezer, rates, freezer.freeze([where(event.trigger, 1, 0) for event in system.events])


def can_compile(system: System) -> bool:
    return freeze(replace(system, readouts=()))[0].is_complete and len(system.events) <= events.MOST_EVENTS


def guarded(rates: Sequence[Expr], states: Sequence[Expr], for_slopes: bool) -> tuple[list[Expr], Expr]:
    """The rates as they are computed, and whether a state is outside their domain."""
    safe, outside = guard_powers(rates, states, for_slopes)
    return _without_constant_divisors(safe, states), outside


def _without_constant_divisors(roots: Sequence[Expr], states: Sequence[Expr]) -> list[Expr]:
    varying = depending_on([*states, TIME], roots)
    new: dict[Expr, Expr] = {}
    for node in walk(roots):
        args = [new[arg] for arg in node.args]
        if node.op == "div" and node in varying and node.args[1] not in varying:
            new[node] = args[0] * (1 / args[1])
        else:
            new[node] = rebuilt(node, args)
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


def _write_model(system: System, lanes: int, gradients: bool, single: bool) -> dict[str, Any]:
    writer = FunctionWriter(system, lanes)
    freezer, rates, triggers = freeze(system)
    leaps, may_leap = leap_over_pulse(rates, writer.states, freezer.is_line)
    rates, is_singular = soften(rates, writer.states)
    rates, outside = guarded(rates, writer.states, gradients)
    writer.constant_row(freezer.next_break)
    singular_row = -1 if is_singular is ZERO else writer.constant_row(is_singular)
    pulse_row = -1 if leaps is ZERO else writer.constant_row(may_leap)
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
    if leaps is not ZERO:
        writer.vector("leaps", [leaps], at_step_start([*writer.states, TIME]))
    for name, formulas in outputs.items():
        (writer.vector if name == "rates" else writer.scalar)(name, formulas)
    if single:
        writer.vector("single_rates", rates, kind=FLOAT32)
    writer.scalar("prepare", list(writer.constants))
    directions = writer.directions if gradients else []
    return {
        "states": len(rates),
        "constants": len(writer.constants),
        "singular_row": singular_row,
        "pulse_row": pulse_row,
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


model_library = LibraryWriter(_write_model)
