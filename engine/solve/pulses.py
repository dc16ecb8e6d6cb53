"""Tells when a step has leapt over a narrow pulse, of which none of its stages saw anything.

A pulse in a straight line of time is foreseen (model/landmarks.py). These are in a state, such as a clock,
or in a curved function of time. Some have a middle, where a part of their formula changes sign. The others
are known by their slopes: rising as the step starts, and falling as it ends.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from engine.kernel.calculus import directional
from engine.model.definitions import depending_on
from engine.model.expr import ONE, TIME, ZERO, Expr, apply, substitute, symbol, walk, where
from engine.solve.powers import without_factors

_SMOOTH_STEPS = ("exp", "tanh", "atan", "cosh")
_MAY_CHANGE_SIGN = ("add", "sub", "log", "sin", "cos", "symbol")
_REACH = 4.0  # widths from the middle, where a bell has fallen to 1e-7
_LONGEST_STRIDE = 2.0  # in widths, of a step that comes so near
_SHARPEST_TURN = 2 * _LONGEST_STRIDE**2  # of the slope of a bell's logarithm, in such a stride
_LONGEST_ARC = 1.0  # radians of a wave: so a step has one peak or one trough at most
_STEEP = 20  # a power with a lower exponent has tails that give it away
_SHORTEST = 1e-12  # of the time; a pulse that needs shorter steps is as good as a jump


def at_step_start(variables: Sequence[Expr]) -> list[Expr]:
    return [symbol(f"@before{k}") for k in range(len(variables))]


def leap_over_pulse(
    rates: Sequence[Expr], states: Sequence[Expr], is_foreseen: Callable[[Expr], bool]
) -> tuple[Expr, Expr]:
    """Two truth values. The first is of the states and the time at a step's end, and `at_step_start` of them.

    The second is of the constants alone: whether the first can ever hold. Most Hill functions are not steep.
    """
    step = _StepEnds(rates, [*states, TIME], is_foreseen)
    found = dict.fromkeys(test for node in walk(rates) if node in step.varying for test in step.tests(node))
    tests = [test for test in found if ZERO not in test]
    leaps = sum((where(applies, leaps, 0) for applies, leaps in tests), ZERO)
    conditions = list(dict.fromkeys(applies for applies, _ in tests))
    is_always = ONE in conditions or depending_on([*states, TIME], conditions) & set(conditions)
    is_long = apply("lt", _SHORTEST * apply("abs", TIME), TIME - step.before(TIME))
    return leaps * is_long, ONE if is_always else sum(conditions, ZERO)


class _StepEnds:
    """Formulas that compare the two ends of a step."""

    def __init__(self, rates: Sequence[Expr], variables: list[Expr], is_foreseen: Callable[[Expr], bool]):
        self.varying, self._is_foreseen = depending_on(variables, rates), is_foreseen
        self._before = dict(zip(variables, at_step_start(variables), strict=True))
        self._strides = {variable: symbol(f"@stride{k}") for k, variable in enumerate(variables)}
        self._lengths = {self._strides[variable]: variable - old for variable, old in self._before.items()}
        self._exponents: dict[Expr, tuple[Expr, Expr]] = {}

    def before(self, formula: Expr) -> Expr:
        return substitute([formula], self._before)[0]

    def tests(self, node: Expr) -> Iterator[tuple[Expr, Expr]]:
        """Pairs of truth values: whether the node makes a pulse, and whether the step leaps over it."""
        for middle, place in _pulses_in(node, self.varying):
            core = without_factors(middle, self.varying)
            if core.op in _MAY_CHANGE_SIGN and not self._is_foreseen(middle):
                yield ONE, self._strides_past(place)
        if node.op == "add" and (is_steep := sum(map(self._is_steep, node.args), ZERO)) is not ZERO:
            # The K^n + x^n of a Hill function.
            ratio = apply("log", apply("abs", node.args[0] / node.args[1]))
            yield is_steep, self._strides_past(ratio / _REACH)
        if node.op in ("min", "max"):
            yield ONE, self._may_graze_zero(node.args[0] - node.args[1])
        if node.op == "abs":
            yield ONE, self._may_graze_zero(node.args[0])
        if node.op in _SMOOTH_STEPS and node.op != "exp":
            yield ONE, self._turns_sharply(node.args[0]) + self._turns_sharply(-node.args[0])
        is_sharp, exponent = self._exponents[node] = self._exponent_of(node)
        if exponent is not ZERO:
            yield is_sharp, self._turns_sharply(exponent)

    def _is_steep(self, node: Expr) -> Expr:
        """Of a power, or a multiple of one."""
        core = without_factors(node, self.varying)
        if core.op != "pow" or core.args[0] not in self.varying:
            return ZERO
        return apply("lt", _STEEP, apply("abs", core.args[1]))

    def _exponent_of(self, node: Expr) -> tuple[Expr, Expr]:
        """Whether it has exponentials or steep powers as factors, and the logarithm of their product."""
        if node.op == "exp":
            return ONE, node.args[0]
        if node.op == "pow" and node.args[0] not in self.varying:
            return ONE, node.args[1] * apply("log", apply("abs", node.args[0]))
        if node.op == "pow" and (is_steep := self._is_steep(node)) is not ZERO:
            return is_steep, node.args[1] * apply("log", apply("abs", node.args[0]))
        if node.op not in ("mul", "div", "neg"):
            return ZERO, ZERO
        parts = [self._exponents.get(arg, (ZERO, ZERO)) for arg in node.args]
        if node.op == "neg":
            return parts[0]
        if parts == [(ZERO, ZERO)] * 2:
            return ZERO, ZERO
        (first_is_sharp, first), (second_is_sharp, second) = parts
        return first_is_sharp + second_is_sharp, first + second if node.op == "mul" else first - second

    def _strides_past(self, place: Expr) -> Expr:
        """`place` is beside a pulse's middle, in its widths."""
        start = self.before(place)
        comes_near = apply("lt", apply("min", start, place), _REACH) * apply(
            "lt", -_REACH, apply("max", start, place)
        )
        stride = apply("abs", place - start)
        # ln(time) starts from infinitely far, however short the step.
        counts = apply("max", apply("lt", stride, math.inf), apply("lt", start * place, 0))
        return comes_near * apply("lt", _LONGEST_STRIDE, stride) * counts

    def _slopes(self, formula: Expr) -> list[Expr]:
        """Its change over the step, at the pace of the start and at that of the end. Empty for a line."""
        (slope,) = directional([formula], self._strides)
        start = self.before(slope)
        return [] if start is slope else substitute([start, slope], self._lengths)

    def _turns_sharply(self, exponent: Expr) -> Expr:
        if not (slopes := self._slopes(exponent)):
            return ZERO
        first, last = slopes
        has_peak = apply("lt", 0, first) * apply("lt", last, 0)
        return has_peak * apply("lt", _SHARPEST_TURN, first - last) + self._skips_a_wave(exponent)

    def _may_graze_zero(self, margin: Expr) -> Expr:
        """It has one sign at both ends, but the tangents from both reach the other."""
        if not (slopes := self._slopes(margin)):
            return ZERO
        (first, last), start = slopes, self.before(margin)
        reaches = apply("lt", start * (start + first), 0) * apply("lt", margin * (margin - last), 0)
        return apply("lt", 0, start * margin) * reaches + self._skips_a_wave(margin)

    def _skips_a_wave(self, formula: Expr) -> Expr:
        phases = [node.args[0] for node in walk([formula]) if node.op in ("sin", "cos")]
        unforeseen = [phase for phase in phases if phase in self.varying and not self._is_foreseen(phase)]
        arcs = (apply("abs", phase - self.before(phase)) for phase in unforeseen)
        return sum((apply("lt", _LONGEST_ARC, arc) for arc in arcs), ZERO)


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
    elif node.op == "div":
        for middle, least in _at_middles(node.args[1], varying):
            if without_factors(middle, varying).args:  # not the K² + x² of a Hill function
                yield beside(middle, where(least, node.args[1] / least - 1, 0))


def _at_middles(formula: Expr, varying: set[Expr]) -> Iterator[tuple[Expr, Expr]]:
    """Each part that is squared or loses its sign, with the formula's value where that part is zero."""
    for node in walk([formula]):
        is_even_power = node.op == "pow" and node.args[1].is_number and node.args[1].value % 2 == 0
        is_square = node.op == "mul" and len({without_factors(arg, varying) for arg in node.args}) == 1
        if node in varying and (is_even_power or is_square or node.op == "abs"):
            middle = without_factors(node.args[0], varying)
            yield middle, substitute([formula], {middle: ZERO})[0]
