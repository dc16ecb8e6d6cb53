"""The loop that both methods share. No lane's numbers depend on what the other lanes hold."""

import math
from typing import Any

from engine.kernel import maths
from engine.kernel.build import kernel
from engine.kernel.flow import INTS, call, each_lane, loop, when, while_loop
from engine.kernel.memory import PER_LINE, Buffer, Var
from engine.kernel.tables import unpack
from engine.kernel.values import (
    BOOL,
    FLOAT,
    INT,
    Value,
    across_lanes,
    any_lane,
    as_value,
    constant,
    maximum,
    minimum,
    select,
)
from engine.solve.crossings import Crossings
from engine.solve.explicit import Explicit, SingleExplicit
from engine.solve.implicit import Implicit
from engine.solve.lanes import BATCH, Batch, Lanes, StepArrays
from engine.solve.layout import CountOf, MatrixTable, ModelTable, RunTable, Status, Variant
from engine.solve.methods import interpolate
from engine.solve.poles import leave_poles
from engine.solve.runs import Hazard
from engine.solve.scales import FixedScales, RelativeScales
from engine.solve.segments import Attendant
from engine.solve.single_implicit import SingleImplicit
from engine.solve.tangents import follow_with_tangents

_MOST_REJECTIONS = 50  # in a row
_SAFETY, _ALPHA, _BETA = 0.85, 0.17, 0.04  # of the step size control; the exponents are those of DOPRI5
_AFTER_REJECTION = 0.2  # one over the order
_MOST_GROWTH = 10.0  # of the step size in one step. A segment's first step is a guess, so it may grow more.
_OVERSHOT = 1e4  # the squared error that a step through zero, or over a pulse, counts as


@kernel(INTS, INTS, INTS, *BATCH)
def integrator(variant: Variant, model: Buffer, matrix: Buffer, runs: Buffer, *batch: Any) -> None:
    matrix_table = unpack(MatrixTable, matrix) if variant.implicit else None
    lanes = Lanes(variant, unpack(ModelTable, model), matrix_table, unpack(RunTable, runs), Batch(*batch))
    single, double = (SingleImplicit, Implicit) if variant.implicit else (SingleExplicit, Explicit)
    method = single if variant.single_states else double
    driver = Driver(lanes, method(lanes))
    with maths.without_subnormals(), while_loop(lambda: any_lane(lanes.status.differs(Status.IDLE))):
        stopped = lanes.status < Status.RUNNING
        with each_lane(stopped) as lane:
            Attendant(lanes, lane).attend()
        running = lanes.status.equals(Status.RUNNING)
        with when(any_lane(running)):
            driver.method.first_rates(any_lane(stopped | driver.scales.moved))
            driver.attempt(running)


