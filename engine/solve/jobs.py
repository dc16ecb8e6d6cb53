"""How one lane takes up a job, and puts it down."""

import math

from engine.kernel.flow import call, loop, when, while_loop
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import INT, Value, minimum, select
from engine.solve.lanes import SAVED_HEAD, Lanes, copy, saved_size, state_rows
from engine.solve.layout import CountOf, Status


class Holder:
    """Writes scalar code for one lane."""

    def __init__(self, lanes: Lanes, lane: Value) -> None:
        self.lanes, self.lane = lanes, lane
        self.model, self.runs, self.batch = lanes.model, lanes.runs, lanes.batch
        self.state = lanes.state.lane(lane)
        self.mapped = lanes.rows.mapped.lane(lane)

    @property
    def status(self) -> Value:
        return self.lanes.status[self.lane]

    @property
    def now(self) -> Value:
        return self.state[self.lanes.n]

    def become(self, status: Value | Status) -> None:
        self.lanes.status[self.lane] = status

    def call_scalar(self, function: Value, out: Buffer) -> None:
        settings = self.runs.settings.at(self.lanes.period[self.lane] * self.runs.setting_count)
        call(function, *self._unknowns(), settings, self.state, out)

    def _unknowns(self) -> tuple[Buffer, Buffer]:
        vector = self.batch.vectors.at(self.lanes.vector[self.lane] * self.batch.width)
        return vector, self.runs.columns.at(self.lanes.run[self.lane] * self.runs.unknowns)

    def map_state(self, formulas: str) -> None:
        """Replaces the state, and its tangents, by those of `initial`, `jumps` or `events`."""
        lanes = self.lanes
        self.call_scalar(getattr(self.model, formulas), self.mapped)
        copy(lanes.n, self.mapped, self.state)
        if lanes.variant.gradients:
            with loop(self.model.blocks) as block:
                tangents, old = lanes.tangents(self.lane, block), lanes.rows.tangent_point
                copy(lanes.n, tangents, old)
                old[lanes.n] = lanes.rows.shifts[block] if formulas == "events" else 0.0
                call(
                    getattr(self.model, f"{formulas}_tangent"),
                    block,
                    self.mapped,
                    old,
                    lanes.rows.tangent_spare,
                )
                copy(lanes.n, lanes.rows.tangent_spare, tangents)

    def begin_period(self, period: Value, formulas: str) -> None:
        lanes, lane = self.lanes, self.lane
        lanes.period[lane], lanes.sample[lane] = period, self.runs.first_sample[period]
        lanes.steps[lane], lanes.h[lane], lanes.calm[lane] = 0, 0.0, 0
        self.state[lanes.n] = self.runs.start[period]
        self.map_state(formulas)
        self.become(Status.BEGUN)

    def end_job(self) -> None:
        job, hazard = self.lanes.job[self.lane], self.lanes.hazard.lane(self.lane)[0].to(INT)
        status = select(self.status.equals(Status.DONE), Status.DONE - hazard, self.status)
        self.batch.statuses[job] = status
        self.batch.reached[job] = select(status.equals(Status.FAILED), self.now, math.nan)
        self.batch.tallies[status] += 1
        if not self.lanes.variant.is_last:
            with when(status.equals(Status.STIFF)):
                self.exchange(save=True)
        if self.lanes.variant.relative:
            with when(
                status.equals(Status.DOUBTED) & ((self.lanes.vector[self.lane] & 1) < self.batch.paired)
            ):
                self._call_off(job + self.runs.runs)
        self.become(Status.FREE)

    def _call_off(self, twin: Value) -> None:
        lanes = self.lanes
        self.batch.statuses[twin] = Status.DOUBTED
        lanes.status.set(
            select(lanes.job.equals(twin) & lanes.status.equals(Status.RUNNING), Status.DOUBTED, lanes.status)
        )

    def exchange(self, save: bool) -> None:
        """Moves the lane's progress to or from its job's record."""
        lanes, lane = self.lanes, self.lane
        record = self.batch.saved.at(lanes.job[lane] * saved_size(self.model, lanes.variant))
        for place, variable in enumerate([lanes.period, lanes.sample, lanes.steps, lanes.h]):
            if save:
                record[place] = variable[lane]
            else:
                variable[lane] = record[place]
        rows = state_rows(self.model, lanes.variant)
        parts = [(rows, self.state, record.at(SAVED_HEAD))]
        if lanes.variant.gradients:
            tangents = record.at(SAVED_HEAD + rows).rows(lanes.variant.block)
            parts.append((lanes.n * self.model.blocks, lanes.tangents(lane), tangents))
        for count, held, kept in parts:
            copy(count, *((held, kept) if save else (kept, held)))

    def take_job(self) -> None:
        batch = self.batch
        wanted = Status.STIFF if self.lanes.variant.implicit else Status.NEW
        job, last = Var(batch.tallies[CountOf.NEXT_JOB]), batch.jobs - 1
        with while_loop(lambda: (job <= last) & batch.statuses[minimum(job, last)].differs(wanted)):
            job.set(job + 1)
        found = (job <= last) & (batch.tallies[CountOf.STEPS] < batch.allowance)
        batch.tallies[CountOf.NEXT_JOB] = job + found
        self.become(Status.IDLE)
        with when(found):
            self._load(job.get())

    def _load(self, job: Value) -> None:
        lanes, lane, runs = self.lanes, self.lane, self.runs
        run = job % runs.runs
        lanes.job[lane], lanes.vector[lane], lanes.run[lane] = job, job // runs.runs, run
        lanes.chatter[lane], lanes.calm[lane] = 0, 0
        lanes.horizon[lane] = runs.end[runs.first_period[run + 1] - 1]
        if lanes.variant.relative:
            lanes.has_tiny_state[lane], lanes.misses_event[lane] = 0, 0
            with loop(lanes.n) as i:
                lanes.rows.exponent.lane(lane)[i] = math.inf
        if lanes.variant.implicit:
            self.exchange(save=False)
            self.become(Status.ENTERING)
            with when(self.now.equals(math.inf)):  # a steady state, which another run has found
                first = runs.first_period[run]
                lanes.period[lane], lanes.sample[lane] = first, runs.first_sample[first]
                self.become(Status.BEGUN)
        else:
            with loop(lanes.n + 1, state_rows(self.model, lanes.variant)) as row:
                self.state[row] = 0.0
            copy(self.model.event_count, self.model.initially_true, self.state.at(lanes.n + 1))
            self.begin_period(runs.first_period[run], "initial")
        if lanes.variant.gradients:
            self._note_typical_sizes()

    def _note_typical_sizes(self) -> None:
        """The error of a sensitivity is judged by its effect when the unknown changes by its own size."""
        vector, columns = self._unknowns()
        typical = self.lanes.rows.typical.at(self.lane * self.model.blocks)
        typical[self.model.blocks - 1] = 1.0
        with loop(self.model.direction_count) as k:
            size = abs(vector[columns[self.model.directions[k]]])
            typical.rows(1)[k] = select(size > 0.0, size, 1.0)
