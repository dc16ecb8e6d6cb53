"""How large an error each state may have in one step: `rtol` of its size, and a floor.

A fixed floor is cheap, but a state under it is noise, which regrowth, a large factor or a logarithm can bring
into view. `RelativeScales` has no floor that could matter, and says so when it cannot be sure.
"""

import math

from engine.kernel import maths
from engine.kernel.flow import loop, when
from engine.kernel.memory import Var
from engine.kernel.values import BOOL, FLOAT, Operand, Value, any_lane, maximum, minimum, select
from engine.solve import twins
from engine.solve.explicit import Explicit
from engine.solve.implicit import Implicit
from engine.solve.lanes import Lanes, StepArrays, copy, is_tiny
from engine.solve.layout import Status
from engine.solve.runs import AGES, LEAST, SINKING

_INSTANT = 2e-13  # of the time: the clock can hardly tell a shorter step
_YOUNGEST = 1e-9  # of the time: any sooner after a switch, the clock's rounding distorts a growth's exponent
_FORGIVEN = 10.0  # tolerances of debt
_ACCELERATION = 3.0  # a rise in the exponent of a state's growth that a power of time would not show


class FixedScales:
    """The floor is `atol`."""

    def __init__(self, lanes: Lanes, method: Explicit | Implicit) -> None:
        self.lanes, self.method = lanes, method
        self.atol = lanes.batch.atol
        self.near_floor: Operand = SINKING * self.atol
        # In these lanes a step's end was moved, so the rates that it left are out of date.
        self.moved = Var(0, BOOL * lanes.count)

    @property
    def rtol(self) -> Value:
        return self.lanes.batch.rtol

    def begin(self) -> None:
        """Called when the rates at the start of a step are known."""
        self.moved.set(0)

    def prepare(self, step: StepArrays) -> None:
        """Called when the step's stages have been taken."""

    def floor(self, i: Value) -> Value:
        return self.atol

    def highest_floor(self) -> Value:
        return self.atol

    def keep_books(self, step: StepArrays, accepted: Value, is_read: Value, is_cut: Value) -> None:
        """Called before the states move to the end of the step."""

    def verdict(self, status: Value) -> Value:
        return status


