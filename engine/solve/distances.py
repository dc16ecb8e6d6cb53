"""Makes a state's distance from its limit a state too, so that it is followed however small it gets.

Under y' = s y (1 - y) a share comes within rounding error of 1, and would stay there when `s` changes sign.
"""

from collections.abc import Iterator
from dataclasses import replace

from engine.kernel.calculus import directional
from engine.model.definitions import depending_on
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, substitute, symbol, walk, where
from engine.model.system import System

_ARITHMETIC = ("add", "sub", "neg", "mul", "div", "symbol")
_ROUNDING = 1e-11  # of its terms: a distance that a new period changes by less has not been changed


def with_distances(system: System) -> System:
    """The same solution. The new states come last."""
    states = [symbol(name) for name in system.states]
    slopes = {
        distance: (k, slope)
        for k, rate in enumerate(system.rates)
        for distance in _differences_in(rate, states[k], system)
        if (slope := _constant_slope(distance, states[k], system)) is not None
    }
    if not slopes:
        return system
    new = {distance: symbol(f"@distance{k}") for k, distance in enumerate(slopes)}
    rates = substitute(system.rates, new)
    initial = substitute(list(new), dict(zip(states, system.initial, strict=True)))
    jumped = dict(zip(states, system.jumps, strict=True))

    def after_jump(distance: Expr) -> Expr:
        left, right = substitute(distance.args, jumped)
        is_same = apply("le", apply("abs", left - right - new[distance]), _ROUNDING * apply("abs", left))
        # What is added is zero, but its slope need not be, as with an unknown dose of 0.
        return where(is_same, new[distance] + (left - right - distance), left - right)

    return replace(
        system,
        states=(*system.states, *(state.name for state in new.values())),
        rates=(*rates, *(slope * rates[k] for k, slope in slopes.values())),
        initial=(*system.initial, *initial),
        jumps=(*system.jumps, *map(after_jump, new)),
    )


def _factors(formula: Expr) -> Iterator[Expr]:
    """Of its numerator."""
    if formula.op not in ("mul", "div", "neg"):
        yield formula
        return
    for part in formula.args if formula.op == "mul" else formula.args[:1]:
        yield from _factors(part)


def _differences_in(rate: Expr, state: Expr, system: System) -> list[Expr]:
    """The factors that subtract the state, if another factor may change. Else a limit is never left."""
    factors = [factor for factor in _factors(rate) if factor is not state]
    found = [factor for factor in factors if factor.op == "sub" and state in walk([factor])]
    if not found or len(factors) < 2:
        return []
    changing = depending_on([TIME, *map(symbol, (*system.states, *system.settings))], factors)
    return found if sum(factor in changing for factor in factors) > 1 else []


def _constant_slope(distance: Expr, state: Expr, system: System) -> Expr | None:
    """None unless it is a line in the state, which within a period nothing but the state's rate moves."""
    parts, of_state = set(walk([distance])), depending_on([state], [distance])
    moving = {
        symbol(name) for name, rate in zip(system.states, system.rates, strict=True) if rate is not ZERO
    }
    assigned = {symbol(name) for event in system.events for name, _ in event.assignments}
    assigned |= {symbol(name) for event in system.events for name, _, _ in event.rescalings}
    if parts & (moving - {state} | assigned | {TIME}) or any(n.op not in _ARITHMETIC for n in of_state):
        return None
    (slope,) = directional([distance], {state: ONE})
    return None if state in walk([slope]) else slope
