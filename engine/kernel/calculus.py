"""Derivatives of formulas. A step has slope zero, and so has a root or a power where its base is zero."""

import math
from collections.abc import Callable, Mapping, Sequence

from engine.kernel.formulas import digamma_series, is_whole_power
from engine.model.collector import collector_paused
from engine.model.expr import ONE, ZERO, Expr, apply, substitute, symbol, walk, where

_STEPS = ("lt", "le", "eq", "floor", "ceil", "trunc")
_SLOPES: dict[str, Callable[[Expr, Expr], Expr]] = {  # of y = f(x), from x and y
    "exp": lambda x, y: y,
    "log": lambda x, y: 1 / x,
    "exp2": lambda x, y: y * math.log(2),
    "log2": lambda x, y: (1 / math.log(2)) / x,
    "sqrt": lambda x, y: where(apply("eq", x, 0), 0, 0.5 / y),
    "abs": lambda x, y: where(apply("lt", x, 0), -1, 1),
    "sin": lambda x, y: apply("cos", x),
    "cos": lambda x, y: -apply("sin", x),
    "tan": lambda x, y: 1 + y * y,
    "sinh": lambda x, y: apply("cosh", x),
    "cosh": lambda x, y: apply("sinh", x),
    "tanh": lambda x, y: 1 - y * y,
    "asin": lambda x, y: 1 / apply("sqrt", 1 - x * x),
    "acos": lambda x, y: -1 / apply("sqrt", 1 - x * x),
    "atan": lambda x, y: 1 / (1 + x * x),
    "asinh": lambda x, y: 1 / apply("sqrt", x * x + 1),
    "acosh": lambda x, y: 1 / apply("sqrt", x * x - 1),
    "atanh": lambda x, y: 1 / (1 - x * x),
    "gamma": lambda x, y: y * apply("digamma", x),
    "digamma": lambda x, y: _trigamma(x),
    # Far out, the two large terms of the exponent would cancel.
    "log_ndtr": lambda x, y: where(
        apply("lt", x, -1e3), -x - 1 / x, apply("exp", -0.5 * x * x - y) / math.sqrt(2 * math.pi)
    ),
}


def _trigamma(x: Expr) -> Expr:
    z = symbol("@z")
    return substitute(directional([digamma_series(z)], {z: ONE}), {z: x})[0]


def _power_rule(node: Expr, of_base: Expr, of_exponent: Expr) -> Expr:
    base, exponent = node.args
    by_base = exponent * base ** (exponent - 1)
    if is_whole_power(node):
        return by_base * of_base
    at_zero = apply("eq", base, 0)
    by_exponent = where(at_zero, 0, node * apply("log", apply("abs", base)))
    return where(at_zero, apply("eq", exponent, 1), by_base) * of_base + by_exponent * of_exponent


def _chain(node: Expr, changes: Sequence[Expr]) -> Expr:
    """The change of a node, from the changes of its arguments."""
    a, b, da, db = node.args[0], node.args[-1], changes[0], changes[-1]
    match node.op:
        case "add" | "sub" | "neg":
            return apply(node.op, *changes)
        case "mul":
            return da * b if db is ZERO else a * db if da is ZERO else da * b + a * db
        case "div":
            return (da - node * db) * (1 / b)
        case "pow":
            return _power_rule(node, da, db)
        case "min":
            return where(apply("lt", b, a), db, da)
        case "max":
            return where(apply("lt", a, b), db, da)
        case "where":
            return where(a, changes[1], db)
    return ZERO if node.op in _STEPS else _SLOPES[node.op](a, node) * da


@collector_paused()
def _propagate(roots: Sequence[Expr], seeds: Mapping[Expr, dict[int, Expr]]) -> list[dict[int, Expr]]:
    """Forward differentiation in many directions at once, keeping only what is not zero."""
    changes: dict[Expr, dict[int, Expr]] = {}
    for node in walk(roots):
        if node in seeds:
            changes[node] = seeds[node]
            continue
        parts = [changes[arg] for arg in node.args]
        if node.op in ("add", "sub"):  # a long sum touches few directions with each term
            found = dict(parts[0])
            directions = set(parts[1])
        else:
            found, directions = {}, set().union(*parts)
        found.update((k, _chain(node, [part.get(k, ZERO) for part in parts])) for k in sorted(directions))
        changes[node] = (
            found if ZERO not in found.values() else {k: d for k, d in found.items() if d is not ZERO}
        )
    return [changes[root] for root in roots]


def jacobian(roots: Sequence[Expr], variables: Sequence[Expr]) -> dict[tuple[int, int], Expr]:
    """The entries (root, variable) that are not zero, row by row."""
    rows = _propagate(roots, {variable: {k: ONE} for k, variable in enumerate(variables)})
    return {(i, k): row[k] for i, row in enumerate(rows) for k in sorted(row)}


def directional(roots: Sequence[Expr], direction: Mapping[Expr, Expr]) -> list[Expr]:
    """How fast each root changes while each variable changes at its given rate."""
    rows = _propagate(roots, {variable: {0: rate} for variable, rate in direction.items()})
    return [row.get(0, ZERO) for row in rows]
