"""What an integrator holds while it runs: each lane has a job, a time and a step size of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

from engine.kernel.flow import FLOATS, INTS, call, loop, when
from engine.kernel.memory import PER_LINE, Buffer, Var
from engine.kernel.values import (
    FLOAT,
    FLOAT32,
    INT,
    Operand,
    Type,
    Value,
    any_lane,
    lane_numbers,
    maximum,
    select,
)
from engine.solve import twins
from engine.solve.layout import Status, Variant
from engine.solve.runs import Hazard

SLOTS = 9  # for the stages of either method


class Batch(NamedTuple):
    """An integrator's arguments besides its tables. Job j is vector j // runs with run j % runs."""

    vectors: Any
    width: Any
    jobs: Any
    statuses: Any  # [job]
    reached: Any  # [job]: the time of a failure, or NaN
    saved: Any  # [job, saved_size]
    samples: Any  # [vector, slot]
    sample_tangents: Any  # [vector, slot, direction]
    tallies: Any
    workspace: Any
    rtol: Any
    atol: Any
    max_steps: Any
    allowance: Any  # steps after which no new job is begun
    paired: Any  # 1 if each odd vector is the twin of the one before it, as twins.py has it


BATCH = Batch(
    FLOATS, INT, INT, INTS, FLOATS, FLOATS, FLOATS, FLOATS, INTS, FLOATS, FLOAT, FLOAT, INT, INT, INT
)
SAVED_HEAD = 4  # period, sample, steps and step size


def state_rows(model: Any, variant: Variant) -> Any:
    """The states, the time and the events' flags; then `Lanes.last_cycle`, `hazard` and perhaps `books`."""
    return 2 * (model.states + 1 + model.event_count) + 1 + model.states * (2 * variant.relative)


def saved_size(model: Any, variant: Variant) -> Any:
    return SAVED_HEAD + state_rows(model, variant) + model.states * model.blocks * variant.block


def regions(model: Any, matrix: Any, variant: Variant) -> dict[str, tuple[Any, int]]:
    """The workspace: the number of rows in each part, and their width. Sizes may be numbers or Values."""
    n, lanes = model.states, variant.lanes
    wide = {
        "state": state_rows(model, variant),
        "point": n + 1,
        "end": n + 1,
        "nudged": n + 1,
        "margins": 3 * model.margin_count,
        "scale": n,
        "small": 3,
        "constants": model.constants,
        "rates": SLOTS * model.rate_rows,
        "probes": 2 * model.rate_rows,
        "dense": 5 * n,
        "mapped": model.map_rows,
    }
    if variant.relative:
        wide |= {"floor": n, "rounding": n, "exponent": n, "first_rates": n, "change": n}
    if variant.single:
        wide["single_rates"] = SLOTS * model.rate_rows
    if variant.single_states:
        wide |= {"single_constants": model.constants, "single_start": n + 1, "single_point": 2 * (n + 1)}
    if variant.implicit:
        wide |= {
            "stages": SLOTS * (n + 1),
            "matrix_constants": matrix.constants,
            "matrix": matrix.matrix_rows,
            "curvatures": SLOTS * matrix.curvature_rows,
        }
    if variant.implicit and variant.single_states:
        wide["single_matrix_constants"] = matrix.constants
    blocked = {
        "tangents": lanes * model.blocks * n,
        "typical": lanes * model.blocks,
        "tangent_ends": model.blocks * n,
        "tangent_point": n + 1,
        "tangent_spare": n,
        "tangent_stages": SLOTS * n,
        "shifts": model.blocks,
    }
    return {name: (rows, lanes) for name, rows in wide.items()} | {
        name: (rows, variant.block or 1) for name, rows in blocked.items()
    }


class LaneVar(Var):
    """A vector whose lanes can also be read and set one at a time."""

    def __getitem__(self, lane: Operand) -> Value:
        return Buffer(self.ref, self.type * 1)[lane]

    def __setitem__(self, lane: Operand, value: Operand) -> None:
        Buffer(self.ref, self.type * 1)[lane] = value


@dataclass(frozen=True)
class StepArrays:
    """The arrays of one step, whether of the states in all lanes or of one block of tangents."""

    h: Value
    start: Buffer
    point: Buffer
    end: Buffer
    stages: list[Buffer]