class Driver:
    def __init__(self, lanes: Lanes, method: Explicit | Implicit) -> None:
        self.lanes, self.method = lanes, method
        self.rtol, self.atol = lanes.batch.rtol, lanes.batch.atol
        self.scales = (RelativeScales if lanes.variant.relative else FixedScales)(lanes, method)

    def attempt(self, running: Value) -> None:
        """One step in every running lane, accepted or not."""
        lanes = self.lanes
        with when(any_lane(running & lanes.h.equals(0.0))):
            leave_poles(lanes, running & lanes.h.equals(0.0))
            lanes.h.set(select(lanes.h.equals(0.0), self._first_step(), lanes.h))
        self.scales.begin()
        left = lanes.stop - lanes.time
        arrives = lanes.h * 1.05 >= left
        h = select(arrives, left, lanes.h)
        lanes.rows.end[lanes.n] = select(arrives, lanes.stop, lanes.time + h)
        step = self.method.step_states(h)
        sums = self._measure_states(step, running)
        accepted = running & (sums[0] <= 1.0)
        crossings = Crossings(lanes, self.method, step, accepted) if lanes.variant.switches else None
        error, of_tangents = sums[0], []
        if lanes.variant.gradients:
            of_tangents = follow_with_tangents(lanes, self.method, step, accepted, crossings)
            error = select(accepted & ~(of_tangents[0] <= error), of_tangents[0], error)
            accepted = running & (error <= 1.0)
        self._resize(h, error, accepted)
        is_read = lanes.sample_time <= step.end[lanes.n]
        self._sample(step, accepted)
        if crossings:
            crossings.shorten_states()
            arrives |= crossings.found
        is_cut = crossings.found if crossings else constant(0, BOOL * lanes.count)
        self.scales.keep_books(step, accepted, is_read, is_cut)
        with loop(lanes.n + 1) as i:
            lanes.state[i] = select(accepted, step.end[i], lanes.state[i])
        self.method.accept(accepted)
        lanes.batch.tallies[CountOf.STEPS] += across_lanes("add", running.to(INT))
        status = self.method.verdict(h, accepted, sums, of_tangents, self._status(accepted & arrives))
        status = self.scales.verdict(status)
        lanes.status.set(select(running, crossings.verdict(status) if crossings else status, lanes.status))

    def _first_step(self) -> Value:
        """A fraction of the time in which the state would change by its own size."""
        lanes = self.lanes
        size, speed = Var(1.0, lanes.h.type), Var(0.0, lanes.h.type)
        with loop(lanes.n) as i:
            weight = 1.0 / (self.atol + self.rtol * abs(lanes.state[i]))
            size.set(maximum(size, abs(lanes.state[i]) * weight))
            speed.set(maximum(speed, abs(lanes.rates(0)[i]) * weight))
        longest = select(lanes.stop < math.inf, (lanes.stop - lanes.time) * 0.01, 1e-3)
        return maximum(minimum(0.1 * size / speed, longest), abs(lanes.time) * 1e-13 + 1e-200)

    def _measure_states(self, step: StepArrays, running: Value) -> list[Value]:
        """The mean squares of the method's terms. The first is the error, and at most 1 is acceptable."""
        lanes, small = self.lanes, self.lanes.rows.small
        kind = step.stages[0].type  # as precise as the stages are
        sums = [Var(0.0, kind) for _ in range(self.method.state_terms)]
        dips, sinks = Var(0, BOOL * lanes.count), Var(0, BOOL * lanes.count)
        self.scales.prepare(step)
        rtol = (self.scales.rtol * lanes.strictness).to(kind)
        with loop(lanes.n) as i:
            start, end = self.method.ends(step, i)
            size = maximum(abs(end), abs(start))
            scale = self.scales.floor(i).to(kind) + rtol * size
            if lanes.variant.gradients:
                lanes.rows.scale[i] = scale
            # The second term makes an overflow NaN, where it would have had no error at all.
            self.method.add_terms(sums, step, i, 1.0 / scale + scale * 0.0)
            dips.set(dips | ((start >= 0.0) & (end < 0.0)))
            sinks.set(sinks | ((abs(end) < as_value(self.scales.near_floor, kind)) & (size > 0.0)))
        lanes.note(Hazard.SUNK, sinks & (sums[0] <= lanes.n))
        with when(any_lane(dips & running & (sums[0] <= lanes.n))):
            overshoots = self._stop_at_zero(step, running & (sums[0] <= lanes.n))
            sums[0].set(select(overshoots, sums[0] + _OVERSHOT * lanes.n, sums[0]))
        if isinstance(self.method, Implicit) and lanes.variant.relative:
            sums[0].set(select(self.method.hides_growth(), sums[0] + _OVERSHOT * lanes.n, sums[0]))
        pulse_row = lanes.model.pulse_row
        with when(pulse_row >= 0), when(any_lane(running & lanes.rows.constants[pulse_row].differs(0.0))):
            call(lanes.model.leaps, lanes.rows.constants, step.end, step.start, small)
            sums[0].set(select(small[0] > 0.0, sums[0] + _OVERSHOT * lanes.n, sums[0]))
        with when(lanes.model.outside_domain.differs(0)):
            small[0], small[1] = self.scales.highest_floor(), self.scales.rtol
            call(lanes.model.outside_domain, lanes.rows.constants, step.end, small, small.at(2))
            sums[0].set(select(small[2].differs(0.0), math.inf, sums[0]))
        return [total.to(FLOAT) * (1.0 / lanes.n) for total in sums]

    def _stop_at_zero(self, step: StepArrays, is_good: Value) -> Value:
        """Finds states that have gone below zero, though at zero they would have stopped.

        A saturated rate, such as x / (K + x), is so steady on both sides that a step across shows no error.
        A state within its floor is put at zero. Gives the lanes in which one is further down, and falling.
        """
        lanes, overshoots = self.lanes, Var(0, BOOL * self.lanes.count)
        at_zero, at_end = lanes.rows.probes, lanes.rows.probes.at(lanes.model.rate_rows)
        point = lanes.rows.nudged
        with loop(lanes.n) as i:
            point[i] = select(_dips(step, i), 0.0, step.end[i])
        point[lanes.n] = step.end[lanes.n]
        lanes.evaluate(point, at_zero)
        lanes.evaluate(step.end, at_end)
        with loop(lanes.n) as i:
            stops = is_good & _dips(step, i) & (at_zero[i] >= 0.0)
            is_barely = step.end[i] >= -self.scales.floor(i)
            overshoots.set(overshoots | (stops & ~is_barely & (at_end[i] < 0.0)))
            step.end[i] = select(stops & is_barely, 0.0, step.end[i])
            self.scales.moved.set(self.scales.moved | (stops & is_barely))
        return overshoots

    def _sample(self, step: StepArrays, accepted: Value) -> None:
        """A sample at the very end of the step is left to what comes next, which may be an event."""
        lanes, runs = self.lanes, self.lanes.runs
        due = accepted & (lanes.sample_time < step.end[lanes.n])
        with when(any_lane(due)), loop(runs.read_count) as k:
            state = runs.read_states[k]
            lanes.keep_dense(state, self.method.dense(step, state))
        per_h = lanes.variable(FLOAT)
        per_h.set(1.0 / step.h)
        with each_lane(due) as lane:
            start, end, rate = step.start.lane(lane)[lanes.n], step.end.lane(lane)[lanes.n], per_h[lane]
            sample, out = Var(lanes.sample[lane]), lanes.samples(lane)
            with while_loop(lambda: runs.sample_time[sample] < end):
                coefficients = lanes.kept_dense(runs.sample_state[sample], lane)
                theta = (runs.sample_time[sample] - start) * rate
                out.prefetch(runs.sample_slot[sample] + PER_LINE)  # where this curve goes on
                out[runs.sample_slot[sample]] = interpolate(theta.to(coefficients[0].type), coefficients)
                sample.set(sample + 1)
            lanes.sample[lane], lanes.sample_time[lane] = sample, runs.sample_time[sample]

    def _resize(self, h: Value, squared_error: Value, accepted: Value) -> None:
        """Gustafsson's (1991) proportional-integral controller: h grows by safety · e^-α · (last e)^β."""
        lanes = self.lanes
        bounded = maximum(select(squared_error < 1e30, squared_error, 1e30), 1e-60)
        error = maths.log2(bounded) * 0.5
        exponent = select(accepted, error * -_ALPHA + lanes.last_error * _BETA, error * -_AFTER_REJECTION)
        most = select(lanes.time.equals(lanes.segment_start), _MOST_GROWTH**2, _MOST_GROWTH)
        most = select(lanes.rejections > 0, 1.0, most)
        lanes.h.set(h * minimum(maximum(_SAFETY * maths.exp2(exponent), 1 / _MOST_GROWTH), most))
        lanes.last_error.set(select(accepted, maximum(error, -13.0), lanes.last_error))
        lanes.rejections.set(select(accepted, 0, lanes.rejections + 1))
        lanes.steps.set(lanes.steps + 1)

    def _status(self, arrived: Value) -> Value:
        lanes = self.lanes
        stalled = ~(lanes.h > abs(lanes.time) * 1e-15) | (lanes.rejections > _MOST_REJECTIONS)
        status = select(arrived, Status.ARRIVED, select(stalled, Status.FAILED, Status.RUNNING))
        return select(lanes.steps > lanes.batch.max_steps, Status.FAILED, status)


def _dips(step: StepArrays, i: Value) -> Value:
    return (step.start[i] >= 0.0) & (step.end[i] < 0.0)
