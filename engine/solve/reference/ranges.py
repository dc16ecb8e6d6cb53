"""Interval arithmetic: bounds on an operation's value, from bounds on its arguments."""

import math
from collections.abc import Callable

from engine.model.expr import OPERATIONS

Range = tuple[float, float]
ANYTHING = (-math.inf, math.inf)


def _hull(*values: float) -> Range:
    return ANYTHING if math.isnan(sum(map(abs, values))) else (min(values), max(values))


def _multiply(a: Range, b: Range) -> Range:
    return _hull(a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])


def _divide(a: Range, b: Range) -> Range:
    return ANYTHING if b[0] <= 0 <= b[1] else _hull(a[0] / b[0], a[0] / b[1], a[1] / b[0], a[1] / b[1])


def _magnitude(a: Range) -> Range:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def _power(base: Range, exponent: Range) -> Range:
    bases = (*base, 0.0, -0.0) if base[0] < 0 <= base[1] else base
    return _hull(*(float(OPERATIONS["pow"](b, e)) for b in bases for e in set(exponent)))


def _monotonic(op: str) -> Callable[[Range], Range]:
    function = OPERATIONS[op]
    return lambda a: _hull(float(function(a[0])), float(function(a[1])))


def _holds(a: Range, point: float, period: float) -> bool:
    """Whether the point, or one a whole number of periods from it, is in the range."""
    return not (point - a[0]) % period > a[1] - a[0]


def _wave(op: str, peak: float) -> Callable[[Range], Range]:
    at_ends = _monotonic(op)

    def bounds(a: Range) -> Range:
        low, high = at_ends(a)
        return -1 if _holds(a, peak + math.pi, math.tau) else low, 1 if _holds(a, peak, math.tau) else high

    return bounds


def _gamma(a: Range) -> Range:
    """It falls to its least value between 1 and 2, and has poles from 0 down."""
    low, high = _monotonic("gamma")(a)
    return ANYTHING if a[0] <= 0 else (0.8856 if a[0] < 1.4617 and a[1] > 1.4616 else low, high)


def _where(test: Range, yes: Range, no: Range) -> Range:
    if test[0] > 0 or test[1] < 0:
        return yes
    return no if test[0] == test[1] else _hull(*yes, *no)


RANGES: dict[str, Callable[..., Range]] = {
    **{op: _monotonic(op) for op in OPERATIONS},
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "mul": _multiply,
    "div": _divide,
    "pow": _power,
    "neg": lambda a: (-a[1], -a[0]),
    "min": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "max": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "lt": lambda a, b: (float(a[1] < b[0]), float(a[0] < b[1])),
    "le": lambda a, b: (float(a[1] <= b[0]), float(a[0] <= b[1])),
    "eq": lambda a, b: (float(a[0] == a[1] == b[0] == b[1]), float(a[0] <= b[1] and b[0] <= a[1])),
    "where": _where,
    "abs": _magnitude,
    "cosh": lambda a: _monotonic("cosh")(_magnitude(a)),
    "sin": _wave("sin", math.pi / 2),
    "cos": _wave("cos", 0.0),
    "tan": lambda a: ANYTHING if _holds(a, math.pi / 2, math.pi) else _monotonic("tan")(a),
    "gamma": _gamma,
}
