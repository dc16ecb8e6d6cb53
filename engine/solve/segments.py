"""What happens to one lane between segments: jobs begin and end, periods change, breaks are crossed."""

import math

from engine.kernel.flow import call, loop, when, while_loop
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import Value, minimum, select
from engine.solve.lanes import SAVED_HEAD, Lanes, copy, saved_size
from engine.solve.layout import BLOCK, Status, Tally


class Attendant:
    """Writes the scalar code that brings a stopped lane to RUNNING, or to IDLE when no job is left."""

    def __init__(self, lanes: Lanes, lane: Value) -> None:
        self.lanes, self.lane = lanes, lane
        self.model, self.runs, self.batch = lanes.model, lanes.runs, lanes.batch
        self.state = lanes.state.lane(lane)
        self.implicit = lanes.matrix is not None

    def attend(self) -> None:
        with while_loop(lambda: self.status < Status.RUNNING):
            with when(self.status < Status.FREE):
                self._end_job()
            with when(self.status.equals(Status.FREE)):
                self._take_job()
            with when(self.status.equals(Status.ARRIVED)):
                self._leave_segment()
            with when(self.status.equals(Status.ENTERING)):
                self._enter_segment()

    @property
    def status(self) -> Value:
        return self.lanes.status[self.lane]

    def _become(self, status: Value | Status) -> None:
        self.lanes.status[self.lane] = status

    def _inputs(self) -> tuple[Buffer, Buffer, Buffer]:
        lanes, lane = self.lanes, self.lane
        return (
            self.batch.vectors.at(lanes.vector[lane] * self.batch.width),
            self.runs.columns.at(lanes.run[lane] * self.runs.unknowns),
            self.runs.settings.at(lanes.period[lane] * self.runs.setting_count),
        )

    def _end_job(self) -> None:
        job, status = self.lanes.job[self.lane], self.status
        self.batch.statuses[job] = status
        self.batch.reached[job] = select(status.equals(Status.FAILED), self.state[self.lanes.n], math.nan)
        self.batch.tallies[status] += 1
        if not self.implicit:
            with when(status.equals(Status.STIFF)):
                self._exchange(save=True)
        self._become(Status.FREE)

    def _exchange(self, save: bool) -> None:
        """Moves the lane's progress to or from its job's record."""
        lanes, lane = self.lanes, self.lane
        record = self.batch.saved.at(lanes.job[lane] * saved_size(self.model))
        for place, variable in enumerate([lanes.period, lanes.sample, lanes.steps, lanes.h]):
            if save:
                record[place] = variable[lane]
            else:
                variable[lane] = record[place]
        parts = [(lanes.n + 1, self.state, record.at(SAVED_HEAD))]
        if lanes.gradients:
            tangents = record.at(SAVED_HEAD + lanes.n + 1).rows(BLOCK)
            parts.append((lanes.n * self.model.blocks, lanes.tangents(lane), tangents))
        for count, held, kept in parts:
            copy(count, *((held, kept) if save else (kept, held)))

    def _take_job(self) -> None:
        lanes, lane, batch = self.lanes, self.lane, self.batch
        wanted = Status.STIFF if self.implicit else Status.NEW
        job = Var(batch.tallies[Tally.NEXT_JOB])
        with while_loop(
            lambda: (job < batch.jobs) & batch.statuses[minimum(job, batch.jobs - 1)].differs(wanted)
        ):
            job.set(job + 1)
        found = (job < batch.jobs) & (batch.tallies[Tally.STEPS] < batch.allowance)
        batch.tallies[Tally.NEXT_JOB] = job + found
        self._become(select(found, Status.ENTERING, Status.IDLE))
        with when(found):
            lanes.job[lane], lanes.vector[lane], lanes.run[lane] = (
                job,
                job // self.runs.runs,
                job % self.runs.runs,
            )
            lanes.horizon[lane] = self.runs.end[self.runs.first_period[lanes.run[lane] + 1] - 1]
            if self.implicit:
                self._exchange(save=False)
            else:
                self._begin_period(self.runs.first_period[lanes.run[lane]], "initial")
            if lanes.gradients:
                self._note_typical_sizes()

    def _note_typical_sizes(self) -> None:
        """The error of a sensitivity is judged by its effect when the unknown changes by its own size."""
        vector, columns, _ = self._inputs()
        typical = self.lanes.rows.typical.at(self.lane * self.model.blocks)
        typical[self.model.blocks - 1] = 1.0
        with loop(self.model.direction_count) as k:
            size = abs(vector[columns[self.model.directions[k]]])
            typical.rows(1)[k] = select(size > 0.0, size, 1.0)

    def _begin_period(self, period: Value, formulas: str) -> None:
        lanes, lane = self.lanes, self.lane
        lanes.period[lane], lanes.sample[lane] = period, self.runs.first_sample[period]
        lanes.steps[lane], lanes.h[lane] = 0, 0.0
        self.state[lanes.n] = self.runs.start[period]
        mapped = lanes.rows.mapped.lane(lane)
        call(getattr(self.model, formulas), *self._inputs(), self.state, mapped)
        copy(lanes.n, mapped, self.state)
        if lanes.gradients:
            with loop(self.model.blocks) as block:
                tangents, new = lanes.tangents(lane, block), lanes.rows.tangent_point
                call(getattr(self.model, f"{formulas}_tangent"), block, mapped, tangents, new)
                copy(lanes.n, new, tangents)

    def _leave_segment(self) -> None:
        lanes, lane = self.lanes, self.lane
        period = lanes.period[lane]
        at_break = self.state[lanes.n] < self.runs.end[period]
        more = period + 1 < self.runs.first_period[lanes.run[lane] + 1]
        self._become(select(at_break | more, Status.ENTERING, Status.DONE))
        with when(at_break):
            lanes.h[lane] = 0.0
            if lanes.gradients:
                with when(self.model.break_tangent.differs(0)):
                    self._move_break()
        with when(~at_break):
            self._sample_up_to_now()
            with when(more):
                self._begin_period(period + 1, "jumps")

    def _move_break(self) -> None:
        """A later break gives more time at the old rates, and less at the new."""
        lanes, lane = self.lanes, self.lane
        shifts, constants = lanes.rows.shifts, lanes.rows.constants.lane(lane)
        before, after = lanes.rates(1), lanes.rates(2)
        with loop(self.model.blocks) as block:
            call(self.model.break_tangent, block, constants, shifts, shifts.at(block))
        lanes.evaluate(lanes.state, before)
        self._prepare()
        lanes.evaluate(lanes.state, after)
        with loop(self.model.blocks) as block, loop(lanes.n) as i:
            lanes.tangents(lane, block)[i] += (before.lane(lane)[i] - after.lane(lane)[i]) * shifts[block]

    def _prepare(self) -> None:
        rows = self.lanes.rows
        call(self.model.prepare, *self._inputs(), self.state, rows.constants.lane(self.lane))
        if self.implicit:
            call(
                self.lanes.matrix.prepare, *self._inputs(), self.state, rows.matrix_constants.lane(self.lane)
            )

    def _enter_segment(self) -> None:
        lanes, lane = self.lanes, self.lane
        self._prepare()
        self._sample_up_to_now()
        now, end = self.state[lanes.n], self.runs.end[lanes.period[lane]]
        stop = minimum(end, lanes.rows.constants.lane(lane)[0])
        lanes.segment_start[lane], lanes.stop[lane] = now, stop
        lanes.last_error[lane], lanes.stiffness[lane], lanes.rejections[lane] = 0.0, 0.0, 0
        self._become(select(now < stop, Status.RUNNING, select(now < end, Status.FAILED, Status.ARRIVED)))
        if not self.implicit:
            with when(end.equals(math.inf)):  # only long steps can show that a state is steady
                self._become(Status.STIFF)

    def _sample_up_to_now(self) -> None:
        lanes, lane, runs = self.lanes, self.lane, self.runs
        sample = Var(lanes.sample[lane])
        with while_loop(lambda: runs.sample_time[sample] <= self.state[lanes.n]):
            state = runs.sample_state[sample]
            lanes.samples(lane)[runs.sample_slot[sample]] = self.state[state]
            if lanes.gradients:
                with loop(self.model.blocks) as block:
                    lanes.sample_tangent(lane, sample)[block] = lanes.tangents(lane, block)[state]
            sample.set(sample + 1)
        lanes.sample[lane], lanes.sample_time[lane] = sample, runs.sample_time[sample]
