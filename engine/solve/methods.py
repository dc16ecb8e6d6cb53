"""One step of each method. Sensitivities take the same step, differentiated, so they share this code."""

import math
from collections.abc import Callable, Sequence

from engine.kernel.flow import call, loop, when
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import FLOAT32, INT, Operand, Value, any_lane, maximum, select
from engine.solve.lanes import SLOTS, Lanes, Step, copy
from engine.solve.layout import Status
from engine.solve.tableaus import GAMMA, RODAS, TSITOURAS, Tableau

_SLOWEST_PACE = 1e-11  # a state that changes by a smaller fraction in unit time may be steady
_STEADY_SEARCH = (1e3, 1e20)  # the least and the most time that it takes


def weighted(weights: Sequence[float], arrays: Sequence[Buffer], i: Value) -> Value:
    terms = [array[i] * float(weight) for weight, array in zip(weights, arrays, strict=False) if weight]
    return sum(terms[1:], terms[0])


def interpolate(theta: Value, coefficients: Sequence[Value]) -> Value:
    start, change, r2, r3, r4 = coefficients
    return start + theta * (change + (1.0 - theta) * (r2 + theta * (r3 + theta * r4)))


class Method:
    """`terms` gives, for one state, its error and then whatever else `verdict` wants the mean square of."""

    tableau: Tableau
    state_terms: int
    tangent_terms: int  # only so many of the terms are taken of sensitivities

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes

    def increment(self, step: Step, weights: Sequence[float], i: Value) -> Value:
        return weighted(weights, step.stages, i)

    def dense(self, step: Step, i: Value) -> list[Value]:
        higher = [self.increment(step, weights, i) for weights in self.tableau.dense]
        return [step.start[i], step.end[i] - step.start[i], *higher]

    def terms(self, step: Step, i: Value) -> list[Value]:
        raise NotImplementedError

    def add_terms(self, sums: list[Var], step: Step, i: Value, weight: Value) -> None:
        for total, term in zip(sums, self.terms(step, i), strict=False):
            weighted_term = term * weight
            total.set(total + weighted_term * weighted_term)

    def tangent_step(self, h: Value, lane: Value, block: Value) -> Step:
        rows, n, kind = self.lanes.rows, self.lanes.n, self.lanes.variant.tangent_type
        start = self.lanes.tangents(lane, block)
        if self.lanes.variant.single:
            start = rows.tangent_spare.retyped(kind)
            copy(n, self.lanes.tangents(lane, block), start)
        point, ends, stages = (
            r.retyped(kind) for r in (rows.tangent_point, rows.tangent_ends, rows.tangent_stages)
        )
        return Step(h, start, point, ends.at(block * n), [stages.at(k * n) for k in range(SLOTS)])


class Explicit(Method):
    tableau, state_terms, tangent_terms = TSITOURAS, 3, 1

    def increment(self, step: Step, weights: Sequence[float], i: Value) -> Value:
        return step.h * weighted(weights, step.stages, i)

    def dense(self, step: Step, i: Value) -> list[Value]:
        """The cubic with the right slopes at both ends, and a quartic correction."""
        change = step.end[i] - step.start[i]
        r2, r4 = step.h * step.stages[0][i] - change, self.increment(step, self.tableau.dense[-1], i)
        return [step.start[i], change, r2, change - step.h * step.stages[6][i] - r2 - r4, r4]

    def first_rates(self, any_new: Value) -> None:
        with when(any_new):  # otherwise the last step left them
            self.lanes.evaluate(self.lanes.state, self.lanes.rates(0))

    def _take_stages(self, step: Step, evaluate: Callable[[int, Buffer], None]) -> None:
        for stage, weights in enumerate(self.tableau.points[1:], 1):
            point = step.end if weights is self.tableau.points[-1] else step.point
            with loop(self.lanes.n) as i:
                point[i] = step.start[i] + self.increment(step, weights, i)
            evaluate(stage, point)

    def step_states(self, h: Value) -> Step:
        lanes = self.lanes
        step = Step(h, lanes.state, lanes.rows.point, lanes.rows.end, [lanes.rates(k) for k in range(7)])

        def evaluate(stage: int, point: Buffer) -> None:
            step.point[lanes.n] = lanes.time + h * self.tableau.times[stage]
            lanes.evaluate(point, step.stages[stage])

        self._take_stages(step, evaluate)
        return step

    def prepare_tangents(self, step: Step) -> None:
        """Each stage has already left its derivatives beside its rates."""
        if self.lanes.variant.single:
            copy(7 * self.lanes.model.rate_rows, self.lanes.rates(0), self._derivatives(0))

    def _derivatives(self, stage: int) -> Buffer:
        lanes = self.lanes
        if not lanes.variant.single:
            return lanes.rates(stage)
        return lanes.rows.single_rates.retyped(FLOAT32 * lanes.count).at(stage * lanes.model.rate_rows)

    def step_tangents(self, h: Value, lane: Value, block: Value) -> Step:
        lanes, step = self.lanes, self.tangent_step(h, lane, block)

        def evaluate(stage: int, point: Buffer) -> None:
            tangent = lanes.model.single_tangent if lanes.variant.single else lanes.model.rates_tangent
            call(tangent, block, self._derivatives(stage).lane(lane), point, step.stages[stage])

        evaluate(0, step.start)
        self._take_stages(step, evaluate)
        return step

    def terms(self, step: Step, i: Value) -> list[Value]:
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
        limited = ((squared > 2.5**2) & (ahead > 80.0)) | ((squared > 1.0) & (ahead > 1000.0))
        if of_tangents:  # states at rest show no eigenvalue, but their sensitivities feel it
            limited |= (of_tangents[0] > 1e6 * sums[0]) & (ahead > 1000.0) & (lanes.h < 2.0 * h)
        lanes.stiffness.set(maximum(lanes.stiffness + select(limited, 1.0, -0.5), 0.0))
        stiff = (lanes.stiffness >= 4.0) & status.equals(Status.RUNNING)
        # What single precision fails may only be out of its range.
        second_try = status.equals(Status.FAILED) & (limited | int(lanes.variant.single))
        return select(stiff | second_try, Status.STIFF, status)


