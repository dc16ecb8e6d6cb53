"""The explicit method, with which every job begins."""

from collections.abc import Callable, Sequence

from engine.kernel.flow import call, loop, when
from engine.kernel.memory import Buffer
from engine.kernel.values import FLOAT32, Value, maximum, select
from engine.solve.lanes import Lanes, StepArrays, copy
from engine.solve.layout import Status
from engine.solve.methods import Method, weighted
from engine.solve.tableaus import TSITOURAS

_NEAR_INSTABILITY = 2.5  # the step size times the fastest eigenvalue; the method is stable up to about 3.3
_WORTH_SWITCHING, _VERY_MANY = 80.0, 1000.0  # steps that are still to come at the present size
_EVIDENCE = 4.0  # steps that stability has limited, less half of those that it has not


class Explicit(Method):
    tableau, state_terms, tangent_terms = TSITOURAS, 3, 1

    def increment(self, step: StepArrays, weights: Sequence[float], i: Value) -> Value:
        return step.h.to(step.stages[0].type) * weighted(weights, step.stages, i)

    def dense(self, step: StepArrays, i: Value) -> list[Value]:
        """The cubic with the right slopes at both ends, and a quartic correction."""
        start, end = self.ends(step, i)
        change, h = end - start, step.h.to(start.type)
        r2, r4 = h * step.stages[0][i] - change, self.increment(step, self.tableau.dense[-1], i)
        return [start, change, r2, change - h * step.stages[6][i] - r2 - r4, r4]

    def first_rates(self, any_new: Value) -> None:
        with when(any_new):  # otherwise the last step left them
            self.lanes.evaluate(self.lanes.state, self.lanes.rates(0))

    def _take_stages(self, step: StepArrays, evaluate: Callable[[int, Buffer], None]) -> None:
        for stage, weights in enumerate(self.tableau.points[1:], 1):
            point = step.end if weights is self.tableau.points[-1] else step.point
            with loop(self.lanes.n) as i:
                point[i] = step.start[i] + self.increment(step, weights, i)
            evaluate(stage, point)

    def step_states(self, h: Value) -> StepArrays:
        lanes = self.lanes
        step = StepArrays(
            h, lanes.state, lanes.rows.point, lanes.rows.end, [lanes.rates(k) for k in range(7)]
        )

        def evaluate(stage: int, point: Buffer) -> None:
            step.point[lanes.n] = lanes.time + h * self.tableau.times[stage]
            lanes.evaluate(point, step.stages[stage])

        self._take_stages(step, evaluate)
        return step

    def respond(self, step: StepArrays, change: Buffer, out: Buffer) -> None:
        """How far a change in the rates moves the states in one step."""
        with loop(self.lanes.n) as i:
            out[i] = step.h * change[i]

    def prepare_tangents(self, step: StepArrays) -> None:
        """Each stage has already left its derivatives beside its rates."""
        if self.lanes.variant.single:
            copy(7 * self.lanes.model.rate_rows, self.lanes.rates(0), self._derivatives(0))

    def _derivatives(self, stage: int) -> Buffer:
        lanes = self.lanes
        if not lanes.variant.single:
            return lanes.rates(stage)
        return lanes.rows.single_rates.retyped(FLOAT32 * lanes.count).at(stage * lanes.model.rate_rows)

    def step_tangents(self, h: Value, lane: Value, block: Value) -> StepArrays:
        lanes, step = self.lanes, self.tangent_step(h, lane, block)

        def evaluate(stage: int, point: Buffer) -> None:
            tangent = lanes.model.single_tangent if lanes.variant.single else lanes.model.rates_tangent
            call(tangent, block, self._derivatives(stage).lane(lane), point, step.stages[stage])

        evaluate(0, step.start)
        self._take_stages(step, evaluate)
        return step

    def terms(self, step: StepArrays, i: Value) -> list[Value]:
        # The last two stages are at the same time, so their differences reveal the fastest eigenvalue.
        error = self.increment(step, self.tableau.error, i)
        return [error, step.stages[6][i] - step.stages[5][i], step.end[i] - step.point[i]]

    def accept(self, accepted: Value) -> None:
        first, last = self.lanes.rates(0), self.lanes.rates(6)
        with loop(self.lanes.model.rate_rows) as i:
            first[i] = select(accepted, last[i], first[i])

    def verdict(
        self, h: Value, accepted: Value, sums: Sequence[Value], of_tangents: Sequence[Value], status: Value
    ) -> Value:
        """Hands a job over when stability, not accuracy, is about to cost it many steps."""
        lanes = self.lanes
        squared = h * h * sums[1] / sums[2]  # of h times the eigenvalue
        ahead = (lanes.horizon - lanes.time) / lanes.h
        limited = (squared > _NEAR_INSTABILITY**2) & (ahead > _WORTH_SWITCHING)
        limited |= (squared > 1.0) & (ahead > _VERY_MANY)
        if of_tangents:  # states at rest show no eigenvalue, but their sensitivities feel it
            limited |= (of_tangents[0] > 1e6 * sums[0]) & (ahead > _VERY_MANY) & (lanes.h < 2.0 * h)
        lanes.stiffness.set(maximum(lanes.stiffness + select(limited, 1.0, -0.5), 0.0))
        stiff = (lanes.stiffness >= _EVIDENCE) & status.equals(Status.RUNNING)
        # What single precision fails may only be out of its range.
        second_try = status.equals(Status.FAILED) & (limited | int(lanes.variant.single))
        return select(stiff | second_try, Status.STIFF, status)


