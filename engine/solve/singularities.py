"""Rates that are infinite for a moment but have a finite integral, such as Weibull absorption or 1 / sqrt(t).

Let u be a straight line in time, or in a clock state, and let a rate hold u^p with -1 < p < 0. Its integral
u^(p+1) / (p+1) is replaced by u r^p / (p+1), where r² = u² + δ². The derivative of that is the new rate,

    r^p (1 - p / (p+1) δ² / r²),

which is finite everywhere. The two integrals differ by (δ/u)² of themselves, so nothing of the area is lost.
A power between 0 and 1 is treated alike, because its derivative by a lag is infinite.
"""

from collections.abc import Sequence

from engine.kernel.calculus import directional
from engine.model.definitions import depending_on
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, rebuilt, walk, where

# δ as a time. The clock's rounding error must be small beside it, and near time 0 there is none.
_OF_THE_CLOCK, _NEAR_ZERO = 1e-7, 1e-30
_SWITCHES = ("lt", "le", "eq", "floor", "ceil", "trunc")
_STRAIGHT = ("add", "sub", "min", "max", "abs", "where")

Power = tuple[Expr, Expr]  # the line u, and the power of it that a formula is proportional to


def soften(rates: Sequence[Expr], states: Sequence[Expr]) -> tuple[list[Expr], Expr]:
    """The rates, and whether any power of a line is between -1 and 1. If none is, they are as they were."""
    moving = [state for state, rate in zip(states, rates, strict=True) if rate is not ZERO]
    varying = _between_switches([TIME, *moving], rates)
    clocks = {TIME: ONE} | {s: r for s, r in zip(states, rates, strict=True) if r not in varying}
    clocks = {clock: rate for clock, rate in clocks.items() if rate is not ZERO}
    powers = _powers_of_lines(rates, clocks, varying)
    new: dict[Expr, Expr] = {}
    singular: dict[Expr, None] = {}

    def finished(node: Expr) -> Expr:
        """A product is softened whole, since b / t * t^b has the power b - 1."""
        if node not in powers or powers[node][1] is ZERO:
            return new[node]
        line, power = powers[node]
        is_singular = apply("lt", apply("abs", power), 1)
        if is_singular is ZERO:
            return new[node]
        singular[is_singular] = None
        return _softened(new[node], line, power, _width(line, clocks), is_singular)

    for node in walk(rates):
        if not node.args or node.op in _SWITCHES:
            new[node] = node
        elif node.op == "log" and node.args[0] in powers:
            line = powers[node.args[0]][0]
            width = _width(line, clocks)
            radius = where(apply("lt", -width, line), _radius(line, width), line)
            new[node] = apply("log", _in_factors(node.args[0], line, radius))
        else:
            own = powers[node][0] if node in powers else None
            args = [new[a] if a in powers and powers[a][0] is own else finished(a) for a in node.args]
            new[node] = rebuilt(node, args)
    softened = [finished(rate) for rate in rates]
    return softened, sum(singular, ZERO)


def _between_switches(sources: Sequence[Expr], roots: Sequence[Expr]) -> set[Expr]:
    """What varies with the sources, other than by jumps."""
    found = set(sources)
    for node in walk(roots):
        if node.op not in _SWITCHES and not found.isdisjoint(node.args):
            found.add(node)
    return found


def _powers_of_lines(
    rates: Sequence[Expr], clocks: dict[Expr, Expr], varying: set[Expr]
) -> dict[Expr, Power]:
    powers: dict[Expr, Power] = {clock: (clock, ONE) for clock in clocks}
    lines = set(clocks)
    for node in walk(rates):
        if node not in varying or not node.args:
            continue
        first, last = node.args[0], node.args[-1]
        moving = [arg for arg in node.args if arg in varying]
        is_scaled = len(moving) == 1 and (node.op in ("neg", "mul") or (node.op == "div" and first in moving))
        if lines.issuperset(moving) and (is_scaled or node.op in _STRAIGHT):
            lines.add(node)
            powers[node] = powers[moving[0]] if is_scaled else (node, ONE)
        elif node.op in ("mul", "div") and (first in powers or last in powers):
            line = powers[last if last in powers else first][0]
            left, right = (powers[a][1] if a in powers and powers[a][0] is line else ZERO for a in node.args)
            powers[node] = line, left + right if node.op == "mul" else left - right
        elif first in powers and (node.op in ("neg", "sqrt") or (node.op == "pow" and last not in varying)):
            line, power = powers[first]
            powers[node] = line, power * {"neg": ONE, "sqrt": ONE / 2, "pow": last}[node.op]
    return powers


def _width(line: Expr, clocks: dict[Expr, Expr]) -> Expr:
    """δ in the line's own unit."""
    (speed,) = directional([line], clocks)
    held = [clock for clock in clocks if clock is not TIME and line in depending_on([clock], [line])]
    rounded = sum((apply("abs", directional([line], {clock: clock})[0]) for clock in held), ZERO)
    return apply("abs", speed) * (_OF_THE_CLOCK * apply("abs", TIME) + _NEAR_ZERO) + _OF_THE_CLOCK * rounded


def _radius(line: Expr, width: Expr) -> Expr:
    return apply("sqrt", line * line + width * width)


def _softened(formula: Expr, line: Expr, power: Expr, width: Expr, is_singular: Expr) -> Expr:
    # Rounding may leave the line just below zero at its start. Further down it keeps its sign.
    applies, radius = is_singular * apply("lt", -width, line), _radius(line, width)
    correction = where(applies, 1 - power / (power + 1) * (width / radius) ** 2, 1)
    return _in_factors(formula, line, where(applies, radius, line)) * correction


def _in_factors(product: Expr, line: Expr, radius: Expr) -> Expr:
    """The product with the radius for the line in its own factors, but not within sums or functions."""
    new = {line: radius}
    for node in walk([product]):
        if node not in new and node.op in ("mul", "div", "neg", "sqrt", "pow"):
            new[node] = apply(node.op, *(new.get(arg, arg) for arg in node.args))
    return new[product]