class Lanes:
    def __init__(self, variant: Variant, model: Any, matrix: Any, runs: Any, batch: Batch) -> None:
        self.variant, self.count = variant, variant.lanes
        self.model, self.matrix, self.runs, self.batch = model, matrix, runs, batch
        self.n: Value = model.states
        self.rows = SimpleNamespace()
        free = batch.workspace
        for name, (rows, width) in regions(model, matrix, variant).items():
            setattr(self.rows, name, free.rows(width))
            free = free.at(rows * width)
        if variant.single_states:
            self.rows.dense = self.rows.dense.retyped(FLOAT32 * self.count)
        self.state: Buffer = self.rows.state
        # The states as the last cycle ended, and the count of cycles.
        self.last_cycle = self.state.at(self.n + 1 + 2 * model.event_count)
        self.hazard = self.last_cycle.at(self.n + 1)  # one row: the greatest that the job has met
        self.books = self.hazard.at(1)  # two rows a state, for scales.py
        self.status = self.variable(INT, Status.FREE)
        self.job, self.vector, self.run, self.period = (self.variable(INT) for _ in range(4))
        self.sample, self.steps = self.variable(INT), self.variable(INT)
        self.segment_start, self.stop, self.horizon = (self.variable(FLOAT) for _ in range(3))
        self.sample_time = self.variable(FLOAT)
        self.strictness = self.variable(FLOAT, 1.0)  # a factor on the tolerances
        self.has_tiny_state = self.variable(INT)  # only ever in a twin
        self.misses_event = self.variable(INT)  # likewise: at the threshold that it has just crossed
        self.h = self.variable(FLOAT)  # zero until the segment's first step is chosen
        self.last_error, self.stiffness = self.variable(FLOAT), self.variable(FLOAT)
        self.rejections, self.chatter = self.variable(INT), self.variable(INT)  # in a row
        self.calm = self.variable(INT)  # segments in a row in which a search for a steady state saw rest

    def variable(self, type: Type, first: float = 0) -> LaneVar:
        return LaneVar(first, type * self.count)

    @property
    def time(self) -> Value:
        return self.state[self.n]

    @property
    def is_twin(self) -> Value:
        return (self.vector & self.batch.paired).differs(0)

    @property
    def looseness(self) -> Value:
        return select(self.is_twin, twins.LOOSER, 1.0)

    def note(self, hazard: Hazard, where: Value) -> None:
        self.hazard[0] = maximum(self.hazard[0], select(where, float(hazard), 0.0))

    def rates(self, stage: int) -> Buffer:
        return self.rows.rates.at(stage * self.model.rate_rows)

    def evaluate(self, point: Buffer, out: Buffer) -> None:
        call(self.model.rates, self.rows.constants, point, point, out)
        if self.variant.relative:
            trickles = self.has_tiny_state.differs(0)
            with when(any_lane(trickles)), loop(self.n) as i:
                out[i] += select(trickles & is_tiny(point[i]), twins.TRICKLE, 0.0)

    def keep_dense(self, state: Value, coefficients: list[Value]) -> None:
        for place, coefficient in enumerate(coefficients):
            self.rows.dense[5 * state + place] = coefficient

    def kept_dense(self, state: Value, lane: Value | None = None) -> list[Value]:
        own = self.rows.dense.at(5 * state)
        own = own if lane is None else own.lane(lane)
        return [own[place] for place in range(5)]

    def tangents(self, lane: Value, block: Operand = 0) -> Buffer:
        rows = self.rows.tangents.retyped(self.variant.tangent_type)
        return rows.at((lane * self.model.blocks + block) * self.n)

    def samples(self, lane: Value) -> Buffer:
        return self.batch.samples.at(self.vector[lane] * self.runs.slots)

    def tangent_sampler(self, lane: Value, block: Value) -> Callable[[Value, Value], None]:
        """Gives a function that stores one block of a sample's sensitivities."""
        directions, first = self.model.direction_count, block * self.variant.block
        own = self.batch.sample_tangents.at(self.vector[lane] * self.runs.slots * directions + first)
        inside = lane_numbers(self.variant.block) < directions - first

        def keep(sample: Value, value: Value) -> None:
            place = self.runs.sample_slot[sample] * directions
            own.store(place, value, inside)
            for first in range(0, self.variant.block, PER_LINE):  # for the curve's next sample
                own.prefetch(place + directions + first)

        return keep


def is_tiny(state: Value) -> Value:
    return (abs(state) < twins.TINY) & state.differs(0.0)


def copy(count: Operand, source: Buffer, target: Buffer) -> None:
    with loop(count) as i:
        target[i] = source[i]
