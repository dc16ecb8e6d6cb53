"""Conditions on time become breakpoints, and are constant in the segment between two of them."""

import math
from collections.abc import Collection, Sequence
from functools import partial, reduce

from engine.model.expr import ONE, TIME, ZERO, Expr, apply, number, symbol, walk, where

SEGMENT = symbol("@segment")  # the time at which the segment began
NEVER = number(math.inf)
_STEPS = ("lt", "le", "eq", "floor", "ceil", "trunc", "where")

Line = tuple[Expr, Expr]  # slope and value at time zero


class Freezer:
    """Rewrites formulas so that they are smooth in time from SEGMENT to `next_break`."""

    def __init__(self, states: Collection[Expr]) -> None:
        self._lines: dict[Expr, Line | None] = {TIME: (ONE, ZERO), **dict.fromkeys(states)}
        self._breaks: dict[Expr, None] = {}
        self.other_switches: list[Expr] = []  # those that no clock can foresee

    @property
    def next_break(self) -> Expr:
        return reduce(partial(apply, "min"), self._breaks) if self._breaks else NEVER

    def freeze(self, roots: Sequence[Expr]) -> list[Expr]:
        new: dict[Expr, Expr] = {}
        for node in walk(roots):
            new[node] = self._rewrite(node.op, *(new[arg] for arg in node.args)) if node.args else node
        return [new[root] for root in roots]

    def _rewrite(self, op: str, *args: Expr) -> Expr:
        node = apply(op, *args)
        if not self._varies(node) or (op == "where" and not self._varies(args[0])):
            return node
        subject = args[0] - args[1] if op in ("lt", "le", "eq", "min", "max") else args[0]
        line = self._line(subject) if op in (*_STEPS, "abs", "min", "max") else None
        if line is None:
            self.other_switches += [node] if op in _STEPS else []
            return node
        if op in ("floor", "ceil", "trunc"):
            return self._round(op, *line)
        if op == "where":
            return where(self._compare("eq", *line), args[2], args[1])
        if op in ("lt", "le", "eq"):
            return self._compare(op, *line)
        below, above = (-subject, subject) if op == "abs" else args if op == "min" else args[::-1]
        return where(self._compare("lt", *line), below, above)

    def _compare(self, op: str, slope: Expr, offset: Expr) -> Expr:
        """The line compared with zero, just after the segment's start."""
        flat = apply("eq", slope, 0)
        if op == "eq":
            return where(flat, apply("eq", offset, 0), 0)
        crossing = where(flat, NEVER, -offset / slope)
        ahead = apply("lt", SEGMENT, crossing)
        self._breaks[where(ahead, crossing, NEVER)] = None
        return where(flat, apply(op, offset, 0), where(apply("lt", 0, slope), ahead, 1 - ahead))

    def _round(self, op: str, slope: Expr, offset: Expr) -> Expr:
        flat, falls = apply("eq", slope, 0), apply("lt", slope, 0)
        speed, start = apply("abs", slope), where(falls, -offset, offset)
        passed = apply("floor", speed * SEGMENT + start)
        # At a break, rounding may leave the line just short of its whole number.
        passed += apply("le", (passed + 1 - start) / speed, SEGMENT)
        self._breaks[where(flat, NEVER, (passed + 1 - start) / speed)] = None
        floor = where(falls, -1 - passed, passed)
        rounded = {"floor": floor, "ceil": floor + 1, "trunc": floor + apply("lt", floor, 0)}[op]
        return where(flat, apply(op, offset), rounded)

    def _varies(self, node: Expr) -> bool:
        line = self._line(node)
        return line is None or line[0] is not ZERO

    def _line(self, root: Expr) -> Line | None:
        """None unless the formula is a straight line in time."""
        if root not in self._lines:
            parts = [self._line(arg) for arg in root.args]  # shallow, since arguments were seen first
            straight = [part for part in parts if part is not None]
            self._lines[root] = _combine(root, straight) if len(straight) == len(parts) else None
        return self._lines[root]


def _combine(node: Expr, parts: list[Line]) -> Line | None:
    slopes, offsets = [slope for slope, _ in parts], [offset for _, offset in parts]
    if all(slope is ZERO for slope in slopes):
        return ZERO, node
    if node.op in ("add", "sub", "neg"):
        slope = apply(node.op, *slopes)
    elif node.op in ("mul", "div") and slopes[1] is ZERO:
        slope = apply(node.op, slopes[0], offsets[1])
    elif node.op == "mul" and slopes[0] is ZERO:
        slope = offsets[0] * slopes[1]
    elif node.op == "where" and slopes[0] is ZERO:
        slope = where(offsets[0], slopes[1], slopes[2])
    else:
        return None
    # A formula such as t - t still holds TIME, so it must not pass for a constant.
    return None if slope is ZERO else (slope, apply(node.op, *offsets))