class RelativeScales(FixedScales):
    """The floor is rounding error, except for a state that starts from exactly zero.

    Such a state may rise like a high power of time, which no step follows to a relative tolerance. It is
    lent `atol`, and its errors are a debt, which its growth soon makes negligible. A solve is in doubt if a
    debt is left at a reading, or if the growth is exponential, which would multiply the debt too.
    """

    def __init__(self, lanes: Lanes, method: Explicit | Implicit) -> None:
        super().__init__(lanes, method)
        self._debt = lanes.books
        self._peak = self._debt.at(lanes.n)
        self._highest = lanes.variable(FLOAT)
        self._in_debt, self._in_doubt = (Var(0, BOOL * lanes.count) for _ in range(2))
        self.near_floor = SINKING * LEAST

    @property
    def rtol(self) -> Value:
        return self.lanes.batch.rtol * self.lanes.looseness

    def begin(self) -> None:
        super().begin()
        copy(self.lanes.n, self.lanes.rates(0), self.lanes.rows.first_rates)

    def prepare(self, step: StepArrays) -> None:
        lanes, rows = self.lanes, self.lanes.rows
        self._measure_rounding(step)
        is_instant = step.h <= _INSTANT * abs(lanes.time)
        is_ancient = lanes.stop.equals(math.inf) & (lanes.time - lanes.segment_start > AGES)
        least = select(is_ancient, self.atol, 0.0) + LEAST
        self._highest.set(self.atol)
        with loop(lanes.n) as i:
            rows.rounding[i] = rounding = 2.0 * abs(rows.rounding[i]) + least
            borrows = self._borrows(step, i)
            # A state that reaches zero at a finite time, or leaves it, can only do so by a leap.
            leap = self.rtol * self._peak[i] + select(borrows, abs(step.end[i]), 0.0)
            rows.floor[i] = floor = rounding + select(borrows, self.atol, 0.0) + select(is_instant, leap, 0.0)
            self._highest.set(maximum(self._highest, floor))

    def _measure_rounding(self, step: StepArrays) -> None:
        """What a change in the last bits of the states and the time does to a step. Rates may cancel."""
        lanes, rows = self.lanes, self.lanes.rows
        nudged, change = rows.nudged, rows.probes
        with loop(lanes.n) as i:
            nudged[i] = step.start[i] * twins.last_bits(i)
        nudged[lanes.n] = lanes.time * (1.0 + 4e-16)
        lanes.evaluate(nudged, change)
        with loop(lanes.n) as i:
            difference = change[i] - rows.first_rates[i]
            change[i] = select(abs(difference) < math.inf, difference, 0.0)
        self.method.respond(step, change, rows.rounding)

    def _borrows(self, step: StepArrays, i: Value) -> Value:
        return step.start[i].equals(0.0) | (self._debt[i] > 0.0)

    def _uses_loan(self, step: StepArrays, i: Value) -> Value:
        """Not a state that just stays at zero."""
        has_moved = step.end[i].differs(0.0) | self.method.terms(step, i)[0].differs(0.0)
        return (step.start[i].equals(0.0) & has_moved) | (self._debt[i] > 0.0)

    def floor(self, i: Value) -> Value:
        return self.lanes.rows.floor[i]

    def highest_floor(self) -> Value:
        return self._highest.get()

    def keep_books(self, step: StepArrays, accepted: Value, is_read: Value, is_cut: Value) -> None:
        lanes = self.lanes
        borrowed, has_tiny_state = Var(0, BOOL * lanes.count), Var(0, BOOL * lanes.count)
        # Where a step is cut at a threshold, a nudge could undo the crossing.
        nudge = select(lanes.is_twin & ~is_cut, twins.nudge(lanes.steps), 1.0)
        with loop(lanes.n) as i:
            size, change = abs(step.end[i]), abs(step.end[i] - step.start[i])
            lanes.rows.change[i] = change
            self._peak[i] = select(accepted, maximum(self._peak[i], size), self._peak[i])
            borrowed.set(borrowed | self._uses_loan(step, i))
            has_tiny_state.set(has_tiny_state | is_tiny(size))
            underflows = accepted & (size < LEAST) & (size < abs(step.start[i])) & size.differs(0.0)
            moves = (change > 0.0) | lanes.rows.first_rates[i].differs(0.0)  # if only by less than a bit
            step.end[i] = select(underflows, 0.0, step.end[i] * select(moves, nudge, 1.0))
            self._debt[i] = select(underflows, 0.0, self._debt[i])
            self.moved.set(self.moved | underflows)
        lanes.has_tiny_state.set(has_tiny_state & lanes.is_twin)
        self._in_debt.set(0)
        self._in_doubt.set(0)
        with when(any_lane(accepted & borrowed)):
            self._update_debts(step, accepted)
        self._in_doubt.set(self._in_doubt | (self._in_debt & is_read))

    def _update_debts(self, step: StepArrays, accepted: Value) -> None:
        lanes, rows = self.lanes, self.lanes.rows
        age = lanes.time - lanes.segment_start
        is_timed = age > _YOUNGEST * abs(lanes.time)
        per_doubling = 1.0 / maths.log2((age + step.h) / age)
        with loop(lanes.n) as i:
            size, before = abs(step.end[i]), self._debt[i]
            borrows = accepted & self._uses_loan(step, i)
            owed = before + abs(self.method.terms(step, i)[0])
            owes = borrows & (owed > _FORGIVEN * (self.rtol * size + rows.rounding[i]))
            self._debt[i] = select(borrows, select(owes, owed, 0.0), before)
            self._in_debt.set(self._in_debt | owes)
            # The k of a growth like t^k falls as time goes on, but that of an exponential rises.
            exponent = maths.log2(abs(step.end[i] / step.start[i])) * per_doubling
            is_known = borrows & (before > 0.0) & (before < 0.1 * abs(step.start[i])) & is_timed
            least = select(is_known, rows.exponent[i], math.inf)
            self._in_doubt.set(self._in_doubt | (exponent > maximum(least, 0.0) + _ACCELERATION))
            least = select(is_known, minimum(least, exponent), math.inf)
            rows.exponent[i] = select(accepted, least, rows.exponent[i])

    def verdict(self, status: Value) -> Value:
        in_doubt = self._in_doubt | (self._in_debt & status.equals(Status.ARRIVED))
        # A twin is solved again whenever its own solve is.
        return select(in_doubt & (self.atol > LEAST) & ~self.lanes.is_twin, Status.DOUBTED, status)
