"""Tells when a step has leapt over a narrow pulse, of which none of its stages saw anything.

A pulse in a straight line of time is foreseen (model/landmarks.py). These are in a state, such as a clock,
or in a curved function of time. Each has a middle, where some part of its formula changes sign.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from engine.model.definitions import depending_on
from engine.model.expr import TIME, ZERO, Expr, apply, substitute, symbol, walk, where
from engine.solve.powers import without_factors

_SMOOTH_STEPS = ("exp", "tanh", "atan", "cosh")
_MAY_CHANGE_SIGN = ("add", "sub", "log", "sin", "cos", "symbol")
_REACH = 4.0  # widths from the middle, where a bell has fallen to 1e-7
_LONGEST_STRIDE = 2.0  # in widths, of a step that comes so near
_STEEP = 20  # a Hill function with a lower exponent has tails that give it away
_SHORTEST = 1e-12  # of the time; a pulse that needs shorter steps is as good as a jump


def at_step_start(variables: Sequence[Expr]) -> list[Expr]:
    return [symbol(f"@before{k}") for k in range(len(variables))]


def leap_over_pulse(
    rates: Sequence[Expr], states: Sequence[Expr], is_foreseen: Callable[[Expr], bool]
) -> Expr:
    """A truth value, of the states and the time at a step's end, and `at_step_start` of them."""
    variables = [*states, TIME]
    varying = depending_on(variables, rates)
    pulses = [
        (middle, place)
        for node in walk(rates)
        if node in varying
        for middle, place in _pulses_in(node, varying)
        if without_factors(middle, varying).op in _MAY_CHANGE_SIGN and not is_foreseen(middle)
    ]
    before = dict(zip(variables, at_step_start(variables), strict=True))
    leaps = ZERO
    for _, place in dict.fromkeys(pulses):
        (start,) = substitute([place], before)
        comes_near = apply("lt", apply("min", start, place), _REACH) * apply(
            "lt", -_REACH, apply("max", start, place)
        )
        stride = apply("abs", place - start)
        # ln(time) starts from infinitely far, however short the step.
        counts = apply("max", apply("lt", stride, math.inf), apply("lt", start * place, 0))
        leaps += comes_near * apply("lt", _LONGEST_STRIDE, stride) * counts
    return leaps * apply("lt", _SHORTEST * apply("abs", TIME), TIME - before[TIME])


def _pulses_in(node: Expr, varying: set[Expr]) -> Iterator[tuple[Expr, Expr]]:
    """What is zero at the middle, and the present place beside the middle in widths of the pulse."""

    def beside(middle: Expr, squared_distance: Expr) -> tuple[Expr, Expr]:
        return middle, where(apply("lt", middle, 0), -1, 1) * apply("sqrt", apply("max", squared_distance, 0))

    if node.op in _SMOOTH_STEPS:
        yield node.args[0], node.args[0] / _REACH
    if node.op == "exp":
        for middle, top in _at_middles(node.args[0], varying):
            yield beside(middle, top - node.args[0])
    elif node.op in ("min", "max"):
        margin = node.args[0] - node.args[1]
        for middle, top in _at_middles(margin, varying):
            yield beside(middle, where(top, 4 * (1 - margin / top), 0))
    elif node.op == "add" and any(map(_is_steep_power, node.args)):  # the K^n + x^n of a Hill function
        ratio = apply("log", apply("abs", node.args[0] / node.args[1]))
        yield ratio, ratio / _REACH
    elif node.op == "div":
        for middle, least in _at_middles(node.args[1], varying):
            if without_factors(middle, varying).args:  # not the K² + x² of a Hill function
                yield beside(middle, where(least, node.args[1] / least - 1, 0))


def _is_steep_power(node: Expr) -> bool:
    return node.op == "pow" and node.args[1].is_number and abs(node.args[1].value) > _STEEP


def _at_middles(formula: Expr, varying: set[Expr]) -> Iterator[tuple[Expr, Expr]]:
    """Each part that is squared or loses its sign, with the formula's value where that part is zero."""
    for node in walk([formula]):
        is_even_power = node.op == "pow" and node.args[1].is_number and node.args[1].value % 2 == 0
        is_square = node.op == "mul" and len({without_factors(arg, varying) for arg in node.args}) == 1
        if node in varying and (is_even_power or is_square or node.op == "abs"):
            middle = without_factors(node.args[0], varying)
            yield middle, substitute([formula], {middle: ZERO})[0]
