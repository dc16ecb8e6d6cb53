"""Makes integrators stop at the middle of a smooth pulse, which they could otherwise step right over."""

from collections.abc import Sequence

from engine.model.definitions import depending_on
from engine.model.expr import TIME, ZERO, Expr, apply, substitute, walk

_SHAPES = ("exp", "pow", "tanh", "atan", "cosh")  # of which bells and smooth steps are made


def with_landmarks(rates: Sequence[Expr], states: Sequence[Expr]) -> list[Expr]:
    """Where a shape is applied to something like (time - middle) / width, that is given a corner at zero.

    Its value stays the same to the last bit, and every integrator stops at a corner in time.
    """
    timed = depending_on([TIME], rates)
    varying = timed | depending_on(states, rates)
    is_shifted = {TIME: False}  # by line in time: whether it may be zero later than at time 0
    corners: dict[Expr, Expr] = {}
    for node in walk(rates):
        moving = [arg for arg in node.args if arg in varying]
        if node.args and not moving:
            varying.discard(node)
        elif node.op in ("floor", "ceil", "trunc") and moving[0] in is_shifted:
            varying.discard(node)  # constant between its jumps, so that pulses may repeat
        elif _is_linear(node, moving) and moving[0] in is_shifted:
            is_shifted[node] = is_shifted[moving[0]] or node.op in ("add", "sub")
        elif node.op in _SHAPES or (node.op == "mul" and all(arg in is_shifted for arg in node.args)):
            corners |= {a: apply("min", a, ZERO) + apply("max", a, ZERO) for a in moving if is_shifted.get(a)}
    return substitute(rates, corners)


def _is_linear(node: Expr, moving: list[Expr]) -> bool:
    is_quotient = node.op == "div" and node.args[0] in moving
    return len(moving) == 1 and (is_quotient or node.op in ("add", "sub", "neg", "mul"))
