"""Roots and powers of states, made safe against a state that integration error has left just below zero."""

from collections.abc import Sequence
from functools import partial, reduce

from engine.kernel.calculus import jacobian
from engine.kernel.formulas import is_whole_power
from engine.model.definitions import depending_on
from engine.model.expr import ONE, ZERO, Expr, apply, rebuilt, symbol, walk, where

ATOL, RTOL = symbol("@atol"), symbol("@rtol")
# A smaller base counts as zero. Slopes divide by its square, which must still be a normal number.
_NOTHING, _NOTHING_FOR_SLOPES = 1e-300, 1e-150


def guard_powers(roots: Sequence[Expr], states: Sequence[Expr], for_slopes: bool) -> tuple[list[Expr], Expr]:
    """Formulas in which a negative base under a fractional exponent gives zero, and a truth value.

    The truth value says that such a base is further below zero than ATOL and RTOL can explain.
    `for_slopes` adds a term that is nothing, but gives a first power its slope at zero.
    """
    varying = depending_on(states, roots)
    new: dict[Expr, Expr] = {}
    fractional: dict[Expr, Expr] = {}  # by base: whether any of its exponents is a fraction
    for node in walk(roots):
        args = [new[arg] for arg in node.args]
        is_power = node.op == "sqrt" or (node.op == "pow" and not is_whole_power(node))
        if is_power and node.args[0] in varying:
            new[node] = (
                apply("sqrt", apply("max", args[0], 0))
                if node.op == "sqrt"
                else _power(args[0], args[1], varying, for_slopes)
            )
            is_fraction = ONE if node.op == "sqrt" else 1 - _is_whole(args[1])
            fractional[args[0]] = _either([fractional.get(args[0], is_fraction), is_fraction])
        else:
            new[node] = rebuilt(node, args)
        if node in varying:
            varying.add(new[node])
    return [new[root] for root in roots], _truly_negative(fractional, states)


def _either(truths: Sequence[Expr]) -> Expr:
    return reduce(partial(apply, "add"), dict.fromkeys(truths), ZERO)


def _is_whole(x: Expr) -> Expr:
    return apply("eq", apply("floor", x), x)


def _truly_negative(fractional: dict[Expr, Expr], states: Sequence[Expr]) -> Expr:
    bases = list(fractional)
    slack = dict.fromkeys(bases, ZERO)
    for (row, k), slope in jacobian(bases, states).items():
        slack[bases[row]] += apply("abs", slope) * (1000 * ATOL + 10 * RTOL * apply("abs", states[k]))
    return _either([where(apply("lt", base + slack[base], 0), fractional[base], 0) for base in bases])


def _split(base: Expr, varying: set[Expr]) -> tuple[Expr, Expr]:
    """The base as a varying factor and a constant one, so that powers can share a logarithm."""
    factor = ONE
    while base.op in ("mul", "div"):
        left, right = base.args
        if right not in varying:
            base, factor = left, apply(base.op, factor, right)
        elif left not in varying and base.op == "mul":
            base, factor = right, factor * left
        else:
            break
    return base, factor


def without_factors(formula: Expr, varying: set[Expr]) -> Expr:
    """What varies in a formula, less constant factors and signs."""
    core, _ = _split(formula, varying)
    return without_factors(core.args[0], varying) if core.op == "neg" else core


def _log2_of_size(x: Expr, nothing: float) -> Expr:
    """Finite at zero, so that zero times it is zero."""
    size = apply("abs", x)
    return where(apply("lt", size, nothing), -1e300, apply("log2", size))


def _power(base: Expr, exponent: Expr, varying: set[Expr], for_slopes: bool) -> Expr:
    x, factor = _split(base, varying)
    nothing = _NOTHING_FOR_SLOPES if for_slopes else _NOTHING
    size = apply("exp2", exponent * _log2_of_size(x, nothing) + exponent * _log2_of_size(factor, nothing))
    if_negative = where(_is_whole(exponent / 2), 1, -_is_whole(exponent))
    sign = where(
        apply("lt", x, 0),
        where(apply("lt", 0, factor), if_negative, 1),
        where(apply("lt", factor, 0), if_negative, 1),
    )
    if not for_slopes:
        return size * sign
    is_zero = apply("lt", apply("abs", x), nothing)
    return size * sign + where(is_zero, x, 0) * where(apply("eq", exponent, 1), factor, 0)
