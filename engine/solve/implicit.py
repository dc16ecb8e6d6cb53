"""The linearly implicit (Rosenbrock) method, for stiff jobs and steady states."""

import math
from collections.abc import Callable, Sequence

from engine.kernel.flow import call, loop, when
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import BOOL, INT, Operand, Value, any_lane, maximum, minimum, select
from engine.solve import twins
from engine.solve.lanes import SLOTS, Lanes, StepArrays, copy, is_tiny
from engine.solve.layout import Status
from engine.solve.methods import Method, interpolate, weighted
from engine.solve.runs import STRAIN, Hazard
from engine.solve.tableaus import GAMMA, RODAS

_SLOWEST_PACE = 1e-11  # a state that changes by a smaller fraction in unit time may be steady
_LONGEST_UNIT = 1e9  # where even the fastest rate constant is under 1, its inverse is the unit, up to this
_CREEP = 1e-13  # of a state: a change in one step that is well clear of rounding error
_NOISE = 10.0  # so many floors may be the solver's own doing
_NUDGE = 1e-6  # of a state, to measure the flux through it
_ROUNDING = 2e-15  # of that flux
_STEADY_SEARCH = (1e3, 1e20)  # the least and the most time that it takes
_IDLE_BREAKS = 100  # that change nothing; then the rest will not either, as with a repeated dose of zero


