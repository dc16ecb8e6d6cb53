"""Finds where in a step a watched condition first changes."""

from collections.abc import Callable
from functools import partial

from engine.kernel.flow import call, loop, when, while_loop
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import BOOL, Value, any_lane, maximum, minimum, select
from engine.solve import twins
from engine.solve.lanes import Lanes, StepArrays
from engine.solve.layout import Status
from engine.solve.methods import Method, interpolate

_MOST_CHATTER = 50  # segments in a row that end within their first step


class Crossings:
    """`fraction` is how much of the step to keep, in the lanes that are `found`."""

    def __init__(self, lanes: Lanes, method: Method, step: StepArrays, accepted: Value) -> None:
        self.lanes, self.method, self.step = lanes, method, step
        self.fraction, self.found = lanes.variable(step.h.type, 1.0), Var(0, BOOL * lanes.count)
        with when(lanes.model.margin_count > 0):
            with loop(lanes.n) as i:
                lanes.keep_dense(i, method.dense(step, i))
            self._search(accepted)
            if lanes.variant.relative:
                with when(any_lane(self.found & lanes.is_twin) & (lanes.model.event_count > 0)):
                    self._look_for_creeping()
            early = self.found & (self.fraction < 1.0)
            step.end[lanes.n] = select(
                early, minimum(self._time(self.fraction), step.end[lanes.n]), step.end[lanes.n]
            )
            at_once = self.found & lanes.time.equals(lanes.segment_start)
            lanes.chatter.set(select(at_once, lanes.chatter + 1, select(accepted, 0, lanes.chatter)))

    def verdict(self, status: Value) -> Value:
        """A state that slides along a switch is left to the reference solver."""
        return select(self.lanes.chatter > _MOST_CHATTER, Status.GIVEN_UP, status)

    def _look_for_creeping(self) -> None:
        """Whether a twin was within its error of a threshold for all of a long step, and then crossed it."""
        lanes, count = self.lanes, self.lanes.model.margin_count
        start, crossed, shifted = (self._margins(k) for k in range(3))
        self._measure(0, lanes.time, lambda i: self.step.start[i])
        self._measure(1, self._time(self.fraction.get()), lambda i: self._state(self.fraction.get(), i))
        rtol = lanes.batch.rtol * twins.LOOSER
        self._measure(2, lanes.time, lambda i: self.step.start[i] * (1.0 + twins.error_share(i, rtol)))
        age = lanes.time - lanes.segment_start
        looking = self.found & lanes.is_twin & (age > 0.0) & (self.step.h > twins.LONG_STEP * age)
        with loop(count) as k:
            is_near = abs(start[k]) < abs(shifted[k] - start[k])
            creeps = looking & is_near & (start[k] * crossed[k] <= 0.0) & start[k].differs(crossed[k])
            lanes.misses_event.set(select(creeps, 1, lanes.misses_event))

    def _margins(self, place: int) -> Buffer:
        return self.lanes.rows.margins.at(place * self.lanes.model.margin_count)

    def _measure(self, place: int, time: Value, state: Callable[[Value], Value]) -> None:
        lanes, point = self.lanes, self.lanes.rows.point
        with loop(lanes.n) as i:
            point[i] = state(i)
        point[lanes.n] = time
        call(lanes.model.margins, lanes.rows.constants, point, point, self._margins(place))

    def _time(self, theta: Value) -> Value:
        return self.lanes.time + theta * self.step.h

    def _state(self, theta: Value, i: Value) -> Value:
        return interpolate(theta, self.lanes.kept_dense(i))

    def _search(self, accepted: Value) -> None:
        """Walks along the step in pieces, and halves any piece in which a change cannot be ruled out."""
        lanes, h = self.lanes, self.step.h
        finest = maximum(lanes.batch.rtol * 1e-4, abs(lanes.time) * 1e-15 / h + 1e-15)
        low, width = Var(0.0, h.type), Var(0.5, h.type)
        searching, was_clear = Var(accepted), Var(accepted)
        with while_loop(lambda: any_lane(searching)):
            high = minimum(low + width, 1.0)
            clear = self._is_clear([low.get(), (low + high) * 0.5, high])
            hit = searching & ~clear & (width <= finest)
            self.fraction.set(select(hit, high, self.fraction))
            self.found.set(self.found | hit)
            searching.set(searching & ~hit & ~(clear & (high >= 1.0)))
            low.set(select(clear, high, low))
            width.set(select(clear, select(was_clear, width * 2.0, width), width * 0.5))
            was_clear.set(clear)

    def _is_clear(self, thetas: list[Value]) -> Value:
        lanes, rows = self.lanes, self.lanes.rows
        for k, theta in enumerate(thetas):
            self._measure(k, self._time(theta), partial(self._state, theta))
        call(lanes.model.may_change, rows.constants, rows.point, rows.margins, rows.small)
        return rows.small[0].equals(0.0)

    def shorten_tangents(self, tangents: StepArrays, lane: Value) -> None:
        with when(self.fraction[lane] < 1.0), loop(self.lanes.n) as i:
            tangents.end[i] = interpolate(
                self.fraction[lane].to(tangents.h.type), self.method.dense(tangents, i)
            )

    def shorten_states(self) -> None:
        with when(any_lane(self.found)), loop(self.lanes.n) as i:
            self.step.end[i] = select(self.found, self._state(self.fraction.get(), i), self.step.end[i])
