"""Finds where in a step a watched condition first changes."""

from engine.kernel.flow import call, loop, when, while_loop
from engine.kernel.memory import Var
from engine.kernel.values import BOOL, Value, any_lane, maximum, minimum, select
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
            early = self.found & (self.fraction < 1.0)
            step.end[lanes.n] = select(
                early, minimum(self._time(self.fraction), step.end[lanes.n]), step.end[lanes.n]
            )
            at_once = self.found & lanes.time.equals(lanes.segment_start)
            lanes.chatter.set(select(at_once, lanes.chatter + 1, select(accepted, 0, lanes.chatter)))

    def verdict(self, status: Value) -> Value:
        """A state that slides along a switch is left to the reference solver."""
        return select(self.lanes.chatter > _MOST_CHATTER, Status.GIVEN_UP, status)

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
            with loop(lanes.n) as i:
                rows.point[i] = self._state(theta, i)
            rows.point[lanes.n] = self._time(theta)
            call(
                lanes.model.margins,
                rows.constants,
                rows.point,
                rows.point,
                rows.margins.at(k * lanes.model.margin_count),
            )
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