class Implicit(Method):
    """After the method's own stages comes one that measures the interpolant's error, where it is used.

    A stiff component is right at the end of any step, however wrong in between.
    """

    tableau, state_terms, tangent_terms = RODAS, 2, 2
    _CHECK = len(RODAS.times)

    def __init__(self, lanes: Lanes) -> None:
        super().__init__(lanes)
        self._matrix, self._matrix_constants = lanes.rows.matrix, lanes.rows.matrix_constants
        self._theta = lanes.variable(lanes.h.type)  # where the interpolant is checked; 1 if nowhere
        self._fastest = lanes.variable(lanes.h.type)  # rate constant, by the Jacobian's pivots
        self._is_negative = Var(0, BOOL * lanes.count)  # of the determinant

    @property
    def _factors(self) -> Buffer:
        return self._matrix.at(self.lanes.n)

    def _evaluate(self, point: Buffer, out: Buffer) -> None:
        self.lanes.evaluate(point, out)

    def _rates(self, stage: int) -> Buffer:
        return self.lanes.rates(stage if self.lanes.variant.gradients else 0)

    def _curvature(self, stage: int) -> Buffer:
        return self.lanes.rows.curvatures.at(stage * self.lanes.matrix.curvature_rows)

    def first_rates(self, any_new: Value) -> None:
        self.lanes.evaluate(self.lanes.state, self._rates(0))

    def _factorise(self, step: StepArrays) -> None:
        lanes, table, factors = self.lanes, self.lanes.matrix, self._factors
        call(table.matrix, self._matrix_constants, step.start, step.start, self._matrix)
        shift = (1 / GAMMA) / step.h
        place, done = Var(0, INT), Var(0, INT)
        fastest = Var(1 / _LONGEST_UNIT, step.h.type)
        self._is_negative.set(0)
        with loop(lanes.n) as pivot:
            fastest.set(maximum(fastest, abs(factors[place])))
            beside, below = table.pivot_shapes[2 * pivot], table.pivot_shapes[2 * pivot + 1]
            factors[place] = inverse = 1.0 / (factors[place] + shift)
            if lanes.variant.relative:
                self._is_negative.set(self._is_negative ^ (inverse < 0.0))
            row, column = factors.at(place + 1), factors.at(place + 1 + beside)
            with loop(below) as i:
                column[i] = multiplier = column[i] * inverse
                with loop(beside) as j:
                    factors[table.update_targets[done + j]] -= multiplier * row[j]
                done.set(done + beside)
            place.set(place + 1 + beside + below)
        self._fastest.set(fastest)

    def hides_growth(self) -> Value:
        """A step far longer than an instability's time damps it. Then det(1 / (hγ) - J) is negative.

        Only twins mind, and not at a steady state, which may well be an unstable one that is met exactly.
        """
        return self._is_negative & self.lanes.is_twin & (self.lanes.stop < math.inf)

    def _take_stages(
        self, step: StepArrays, finish: Callable[[int, Buffer], None], drift: Buffer | None
    ) -> None:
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

    def _point(self, step: StepArrays, stage: int, i: Value) -> Value:
        points = self.tableau.points
        if points[stage] == (*points[stage - 1], 1):
            return step.point[i] + step.stages[stage - 1][i]
        return step.start[i] + self.increment(step, points[stage], i)

    def _check_interpolant(
        self, step: StepArrays, theta: Value, finish: Callable[[int, Buffer], None]
    ) -> None:
        per_h = 1.0 / step.h
        with loop(self.lanes.n) as i:
            coefficients = _, change, r2, r3, r4 = self.dense(step, i)
            slope = change + r2 + theta * (2.0 * (r3 - r2) + theta * (3.0 * (r4 - r3) - theta * 4.0 * r4))
            step.point[i] = interpolate(theta, coefficients)
            step.stages[self._CHECK][i] = -slope * per_h
        finish(self._CHECK, step.point)

    def step_states(self, h: Value) -> StepArrays:
        lanes, rows, n = self.lanes, self.lanes.rows, self.lanes.n
        stages = [rows.stages.at(k * (n + 1)) for k in range(SLOTS)]
        step = StepArrays(h, lanes.state, rows.point, rows.end, stages)
        self._take_step(h, step)
        return step

    def _take_step(self, h: Value, step: StepArrays) -> None:
        """Times are computed from `h`, which is in double precision even where `step` is not."""
        lanes, n = self.lanes, self.lanes.n
        theta = maximum((lanes.sample_time - lanes.time) / h, 0.3)
        if lanes.variant.switches:  # the step may be cut short anywhere
            theta = select(lanes.model.margin_count > 0, 0.3, theta)
        inside = theta < 1 - 1e-9
        self._theta.set(select(inside, theta, 1.0))

        def finish(stage: int, point: Buffer) -> None:
            if stage:
                point[n] = lanes.time + h * (
                    self._theta if stage == self._CHECK else self.tableau.times[stage]
                )
                self._evaluate(point, self._rates(stage))
            call(lanes.matrix.solve, self._factors, self._rates(stage), step.stages[stage])

        self._factorise(step)
        self._take_stages(step, finish, self._matrix)
        with when(any_lane(inside & lanes.status.equals(Status.RUNNING))):
            self._check_interpolant(step, self._theta.to(step.h.type), finish)
            with loop(n) as i:
                step.stages[self._CHECK][i] = select(inside, step.stages[self._CHECK][i], 0.0)

    def respond(self, step: StepArrays, change: Buffer, out: Buffer) -> None:
        """How far a change in the rates moves the states in one step. A stiff state soon forgets it."""
        with loop(self.lanes.n) as i:
            out[i] = 0.0
        call(self.lanes.matrix.solve, self._factors, change, out)
        with loop(self.lanes.n) as i:
            out[i] *= 1 / GAMMA

    def prepare_tangents(self, step: StepArrays) -> None:
        lanes = self.lanes
        for stage, slope in enumerate(self.tableau.time_slopes):
            along = step.stages[stage]
            along[lanes.n] = step.h * slope
            call(
                lanes.matrix.curvature, lanes.rows.matrix_constants, step.start, along, self._curvature(stage)
            )

    def step_tangents(self, h: Value, lane: Value, block: Value) -> StepArrays:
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

    def terms(self, step: StepArrays, i: Value) -> list[Value]:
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
        searching = accepted & status.equals(Status.RUNNING) & ~(lanes.sample_time < math.inf)
        slowest = _SLOWEST_PACE * minimum(self._fastest, 1.0)
        steps_ahead = maximum(elapsed, lanes.batch.rtol / slowest) / h
        at_rest = sum(of_tangents[1:], sums[1]) * steps_ahead * steps_ahead <= 1.0
        lanes.calm.set(select(accepted & ~at_rest, 0, lanes.calm))
        unbroken = select(lanes.stop.equals(math.inf), elapsed, 0.0)
        waited = select(lanes.calm > _IDLE_BREAKS, lanes.time, unbroken)
        steady = searching & at_rest & (waited >= _STEADY_SEARCH[0])
        if lanes.variant.relative:
            longest = (lanes.horizon - lanes.segment_start) * twins.LONGEST_STEP
            lanes.h.set(select(lanes.is_twin, minimum(lanes.h, longest), lanes.h))
            lanes.note(Hazard.STRAINED, accepted & (h * self._fastest > STRAIN) & (lanes.stop < math.inf))
            steady &= ~self._creeps(h, steady)
            with when(any_lane(steady & lanes.has_tiny_state.differs(0))), loop(lanes.n) as i:
                # What only a twin's trickle keeps up is zero in the limit.
                lanes.state[i] = select(steady & lanes.is_twin & is_tiny(lanes.state[i]), 0.0, lanes.state[i])
        lanes.state[lanes.n] = select(steady, math.inf, lanes.time)
        hopeless = searching & (unbroken > _STEADY_SEARCH[1])
        return select(steady, Status.ARRIVED, select(hopeless, Status.FAILED, status))

    def _creeps(self, h: Value, looking: Value) -> Value:
        """Whether a state has moved by more than the rounding error of its rate explains, however slowly."""
        lanes, rows = self.lanes, self.lanes.rows
        creeps = Var(0, BOOL * lanes.count)
        rates, nudged_rates = rows.probes, rows.probes.at(lanes.model.rate_rows)
        with when(any_lane(looking)):
            copy(lanes.n + 1, lanes.state, rows.nudged)
            lanes.evaluate(rows.nudged, rates)
            with loop(lanes.n) as i:
                state = lanes.state[i]
                moves = looking & (rows.change[i] > _CREEP * abs(state) + _NOISE * rows.floor[i])
                with when(any_lane(moves)):
                    rows.nudged[i] = state * (1.0 + _NUDGE)
                    lanes.evaluate(rows.nudged, nudged_rates)
                    rows.nudged[i] = state
                    flux = abs(nudged_rates[i] - rates[i]) / _NUDGE
                    creeps.set(creeps | (moves & (rows.change[i] > _ROUNDING * flux * h)))
        return creeps.get()
