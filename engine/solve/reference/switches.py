"""Finds the first moment within a step at which a comparison or a rounding changes its value.

Looking only at a step's ends would miss a pulse that lies inside it. So the step is halved for as long as
interval arithmetic cannot rule out a change.
"""

from collections.abc import Callable, Iterable, Sequence

from engine.model.definitions import depending_on
from engine.model.expr import TIME, ZERO, Expr, apply, walk
from engine.solve.reference.code import Program, walk_down_to
from engine.solve.reference.ranges import RANGES, Range

_COMPARISONS, _ROUNDINGS = ("lt", "le", "eq"), ("floor", "ceil", "trunc")
_ARITHMETIC = ("add", "sub", "neg", "mul", "div")
_MOST_HALVINGS = 2000  # in one step; a formula that stays right on its threshold would take for ever
_FLICKER = 2.0**-16  # of a step; a state that crosses and is back so soon only does so by rounding
_FINEST = 2.0**-70  # of a step; it binds only near time 0, where floats are very dense


def jumps_in(formulas: Sequence[Expr], varying: Sequence[Expr]) -> list[Expr]:
    changing = depending_on(varying, formulas)
    return [node for node in walk(formulas) if node in changing and node.op in _COMPARISONS + _ROUNDINGS]


def corners_in(formulas: Sequence[Expr]) -> list[Expr]:
    """A comparison for each corner in time. That is no jump, but max(0, ...) can hide a pulse as well."""
    timed = depending_on([TIME], formulas)
    corners = [node for node in walk(formulas) if node in timed and node.op in ("abs", "min", "max")]
    return [apply("lt", *(*node.args, ZERO)[:2]) for node in corners]


class Switches:
    """Comparisons and roundings, as functions of `varying`: time, then the states."""

    def __init__(self, nodes: Sequence[Expr], fixed: Sequence[Expr], varying: Sequence[Expr]) -> None:
        self.nodes, timed = list(dict.fromkeys(nodes)), depending_on([TIME], nodes)
        self.values = Program(self.nodes, fixed, varying)
        guards = [_guard(node, timed) for node in self.nodes]
        of_states = depending_on(varying[1:], guards)
        # Plain arithmetic on states is sampled, not bounded: that way x - y is known to be 0 where x is y.
        shaped = [node for node in of_states if node.args and node.op not in _ARITHMETIC]
        bounded = depending_on([TIME, *shaped], guards).union(guards) - {TIME}
        signals = list(dict.fromkeys(a for n in walk(guards) if n in bounded for a in n.args))
        signals = [TIME, *(node for node in signals if node not in bounded and node is not TIME)]
        self.signals = Program(signals, fixed, varying)
        self.use_states = not of_states.isdisjoint(guards)
        order = walk_down_to(set(signals), guards)
        place = {node: k for k, node in enumerate((*signals, *order))}
        self._operations = [(RANGES[node.op], [place[arg] for arg in node.args]) for node in order]
        self._guards = [place[guard] for guard in guards]
        self._guards_of_time = [place[guard] for guard in guards if guard not in of_states]

    def may_change(self, signals: list[Range], by_time_alone: bool) -> bool:
        for bounds, arguments in self._operations:
            signals.append(bounds(*[signals[k] for k in arguments]))
        return any(
            signals[k][0] < signals[k][1] for k in (self._guards_of_time if by_time_alone else self._guards)
        )


def _guard(switch: Expr, timed: set[Expr]) -> Expr:
    if switch.op in _COMPARISONS and timed.isdisjoint(switch.args):
        margin = switch.args[0] - switch.args[1]
        return switch if margin.is_number else apply(switch.op, margin, ZERO)
    return switch


class Watch:
    """The switches' values at a start, which hold until the moment that `first_change` finds."""

    def __init__(self, switches: Switches, fixed: Sequence[float], start: Sequence[float]) -> None:
        self._switches = switches
        self._values, self._signals = switches.values.bind(fixed), switches.signals.bind(fixed)
        self.held: list[float] = self._values(start)
        self._start_states = start[1:]

    def first_change(self, begin: float, end: float, states: Callable[[float], list[float]]) -> float | None:
        if not self.held or begin == end:
            return None
        points: dict[float, list[float]] = {}

        def point(time: float) -> list[float]:
            if time not in points:
                points[time] = [time, *(states(time) if self._switches.use_states else self._start_states)]
            return points[time]

        spans, halvings = [(begin, end)], 0
        while spans:
            low, high = spans.pop()
            middle, share = (low + high) / 2, (high - low) / (end - begin)
            has_changed = self._differs(point(high))
            if not low < middle < high or share <= _FINEST:
                if has_changed:
                    return high
            elif has_changed or (
                halvings < _MOST_HALVINGS
                and self._may_change(map(point, (low, middle, high)), share < _FLICKER)
            ):
                halvings += 1
                spans += [(middle, high), (low, middle)]
        return None

    def _differs(self, point: list[float]) -> bool:
        values = self._values(point)
        return any(a != b and (a == a or b == b) for a, b in zip(values, self.held, strict=True))

    def _may_change(self, points: Iterable[list[float]], by_time_alone: bool) -> bool:
        """A parabola through three samples stays between its ends and the meeting point of its tangents."""
        ranges = []
        for first, middle, last in zip(*map(self._signals, points), strict=True):
            corner = middle if first == middle == last else 2 * middle - (first + last) / 2
            ranges.append((min(first, corner, last), max(first, corner, last)))
        return self._switches.may_change(ranges, by_time_alone)