class SingleExplicit(Explicit):
    """The stages are in single precision, so a vector holds twice the lanes. States and times stay double."""

    def __init__(self, lanes: Lanes) -> None:
        super().__init__(lanes)
        rows, self._type = lanes.rows, FLOAT32 * lanes.count
        self._constants, self._start, self._point, stages = (
            each.retyped(self._type)
            for each in (rows.single_constants, rows.single_start, rows.single_point, rows.single_rates)
        )
        self._end = self._point.at(lanes.n + 1)
        self._stages = [stages.at(k * lanes.n) for k in range(7)]

    def first_rates(self, any_new: Value) -> None:
        lanes = self.lanes
        with when(any_new):
            copy(lanes.n + 1, lanes.state, self._point)
            call(lanes.model.single_rates, self._constants, self._point, self._point, self._stages[0])
            copy(lanes.n, self._stages[0], lanes.rates(0))  # to choose a first step

    def step_states(self, h: Value) -> StepArrays:
        lanes, n = self.lanes, self.lanes.n
        step = StepArrays(h, lanes.state, self._point, lanes.rows.end, self._stages)

        def evaluate(stage: int, point: Buffer) -> None:
            point[n] = lanes.time + h * self.tableau.times[stage]
            call(lanes.model.single_rates, self._constants, point, point, step.stages[stage])

        for stage, weights in enumerate(self.tableau.points[1:-1], 1):
            with loop(n) as i:
                if stage == 1:
                    self._start[i] = step.start[i]
                self._point[i] = self._start[i] + self.increment(step, weights, i)
            evaluate(stage, self._point)
        with loop(n) as i:
            self._end[i] = step.end[i] = step.start[i] + self.increment(step, self.tableau.points[-1], i)
        evaluate(6, self._end)
        return step

    def ends(self, step: StepArrays, i: Value) -> tuple[Value, Value]:
        return self._start[i], self._end[i]

    def terms(self, step: StepArrays, i: Value) -> list[Value]:
        error = self.increment(step, self.tableau.error, i)
        return [error, step.stages[6][i] - step.stages[5][i], self._end[i] - self._point[i]]

    def accept(self, accepted: Value) -> None:
        first, last = self._stages[0], self._stages[6]
        with loop(self.lanes.n) as i:
            first[i] = select(accepted, last[i], first[i])
