"""Every condition is held constant through a segment, so that the rates are smooth in it.

A segment ends at a break, which the clock foresees, or where a watched condition is found to change.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from engine.model.definitions import depending_on
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, number, rebuilt, substitute, symbol, walk, where
from engine.model.system import System

SEGMENT = symbol("@segment")  # the time at which the segment began
NEVER = number(math.inf)
_STEPS = ("lt", "le", "eq", "floor", "ceil", "trunc", "where")
_SHARPENERS = ("exp", "pow", "tanh", "atan", "cosh", "abs", "min", "max")

Line = tuple[Expr, Expr]  # slope and value at time zero


def on_entry(state: Expr) -> Expr:
    return SEGMENT if state is TIME else symbol(f"@entry:{state.name}")


def _quarter_turns(wave: Expr) -> Expr:
    return apply("floor", wave.args[0] / (math.pi / 2))


def wave_marks(rates: Sequence[Expr]) -> list[Expr]:
    """Formulas that jump at the peaks and zeros of each wave that may be sharpened into a train of pulses."""
    sharpened = walk(node for node in walk(rates) if node.op in _SHARPENERS)
    return [_quarter_turns(node) for node in sharpened if node.op in ("sin", "cos")]


def failing_on_nan(system: System) -> System:
    """A comparison with NaN is false, so an undefined lag or threshold would pass for one never reached."""
    roots = [*system.rates, *(event.trigger for event in system.events)]
    varying = depending_on([TIME, *map(symbol, system.states)], roots)
    comparisons = [node for node in walk(roots) if node.op in ("lt", "le") and node in varying]
    limits = {
        arg: None for node in comparisons for arg in node.args if arg not in varying and not arg.is_number
    }
    moving = [k for k, rate in enumerate(system.rates) if rate is not ZERO]
    if not limits or not moving:
        return system
    rates = list(system.rates)
    rates[moving[0]] += sum((where(apply("eq", limit, limit), 0, math.nan) for limit in limits), ZERO)
    return replace(system, rates=tuple(rates))


class Freezer:
    def __init__(self, rates: Mapping[Expr, Expr]) -> None:
        moving = [state for state, rate in rates.items() if rate is not ZERO]
        self._entry = {state: on_entry(state) for state in (*rates, TIME)}
        self._lines: dict[Expr, Line | None] = {TIME: (ONE, ZERO), **dict.fromkeys(moving)}
        self._breaks: dict[Expr, None] = {}
        self.watched: dict[Expr, Expr] = {}  # a margin compared with zero, and its frozen value
        self.is_complete = True  # False if some condition can be neither foreseen nor watched

    def at_entry(self, formula: Expr) -> Expr:
        return substitute([formula], self._entry)[0]

    @property
    def next_break(self) -> Expr:
        """It may hold states that have no rate."""
        return reduce(partial(apply, "min"), self._breaks) if self._breaks else NEVER

    def freeze(self, roots: Sequence[Expr]) -> list[Expr]:
        nodes = walk(roots)
        if not any(node.op in (*_STEPS, "abs", "min", "max", "sin", "cos") for node in nodes):
            return list(roots)
        new: dict[Expr, Expr] = {}
        for node in nodes:
            new[node] = self._rewrite(node.op, *(new[arg] for arg in node.args)) if node.args else node
        frozen = [new[root] for root in roots]
        for mark in wave_marks(frozen):
            self._foresee(mark)
        return frozen

    def _foresee(self, mark: Expr) -> bool:
        """Makes a break of each jump of a floor, if it is the floor of a line."""
        line = self._line(mark.args[0])
        if line and self._varies(mark):
            self._round("floor", *line)
        return line is not None

    def _rewrite(self, op: str, *args: Expr) -> Expr:
        node = apply(op, *args)
        if not self._varies(node) or (op == "where" and not self._varies(args[0])):
            return node
        subject = args[0] - args[1] if op in ("lt", "le", "eq", "min", "max") else args[0]
        line = self._line(subject) if op in (*_STEPS, "abs", "min", "max") else None
        if line is None:
            return self._watch(node, subject) if op in _STEPS else node
        if op in ("floor", "ceil", "trunc"):
            return self._round(op, *line)
        if op == "where":
            return where(self._compare("eq", *line), args[2], args[1])
        if op in ("lt", "le", "eq"):
            return self._compare(op, *line)
        below, above = (-subject, subject) if op == "abs" else args if op == "min" else args[::-1]
        return where(self._compare("lt", *line), below, above)

    def _watch(self, node: Expr, margin: Expr) -> Expr:
        """Only a margin that is about as smooth as the states is sure to be seen crossing zero."""
        if node.op not in ("lt", "le") or self._degree(margin) > 2:
            self.is_complete = False
            return node
        return self.watched.setdefault(apply(node.op, margin, 0), self.at_entry(apply(node.op, margin, 0)))

    def _degree(self, margin: Expr) -> float:
        degree: dict[Expr, float] = {}
        for node in walk([margin]):
            parts = [degree[arg] for arg in node.args]
            if not any(parts):
                degree[node] = self._varies(node)
            elif node.op in ("add", "sub", "neg", "where", "mul", "div"):
                degree[node] = sum(parts) if node.op in ("mul", "div") else max(parts)
            elif node.op == "pow" and node.args[1] is number(2):
                degree[node] = 2 * parts[0]
            elif node.op in ("sin", "cos") and self._foresee(_quarter_turns(node)):
                degree[node] = 1
            else:
                degree[node] = math.inf
        return degree[margin]

    def _compare(self, op: str, slope: Expr, offset: Expr) -> Expr:
        """The line compared with zero, just after the segment's start."""
        flat = apply("eq", slope, 0)
        if op == "eq":
            self._compare("lt", slope, offset)  # a trigger is true at the break itself
            return where(flat, apply("eq", offset, 0), 0)
        crossing = where(flat, NEVER, -offset / slope)
        ahead = apply("lt", SEGMENT, crossing)
        self._breaks[where(ahead, crossing, NEVER)] = None
        return self.at_entry(
            where(flat, apply(op, offset, 0), where(apply("lt", 0, slope), ahead, 1 - ahead))
        )

    def _round(self, op: str, slope: Expr, offset: Expr) -> Expr:
        flat, falls = apply("eq", slope, 0), apply("lt", slope, 0)
        speed, start = apply("abs", slope), where(falls, -offset, offset)
        passed = apply("floor", speed * SEGMENT + start)
        # At a break, rounding may leave the line just short of its whole number.
        passed += apply("le", (passed + 1 - start) / speed, SEGMENT)
        self._breaks[where(flat, NEVER, (passed + 1 - start) / speed)] = None
        floor = where(falls, -1 - passed, passed)
        rounded = {"floor": floor, "ceil": floor + 1, "trunc": floor + apply("lt", floor, 0)}[op]
        return self.at_entry(where(flat, apply(op, offset), rounded))

    def is_line(self, node: Expr) -> bool:
        return self._line(node) is not None

    def _varies(self, node: Expr) -> bool:
        line = self._line(node)
        return line is None or line[0] is not ZERO

    def _line(self, root: Expr) -> Line | None:
        """None unless the formula is a straight line in time."""
        is_next = root in self._lines or all(arg in self._lines for arg in root.args)
        for node in [root] if is_next else walk([root]):
            if node not in self._lines:
                parts = [line for arg in node.args if (line := self._lines[arg])]
                self._lines[node] = _combine(node, parts) if len(parts) == len(node.args) else None
        return self._lines[root]


def _combine(node: Expr, parts: list[Line]) -> Line | None:
    slopes, offsets = [slope for slope, _ in parts], [offset for _, offset in parts]
    if all(slope is ZERO for slope in slopes):
        return ZERO, rebuilt(node, offsets)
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
    return slope, apply(node.op, *offsets)