class Implicit(Method):
    """After the method's own stages comes one that measures the interpolant's error, where it is used.

    A stiff component is right at the end of any step, however wrong in between.
    """

    tableau, state_terms, tangent_terms = RODAS, 2, 2
    _CHECK = len(RODAS.times)

    def __init__(self, lanes: Lanes) -> None:
        super().__init__(lanes)
        self._factors = lanes.rows.matrix.at(lanes.n)
        self._theta = lanes.variable(lanes.h.type)  # where the interpolant is checked; 1 if nowhere

    def _rates(self, stage: int) -> Buffer:
        return self.lanes.rates(stage if self.lanes.variant.gradients else 0)

    def _curvature(self, stage: int) -> Buffer:
        return self.lanes.rows.curvatures.at(stage * self.lanes.matrix.curvature_rows)

    def first_rates(self, any_new: Value) -> None:
        self.lanes.evaluate(self.lanes.state, self._rates(0))

    def _factorise(self, h: Value) -> None:
        lanes, table, factors = self.lanes, self.lanes.matrix, self._factors
        call(table.matrix, lanes.rows.matrix_constants, lanes.state, lanes.state, lanes.rows.matrix)
        shift = (1 / GAMMA) / h
        place, done = Var(0, INT), Var(0, INT)
        with loop(lanes.n) as pivot:
            beside, below = table.pivot_shapes[2 * pivot], table.pivot_shapes[2 * pivot + 1]
            factors[place] = inverse = 1.0 / (factors[place] + shift)
            row, column = factors.at(place + 1), factors.at(place + 1 + beside)
            with loop(below) as i:
                column[i] = multiplier = column[i] * inverse
                with loop(beside) as j:
                    factors[table.update_targets[done + j]] -= multiplier * row[j]
                done.set(done + beside)
            place.set(place + 1 + beside + below)

    def _take_stages(self, step: Step, finish: Callable[[int, Buffer], None], drift: Buffer | None) -> None:
        """`finish` adds the rates at a point to a stage, and solves. `drift` is their slope in time."""
        per_h, tableau = 1.0 / step.h, self.tableau
        for stage, slope in enumerate(tableau.time_slopes):
            with loop(self.lanes.n) as i:
                known: Operand = per_h * weighted(tableau.coupling[stage], step.stages, i) if stage else 0.0
                if drift is not None and slope:
                    known = known + step.h * slope * drift[i]
                if stage:
                    step.point[i] = self._point(step, stage, i)
                step.stages[stage][i] = known
            finish(stage, step.point if stage else step.start)
        with loop(self.lanes.n) as i:
            step.end[i] = step.point[i] + step.stages[self._CHECK - 1][i]
            step.stages[self._CHECK][i] = 0.0

    def _point(self, step: Step, stage: int, i: Value) -> Value:
        points = self.tableau.points
        if points[stage] == (*points[stage - 1], 1):
            return step.point[i] + step.stages[stage - 1][i]
        return step.start[i] + self.increment(step, points[stage], i)

    def _check_interpolant(self, step: Step, theta: Value, finish: Callable[[int, Buffer], None]) -> None:
        per_h = 1.0 / step.h
        with loop(self.lanes.n) as i:
            coefficients = _, change, r2, r3, r4 = self.dense(step, i)
            slope = change + r2 + theta * (2.0 * (r3 - r2) + theta * (3.0 * (r4 - r3) - theta * 4.0 * r4))
            step.point[i] = interpolate(theta, coefficients)
            step.stages[self._CHECK][i] = -slope * per_h
        finish(self._CHECK, step.point)

    def step_states(self, h: Value) -> Step:
        lanes, rows, n = self.lanes, self.lanes.rows, self.lanes.n
        step = Step(h, lanes.state, rows.point, rows.end, [rows.stages.at(k * (n + 1)) for k in range(SLOTS)])
        theta = maximum((lanes.sample_time - lanes.time) / h, 0.3)
        if lanes.variant.switches:  # the step may be cut short anywhere
            theta = select(lanes.model.margin_count > 0, 0.3, theta)
        inside = theta < 1 - 1e-9
        self._theta.set(select(inside, theta, 1.0))

        def finish(stage: int, point: Buffer) -> None:
            if stage:
                point[n] = lanes.time + h * (*self.tableau.times, self._theta)[stage]
                lanes.evaluate(point, self._rates(stage))
            call(lanes.matrix.solve, self._factors, self._rates(stage), step.stages[stage])

        self._factorise(h)
        self._take_stages(step, finish, rows.matrix)
        with when(any_lane(inside & lanes.status.equals(Status.RUNNING))):
            self._check_interpolant(step, self._theta.get(), finish)
            with loop(n) as i:
                step.stages[self._CHECK][i] = select(inside, step.stages[self._CHECK][i], 0.0)
        return step

    def prepare_tangents(self, step: Step) -> None:
        lanes = self.lanes
        for stage, slope in enumerate(self.tableau.time_slopes):
            along = step.stages[stage]
            along[lanes.n] = step.h * slope
            call(
                lanes.matrix.curvature, lanes.rows.matrix_constants, step.start, along, self._curvature(stage)
            )

    def step_tangents(self, h: Value, lane: Value, block: Value) -> Step:
        lanes, step = self.lanes, self.tangent_step(h, lane, block)

        def finish(stage: int, point: Buffer) -> None:
            rates, unknown = lanes.rows.tangent_spare, step.stages[stage]
            call(lanes.model.rates_tangent, block, self._rates(stage).lane(lane), point, rates)
            if stage != self._CHECK:
                call(
                    lanes.matrix.curvature_tangent,
                    block,
                    self._curvature(stage).lane(lane),
                    step.start,
                    unknown,
                )
            call(lanes.matrix.solve_tangent, self._factors.lane(lane), rates, unknown)

        self._take_stages(step, finish, None)
        with when(self._theta[lane] < 1.0):
            self._check_interpolant(step, self._theta[lane], finish)
        return step

    def terms(self, step: Step, i: Value) -> list[Value]:
        error = abs(self.increment(step, self.tableau.error, i)) + abs(step.stages[self._CHECK][i])
        return [error, step.end[i] - step.start[i]]

    def accept(self, accepted: Value) -> None:
        """Nothing carries over."""

    def verdict(
        self, h: Value, accepted: Value, sums: Sequence[Value], of_tangents: Sequence[Value], status: Value
    ) -> Value:
        """A state is steady if, at its present pace, it would stay within tolerance for a very long time."""
        lanes = self.lanes
        elapsed = lanes.time - lanes.segment_start
        searching = accepted & status.equals(Status.RUNNING) & lanes.stop.equals(math.inf)
        searching &= ~(lanes.sample_time < math.inf)
        steps_ahead = maximum(elapsed, lanes.batch.rtol / _SLOWEST_PACE) / h
        steady = (
            searching
            & (sum(of_tangents[1:], sums[1]) * steps_ahead * steps_ahead <= 1.0)
            & (elapsed >= _STEADY_SEARCH[0])
        )
        lanes.state[lanes.n] = select(steady, math.inf, lanes.time)
        return select(
            steady, Status.ARRIVED, select(searching & (elapsed > _STEADY_SEARCH[1]), Status.FAILED, status)
        )
