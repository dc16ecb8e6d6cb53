"""What happens to one lane between segments: periods change, switches flip and events fire."""

import math
from typing import Any

from engine.kernel.flow import call, loop, when, while_loop
from engine.kernel.memory import Var
from engine.kernel.values import BOOL, FLOAT32, Value, maximum, minimum, select
from engine.solve.cycles import CYCLES_AHEAD, MOST_CYCLES
from engine.solve.jobs import Holder
from engine.solve.lanes import Lanes, copy
from engine.solve.layout import Status

# Near a singularity a step errs by far more than its estimate, and the slope by a lag cancels to a remainder.
_SINGULAR_RTOL = 1e-8


class Attendant(Holder):
    """Brings a stopped lane to RUNNING, or to IDLE when no job is left."""

    def __init__(self, lanes: Lanes, lane: Value) -> None:
        super().__init__(lanes, lane)
        self._moves = Var(0, BOOL)  # whether the present moment depends on the unknowns, by `shifts`

    def attend(self) -> None:
        actions = {Status.ARRIVED: self._arrive, Status.BEGUN: self._read, Status.ENTERING: self._enter}
        with while_loop(lambda: self.status < Status.RUNNING):
            with when(self.status < Status.FREE):
                self.end_job()
            with when(self.status.equals(Status.FREE)):
                self._stay_put()
                self.take_job()
            for status, action in actions.items():
                with when(self.status.equals(status)):
                    action()

    def _stay_put(self) -> None:
        self._moves.set(0)
        with loop(self.model.blocks) as block:
            self.lanes.rows.shifts[block] = 0.0

    def _arrive(self) -> None:
        lanes, lane = self.lanes, self.lane
        lanes.h[lane] = 0.0
        self.become(Status.BEGUN)
        self._stay_put()
        if lanes.variant.gradients and lanes.variant.switches:
            with when(self.now < self.runs.end[lanes.period[lane]]):
                self._moves.set(1)
                call(self.model.shift, lanes.rows.constants, lanes.state, lanes.state, lanes.rows.mapped)
                with loop(self.model.blocks) as block:
                    shift = lanes.rows.shifts.at(block)
                    copy(lanes.n, lanes.tangents(lane, block), lanes.rows.tangent_spare)
                    call(self.model.shift_tangent, block, self.mapped, lanes.rows.tangent_spare, shift)

    def _read(self) -> None:
        """Takes the samples of this moment, after the events that are due at it. Then moves on."""
        lanes, lane, runs = self.lanes, self.lane, self.runs
        period = lanes.period[lane]
        goes_on = self.now < runs.end[period]
        if lanes.variant.switches:
            is_start = self.now.equals(runs.start[period])
            with when((goes_on | is_start | runs.fires_at_end[period].differs(0)) & (self.now < math.inf)):
                self._fire(self.model.triggers_now)
        with when(self.status.equals(Status.BEGUN)):
            self._sample_up_to_now()
            self.become(select(goes_on, Status.ENTERING, Status.DONE))
            with when(~goes_on & runs.ends_cycle[period].differs(0)):
                self._end_cycle()
            with when(
                self.status.equals(Status.DONE) & (period + 1 < runs.first_period[lanes.run[lane] + 1])
            ):
                if lanes.variant.implicit:
                    with when(self.now.equals(math.inf)):  # for the runs that share this steady state
                        self.exchange(save=True)
                self._stay_put()
                self.begin_period(period + 1, "jumps")

    def _end_cycle(self) -> None:
        """Begins the run again from the present state, unless that is periodic."""
        lanes, last = self.lanes, self.lanes.last_cycle.lane(self.lane)
        last[lanes.n] = cycles = last[lanes.n] + 1.0
        is_periodic, ahead = Var(cycles > 1.0), maximum(cycles * CYCLES_AHEAD, 1.0)
        floor = 0.0 if lanes.variant.relative else self.batch.atol
        with loop(lanes.n) as i:
            is_still = abs(self.state[i] - last[i]) * ahead <= floor + self.batch.rtol * abs(self.state[i])
            is_periodic.set(is_periodic & (is_still | self.runs.settles[i].equals(0)))
            last[i] = self.state[i]
        with when(~is_periodic):
            self._stay_put()
            copy(self.model.event_count, self.model.initially_true, self.state.at(lanes.n + 1))
            self.begin_period(self.runs.first_period[lanes.run[self.lane]], "jumps")
            self.become(select(cycles < MOST_CYCLES, self.status, Status.FAILED))

    def _enter(self) -> None:
        lanes, lane = self.lanes, self.lane
        if lanes.variant.switches:
            self._fire(self.model.triggers_after)
        if lanes.variant.relative:
            lanes.misses_event[lane] = 0
        self._switch(fire=False)
        end = self.runs.end[lanes.period[lane]]
        stop = minimum(end, lanes.rows.constants.lane(lane)[0])
        lanes.segment_start[lane], lanes.stop[lane] = self.now, stop
        lanes.sample_time[lane] = self.runs.sample_time[lanes.sample[lane]]
        lanes.last_error[lane], lanes.stiffness[lane], lanes.rejections[lane] = 0.0, 0.0, 0
        with when(self.model.singular_row >= 0):
            is_singular = lanes.rows.constants.lane(lane)[self.model.singular_row].differs(0.0)
            lanes.strictness[lane] = select(is_singular, minimum(_SINGULAR_RTOL / self.batch.rtol, 1.0), 1.0)
        lanes.calm[lane] += end.equals(math.inf)
        status = select(self.now < stop, Status.RUNNING, select(self.now < end, Status.FAILED, Status.BEGUN))
        if not lanes.variant.is_last:  # only long steps can show that a state is steady
            status = select(end.equals(math.inf), Status.STIFF, status)
        self.become(select(self.status.equals(Status.ENTERING), status, self.status))

    def _fire(self, triggers: Value) -> None:
        """Fires events until no more are triggered."""
        lanes, lane = self.lanes, self.lane
        looking = Var(self.model.event_count > 0)
        with while_loop(looking.get):
            self.call_scalar(triggers, self.mapped)
            copy(2 * self.model.event_count, self.mapped.at(2), self.state.at(lanes.n + 1))
            fires, clash = self.mapped[0].differs(0.0), self.mapped[1].differs(0.0)
            if lanes.variant.relative:
                fires &= lanes.misses_event[lane].equals(0)
            lanes.steps[lane] += fires
            endless = fires & (lanes.steps[lane] > self.batch.max_steps)
            self.become(select(clash, Status.GIVEN_UP, select(endless, Status.FAILED, self.status)))
            looking.set(fires & ~clash & ~endless)
            with when(looking):
                lanes.calm[lane] = 0
                self._switch(fire=True)

    def _switch(self, fire: bool) -> None:
        """Freezes the conditions anew. A later switch means more time at the old rates, less at the new."""
        self._add_rates(1.0)
        if fire:
            self.map_state("events")
        self._prepare(self.model, "constants")
        if self.lanes.variant.implicit:
            self._prepare(self.lanes.matrix, "matrix_constants")
        self._add_rates(-1.0)

    def _prepare(self, table: Any, region: str) -> None:
        """Computes the constants of the model's functions, or of the matrix's."""
        constants = getattr(self.lanes.rows, region).lane(self.lane)
        self.call_scalar(table.prepare, constants)
        if self.lanes.variant.single_states:
            single = getattr(self.lanes.rows, f"single_{region}").retyped(FLOAT32 * self.lanes.count)
            copy(table.constants, constants, single.lane(self.lane))

    def _add_rates(self, sign: float) -> None:
        lanes, lane = self.lanes, self.lane
        if lanes.variant.gradients and lanes.variant.switches:
            with when(self._moves):
                spare = lanes.rates(1)
                lanes.evaluate(lanes.state, spare)
                with loop(self.model.blocks) as block, loop(lanes.n) as i:
                    lanes.tangents(lane, block)[i] += sign * spare.lane(lane)[i] * lanes.rows.shifts[block]

    def _sample_up_to_now(self) -> None:
        lanes, lane, runs = self.lanes, self.lane, self.runs
        sample = Var(lanes.sample[lane])
        with while_loop(lambda: runs.sample_time[sample] <= self.now):
            state = runs.sample_state[sample]
            lanes.samples(lane)[runs.sample_slot[sample]] = self.state[state]
            if lanes.variant.gradients:
                with loop(self.model.blocks) as block:
                    lanes.tangent_sampler(lane, block)(sample, lanes.tangents(lane, block)[state])
            sample.set(sample + 1)
        lanes.sample[lane] = sample
